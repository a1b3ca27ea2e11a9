"""What the report says of an Account, on generated tables where the right answer is planted."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import pellucid
from pellucid.checks import Concern
from pellucid.explanation.effects import common_scale, effects
from pellucid.explanation.interactions import interactions, pairs
from pellucid.explanation.regimes import regimes
from pellucid.explanation.residuals import residuals
from pellucid.explanation.results import Account
from pellucid.explanation.rows import reliance, suspects
from pellucid.explanation.verdict import verdict
from pellucid.expressions.printing import text
from pellucid.numerics.scores import Score

FAULTS = {
    None: lambda X, noise: noise,
    "pattern": lambda X, noise: noise + 0.3 * np.cos(4 * X.v),
    "scatter": lambda X, noise: noise * (2 + 1.3 * X.u),
    "tails": lambda X, noise: noise * np.where(np.arange(len(X)) % 25, 1, 6),
    "order": lambda X, noise: noise + 0.3 * np.sin(np.arange(len(X)) / 15),
}


@pytest.fixture
def X(rng):
    return pd.DataFrame(rng.uniform(-1, 1, (300, 2)), columns=["u", "v"])


@pytest.mark.parametrize("fault", FAULTS)
def test_each_residual_check_finds_its_own_fault(fault, X, rng, account_of):
    y = (3 * X.u + FAULTS[fault](X, rng.normal(0, 0.2, len(X)))).rename("y")
    found = residuals(account_of("a*u + b", X, y, hidden=[1]))
    failed = {name for name in FAULTS if name and not getattr(found, name).healthy}
    assert failed - ({"tails"} if fault == "scatter" else set()) == {fault} - {None}  # mixed sizes make heavy tails
    assert (found.along == "v") == (fault == "pattern")


def test_a_pattern_is_found_in_a_sample_of_a_long_table(X, rng, account_of, monkeypatch):
    monkeypatch.setattr("pellucid.explanation.residuals.PATTERN_ROWS", 150)
    y = (3 * X.u + FAULTS["pattern"](X, rng.normal(0, 0.2, len(X)))).rename("y")
    assert residuals(account_of("a*u + b", X, y, hidden=[1])).along == "v"


def test_a_pattern_in_no_single_input_is_found_by_the_network(rng, account_of):
    X = pd.DataFrame(rng.uniform(-1, 1, (300, 3)), columns=["u", "v", "w"])
    found = residuals(account_of("a*u + b", X, (3 * X.u + X.v * X.w + rng.normal(0, 0.1, 300)).rename("y")))
    assert not found.pattern.healthy
    assert "network" in found.along


def test_residual_checks_say_why_they_are_skipped(X, account_of):
    assert "rounding" in residuals(account_of("a*u", X, (2 * X.u).rename("y"), hidden=[1]))
    assert "12 rows" in residuals(account_of("a*u", X[:12], (X.u + X.v)[:12].rename("y"), hidden=[1]))


def test_a_product_interacts_as_strongly_as_theory_says(account):
    (found,) = interactions(account)
    assert {found.effect.input, found.other} == {"speed", "load"}
    assert found.strength == pytest.approx(2 / 3, rel=0.2)  # 2 sd(speed) sd(load)


def test_a_sum_has_no_interaction(X, rng, account_of):
    y = (X.u**2 + X.v + rng.normal(0, 0.05, len(X))).rename("y")
    assert interactions(account_of("a*u**2 + b*v", X, y)) == ()


def test_an_effect_marks_where_no_rows_are_near(X, rng, account_of):
    X = X.assign(v=X.u + 0.05 * X.v)
    effect = account_of("a*u + b*v", X, (X.u + X.v + rng.normal(0, 0.05, len(X))).rename("y"), hidden=[1]).effects[0]
    assert effect.supported[np.abs(effect.grid - effect.held_at).argmin()]
    assert not effect.supported[np.abs(effect.grid - effect.held_at) > 0.3].any()


def test_a_category_like_the_baseline_has_no_effect(X, rng):
    X = X.assign(v=rng.choice(["coal", "gas", "oil"], len(X), p=[0.4, 0.3, 0.3]))
    y = (X.u * (1 + 2 * (X.v == "oil")) + rng.normal(0, 0.02, len(X))).rename("y")
    formula = pellucid.taylor(pellucid.fit(X, y, hidden=[3], weight_decay=1e-3), X, y, order=2)
    *_, oil, gas = found = effects(formula, None)
    assert (oil.input, gas.input) == ("v_oil", "v_gas")
    assert gas.importance < 0.05 * oil.importance
    (pair,) = interactions(Account(formula, formula.task.model, None, {}, found, ()))
    assert (pair.effect.input, pair.other) == ("u", "v_oil")


def test_the_scale_holds_the_band_where_rows_are_near(account):
    effect = account.effects[0]
    wide = replace(effect, band=(effect.network - 4, effect.network + 4))
    low, high = common_scale([wide], account.formula.task.targets)
    assert low < wide.band[0][wide.supported].min() and wide.band[1][wide.supported].max() < high


def test_regimes_that_two_inputs_decide_have_the_limits_of_their_rows(X):
    law = pellucid.fit_form("a*max(u, v)", X, (2 * np.maximum(X.u, X.v)).rename("y"))
    first, second = regimes(law)
    assert (text(first.expression), first.rows) == ("2*u", (X.u > X.v).sum())
    assert second.limits["v"] == (X.v[X.u < X.v].min(), X.v[X.u < X.v].max())
    assert regimes(pellucid.fit_form("a*max(u, -5)", X, X.v)) == ()


def test_the_slip_is_the_only_suspect(account):
    found, labels = suspects(account.smoother), account.smoother.data.labels
    assert labels[found.table.outlier].tolist() == [labels[found.listed[0]]] == [42]
    assert not found.healthy


def test_reliance_matches_the_whole_matrix(account):
    found, matrix = reliance(account.smoother, np.arange(150)), account.smoother.matrix()
    assert np.array_equal(found.rows, np.argsort(-np.abs(matrix))[:, :10])
    np.testing.assert_allclose(found.effective_rows, 1 / np.square(matrix).sum(1))


@pytest.mark.parametrize(
    ("errors", "grade", "words"),
    [
        ((0.1, 0.1, 0.5), "good", "as well as the network"),
        ((0.1, 0.2, 0.5), "good", "better than the network"),
        ((0.05, 0.01, 0.5), "good", "close approximation"),
        ((0.4, 0.1, 0.5), "fair", "network is more accurate"),
        ((0.7, 0.7, 0.8), "fair", "much scatter"),
        ((0.9, 0.1, 0.9), "poor", "misses most"),
        ((0.5, 0.1, 0.3), "poor", "straight line"),
        ((np.nan, 0.1, 0.3), "poor", "Do not rely"),
        ((1.0, 1.1, 0.99), "poor", "average"),
    ],
)
def test_the_verdict_follows_the_errors_on_new_rows(account, errors, grade, words):
    named = zip(account.trials.items(), errors, strict=True)
    trials = {name: replace(trial, score=Score(1 - error**2, error, error, 150)) for (name, trial), error in named}
    found = verdict(replace(account, trials=trials, checks=()))
    assert found.grade == grade
    assert words in found.headline
    assert verdict(replace(account, trials=trials, checks=(Concern("Too hot."),))).grade != "good"


def test_failed_residual_checks_keep_a_verdict_from_green(X, rng, account_of):
    y = (9 * X.u + FAULTS["order"](X, FAULTS["pattern"](X, rng.normal(0, 0.05, len(X))))).rename("y")
    found = verdict(replace(account_of("a*u + b", X, y, hidden=[1]), checks=()))
    assert found.grade == "fair" and "follow a pattern" in found.headline


def test_a_clean_row_that_only_the_network_misses_is_not_suspicious(account_of):
    X = pd.DataFrame({"u": np.linspace(1, 5, 14)})
    account = account_of("a*exp(b*u) + c", X, (np.exp(X.u) / X.u).rename("y"))
    assert suspects(account.smoother).table.outlier.any()
    assert not suspects(account.smoother, account.formula).table.outlier.any()


def test_inputs_that_change_together_are_tested_along_the_rows_or_named_as_untested(X, rng, account_of):
    tall = rng.integers(2, size=len(X))
    X = X.assign(v=3.5 + 3.5 * tall, roof=220 - 90 * tall + 9 * X.v)
    y = (X.v * (2 + X.u) + 0.1 * X.roof + rng.normal(0, 0.05, len(X))).rename("y")
    account = account_of("a*u*v + b*v + c*roof", X, y)
    (found,) = interactions(account)
    assert (found.effect.input, found.other, found.tied) == ("u", "v", ("roof",))
    assert found.strength == pytest.approx(1.75 / 3**0.5, rel=0.2)
    assert [{p.first.input, p.second.input} for p in pairs(account) if p.strength is None] == [{"v", "roof"}]
