"""The runs that would teach the most about a formula: about its constants, and about whether its form is right.

The gap to each rival form counts as one more term, whose coefficient is about 1 or about 0. The runs then shrink the
joint error of the constants and those coefficients most (DuMouchel and Jones, 1994).
"""

from numbers import Integral
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse

from pellucid.data.columns import Array
from pellucid.errors import PellucidError, require_seed
from pellucid.formulas.bands import ConfidenceBand
from pellucid.formulas.decisions.feasible import Feasible, Law, band_of, by_column
from pellucid.formulas.uncertainty import NO_ERROR_BARS, column_lengths
from pellucid.numerics.next_runs import next_runs

POINTS, CANDIDATES, MOST_RUNS = 3000, 1500, 1000
UNKNOWN = 30.0  # in units of the noise: the doubt that a constant which the rows cannot settle stands for
DIGITS = 3  # of a setting


def suggest(law: Law, count: int, at: Any, seed: int) -> pd.DataFrame:
    if not isinstance(count, Integral) or not 1 <= int(count) <= MOST_RUNS:
        raise PellucidError(f"count={count!r} is not a number of runs. Give a whole number from 1 to {MOST_RUNS:,}.")
    require_seed(seed)
    if (band := band_of(law)) is None:
        raise PellucidError(NO_ERROR_BARS)
    settings, rng = Feasible(law, by_column(law, at), beyond=True), np.random.default_rng(seed)
    x = _rounded(settings.points(POINTS, rng), settings)
    doubts = _doubts(law, band, x)
    # The least known points, and a share of the others, which may become so once the first runs are made.
    order = np.argsort(-column_lengths(doubts.T), kind="stable")
    some = np.union1d(order[: CANDIDATES // 2], rng.permutation(len(x))[: CANDIDATES // 2])
    chosen = some[next_runs((doubts[some] @ doubts[some].T).toarray(), count)]
    return settings.table(x[chosen]).set_axis(pd.RangeIndex(1, count + 1, name="run"))


@np.errstate(all="ignore")
def _doubts(law: Law, band: ConfidenceBand, x: Array) -> sparse.csr_array:
    """Independent ways in which the curve may be wrong at each point, in units of a run's noise. (points, any)."""
    values, slopes = law.form.linearise(x, law.inputs)
    slopes, exact = sparse.csr_array(slopes), not band.noise.size
    noise = np.ones(len(x)) if exact else band.noise.at(np.column_stack([x, values])) * band.errors.sizes(values)
    gaps = [np.nan_to_num(rival.form.values(x, law.inputs) - values, posinf=0, neginf=0) for rival in band.rivals]
    parts = [slopes @ sparse.csr_array(band.own.bars.root).T, sparse.csr_array(np.reshape(gaps, (-1, len(x))).T)]
    loose = slopes[:, np.flatnonzero(~law.evidence.determined | exact)]
    parts.append(loose * (UNKNOWN * np.median(noise) * len(x) ** 0.5 / (column_lengths(loose) + 1e-300)))
    doubts = sparse.csr_array(sparse.hstack(parts) * (1 / noise[:, None]))
    doubts.data = np.clip(np.nan_to_num(doubts.data), -1e6, 1e6)
    return doubts


@np.errstate(all="ignore")
def _rounded(x: Array, settings: Feasible) -> Array:
    """To settings that can be dialled, if enough of those are still inside. Small values also get finer digits."""
    numbers, (low, high) = x[:, settings.places], settings.limits(x)
    both = []
    for sizes in (high - low, np.minimum(np.abs(numbers), high - low)):
        decimals = DIGITS - 1 - np.floor(np.log10(sizes))
        digits = np.round(numbers * 10**decimals)
        short = np.where(decimals < 0, digits * 10**-decimals, digits / 10**decimals)
        both.append(rounded := x.copy())
        rounded[:, settings.places] = np.where(np.isfinite(short) & (low < numbers) & (numbers < high), short, numbers)
    inside = np.vstack([each[settings.contains(each)] for each in both])
    inside = inside[np.isfinite(settings.law.form.values(inside, settings.law.inputs))]
    return np.unique(inside if len(inside) > len(x) / 4 else x, axis=0)
