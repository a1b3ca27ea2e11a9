import json
import pickle

import numpy as np
import pandas as pd
import pytest
from scipy.signal import lfilter
from sklearn.compose import TransformedTargetRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

import pellucid
from pellucid.data.dataset import dataset
from pellucid.explanation.holdout import split

QUICK = {"effort": 0.1}


def test_hidden_rows_keep_groups_and_repeats_whole(rng):
    x = np.repeat(rng.normal(size=(100, 2)), 2, axis=0)
    for groups in (None, np.arange(200) // 10):
        shown, hidden = split(dataset(x, rng.normal(size=200), groups=groups), seed=0)
        units = np.arange(200) // (2 if groups is None else 10)
        assert (len(shown), len(hidden)) == (160, 40)
        assert not set(units[shown.kept]) & set(units[hidden.kept])


def test_hidden_rows_reach_neither_the_fit_nor_the_search(rng):
    x = rng.uniform(1, 2, (80, 2))
    y = x[:, 0] / x[:, 1] + 0.02 * rng.normal(size=80)
    hidden = split(dataset(x, y), seed=0)[1].kept
    moved = y + 1e-7 * np.isin(np.arange(80), hidden)  # too little to change which rows are hidden
    first, second = (pellucid.explain(x, targets, **QUICK)["y"] for targets in (y, moved))
    for name, trial in first.trials.items():
        np.testing.assert_array_equal(trial.predicted, second.trials[name].predicted)
    assert first.formula.score.rows == 80


def test_a_tiny_table_says_how_its_error_was_found():
    x = np.arange(1.0, 8)
    explanation = pellucid.explain(pd.DataFrame({"a": x}), pd.Series(3 * x**1.5, name="P"))
    assert pickle.loads(pickle.dumps(explanation)).smoother.interval([4.0]) == explanation.smoother.interval([4.0])
    assert explanation.formula.predict({"a": 4}) == pytest.approx(24)
    assert "repeating the whole analysis 5 times" in json.loads(explanation.to_json())["outputs"][0]["formula_basis"]


def test_noise_is_not_presented_as_a_finding(rng):
    explanation = pellucid.explain(rng.normal(size=(100, 3)), rng.normal(size=100), **QUICK)
    assert explanation["y"].trials["formula"].score.r2 < 0.05
    assert "No relation was found" in str(explanation)


def test_a_scaled_network_is_explained_in_the_users_units(rng):
    x = rng.uniform(50, 150, (100, 1))
    net = make_pipeline(
        StandardScaler(), MLPRegressor(hidden_layer_sizes=[5], solver="lbfgs", tol=1e-3, random_state=0)
    )
    net = TransformedTargetRegressor(net, transformer=StandardScaler()).fit(x, 3 * x[:, 0] + 200)
    assert str(pellucid.explain(x, 3 * x[:, 0] + 200, net).formula) == "y = 3*x0 + 200"


def test_a_network_without_its_scalers_is_repaired_and_one_of_another_table_replaced(rng):
    z = rng.normal(size=(70, 2))
    y = np.sin(z[:, 0]) + z[:, 1]
    explanation = pellucid.explain(1000 + 50 * z, y, pellucid.fit(z, y, hidden=[3]), **QUICK)
    said = " ".join(explanation.checks)
    assert "with that repair" in said
    assert "A new network was fitted" not in said
    assert explanation["y"].trials["network"].score.r2 > 0.95
    other = pellucid.explain(z, z[:, 0] * z[:, 1], pellucid.fit(z, y, hidden=[3]), **QUICK)
    assert "A new network was fitted" in " ".join(other.checks)


def test_series_get_their_own_error(rng):
    mixes = np.repeat(np.arange(24), 5)
    X = pd.DataFrame(
        {"mix": rng.uniform(size=24)[mixes], "batch": rng.uniform(size=24)[mixes], "age": np.tile(range(5), 24)}
    )
    y = X["age"].to_numpy() + rng.normal(size=24)[mixes] + 0.05 * rng.normal(size=120)
    trials = pellucid.explain(X, y, **QUICK)["y"].trials
    assert trials["network, new series"].score.rmse > max(0.7, 2 * trials["network"].score.rmse)


def test_drifting_errors_bring_blocks(rng):
    x = rng.uniform(size=300)
    explanation = pellucid.explain(x, 5 * x + lfilter([0.2], [1, -0.9], rng.normal(size=300)), **QUICK)
    assert "whole groups" in explanation["y"].trials["formula"].basis
    assert "blocks" in " ".join(explanation.checks)


def test_a_tolerance_holds_on_every_row_of_every_output(rng):
    X = pd.DataFrame(rng.uniform(1, 2, (90, 2)), columns=["a", "b"])
    y = pd.DataFrame({"p": X["a"] / (X["a"] + X["b"]), "q": X["b"] / (X["a"] + X["b"])})
    explanation = pellucid.explain(X, y, pellucid.fit(X, y, hidden=[3]), tolerance={"p": 0.02, "q": "1%"}, **QUICK)
    errors = np.abs(explanation.formula.predict(X) - y)
    assert errors["p"].max() <= 0.02
    assert (errors["q"] / y["q"]).max() <= 0.01
    assert "The outputs obey p + q = 1" in " ".join(explanation.checks)


def test_a_small_table_of_noise_gets_no_flattering_score(rng):
    trials = pellucid.explain(rng.normal(size=(15, 16)), rng.normal(size=15), **QUICK)["y"].trials
    assert max(trial.score.r2 for trial in trials.values()) < 0.3


def test_one_slip_at_the_edge_gets_no_term_of_its_own(rng):
    x = rng.uniform(1, 3, (80, 2))
    y = x[:, 0] * np.exp(x[:, 1]) + 0.3 * rng.normal(size=80)
    y[x[:, 1].argmin()] = 1e4
    law = pellucid.formula(pellucid.fit(x, y, hidden=[4]), x, y, effort=0.2)
    assert law.predict([2, 1.0]) == pytest.approx(2 * np.e, rel=0.05)
    assert any("leaves out 1 row" in check and f": {x[:, 1].argmin()}." in check for check in law.checks)


def test_a_polynomial_too_long_for_the_search_is_still_found(rng):
    x = rng.uniform(-1, 1, (400, 14))
    y = (x * np.roll(x, 1, axis=1)) @ rng.uniform(1, 2, 14) + x @ rng.uniform(1, 2, 14)
    law = pellucid.formula(pellucid.fit(x, y, hidden=[4]), x, y, effort=0.1)
    assert len(law.constants) == 28
    assert law.score.rmse < 1e-10


@pytest.mark.parametrize(
    "options", [{"seed": -1}, {"effort": 0}, {"smooth": np.ones(2)}, {"rows": "test"}, {"n_jobs": 0}], ids=str
)
def test_a_bad_option_is_refused_before_the_fit(options, rng, monkeypatch):
    monkeypatch.delattr("pellucid.network.fitting.start")
    with pytest.raises(pellucid.PellucidError, match=next(iter(options))):
        pellucid.explain(rng.uniform(size=(20, 2)), rng.uniform(size=20), **options)


def test_rows_are_called_seen_or_unseen_only_when_that_is_known(rng, tmp_path):
    x = rng.uniform(1, 2, (100, 2))
    y, trained = 2 * x.prod(1) + 0.05 * rng.normal(size=100), np.arange(100) % 5 > 0
    model = pellucid.Model.of(pellucid.fit(x[trained], y[trained], hidden=[3]).members[0].network)
    unknown, mixed = (pellucid.explain(x, y, model, rows=rows, **QUICK) for rows in ("auto", trained))
    assert "may have seen" in unknown["y"].trials["network"].basis
    assert "each training row" in mixed["y"].trials["network"].basis
    assert trained[mixed.to_dict()["outputs"][0]["influential_rows"]].all()
    mixed.to_html(tmp_path / "report.html")
    with pytest.raises(pellucid.PellucidError, match="Give that model"):
        pellucid.explain(x, y, rows=trained)


def test_huge_targets_are_explained_and_huge_inputs_refused(rng, tmp_path):
    x = rng.uniform(1, 2, (80, 2))
    y = 2 * x.prod(1) + 0.01 * rng.normal(size=80)
    model = pellucid.fit(x, 1e300 * y, hidden=[3])
    explanation = pellucid.explain(x, 1e300 * y, model, rows="held-out")
    explanation.to_html(tmp_path / "report.html")
    assert explanation["y"].trials["formula"].score.r2 > 0.99
    assert explanation.smoother.rows == "held-out"
    with pytest.raises(pellucid.PellucidError, match="another unit"):
        pellucid.formula(pellucid.fit(1e200 * x, y, hidden=[2]), 1e200 * x, y)
