"""Columns of numbers that should not be inputs, or that deserve a second look."""

import re

import numpy as np

from pellucid.data.cells import folded
from pellucid.data.columns import Array

_THING = "row|line|run|sample|specimen|test|trial|case|obs|observation|record|entry|item|experiment|serial"
_COUNTER = re.compile(rf"(?:(?:{_THING}|exp|s|sr|sl) ?)?(?:no|nr|num|number|index|idx|#)|{_THING}")
_UNNAMED = re.compile(r"(?:unnamed|level) \d+|row ?names?")
_IDENTIFIER = re.compile(r"(?:.* )?id")
_DATE = re.compile(r"(?:.* )?(?:date|datetime|timestamp|datum|fecha)(?: .*)?")
_PROGRESS = re.compile(
    r"(?:.* )?(?:[tnkxyz]\d*|time|step|timestep|cycles?|iterations?|epochs?|age|seconds?|minutes?|hours?|days?|weeks?"
    r"|months?|years?|period|generation|order|degree|depth|distance|position|length|size|dose|temperature)(?: .*)?"
)
ROW_NUMBER = "row-number column"


def unfit_as_input(name: str, values: Array) -> str:
    """The kind of column that this is, if it describes the table and not the system: else an empty string."""
    present = values[~np.isnan(values)]
    if len(present) == 0:
        return "empty column"
    if 2 * len(present) < len(values):
        return "mostly empty column"
    if present.min() == present.max():
        return "constant column"
    if np.isinf(present).any():
        return ""  # refused later, with its row
    words = _words(name)
    if _DATE.fullmatch(words) and present.min() > 10_000:  # spreadsheet serials, 20240131 or seconds since 1970
        return "date column"
    counter, identifier = _COUNTER.fullmatch(words), _IDENTIFIER.fullmatch(words)
    if not (counter or identifier or _UNNAMED.fullmatch(words)) or (present != np.round(present)).any():
        return ""
    distinct, spread = len(np.unique(present)), present.max() - present.min()
    if distinct == len(present) and (not counter or spread < 10 * distinct or (np.diff(present) > 0).all()):
        return ROW_NUMBER
    return "identifier column" if identifier and (words != "id" or spread < 2 * distinct) else ""  # ID is also a bore


def counts_rows(values: Array) -> bool:
    """Whether the column runs 0, 1, 2, ... or 1, 2, 3, ..., or did before a long table was sorted."""
    present = values[~np.isnan(values)]
    if len(present) < 3 or present.min() not in (0, 1) or present.max() - present.min() != len(present) - 1:
        return False
    return bool((np.diff(np.sort(present) if len(present) >= 20 else present) == 1).all())


def names_a_quantity(name: str) -> bool:
    """Whether the name is that of something which may well advance by one with each row."""
    return _PROGRESS.fullmatch(_words(name)) is not None


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)
    return " ".join(re.findall(r"[^\W_]+|#", folded(spaced)))
