import numpy as np
import onnxruntime
import pandas as pd
import pytest
import torch
from onnx import parser
from torch import nn

import pellucid


class Envelope(nn.Module):
    def forward(self, x):
        return torch.minimum(x[:, :1] ** 2, torch.maximum(3 * x[:, 1:], -x[:, :1]))


@pytest.mark.parametrize("form", ["min(a*x, exp(b*x))", "-max(-a*x, -exp(b*x))", "min(exp(b*x), a*x, x**9)"])
def test_a_huge_loser_leaves_the_winner_whole_in_an_export(form):
    X = pd.DataFrame({"x": np.linspace(2, 60, 30)})
    law = pellucid.fit_form(form, X, np.minimum(5 * X["x"], np.exp(0.8 * X["x"])).rename("y"), {"a": 5, "b": 0.8})
    session = onnxruntime.InferenceSession(law.export("onnx").SerializeToString())
    np.testing.assert_allclose(session.run(None, {"x": X.to_numpy()})[0].ravel(), law.predict(X), rtol=1e-12)


def test_an_infinite_loser_is_read_and_saved(tmp_path):
    text = "net (double[N,1] x, double[N,1] t) => (double[N,1] y) { r = Reciprocal(t) y = Min(x, r) }"
    pellucid.load(parser.parse_model(f'<ir_version: 8, opset_import: ["": 17]> {text}')).save(tmp_path / "net.onnx")
    assert pellucid.load(tmp_path / "net.onnx").predict([[2, 0], [2, 1]]).tolist() == [2, 1]


def test_a_network_with_extremes_is_exported_and_expanded(rng):
    model, x = pellucid.load(Envelope(), inputs=["a", "b"]), rng.normal(size=(20, 2))
    np.testing.assert_allclose(model.export("torch")(torch.tensor(x)).detach(), Envelope()(torch.tensor(x)).ravel())
    series = pellucid.taylor(model, {"a": (0, 2), "b": (0, 2)}, order=2, at=[1, 1])
    assert series.predict([[1.2, 0.9]]) == pytest.approx(1.44)
