"""A target's column, in which `<0.4` and `>900` are measurements: the true value lies beyond that limit."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pellucid.checks import Checks, Note
from pellucid.data.cells import read_number, split_limit
from pellucid.data.columns import Array, numbers_and_text
from pellucid.data.kinds import stray_text
from pellucid.display import counted, listed


@dataclass(frozen=True, eq=False)
class Target:
    values: Array  # the limit, in a censored row
    sides: NDArray[np.int8]  # -1 where the true value is below it, and 1 where it is above
    checks: Checks = ()


def read_target(column: pd.Series) -> Target:
    numbers, text = numbers_and_text(column)
    sides = np.zeros(len(column), np.int8)
    if not text.any():
        return Target(numbers, sides)
    codes, cells = pd.factorize(column[text].astype(str))
    signs, written = zip(*map(split_limit, cells), strict=True)
    if not any(signs):
        return Target(numbers, sides, stray_text(column, "target", numbers, text))
    # pandas leaves the whole of such a column as text, with its decimal commas.
    readings = np.array([[read_number(cell, mark) for mark in ".,"] for cell in written], dtype=float)
    numbers[text] = _nearest(readings, numbers)[codes]
    sides[text] = np.array(signs)[codes] * np.isfinite(numbers[text])
    checks = stray_text(column, "target", numbers, text & np.isnan(numbers))
    limits = [
        f"{'below' if side < 0 else 'above'} {limit:g}"
        for side, limit in sorted(set(zip(sides[sides != 0].tolist(), numbers[sides != 0].tolist(), strict=True)))
    ]
    said = (
        f"In {counted(int(np.count_nonzero(sides)), 'row')}, {column.name!r} is only known to lie beyond a limit "
        f"({listed(limits, 4)}). The fit uses that, and does not take the limit for the value."
    )
    return Target(numbers, sides, (Note(said, "censored"), *checks) if limits else checks)


@np.errstate(all="ignore")
def _nearest(readings: Array, plain: Array) -> Array:
    """For each cell, its reading with a point or with a comma. `1,200` takes the one nearer the other numbers."""
    doubtful = np.abs(readings[:, 0] - readings[:, 1]) > 0
    either = np.where(np.isnan(readings[:, 0]), readings[:, 1], readings[:, 0])
    sure = np.abs(np.r_[plain, either[~doubtful]])
    if doubtful.any() and (sure > 0).any():
        distances = np.abs(np.log(np.abs(readings[doubtful, :, None]) / np.quantile(sure[sure > 0], [0, 1]))).min(2)
        either[doubtful] = readings[doubtful, distances.argmin(1)]
    return either
