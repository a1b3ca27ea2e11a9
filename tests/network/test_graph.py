import numpy as np
import onnx
import onnxruntime
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from torch.testing import assert_close

import pellucid
from pellucid.network.activations import FUNCTIONS
from pellucid.network.graph import GraphBuilder
from pellucid.network.links import LINKS
from pellucid.network.model import Model
from pellucid.network.onnx_graph import to_onnx
from pellucid.network.operations import Activation, Add, Concatenate, Dense, Extreme, Multiply, Scale, Select
from pellucid.network.readers.onnx.record import restore
from pellucid.numerics.blocks import tensor


def random_graph(seed):
    """Every kind of operation, wired at random, with two outputs; and rows to run it on."""
    rng = np.random.default_rng(seed)
    builder = GraphBuilder(3)

    def normal(*shape):
        return tensor(rng.normal(size=shape) * 0.7)

    def dense(source, units, trained=True):
        bias = normal(units) if rng.random() < 0.7 else None
        return builder.add(Dense(normal(units, builder.widths[source]), bias, trained), source)

    last = dense(0, 4)
    for kind in rng.integers(10, size=9):
        width, earlier = builder.widths[last], int(rng.integers(last + 1))
        peer = earlier if builder.widths[earlier] == width else dense(earlier, width)
        if kind < 2:
            last = builder.add(Activation(["tanh", "sigmoid"][kind]), last)
        elif kind == 2:
            last = dense(last, int(rng.integers(1, 5)), rng.random() < 0.8)
        elif kind == 3:
            last = builder.add(Scale(normal(width), normal(width), normal(width)), last)
        elif kind == 4:
            last = builder.add(Select(tuple(rng.integers(width, size=3).tolist())), last)
        else:
            last = builder.add([Add(), Multiply(), Concatenate(), Extreme(True), Extreme(False)][kind - 5], last, peer)
    return builder.finish(dense(last, 2) if seed % 2 else builder.add(Select((0, 0)), last)), normal(7, 3)


def run_onnx(saved, x):
    return onnxruntime.InferenceSession(saved.SerializeToString()).run(None, {"x": np.asarray(x)})[0]


@given(st.integers(0, 10**6))
def test_derivatives_in_the_weights_match_autograd(seed):
    graph, x = random_graph(seed)
    coefficients = tensor(np.random.default_rng(seed).normal(size=(len(x), 2)))
    hessian = torch.autograd.functional.hessian(
        lambda w: (graph.with_weights(w)(x) * coefficients).sum(), graph.weights
    )
    assert_close(graph.weighted_hessian(x, coefficients), hessian)

    truth = torch.autograd.functional.jacobian(lambda w: graph.with_weights(w)(x)[:, 1], graph.weights)
    predicted, jacobian = graph.linearise(x, 1)
    assert_close(predicted, graph(x)[:, 1])
    assert_close(jacobian.matrix(), truth)
    assert_close(jacobian.weight_gram(), truth.T @ truth)
    assert_close(jacobian.row_gram(), truth @ truth.T)
    assert_close(jacobian[:2].row_gram(jacobian), truth[:2] @ truth.T)
    assert_close(jacobian.row_norms(), truth.square().sum(1))
    assert_close(jacobian.times(graph.weights), truth @ graph.weights)
    assert_close(jacobian.transposed_times(predicted), truth.T @ predicted)


@given(st.integers(0, 10**6))
def test_onnxruntime_agrees_with_the_graph(seed):
    graph, x = random_graph(seed)
    onnx.checker.check_model(to_onnx(graph), full_check=True)
    np.testing.assert_allclose(run_onnx(to_onnx(graph), x), graph(x), rtol=1e-9, atol=1e-12)


@pytest.mark.parametrize("name", FUNCTIONS)
def test_every_activation_is_written_to_onnx(name):
    builder = GraphBuilder(1)
    graph = builder.finish(builder.add(Activation(name, 0.3), 0))
    x = tensor(np.linspace(-4, 4, 20)[:, None])
    np.testing.assert_allclose(run_onnx(to_onnx(graph), x), graph(x), rtol=1e-9, atol=1e-12)


def test_slopes_match_finite_differences_through_a_link():
    graph, x = random_graph(1)
    model = Model.of(graph, links=(LINKS["identity"], LINKS["log10"]))
    steps = 1e-6 * np.eye(3)
    truth = np.stack([(model.predict(x.numpy() + h) - model.predict(x.numpy() - h)) / 2e-6 for h in steps], 1)
    np.testing.assert_allclose(model.slopes(x), truth, rtol=1e-5, atol=1e-7)


def test_a_saved_model_runs_elsewhere_and_opens_whole(tmp_path):
    graph, x = random_graph(3)
    model = Model.of(graph, inputs=("a", "T (°C)", "c"), links=(LINKS["log"], LINKS["identity"]), ranges={"a": (0, 1)})
    model.save(tmp_path / "net.onnx")
    np.testing.assert_allclose(run_onnx(onnx.load(tmp_path / "net.onnx"), x), model.predict(x), rtol=1e-9)
    opened = pellucid.load(tmp_path / "net.onnx")
    np.testing.assert_array_equal(opened.predict(x), model.predict(x))
    assert (opened.inputs, opened.links, opened.ranges) == (model.inputs, model.links, model.ranges)
    assert torch.equal(opened.members[0].network.weights, graph.weights)


def test_the_record_is_not_believed_once_the_graph_is_edited(tmp_path):
    Model.of(random_graph(3)[0]).save(tmp_path / "net.onnx")
    saved = onnx.load(tmp_path / "net.onnx")
    assert restore(saved) is not None
    saved.graph.node[0].attribute[0].f = 2.0
    assert restore(saved) is None


def test_steps_that_do_not_fit_are_refused():
    with pytest.raises(pellucid.PellucidError, match="Dense step does not fit"):
        GraphBuilder(3).add(Dense(torch.ones(2, 4, dtype=torch.float64)), 0)
