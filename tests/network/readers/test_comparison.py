"""Models that are easy to misread: each is read as it predicts, or refused."""

import keras
import numpy as np
import pytest
import torch
from onnx import parser
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import Pipeline
from torch import nn

from pellucid import PellucidError, load
from pellucid.network.readers import NotANetwork

pytestmark = pytest.mark.filterwarnings("ignore::UserWarning", "ignore::DeprecationWarning")
X = np.random.default_rng(0).normal(size=(20, 2)).astype("f")


def test_the_default_epsilon_is_that_of_the_modules_dtype(assert_same):
    net = nn.Sequential(nn.RMSNorm(2), nn.Linear(2, 1))
    assert_same(load(net), 1e-4 * X, net(torch.tensor(1e-4 * X)))
    assert net[0].eps is None


def test_a_module_that_depends_on_its_dtype_is_refused():
    class Normalised(nn.Linear):
        def forward(self, x):
            return super().forward(nn.functional.rms_norm(x, (2,)))

    with pytest.raises(PellucidError, match="cannot be read in float64"):
        load(Normalised(2, 1))


def test_a_pipeline_that_predicts_otherwise_is_no_network():
    class Doubled(Pipeline):
        def predict(self, X):
            return 2 * super().predict(X)

    with pytest.raises(NotANetwork, match="where pellucid's reading gives"):
        load(Doubled([("net", MLPRegressor(hidden_layer_sizes=3, max_iter=2, random_state=0))]).fit(X, X[:, 0]))


@pytest.mark.parametrize("frozen", ["gamma", "kernel"])
def test_keras_weights_that_are_frozen_one_by_one(frozen, tmp_path, assert_same):
    net = keras.Sequential([keras.Input((2,)), keras.layers.BatchNormalization(), keras.layers.Dense(2)])
    next(weight for weight in net.weights if weight.name == frozen).trainable = False
    net.save(tmp_path / "net.h5")
    assert_same(load(tmp_path / "net.h5"), X, net(X))


def test_the_gelu_of_keras_ops_is_the_approximate_one(assert_same):
    net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(8, activation=keras.ops.gelu)])
    assert_same(load(net), X, net(X))


def test_a_keras_layer_that_was_patched_is_refused():
    net = keras.Sequential([keras.Input((2,)), keras.layers.Dense(2)])
    net.layers[0].call = lambda x, **_: x
    with pytest.raises(PellucidError, match="where pellucid's reading gives"):
        load(net)


@pytest.mark.parametrize(
    ("kind", "body", "cause"),
    [
        ("int64", "c = Constant<value_int=4>() d = Div(x, c) y = Cast<to=1>(d)", "whole numbers"),
        ("int64", "c = Constant<value_int=4>() s = Add(x, c) d = Div(x, s) y = Cast<to=1>(d)", "reading gives"),
        ("float", "z = Sub(x, x) i = Constant<value_float=inf>() g = Less(x, z) y = Where(g, i, x)", "not a finite"),
    ],
)
def test_onnx_arithmetic_that_a_graph_cannot_hold(kind, body, cause):
    text = f'<ir_version: 8, opset_import: ["": 17]> net ({kind}[N,2] x) => (float y) {{ {body} }}'
    with pytest.raises(PellucidError, match=cause):
        load(parser.parse_model(text))
