"""Rows that belong together though nobody said so: those equal in every input but one."""

from dataclasses import dataclass
from itertools import islice

import numpy as np
import pandas as pd

from pellucid.data.columns import Positions
from pellucid.data.dataset import Dataset

FEWEST_SERIES = 4
MOST_SERIES_SHARE = 0.55  # series for each distinct row; with more, most rows stand alone


@dataclass(frozen=True, eq=False)
class Series:
    along: str  # the input that changes within a series
    codes: Positions  # (rows,)

    @property
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def __str__(self) -> str:
        return f"{self.count:,} series in which only {self.along!r} changes"


def find_series(data: Dataset) -> Series | None:
    """The longest series that the inputs show, such as one mix tested at several ages."""
    unrepeated = (column for column in data.x.T if len(pd.unique(column)) >= MOST_SERIES_SHARE * len(data))
    if len(data.inputs) < 2 or len(list(islice(unrepeated, 2))) == 2:  # whichever changes, the other parts the rows
        return None
    parts = [pd.util.hash_array(column + 0.0) * np.uint64(2 * index + 1) for index, column in enumerate(data.x.T)]
    whole = np.sum(parts, axis=0, dtype=np.uint64)
    most, best = MOST_SERIES_SHARE * len(pd.unique(whole)), None
    for name, part in zip(data.inputs, parts, strict=True):
        codes, found = pd.factorize(whole - part)
        if FEWEST_SERIES <= len(found) < most and len(pd.unique(part)) > 2:  # two values are a switch, and no sweep
            most, best = len(found), Series(name, codes)
    return best
