from itertools import combinations

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from pellucid.formulas.criterion import Criterion
from pellucid.formulas.taylor.growth import orthonormal_table
from pellucid.formulas.taylor.plateau import plateau
from pellucid.formulas.taylor.subsets import Subsets, validated_subset

RULE, PRICES = Criterion(60, True, 1e-28), np.full(8, 4.0)


def problem(seed):
    rng = np.random.default_rng(seed)
    columns = rng.normal(size=(60, 8)) + 2 * rng.normal(size=(60, 1))
    columns /= np.linalg.norm(columns, axis=0)
    return columns, columns[:, rng.choice(8, 3, replace=False)] @ [1, -1, 0.5] + 0.005 * rng.normal(size=60)


def error(columns, target, members, fitted=None):
    chosen = columns[:, list(members)]
    return np.sum(np.square(target - chosen @ np.linalg.lstsq(chosen[:fitted], target[:fitted])[0]))


@given(st.integers(0, 1000))
def test_the_best_subset_is_that_of_trying_them_all(seed):
    columns, target = problem(seed)
    every = [members for size in range(9) for members in combinations(range(8), size)]
    best = min(every, key=lambda members: RULE.length(4 * len(members), error(columns, target, members), len(members)))
    assert sorted(Subsets(columns, target, PRICES, RULE).best(list(range(8))).members) == list(best)


def test_rows_compressed_in_blocks_give_the_same_subset(monkeypatch):
    columns, target = problem(0)
    whole = Subsets(columns, target, PRICES, RULE).best(list(range(8)))
    monkeypatch.setattr("pellucid.formulas.taylor.subsets.BLOCK_ROWS", 7)
    pieced = Subsets(columns, target, PRICES, RULE).best(list(range(8)))
    assert (pieced.members, pieced.error) == (whole.members, pytest.approx(whole.error))


@given(st.integers(0, 1000))
def test_updated_errors_are_those_of_fitting_afresh(seed):
    columns, target = problem(seed)
    for subset in Subsets(columns, target, PRICES, RULE).shrinking(tuple(range(8))):
        assert subset.error == pytest.approx(error(columns, target, subset.members))
    kept = validated_subset(columns, target, 30, PRICES, RULE)
    assert kept.error == pytest.approx(error(columns, target, kept.members, 30))
    assert 3 <= len(kept.members) < 8


def test_polynomials_are_orthonormal_for_as_many_values_as_there_are(rng):
    weights = rng.uniform(0.5, 1.5, 200)
    weights /= weights.mean()
    table = orthonormal_table(1e9 + rng.integers(0, 5, 200), weights, 10)
    np.testing.assert_allclose(table * weights @ table.T / 200, np.eye(5), atol=1e-9)


def test_a_plateau_needs_a_cliff_above_it():
    assert plateau(np.square([1, 0.3, 0.01, 0.009, 0.008, 0.0075])) == pytest.approx(1e-4)
    assert plateau(np.square(0.3 ** np.arange(8))) == 0
