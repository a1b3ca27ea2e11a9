"""Wording shared by messages, checks and reprs."""

import math
import re
from collections.abc import Iterable, Mapping
from decimal import Decimal
from typing import Any

from pellucid.attached import JOBS
from pellucid.checks import Checks, Concern

PLAIN_DECADES = range(-4, 7)  # of numbers that are written out, without a power of ten
PURE_UNITS = ("", "-", "–", "1", "dimensionless", "unitless")


class Displayed:
    """A result that a notebook shows as HTML."""

    def _repr_html_(self) -> str:
        return JOBS["notebook"](self)


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}{'' if count == 1 else 's'}"


def listed(items: Iterable[object], most: int = 8) -> str:
    """`a, b and c`, cut short after `most` items."""
    words = [str(item) for item in items]
    if len(words) > most:
        words = [*words[: most - 1], f"{len(words) - most + 1:,} more"]
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else "".join(words)


def quoted(names: Iterable[object], most: int = 8) -> str:
    return listed((repr(str(name)) for name in names), most)


def naturally(label: str) -> list[tuple[int, str]]:
    """A key to sort by, so that run 2 comes before run 10."""
    return [(int(digits[:18] or -1), letters.casefold()) for digits, letters in re.findall(r"(\d+)|(\D+)", label)]


def with_checks(text: str, checks: Checks) -> str:
    """The text, then its checks as a list with the concerns first."""
    lines = [f"! {check}" for check in checks if isinstance(check, Concern)]
    lines += [f"- {check}" for check in checks if not isinstance(check, Concern)]
    return "\n".join([text, "", *lines]) if lines else text


def plain_data(value: Any) -> Any:
    """What JSON can hold: lists, dicts, text and finite numbers, with None for any other number."""
    if isinstance(value, Mapping):
        return {str(key): plain_data(item) for key, item in value.items()}
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return [plain_data(item) for item in value]
    if isinstance(value, float):
        return value if math.isfinite(value) else None
    return value if value is None or isinstance(value, int) else str(value)


def with_unit(name: str, unit: str | None) -> str:
    """For an axis or a heading: `speed (m/s)`, unless the name says so already."""
    if unit is None or unit in PURE_UNITS or name.replace(" ", "")[:-1].endswith(_bracketed(unit.replace(" ", ""))):
        return name
    return f"{name} ({unit})"


def without_unit(name: str, unit: str | None) -> str:
    """`speed` for `speed (m/s)`, as it should stand in an equation."""
    if unit is None or unit in PURE_UNITS or with_unit(name, unit) != name:
        return name
    return next((stem for each in _bracketed(unit) if (stem := name.rpartition(each)[0].strip())), name)


def _bracketed(unit: str) -> tuple[str, str]:
    return f"({unit}", f"[{unit}"


def number(value: float, digits: int = 3) -> str:
    """To this many digits, or to the unit if that takes more. Only very large or small ones get a power of ten."""
    if not math.isfinite(value):
        return "nan" if math.isnan(value) else "∞" if value > 0 else "-∞"
    if 10**digits - 1 <= abs(value) < 1e9:
        return f"{value:.0f}"
    mantissa, _, power = f"{value:z.{digits}g}".partition("e")
    return mantissa + _times_ten(int(power or 0))


def error_digits(
    value: float, stderr: float, rounded: bool = False, exact: float | None = None
) -> tuple[str, str, int]:
    """The digits of a value and of its error, and the power of ten that they share.

    The error gets two digits and the value as many decimals, or all of its own if it is `rounded` already.
    A value that was rounded from `exact` gains only the zeros that are true of that.
    """
    last = place = _decade(float(f"{stderr:.1e}")) - 1
    if rounded and value:
        own = int(Decimal(repr(float(value))).normalize().as_tuple().exponent)
        place = next((p for p in range(last, own) if exact is None or round(float(exact), -p) == value), own)
    decade = _decade(max(abs(value), stderr))
    place, power = max(place, decade - 15), 0 if decade in PLAIN_DECADES else decade

    def written(each: float, place: int) -> str:
        digits = round(Decimal(repr(float(each))).scaleb(-place))
        return f"{Decimal(f'{digits}e{place - power}'):f}"

    if place > last + 6:  # an exact fit, whose error is rounding
        return written(value, place), number(stderr / 10.0**power, 2), power
    one_digit = place == last + 1 and stderr >= 30 * 10.0**last  # which would misstate an error such as 0.14
    return written(value, place), written(stderr, place if one_digit else last), power


def with_error(value: float, stderr: float, rounded: bool = False, exact: float | None = None) -> str:
    """`14330 ± 420`, or `(1.5016 ± 0.0014)e-7`."""
    if not (1e-13 * abs(value) < stderr < math.inf and math.isfinite(value)):  # a smaller error is rounding
        return number(value, 12 if rounded else 6) + (" ± ∞" if stderr == math.inf else "")
    shown, error, power = error_digits(value, stderr, rounded, exact)
    return f"({shown} ± {error}){_times_ten(power)}" if power else f"{shown} ± {error}"


def with_interval(value: float, lower: float, upper: float) -> str:
    """`value (lower to upper)`, to the digits that tell the three apart."""
    gap = min((gap for gap in (value - lower, upper - value) if 0 < gap < math.inf), default=0)
    size = max(abs(end) for end in (value, lower, upper) if math.isfinite(end)) if gap else 0
    digits = min(max(_decade(size) - _decade(gap) + 2, 3), 16) if gap else 6
    return "{} ({} to {})".format(*(number(each, digits) for each in (value, lower, upper))).removesuffix(
        " (nan to nan)"
    )


def _decade(value: float) -> int:
    return math.floor(math.log10(value))


def _times_ten(power: int) -> str:
    return f"e{power}" if power else ""
