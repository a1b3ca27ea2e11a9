import json

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from sklearn.preprocessing import MinMaxScaler, PowerTransformer
from torch import nn

from pellucid import PellucidError, load

X = np.random.default_rng(0).uniform(1, 9, (6, 2))
OFFSET, FACTOR = np.array([1.0, 2.0]), np.array([3.0, 4.0])
NAMES = {"inputs": ["a", "b"], "outputs": ["u", "v"]}


def network(middle=None):
    torch.manual_seed(0)
    return nn.Sequential(nn.Linear(2, 3), middle or nn.Tanh(), nn.Linear(3, 2)).double().requires_grad_(False)


def run(net, x):
    return net(torch.tensor(x)).numpy()


@pytest.mark.parametrize(
    "scale",
    [
        (OFFSET, FACTOR),
        ([1, 2], torch.tensor([[3, 4]])),
        ({"b": 2, "a": 1}, {1: 4, 0: 3}),
        (pd.Series({"b": 2, "a": 1}), pd.Series({"b": 4, "a": 3})),
        {"b": (2, 4), "a": (1, 3)},
        {"offset": [1, 2], "factor": [3, 4]},
        MinMaxScaler().fit([[1, 2], [4, 6]]),
        MinMaxScaler().fit(pd.DataFrame({"b": [2, 6], "a": [1, 4]})),
    ],
)
def test_every_way_to_give_a_scaler(scale):
    model = load(network(), x_scale=scale, **NAMES)
    np.testing.assert_allclose(model.predict(X), run(network(), (X - OFFSET) / FACTOR))


@given(st.lists(st.sampled_from(["identity", "log", "log10"]), min_size=4, max_size=4), st.booleans())
def test_logarithms_are_taken_before_scaling(bases, traced):
    net = network(None if traced else nn.Softmax(1))
    model = load(
        net,
        x_scale=(OFFSET, FACTOR),
        y_scale=(0.5, FACTOR),
        x_log=dict(enumerate(bases[:2])),
        y_log=dict(zip("uv", bases[2:], strict=True)),
        **NAMES,
    )
    forward = {"identity": np.positive, "log": np.log, "log10": np.log10}
    seen, predicted = (
        np.column_stack([forward[base](column) for base, column in zip(chosen, values.T, strict=True)])
        for chosen, values in ((bases[:2], X), (bases[2:], model.predict(X)))
    )
    np.testing.assert_allclose(predicted, 0.5 + FACTOR * run(net, (seen - OFFSET) / FACTOR))
    np.testing.assert_allclose(model.members[0].network.output_units, FACTOR)
    assert torch.equal(model.members[0].network.weights, load(net).members[0].network.weights)


@pytest.mark.parametrize(
    ("short", "full"), [(True, ["a", "b"]), ("b", {"b": "log"}), ("log10", {0: "log10", 1: "log10"})]
)
def test_short_ways_to_give_logarithms(short, full):
    np.testing.assert_array_equal(*(load(network(), x_log=logs, **NAMES).predict(X) for logs in (short, full)))


def test_a_folder_saved_by_idaes_and_arguments_over_its_info(tmp_path):
    def scaler(names):
        parts = {key: dict(zip(names, values, strict=True)) for key, values in (("offset", OFFSET), ("factor", FACTOR))}
        return {"expected_columns": names, **parts}

    info = {"input_labels": ["a", "b"], "output_labels": ["u", "v"], "input_bounds": {"b": [0, 5]}}
    info |= {"input_scaler": scaler(["a", "b"]), "output_scaler": scaler(["v", "u"])}
    load(network()).save(tmp_path / "net.onnx")
    (tmp_path / "net_idaes_info.json").write_text(json.dumps(info), encoding="utf-8-sig")
    model, inner = load(tmp_path), run(network(), (X - OFFSET) / FACTOR)
    np.testing.assert_allclose(model.predict({"b": X[:, 1], "a": X[:, 0]}), OFFSET[::-1] + FACTOR[::-1] * inner)
    assert (model.outputs, model.ranges) == (("u", "v"), {"b": (0, 5)})
    np.testing.assert_allclose(load(network(), y_scale=(0, 1), info=info).predict(X), inner)


def test_a_full_set_of_ranges_names_the_inputs():
    assert load(network(), ranges={"p": (0, 1), "T": (2, 3)}).inputs == ("p", "T")


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"inputs": ["a"]}, "2 inputs"),
        ({"outputs": ["u", "u"]}, "name of its own"),
        ({"x_scale": ([1, 2, 3], [1, 2, 3])}, "2 columns"),
        ({"x_scale": 5}, "offset, factor"),
        ({"x_scale": {"p": (0, 1)}}, "mentions 'p'"),
        ({"x_scale": PowerTransformer().fit(X)}, "more than shift and scale"),
        ({"y_scale": (0, [1, 0])}, "factor of 0 for 'y1'"),
        ({"x_log": "log2"}, "log10"),
        ({"ranges": {"x0": (2, 1)}}, "finite .low, high."),
        ({"ranges": {"x0": 2}}, "pair"),
        ({"info": {"xscale": [0, 1]}}, "'xscale'"),
        ({"info": "missing.json"}, "Cannot read"),
    ],
)
def test_bad_settings(settings, message):
    with pytest.raises(PellucidError, match=message):
        load(network(), **settings)


@pytest.mark.parametrize("setting", ["ranges", "x_scale"])
def test_names_counted_from_one_are_names_like_any_other(setting):
    net = nn.Linear(2, 1)
    assert load(net, **{setting: {"x1": (0, 1), "x2": (0, 2)}}).inputs == ("x1", "x2")
    assert load(net, **{setting: {"x1": (0, 1), "x0": (0, 2)}}).inputs == ("x0", "x1")


def test_new_names_take_over_the_settings_of_an_info_file():
    net = nn.Linear(2, 2)
    info = {"inputs": ["p", "T"], "outputs": ["h", "s"], "x_log": ["p"], "ranges": {"T": [1, 2]}}
    info["y_scale"] = {"offset": {"h": 5, "s": 0}, "factor": {"h": 2, "s": 3}}
    renamed = load(net, info=info, inputs=["pressure", "T (K)"], outputs=["H", "S"])
    assert renamed.ranges == {"T (K)": (1, 2)}
    np.testing.assert_array_equal(renamed.predict([3, 4]), load(net, info=info).predict([3, 4]))
