"""What `explain` states of a formula, on generated tables where the truth is known."""

import json
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.checks import has
from pellucid.data.dataset import dataset
from pellucid.data.series import find_series
from pellucid.explanation.holdout import folds, series_folds, split_with_series
from pellucid.explanation.poles import pole_beyond
from pellucid.explanation.rows import suspects
from pellucid.explanation.trials import Scoring
from pellucid.explanation.verdict import trial_checks, verdict

QUICK = {"effort": 0.1}


@pytest.fixture(scope="module")
def slipped():
    rng = np.random.default_rng(0)
    X = pd.DataFrame(rng.uniform(1, 5, (300, 2)), columns=["a", "b"])
    y = X["a"] * X["b"] + 0.3 * rng.normal(size=300)
    y[::25] *= 20
    return pellucid.explain(X, y.rename("y"), **QUICK)


def test_errors_are_given_with_and_without_slips_and_all_are_listed(slipped):
    account, (record,) = slipped["y"], json.loads(slipped.to_json())["outputs"]
    assert record["slips"] == [*range(0, 300, 25)]
    assert set(record["slips"]) <= set(suspects(account.smoother, account.formula).listed)
    assert [record["formula_rmse"], record["network_rmse"]] == pytest.approx([0.3, 0.3], rel=0.3)
    assert record["formula_rmse_with_slips"] > 10 and record["verdict"]["grade"] == "fair"


def test_every_candidate_is_tried_on_the_hidden_rows(rng):
    x = rng.uniform(1, 3, (100, 2))
    explanation = pellucid.explain(x, 3.3 * x[:, 0] ** 2 + 1.7 * x[:, 1] + 0.02 * rng.normal(size=100), **QUICK)
    account, (record,) = explanation["y"], explanation.to_dict()["outputs"]
    assert len(account.candidate_trials) == len(account.formula.candidates) > 1
    for candidate, trial, listed in zip(
        account.formula.candidates, account.candidate_trials, record["candidates"], strict=True
    ):
        assert listed["rmse"] == trial.score.rmse == pytest.approx(candidate.score.rmse, rel=0.6)
        assert (trial is account.trials["formula"]) == listed["chosen"] == (candidate is account.formula)


def test_proportional_noise_is_scored_on_its_own_scale(rng):
    t = rng.uniform(0, 60, 150)
    account = pellucid.explain(t, 1e7 * np.exp(-0.25 * t + 0.2 * rng.normal(size=150)), **QUICK)["y"]
    assert account.trials["formula"].relative.rmse == pytest.approx(0.2, rel=0.3)
    assert verdict(account).grade == "good" and "%" in verdict(account).reason


def test_a_few_large_misses_are_not_called_typical(slipped):
    account = slipped["y"]
    rows = account.formula.task.data
    trial = Scoring().trial(rows.y[:, 0] + np.where(np.arange(300) < 3, 30, 0.5), rows, "", 1)
    assert "typically misses by 0.5," in verdict(replace(account, trials=account.trials | {"formula": trial})).reason


def test_a_tolerance_broken_on_hidden_rows_is_never_good(slipped):
    account = slipped["y"]
    checks = tuple(trial_checks(account.formula, account.trials, 0.1))
    assert has(checks, "tolerance broken") and verdict(replace(account, checks=checks)).grade == "fair"
    assert verdict(replace(account, checks=tuple(trial_checks(account.formula, account.trials, 1e3)))).grade == "good"


@pytest.mark.parametrize(("form", "found"), [("a/(b - x0)", ("x0", 4.9)), ("a/x0 + b", None), ("a*exp(b*x0)", None)])
def test_a_pole_just_beyond_the_rows_is_found(form, found):
    x = np.linspace(0.1, 4.9, 30)
    assert pole_beyond(pellucid.fit_form(form, x, 1 / (5 - x), start={"b": 5.1 if found else 1})) == found


def test_four_rows_of_noise_predict_nothing(rng):
    account = pellucid.explain(rng.uniform(1, 5, (4, 3)), rng.normal(size=4))["y"]
    assert max(trial.score.r2 for trial in account.trials.values()) < 0.5 and verdict(account).grade == "poor"


def test_replicates_of_categories_are_hidden_one_by_one(rng):
    kind = pd.Series(rng.choice(list("pqrs"), 80), name="kind")
    y = kind.map({"p": 10, "q": 14, "r": 7, "s": 20}).to_numpy() + rng.normal(size=80)
    trials = pellucid.explain(kind.to_frame(), y, **QUICK)["y"].trials
    assert min(trial.score.r2 for trial in trials.values()) > 0.9


def test_no_fold_takes_a_whole_category(rng):
    X = pd.DataFrame({"dose": [0] * 4 + [1, 2, 3, 4] * 4, "kind": ["none"] * 4 + ["p"] * 8 + ["q"] * 8})
    assert all((shown.kept < 4).any() for shown, _ in folds(dataset(X, rng.normal(size=20)), 0))


@pytest.mark.parametrize("count", [12, 90])
def test_a_hidden_series_is_hidden_whole(rng, count):
    own = np.repeat(np.arange(count), 4)
    data = dataset(np.c_[rng.random((count, 2))[own], np.tile(range(4), count)], rng.normal(size=4 * count))
    once, unseen = split_with_series(data, find_series(data), 0)
    splits = series_folds(data, find_series(data), 0) if unseen is None else [(once[0], unseen)]
    assert all(not set(own[shown.kept]) & set(own[hidden.kept]) for shown, hidden in splits)
    assert sum(len(hidden) for _, hidden in splits) >= 40


def test_rows_with_gaps_and_many_labels_reach_the_report(rng, tmp_path):
    X = pd.DataFrame(rng.uniform(1, 5, (120, 5))).add_prefix("x")
    y = (2 * X["x0"] * X["x1"]).to_numpy()
    X = X.mask(rng.random(X.shape) < 0.12).assign(site=[f"site {i % 15}" for i in range(120)])
    explanation = pellucid.explain(X, y, **QUICK)
    assert explanation.formula.used_inputs == ("x0", "x1") and "site" in "".join(explanation.data.numbered)
    assert len(explanation.data) == len(explanation.smoother.data) == len(X.dropna(subset=["x0", "x1"]))
    explanation.to_html(tmp_path / "report.html")
