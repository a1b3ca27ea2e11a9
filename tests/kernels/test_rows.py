"""An owner's network beside rows that did, did not, or may have trained it."""

import pickle

import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from sklearn.linear_model import Ridge
from sklearn.neural_network import MLPRegressor
from torch import nn

import pellucid
from pellucid.kernels import optimism, reference
from pellucid.numerics.scores import rms

pytestmark = pytest.mark.filterwarnings("ignore::sklearn.exceptions.ConvergenceWarning")
ROWS = {"training": slice(240), "test": slice(240, 340), "whole": slice(300)}
NEW = slice(340, None)


def with_dropout(x, y):
    torch.manual_seed(0)
    net = nn.Sequential(nn.Linear(5, 48), nn.ReLU(), nn.Dropout(0.1), nn.Linear(48, 48), nn.ReLU(), nn.Linear(48, 1))
    optimiser, inputs, targets = torch.optim.Adam(net.parameters(), 0.02), torch.tensor(x), torch.tensor(y)
    for _ in range(300):
        optimiser.zero_grad()
        (net(inputs.float())[:, 0] - targets).square().mean().backward()
        optimiser.step()
    return net.eval()


def through_every_row(x, y):
    return MLPRegressor(solver="lbfgs", max_iter=400, random_state=0).fit(x, y)


@pytest.fixture(scope="module")
def table():
    """Inputs that move together, one of them with a few levels."""
    rng = np.random.default_rng(0)
    x = 0.6 * rng.normal(size=(3000, 1)) + 0.6 * rng.normal(size=(3000, 5))
    x[:, 4] = x[:, 4].round()
    return x, np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] / 2 + x[:, 4] / 2 + 0.4 * rng.normal(size=len(x))


@pytest.fixture(scope="module", params=[with_dropout, through_every_row])
def overfitted(request, table):
    x, y = table
    model = pellucid.load(request.param(x[:240], y[:240]))
    assert rms(model.predict(x[:240]) - y[:240]) < 0.6 * rms(model.predict(x[NEW]) - y[NEW])
    return model


def assert_true_to_new_rows(found, x, y):
    lower, upper = found.interval(x)
    assert 0.84 < np.mean((lower <= y) & (y <= upper)) < 0.96
    assert 0.8 < found.loo.rmse / rms(found.predict(x) - y) < 1.3


@pytest.mark.parametrize("kind", [*ROWS, "mask"])
def test_the_stated_error_is_the_true_one_whatever_rows_are_given(table, overfitted, kind):
    (x, y), rows = table, ROWS.get(kind, ROWS["whole"])
    found = pellucid.smoother(overfitted, x[rows], y[rows], rows=np.arange(300) < 240 if kind == "mask" else "auto")
    assert_true_to_new_rows(found, x[NEW], y[NEW])
    assert found.rows == ("mixed" if kind == "mask" else "unknown")
    assert ("not known which" in " ".join(found.checks)) == (kind != "mask")


def test_a_table_cut_into_cells_gives_much_the_same_error(table, overfitted, monkeypatch):
    x, y = table[0][:240], table[1][:240]
    whole = pellucid.smoother(overfitted, x, y).loo.rmse
    monkeypatch.setattr(reference, "CELL_ROWS", 100)
    later = pickle.loads(pickle.dumps(pellucid.smoother(overfitted, x, y)))
    assert later.loo.rmse == pytest.approx(whole, rel=0.15)


def test_the_error_is_that_of_a_new_group(rng):
    groups = np.arange(3000) // 5
    x = np.c_[rng.uniform(-1, 1, (600, 3))[groups], rng.uniform(-1, 1, 3000)]
    y = np.sin(2 * x[:, 0]) + x[:, 3] + 0.4 * rng.normal(size=600)[groups] + 0.1 * rng.normal(size=3000)
    net = MLPRegressor(hidden_layer_sizes=(64, 64), max_iter=300, tol=0, random_state=0).fit(x[:400], y[:400])
    assert_true_to_new_rows(pellucid.smoother(net, x[:400], y[:400], groups=groups[:400]), x[400:], y[400:])


@pytest.mark.parametrize("rows", [slice(200), slice(200, 260)], ids=["training", "test"])
def test_a_reference_that_is_worse_does_not_condemn_the_network(rng, rows):
    x = rng.uniform(-1, 1, (1500, 8))
    y = np.tanh(x @ rng.normal(size=(8, 2))) @ [1, -1] + 0.01 * rng.normal(size=len(x))
    model = pellucid.Model.of(pellucid.fit(x[:200], y[:200], hidden=[4]).members[0].network)
    found, error = pellucid.smoother(model, x[rows], y[rows]), rms(model.predict(x[260:]) - y[260:])
    assert rms(reference.reference(found.fit, found.fit.copy_codes, 0).errors) > 5 * error
    assert found.loo.rmse == pytest.approx(error, rel=0.3)


def test_the_training_rows_of_an_underfitted_network_get_their_correction(rng):
    x = rng.uniform(-1.5, 1.5, (400, 3))
    y = np.sin(2 * x[:, 0]) + x[:, 1] * x[:, 2] + 0.15 * rng.normal(size=400)
    found = pellucid.smoother(MLPRegressor(random_state=0).fit(x, y), x, y)
    assert found.loo.rmse > 0.97 * found.gcv > 1.03 * rms(found.fit.residuals)


def test_a_network_that_adapted_little_needs_no_reference(table, monkeypatch):
    monkeypatch.delattr(optimism, "reference")
    x, y = table[0][:600], table[1][:600]
    net = MLPRegressor(hidden_layer_sizes=[12], learning_rate_init=0.01, random_state=0).fit(x, y)
    found = pellucid.smoother(net, x, y)
    assert_allclose(found.loo_residuals, found.fit.residuals / (1 - found.leverage))


@pytest.mark.parametrize("kind", ["network", "ridge"])
def test_with_a_mask_the_kernels_are_those_of_the_training_rows(table, rng, kind):
    x, y, trained, weights = table[0][:90].copy(), table[1][:90], rng.random(90) < 0.7, rng.uniform(0.5, 2, 90)
    weights[~trained], x[0, 0], trained[0] = 3, np.nan, False
    own = {"X": x[trained], "y": y[trained], "sample_weight": weights[trained]}
    model = Ridge().fit(**own) if kind == "ridge" else pellucid.fit(**own, hidden=[3])
    alone, mixed = pellucid.smoother(model, **own), pellucid.smoother(model, x, y, rows=trained, sample_weight=weights)
    expected = np.zeros((89, 90))
    expected[:, trained] = alone.kernel(x[1:])
    assert_allclose(mixed.matrix()[1:], expected, atol=1e-9)
    assert_allclose(mixed.leverage[1:], expected[:, 1:].diagonal(), atol=1e-9)
    assert_allclose(
        [mixed.dof, mixed.gcv, *mixed.degrees_of_freedom()], [alone.dof, alone.gcv, *alone.degrees_of_freedom()]
    )
    assert_allclose(mixed.loo_residuals[trained], alone.loo_residuals)
    assert_allclose(mixed.loo_residuals[~trained][1:], y[~trained][1:] - model.predict(x[~trained][1:]))
    assert_allclose(
        mixed.kernels.variance(x[1:]) / weights[1:].mean(), alone.kernels.variance(x[1:]) / weights[trained].mean()
    )
    loads = rng.normal(size=(89, 2))
    assert_allclose(mixed.kernels.pull_back(loads), expected[:, 1:].T @ loads, atol=1e-9)
    assert not mixed.influence().cook[~trained[1:]].any()


def test_targets_that_are_the_networks_own_predictions_have_no_error(table, overfitted):
    x = table[0][:60]
    assert pellucid.smoother(overfitted, x, overfitted.predict(x), rows=np.arange(60) < 40).loo.rmse < 1e-12
    assert np.isfinite(pellucid.smoother(overfitted, x, overfitted.predict(x)).interval(x)).all()


def test_a_mask_of_all_rows_or_none_is_the_plain_word(table):
    x, y = pd.DataFrame(table[0][:50], index=np.arange(50)[::-1]), table[1][:50]
    model = Ridge().fit(x, y)
    assert [pellucid.smoother(model, x, y, rows=[flag] * 50).rows for flag in (1, False)] == ["training", "held-out"]
    with pytest.raises(pellucid.PellucidError, match="True or False"):
        pellucid.smoother(model, x, y, rows=["train"] * 50)
    with pytest.raises(pellucid.PellucidError, match="another order"):
        pellucid.smoother(model, x, y, rows=pd.Series(np.arange(50) < 40))
