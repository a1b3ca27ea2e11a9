"""Regimes and constants by label, in generated tables: found where they are, and not invented where they are not."""

import sys
import warnings
from functools import partial

import numpy as np
import pandas as pd
import sympy
from timing import rmse, table, timed

import pellucid

NOISE = 0.01
KINKS = (sympy.Min, sympy.Max, sympy.Abs, sympy.Piecewise)
# Each law has its number of constants. Inputs lie between 1 and 10.
REGIMES = [
    (lambda a, b: np.minimum(2.3 * a, 13.1), 2),
    (lambda a, b: 0.8 * b * np.maximum(a - 3.7, 0), 2),
    (lambda a, b: np.maximum(31 / a, 1.4 * a), 2),
    (lambda a, b: np.clip(1.7 * a - 4, 0.5, 9), 4),
    (lambda a, b: np.where(a < 4.4, 3 * np.sqrt(a), 11 / a), 3),
    (lambda a, b: np.minimum(1.3 * a * b, 7.7 * np.sqrt(b)), 2),
    (lambda a, b: 2.1 + 0.45 * np.maximum(a - 5.2, 0) ** 2, 3),
    (lambda a, b: np.where(a > b, 1.9 * (a - b), 0.3 * (b - a)), 2),
]
SMOOTH = [
    lambda a, b: 7 * a / (1.3 + a),
    lambda a, b: 4 * np.tanh(0.45 * a),
    lambda a, b: 3 * (1 - np.exp(-0.6 * a)),
    lambda a, b: np.sqrt(9 + 1.7 * a**2),
    lambda a, b: 5 / (1 + np.exp(-1.4 * (a - 5))),
    lambda a, b: 1.2 * a**0.7 * b,
    lambda a, b: a * b / (a + b),
    lambda a, b: 2.5 * np.log(a) + 0.3 * b,
]
# `p` differs by label, and the other constants are shared.
FAMILIES = [
    (lambda a, p: p * np.exp(-0.31 * a), 1),
    (lambda a, p: 6.2 * a / (p + a), 1),
    (lambda a, p: p * a**0.63, 1),
    (lambda a, p: p + 0.77 * a, 1),
    (lambda a, p: 8.3 * np.exp(-p / a), 1),
    (lambda a, p: 1.9 + p / a**1.4, 2),
]


def searched(X, truth, rng):
    y = truth + NOISE * truth.std() * rng.normal(size=len(truth))
    return timed(partial(pellucid.formula, None, X, pd.Series(y, name="y")))


def regime_found(seed):
    rng, (law, constants) = np.random.default_rng(seed), REGIMES[seed % len(REGIMES)]
    X, new = (pd.DataFrame(rng.uniform(1, top, (300, 2)), columns=["a", "b"]) for top in (10, 12))
    seconds, found = searched(X, law(X.a, X.b), rng)
    near = np.quantile(np.abs(found.predict(new) - law(new.a, new.b)), 0.98) < 2 * NOISE * law(X.a, X.b).std()
    return near and found.sympy().has(*KINKS) and len(found.constants) <= constants + 2, seconds


def kink_invented(seed):
    rng = np.random.default_rng(seed)
    X = pd.DataFrame(rng.uniform(1, 10, (rng.choice([40, 100, 300]), 2)), columns=["a", "b"])
    seconds, found = searched(X, SMOOTH[seed % len(SMOOTH)](X.a, X.b), rng)
    return found.sympy().has(*KINKS), seconds


def family(seed, labels=5, rows=15):
    """Whether the law was found, and whether a shared constant was split."""
    rng, (law, shared) = np.random.default_rng(seed), FAMILIES[seed % len(FAMILIES)]
    codes = np.arange(labels * rows) % labels
    X = pd.DataFrame({"a": rng.uniform(1, 10, len(codes)), "lot": [f"lot {code}" for code in codes]})
    truth = law(X.a, rng.uniform(1.5, 6, labels)[codes])
    seconds, found = searched(X, truth, rng)
    near = rmse(found.predict(X), truth) < NOISE * truth.std()
    return near and len(found.constants) <= labels + shared + 1, len(found.form.labelled) > 1, seconds


def claims(runs):
    for claim, trial, count in [
        ("Laws with regimes found", regime_found, max(runs // 8, 8)),
        ("Smooth laws that gain a kink", kink_invented, runs),
    ]:
        yield claim, count, *np.mean([trial(seed) for seed in range(count)], axis=0)
    found, split, seconds = np.mean([family(seed) for seed in range(runs)], axis=0)
    yield "Laws with a constant by label found", runs, found, seconds
    yield "Of those tables, with a shared constant split", runs, split, ""


def main(runs=200):
    warnings.simplefilter("ignore", pellucid.RangeWarning)
    family(0)  # loads the compiled loops
    table(["Claim", "Tables", "Share", "Mean seconds"], claims(runs))
    table(["Labels, of 15 rows", "Found", "Seconds"], ([count, *family(1, count)[::2]] for count in (5, 50, 500)))


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
