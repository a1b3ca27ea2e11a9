"""The `shape` option, read into statements about a formula and the box of inputs over which they hold."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from numbers import Real
from typing import Any

from pellucid.display import quoted
from pellucid.errors import PellucidError

TRENDS = {"increasing": (1, 1), "decreasing": (1, -1), "convex": (2, 1), "concave": (2, -1)}
SIGNS = {"positive": (0.0, math.inf), "negative": (-math.inf, 0.0)}


@dataclass(frozen=True)
class Trend:
    input: str
    order: int  # of the derivative
    sign: int

    def __str__(self) -> str:
        return f"{next(word for word, facts in TRENDS.items() if facts == (self.order, self.sign))} in {self.input}"


@dataclass(frozen=True)
class Within:
    low: float
    high: float

    def __str__(self) -> str:
        if math.isfinite(self.low) and math.isfinite(self.high):
            return f"between {self.low:g} and {self.high:g}"
        return f"above {self.low:g}" if math.isfinite(self.low) else f"below {self.high:g}"


@dataclass(frozen=True)
class KnownValue:
    """Whatever the other inputs are. At an infinite place it is a limit."""

    input: str
    place: float
    value: float

    def __str__(self) -> str:
        if math.isinf(self.place):
            return f"near {self.value:g} as {self.input} {'grows' if self.place > 0 else 'falls'} without end"
        return f"{self.value:g} where {self.input} is {self.place:g}"


Statement = Trend | Within | KnownValue
Box = dict[str, tuple[float, float]]


def read_shape(shape: Any, ranges: Box, target: str, outputs: Sequence[str] = ()) -> tuple[list[Statement], Box]:
    """What is said of other `outputs` than the target is passed over."""
    if not isinstance(shape, Mapping):
        raise PellucidError(f"shape={shape!r} is no dict. Give one such as {{'age': 'increasing'}}.")
    statements, box = list[Statement](), dict(ranges)
    for name, given in shape.items():
        if name not in (*ranges, target, *outputs):
            raise PellucidError(
                f"shape names {name!r}, but the columns are {quoted([*ranges, target], 20)}. Use those."
            )
        for item in given if isinstance(given, list | set | tuple) and not _is_range(given) else [given]:
            if name == target:
                statements.append(_of_target(name, item))
            elif name in ranges and _is_range(item) and all(map(math.isfinite, ends := _ends(name, item))):
                box[name] = min(box[name][0], ends[0]), max(box[name][1], ends[1])
            elif name in ranges:
                statements += _of_input(name, item)
    for each in statements:
        if isinstance(each, Trend) and Trend(each.input, each.order, -each.sign) in statements:
            raise PellucidError(f"shape says that the formula is {each}, and the opposite too. Keep one of them.")
    return list(dict.fromkeys(statements)), box


def _of_target(name: str, item: Any) -> Within:
    if isinstance(item, str) and item in SIGNS:
        return Within(*SIGNS[item])
    if not _is_range(item) or not any(map(math.isfinite, _ends(name, item))):
        raise PellucidError(f"shape has {item!r} for the target {name!r}. Give 'positive', 'negative' or (low, high).")
    return Within(*_ends(name, item))


def _of_input(name: str, item: Any) -> Iterator[Statement]:
    pairs = item.items() if isinstance(item, Mapping) else ()
    if isinstance(item, str) and item in TRENDS:
        yield Trend(name, *TRENDS[item])
    elif pairs and all(_is_number(place) and _is_number(value) and math.isfinite(value) for place, value in pairs):
        yield from (KnownValue(name, float(place), float(value)) for place, value in pairs)
    else:
        raise PellucidError(
            f"shape has {item!r} for the input {name!r}. Give {quoted(TRENDS)}, known values such as {{0: 0}}, or a "
            "finite range (low, high) over which the shape must hold."
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not math.isnan(value)


def _is_range(item: Any) -> bool:
    return isinstance(item, tuple | list) and len(item) == 2 and all(end is None or _is_number(end) for end in item)


def _ends(name: str, item: Any) -> tuple[float, float]:
    low, high = -math.inf if item[0] is None else float(item[0]), math.inf if item[1] is None else float(item[1])
    if not low < high:
        raise PellucidError(f"shape gives {name!r} the empty range {tuple(item)}. Put the lower end first.")
    return low, high
