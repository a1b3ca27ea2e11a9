"""Workspaces as `read_variables` gives them. A few go through real files, each of which starts a process."""

import copy
from contextlib import suppress
from pathlib import Path

import matio
import numpy as np
import pytest
import scipy.io
from hypothesis import given, settings
from hypothesis import strategies as st
from matio.utils.matclass import MatlabObject

from pellucid import PellucidError, load
from pellucid.data.matlab import Struct
from pellucid.network.readers.formats import reading

rng = np.random.default_rng(0)
X = np.array([rng.uniform(1, 5, 9), np.full(9, 7.0), rng.uniform(100, 200, 9)])  # a column for each sample
KEPT = X[[0, 2]]
IW, LW, SKIP, B1, B2 = (rng.normal(size=shape) for shape in [(4, 2), (1, 4), (1, 2), (4, 1), (1, 1)])
LOW, SPAN, NOTHING = KEPT.min(1, keepdims=True), np.ptp(KEPT, axis=1, keepdims=True), np.empty((0, 0))
Z = 2 * (KEPT - LOW) / SPAN - 1


def matrix(*rows):
    return np.array(rows, dtype=float, ndmin=2)


def cells(*rows):
    return np.fromiter((cell for row in rows for cell in row), object).reshape(len(rows), -1)


def processed(*steps, **fields):
    names, found = zip(*steps, strict=True) if steps else ((), ())
    return Struct(processFcns=cells(names), processSettings=cells(found), **fields)


MINMAX = Struct(xoffset=LOW, gain=2 / SPAN, ymin=matrix(-1), ymax=matrix(1), no_change=matrix(0))
STD = Struct(xmean=matrix(50), xstd=matrix(8), ymean=matrix(0), ystd=matrix(1))


def fitnet(cascade=False, transfer="tansig", delay=0):
    link = Struct(delays=matrix(delay), weightFcn="dotprod")
    ranges = np.column_stack([X.min(1), X.max(1)])
    net = Struct(
        inputs=cells(
            [processed(("removeconstantrows", Struct(keep=matrix(1, 3))), ("mapminmax", MINMAX), range=ranges)]
        ),
        layers=cells(*([Struct(transferFcn=name, netInputFcn="netsum")] for name in (transfer, "purelin"))),
        outputs=cells([NOTHING, processed(("mapstd", STD))]),
        biasConnect=matrix([1], [1]),
        inputConnect=matrix([1], [cascade]),
        layerConnect=matrix([0, 0], [1, 0]),
        outputConnect=matrix(0, 1),
        inputWeights=cells([link], [link if cascade else NOTHING]),
        layerWeights=cells([NOTHING, NOTHING], [link, NOTHING]),
        IW=cells([IW], [SKIP if cascade else NOTHING]),
        LW=cells([NOTHING, NOTHING], [LW, NOTHING]),
        b=cells([B1], [B2]),
    )
    net.kind = "network"
    return net


def simulated(function=np.tanh, cascade=False):
    return 50 + 8 * (LW @ function(IW @ Z + B1) + B2 + cascade * SKIP @ Z)


RECORD = Struct(trainInd=matrix(1, 2, 4, 5, 8), valInd=matrix(3, 9), testInd=matrix(6, 7))


def written(value, as_object):
    if isinstance(value, Struct):
        record = np.empty((1, 1), [(name, object) for name in value])
        record[0, 0] = tuple(written(field, as_object) for field in value.values())
        return record if value.kind == "struct" else as_object(record, value.kind)
    if isinstance(value, np.ndarray) and value.dtype == object:
        return np.fromiter((written(cell, as_object) for cell in value.flat), object).reshape(value.shape)
    return np.array([value]) if isinstance(value, str) else value


WRITERS = {
    "7": lambda path, variables: scipy.io.savemat(
        path, {k: written(v, scipy.io.matlab.MatlabObject) for k, v in variables.items()}, do_compression=True
    ),
    "7.3": lambda path, variables: matio.save_to_mat(path, {k: written(v, MatlabObject) for k, v in variables.items()}),
}


@pytest.mark.parametrize("version", WRITERS)
def test_a_workspace_with_its_training_record(version, tmp_path, assert_same):
    WRITERS[version](tmp_path / "work.mat", {"net": fitnet(), "tr": RECORD, "x": X, "y": simulated()})
    load(tmp_path / "work.mat").save(tmp_path / "net.onnx")
    model = load(tmp_path / "net.onnx")
    assert_same(model, X.T, simulated(), 1e-12)
    assert np.flatnonzero(model.training_mask).tolist() == [0, 1, 3, 4, 7] and len(model.training_mask) == 9
    assert (model.inputs, model.ranges["x2"]) == (("x1", "x2", "x3"), (7, 7))
    assert "reproduces 'y'" in model.checks[0]


@pytest.mark.parametrize("version", WRITERS)
def test_a_file_that_is_cut_short(version, tmp_path):
    WRITERS[version](path := tmp_path / "work.mat", {"net": fitnet()})
    path.write_bytes(path.read_bytes()[:-200])
    with pytest.raises(PellucidError, match="cut short"):
        load(path)


@pytest.mark.parametrize("cascade", [False, True])
@pytest.mark.parametrize(
    ("name", "function"), [("logsig", lambda z: 1 / (1 + np.exp(-z))), ("poslin", lambda z: z.clip(0))]
)
def test_transfer_functions_and_cascades(name, function, cascade, assert_same):
    model = load(Struct(results=Struct(Network=fitnet(cascade, name))))
    assert_same(model, X.T, simulated(function, cascade), 1e-12)
    assert len(model.members[0].network.weights) == 17 + 2 * cascade
    assert model.training_mask is None


def test_a_constant_output_is_put_back(assert_same):
    net, constant = fitnet(), Struct(keep=matrix(2), remove=matrix(1), constants=matrix(3.5))
    net["outputs"][0, 1] = processed(("removeconstantrows", constant), ("mapstd", STD))
    assert_same(load(Struct(net=net)), X.T, np.vstack([np.full(9, 3.5), simulated()]).T, 1e-12)


@pytest.mark.parametrize("scaled_by_hand", [True, False])
def test_settings_beside_a_net_count_only_if_it_saw_scaled_rows(scaled_by_hand, assert_same):
    net = fitnet()
    steps, ranges = ([], [[-1, 1]] * 2) if scaled_by_hand else ([("mapminmax", MINMAX)], np.hstack([LOW, LOW + SPAN]))
    net["inputs"][0, 0] = processed(*steps, range=np.array(ranges))
    assert_same(load(Struct(net=net, ps=MINMAX)), KEPT.T, simulated(), 1e-12)


LOOSE = {
    "numbered": Struct(W2=LW, W1=IW, b1=B1, b2=B2, x=X),
    "as genFunction names them": Struct(LW2_1=LW, IW1_1=IW, b1=B1, b2=B2),
    "as a net has them": Struct(LW=fitnet()["LW"], IW=fitnet()["IW"], b=fitnet()["b"]),
    "from Python": Struct(model=Struct(weights=cells([IW.T, LW.T]), biases=cells([B1.T, B2]))),
}


@pytest.mark.parametrize("layout", LOOSE)
def test_loose_weights(layout, assert_same):
    with pytest.raises(PellucidError, match="which activation"):
        load(LOOSE[layout])
    assert_same(load(Struct(LOOSE[layout], ps=MINMAX, ts=STD), activation="tansig"), KEPT.T, simulated(), 1e-12)


def test_the_parts_of_a_fitrnet_model(assert_same):
    parts = Struct(LayerWeights=cells([IW, LW]), LayerBiases=cells([B1, B2]), Activations="tanh")
    parts.update(Mu=(LOW + SPAN / 2).T, Sigma=SPAN.T / 2)
    assert_same(load(parts), KEPT.T, (simulated() - 50) / 8, 1e-12)


def of_class(kind):
    value = Struct()
    value.kind = kind
    return value


@pytest.mark.parametrize(
    ("variables", "message"),
    [
        (Struct(net=fitnet(transfer="softmax")), "transfer function 'softmax'"),
        (Struct(net=fitnet(delay=1)), "time delays"),
        (Struct(net=fitnet(), best=fitnet()), "several networks: 'net' and 'best'"),
        (Struct(net=of_class("dlnetwork")), "exportONNXNetwork"),
        (Struct(x=X), "holds 'x', and no network"),
        (Struct(W1=IW, W2=SKIP, b1=B1, b2=B2), "do not make one stack"),
    ],
)
def test_what_is_not_read_is_named(variables, message):
    with pytest.raises(PellucidError, match=message):
        load(variables)


def places(value):
    keys = value if isinstance(value, dict) else np.ndindex(value.shape) if value.dtype == object else ()
    for key in keys:
        yield value, key
        yield from () if isinstance(value[key], str) else places(value[key])


ODD = [NOTHING, matrix(-1), matrix(1e18), matrix(np.nan, 2), np.ones((2, 2, 2)), "mapstd", Struct(), cells(["a"])]


@settings(max_examples=100)
@given(st.integers(0, 2**20), st.sampled_from(ODD), st.sampled_from(["net", "numbered"]))
def test_changed_variables(place, value, kind):
    variables = copy.deepcopy(Struct(LOOSE.get(kind, {"net": fitnet(), "x": X}), tr=RECORD, ps=MINMAX))
    holder, key = (found := list(places(variables)))[place * 7919 % len(found)]
    holder[key] = value
    model = None
    with suppress(PellucidError), reading(Path("work.mat")), np.errstate(all="ignore"):
        model = load(variables, activation="tansig")
    assert model is None or model.evaluate(np.ones((2, len(model.inputs)))).shape == (2, len(model.outputs))


def test_settings_of_one_size_go_by_their_names():
    line, other = Struct(W1=matrix(1), b1=matrix(0)), Struct(STD, xmean=matrix(2))
    assert load(Struct(line, ps_input=STD, ps_output=other)).predict([58]) == 10
    unclear = load(Struct(line, settings=STD, training=other))
    assert unclear.predict([58]) == 58 and "were not applied" in unclear.checks[-1]
