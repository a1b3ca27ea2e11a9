"""Each pair of features works, through saving, reopening and exporting, or is refused before the work starts."""

from itertools import combinations

import numpy as np
import pandas as pd
import pytest

import pellucid

FEATURES = ("units", "labels", "template", "shape", "regime", "tolerance", "censored", "groups")


def study(features, rng):
    X = pd.DataFrame({"v": rng.uniform(1, 9, 72)})
    truth, options = 1.9 * (np.minimum(X.v, 6.3) if "regime" in features else X.v) ** 2, {}
    if "labels" in features:
        X["wing"] = np.resize(["short", "long", "swept"], 72)
        truth = truth * X["wing"].map({"short": 1, "long": 1.6, "swept": 0.7})
    y = (truth + 0.1 * rng.normal(size=72)).rename("lift")
    if "censored" in features:
        y = y.astype(object).where(y > 7, "<7")
    choices = {
        "units": {"units": {"v": "m/s", "lift": "N"}},
        "template": {"form": "k[wing]*v*f(v)" if "labels" in features else "v*f(v)"},
        "shape": {"shape": {"v": "increasing"}},
        "tolerance": {"tolerance": 0.6},
        "groups": {"groups": np.arange(72) // 3},
    }
    for name in features:
        options |= choices.get(name, {})
    return X, y, truth, options


@pytest.mark.parametrize("pair", list(combinations(FEATURES, 2)), ids="+".join)
def test_a_pair_of_features(pair, tmp_path):
    X, y, truth, options = study(pair, np.random.default_rng(list(map(FEATURES.index, pair))))
    law = pellucid.formula(None, X, y, effort=0.25, **options)
    X, truth = X[~law.outside(X)], truth[~law.outside(X)]
    assert len(X) > 55
    assert np.abs(law.predict(X) - truth).max() < 0.6
    law.save(tmp_path / "law.json")
    again = pellucid.load_formula(tmp_path / "law.json")
    assert repr(again) == repr(law)
    np.testing.assert_allclose(again.interval(X), law.interval(X))
    for kind in ("python", "c", "excel", "matlab", "latex"):
        assert again.export(kind) == law.export(kind)
