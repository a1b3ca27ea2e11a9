"""Wording shared by messages, checks and reprs."""

import math
from collections.abc import Iterable, Mapping
from typing import Any

from pellucid.attached import JOBS
from pellucid.checks import Checks, Concern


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


def with_error(value: float, stderr: float) -> str:
    """`value ± stderr`, the error to two digits and the value to match."""
    if not (0 < stderr < math.inf and value):
        return f"{value:.6g}" + (" ± ∞" if stderr == math.inf else "")
    digits = min(max(math.floor(math.log10(abs(value))) - math.floor(math.log10(stderr)) + 2, 1), 16)
    return f"{value:#.{digits}g} ± {stderr:#.2g}".replace(". ", " ").replace(".e", "e").removesuffix(".")


def with_interval(value: float, lower: float, upper: float) -> str:
    """`value (lower to upper)`, to the digits that tell the three apart."""
    gap = min((gap for gap in (value - lower, upper - value) if 0 < gap < math.inf), default=0)
    size = max(abs(end) for end in (value, lower, upper) if math.isfinite(end)) if gap else 0
    digits = min(max(math.floor(math.log10(size)) - math.floor(math.log10(gap)) + 2, 3), 16) if gap else 6
    text = f"{value:.{digits}g} ({lower:.{digits}g} to {upper:.{digits}g})"
    return text.replace("inf", "∞").removesuffix(" (nan to nan)")
