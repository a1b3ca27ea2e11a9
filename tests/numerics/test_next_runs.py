import numpy as np
import pytest

from pellucid.numerics.new_points import points_among, points_like, points_within
from pellucid.numerics.next_runs import next_runs_from_features


@pytest.mark.parametrize("region", [0, 10])
@pytest.mark.parametrize("curves", [1, 2])
def test_each_run_is_the_best_of_all_by_brute_force(rng, region, curves):
    features = rng.normal(size=(curves, 40, 4)) * np.arange(1, curves + 1)[:, None, None]

    def loss(runs):
        rows = features[:, region:][:, runs]
        left = np.linalg.inv(np.eye(4) + rows.mT @ rows)
        if not region:
            return np.linalg.slogdet(left)[1].sum()
        return sum(
            np.trace(f[:region] @ c @ f[:region].T) / np.square(f[:region]).sum()
            for f, c in zip(features, left, strict=True)
        )

    runs = []
    for _ in range(6):
        runs.append(min(range(40 - region), key=lambda run: loss([*runs, run])))
    assert next_runs_from_features(features.squeeze(), 6, region).tolist() == runs


@pytest.fixture
def rows(rng):
    """Two inputs that move together, a setting, a constant, and the indicators of three labels."""
    first = rng.uniform(0, 10, 300)
    labels = np.eye(3)[rng.integers(3, size=300)]
    return np.c_[first, first + 0.3 * rng.normal(size=300), rng.choice([1, 2, 5], 300), np.full(300, 0.1), labels]


def test_points_are_new_and_keep_the_rows_ranges_levels_and_ties(rows, rng):
    points = points_like(rows, np.arange(900) % 300, rng)
    assert np.mean(np.isin(points[:, 0], rows[:, 0])) < 0.2
    assert ((rows.min(0) <= points) & (points <= rows.max(0))).all()
    assert set(points[:, 2]) == {1, 2, 5}
    assert (points[:, 4:].sum(1) == 1).all()
    assert np.std(points[:, 1] - points[:, 0]) == pytest.approx(0.3, rel=0.2)


def test_points_keep_out_of_a_hole(rng):
    angles = rng.uniform(0, 2 * np.pi, 300)
    ring = rng.uniform(0.9, 1.1, (300, 1)) * np.c_[np.cos(angles), np.sin(angles)]
    assert np.hypot(*points_among(ring, 1000, rng).T).min() > 0.6


@pytest.mark.parametrize("limits", [(2, 2), (1, 3), (-np.inf, 3), (12, 15)])
def test_limits_are_kept_and_the_other_inputs_follow(rows, rng, limits):
    low, high = np.full(7, -np.inf), np.full(7, np.inf)
    low[0], high[0] = limits
    points = points_within(rows, low, high, 200, rng)
    assert len(points) >= 40
    assert ((low <= points) & (points <= high)).all()
    assert np.abs(points[:, 1] - points[:, 0].clip(max=10)).max() < 1.5
    assert np.ptp(points[:, 0]) >= 0.5 * min(limits[1] - limits[0], 2)
