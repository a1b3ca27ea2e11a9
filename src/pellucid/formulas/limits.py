"""A tolerance as the user writes it, and the error that it allows at each row."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real

import numpy as np

from pellucid.data.columns import Array
from pellucid.display import quoted
from pellucid.errors import PellucidError

Tolerance = float | str | Mapping[str, float | str]
SHARE = re.compile(r"\s*([0-9.eE+-]+)\s*(%\s*(of\s+(?:the\s+)?range)?)?\s*")


def check_names(tolerance: Tolerance | None, outputs: Sequence[str]) -> None:
    """All that can be wrong with a tolerance whatever the rows."""
    if isinstance(tolerance, Mapping) and (unknown := [name for name in tolerance if name not in outputs]):
        raise PellucidError(f"tolerance names {quoted(unknown)}, but the outputs are {quoted(outputs, 20)}. Use those.")
    for name in outputs:
        limits_for(tolerance, name, np.array([1.0, 2.0]))


def limits_for(tolerance: Tolerance | None, name: str, targets: Array) -> Array | None:
    """The error allowed at each row: a number, "1%" of that row's value, or "1% of range". None for no limit."""
    given = tolerance.get(name) if isinstance(tolerance, Mapping) else tolerance
    if given is None:
        return None
    found = SHARE.fullmatch(str(given)) if isinstance(given, str | Real) else None
    try:
        size = float(found[1]) if found else np.nan
    except ValueError:
        size = np.nan
    if not (found and 0 < size < np.inf):
        raise PellucidError(f"tolerance={given!r} is not understood. Give a number above 0, '1%' or '1% of range'.")
    if not found[2]:
        return np.full(len(targets), size)
    sizes = np.full(len(targets), np.ptp(targets)) if found[3] else np.abs(targets)
    if not sizes.all():
        raise PellucidError(
            f"{name!r} is 0 in some rows, where no error is within {given}. Give a number, or '{size:g}% of range'."
        )
    return sizes * size / 100
