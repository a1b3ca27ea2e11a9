"""Whether what `explain` states is true, over generated tables with every kind of noise, size and law."""

import argparse
import itertools
import sys
import warnings

import numpy as np
import pandas as pd
from joblib import Parallel, delayed
from scipy import special
from timing import coverage, rmse, table

import pellucid

NOISES = ("even", "proportional", "heavy tails", "slips", "censored")
SIZES = (15, 30, 60, 150, 500, 3000)
FRESH = 2000
IN_GRAMMAR = (
    lambda a, b: 3 + 2 * a - 0.4 * b,
    lambda a, b: 5 * a / (0.8 + a),
    lambda a, b: 1.7 * a**1.4 / b**0.6,
    lambda a, b: 9 * np.exp(-0.7 * a) + 0.5,
    lambda a, b: 2 + np.log(1 + a * b),
)
OUTSIDE = (
    lambda a, b: 2 + 2 * special.j0(1.3 * a),
    lambda a, b: special.gamma(1 + a / 2) + special.k0(b / 3),
    lambda a, b: 0.3 + 3 * special.gammainc(b, a),
    lambda a, b: 0.5 + special.dawsn(a / 2) * (3 + special.sici(b)[0]),
)
INTERVALS, BANDS, STATED, WRONGLY_GOOD = (0.87, 0.94), (0.90, 0.98), 0.15, 0.02


def measured(rng, truth, noise, share):
    """Without slips and limits: a new row's interval is for a sound measurement."""
    if noise == "proportional":
        return truth * np.exp(2 * share * rng.normal(size=len(truth)) - 2 * share**2)
    draws = rng.standard_t(4, len(truth)) / np.sqrt(2) if noise == "heavy tails" else rng.normal(size=len(truth))
    return truth + share * truth.std() * draws


def as_recorded(rng, y, noise):
    """And the limit of detection. The rows cannot show a curve below it, so nothing is judged there."""
    limit = -np.inf
    if noise == "slips":
        wrong = rng.choice(len(y), max(len(y) // 100, 1), replace=False)
        y = y.copy()
        y[wrong] *= rng.choice([10, -1, 100], len(wrong))
    if noise == "censored":
        limit = float(f"{np.quantile(y, 0.15):.3g}")
        y = [f"<{limit}" if value < limit else repr(float(value)) for value in y]
    return pd.Series(y, name="y"), limit


def tried(seed, noise, rows, in_grammar):
    warnings.simplefilter("ignore")
    rng = np.random.default_rng(seed)
    laws = IN_GRAMMAR if in_grammar else OUTSIDE
    law, X = rng.integers(len(laws)), pd.DataFrame(rng.uniform(0.5, 5, (rows + FRESH, 2)), columns=["a", "b"])
    truth = laws[law](X.a.to_numpy(), X.b.to_numpy())
    y = measured(rng, truth, noise, rng.choice([0.03, 0.08, 0.15]))
    recorded, limit = as_recorded(rng, y[:rows], noise)
    (account,) = pellucid.explain(X[:rows], recorded, n_jobs=1).values()
    judged = (np.arange(len(y)) >= rows) & (truth > limit)
    new, y, truth = X[judged], y[judged], truth[judged]
    record, predicted = account.to_dict(), account.formula.predict(new)
    if "formula_relative_error" in record:
        stated = record["formula_relative_error"] / rmse(y / predicted, 1)
    else:
        stated = record["formula_rmse"] / rmse(predicted, y)
    return {
        "seed": seed, "noise": noise, "rows": rows, "law": "in the grammar" if in_grammar else "outside it",
        "interval": coverage(account.formula.interval(new, 0.9), y),
        "band": coverage(account.formula.interval(new, 0.95, "mean"), truth),
        "network": coverage(account.smoother.interval(new, 0.9), y),
        "stated": stated, "good": record["verdict"]["grade"] == "good", "formula": record["formula"],
    }  # fmt: skip


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=4, help="tables for each of the 60 cases")
    parser.add_argument("--seed", type=int, default=0)
    parser.add_argument("--jobs", type=int, default=1)
    parser.add_argument("--csv", help="a file for the figures of each table")
    options = parser.parse_args()
    cases = itertools.product(range(options.repeats), NOISES, SIZES, (True, False))
    jobs = (delayed(tried)([options.seed, index], *case[1:]) for index, case in enumerate(cases))
    found = pd.DataFrame(Parallel(options.jobs)(jobs))
    if options.csv:
        found.to_csv(options.csv, index=False)
    parts = {name: part for column in ("noise", "rows", "law") for name, part in found.groupby(column, sort=False)}
    lines = [
        [name, len(part), part.interval.mean(), part.band.mean(), part.network.mean(), part.stated.median()]
        for name, part in (parts | {"all": found}).items()
    ]
    table(["Tables", "Count", "90% intervals", "95% band", "The network's 90%", "Stated over true error"], lines)
    wrong = found.stated[found.good] < 0.5
    print(f"\nOf {len(wrong)} good verdicts, {wrong.sum()} have a true error over twice the stated one.")
    missed = [
        name
        for name, _, interval, band, _, stated in lines[: len(NOISES)]
        if not (INTERVALS[0] <= interval <= INTERVALS[1] and BANDS[0] <= band <= BANDS[1] and abs(stated - 1) <= STATED)
    ]
    if missed or wrong.mean() >= WRONGLY_GOOD:
        sys.exit(f"Out of bounds: {', '.join(missed) or 'good verdicts'}.")


if __name__ == "__main__":
    main()
