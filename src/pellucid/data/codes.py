"""Numbers such as -9999 that a logger or an old program writes where it has no value."""

import re

import numpy as np

from pellucid.checks import Checks, Note
from pellucid.data.columns import Array
from pellucid.display import counted, listed

# Runs of nines, the ends of the integer types, and the fill values of instruments and of NetCDF.
_CODE = re.compile(r"9{2,}(?:\.9+)?|32767|32768|65535|214748364[78]|1e\+[23]0|9\.9\d*e\+3[67]|3\.40282\d*e\+38")
GAP, SMALL_CODES_GAP = 1.0, 5.0  # in ranges of the other values. 99.9 may well be a purity
FEWEST_FOR_A_SIGN = 20  # values, before a lone negative one stands apart


def without_codes(name: str, values: Array) -> tuple[Array, Checks]:
    """With NaN for each code that plainly stands apart from the column's other values."""
    if not len(values) or not any(map(_is_code, (np.fmin.reduce(values), np.fmax.reduce(values)))):
        return values, ()
    distinct = np.unique(values[np.isfinite(values)])
    suspects = [value for value in np.unique(np.r_[distinct[:3], distinct[-3:]]).tolist() if _is_code(value)]
    others = distinct[~np.isin(distinct, suspects)]
    codes = [value for value in suspects if len(others) > 1 and _stands_apart(value, others)]
    if not codes:
        return values, ()
    coded = np.isin(values, codes)
    said = (
        f"Column {name!r} has {listed(f'{code:.10g}' for code in codes)} in {counted(int(coded.sum()), 'row')}, and is "
        f"otherwise from {others[0]:g} to {others[-1]:g}. That was taken for a code, and counts as missing."
    )
    return np.where(coded, np.nan, values), (Note(said, "missing code"),)


def _is_code(value: float) -> bool:
    written = (f"{abs(value):.{digits}g}" for digits in (10, 6))  # 999.9 may have passed through float32
    return any(_CODE.fullmatch(text) and abs(float(text) / abs(value) - 1) < 1e-6 for text in written)


def _stands_apart(code: float, others: Array) -> bool:
    low, high = others[0], others[-1]
    if code < 0 <= low and len(others) >= FEWEST_FOR_A_SIGN:
        return True
    if code > high and low > 0 and code / high < (others[1:] / others[:-1]).max() ** 1.5 and len(others) > 2:
        return False  # the next step of a series such as 1, 10, 100
    needed = SMALL_CODES_GAP if 0 < code < 100 or len(others) < 3 else GAP
    return bool(max(low - code, code - high) > needed * (high - low))
