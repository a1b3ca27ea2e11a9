"""Rigorous enclosures of an expression over many boxes at once, and the search for a place where it is undefined."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.interval_arithmetic import ENCLOSURES, Interval, exactly, power
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Call, Expression, Number, Symbol, call, negate, symbols, walk

Boxes = Mapping[str, tuple[Any, Any]]  # for every symbol a low and a high: numbers, or arrays with an entry per box
Known = Mapping[Expression, Interval]
BATCH = 256


def enclose(expression: Expression, boxes: Boxes, known: Known | None = None) -> Interval:
    """Bounds on every value that the expression takes in each box. They are NaN where it may be undefined.

    `known` holds bounds on parts of it that have been proven in another way.
    """
    given: dict[Expression, Interval] = {
        Symbol(name): Interval(*(np.asarray(end, dtype=np.float64) for end in ends)) for name, ends in boxes.items()
    }
    shape = np.broadcast_shapes(*(end.shape for ends in given.values() for end in ends))
    with np.errstate(all="ignore"):
        low, high = _enclosure(expression, {**(known or {}), **given}, {})
    return Interval(np.broadcast_to(low, shape), np.broadcast_to(high, shape))


def _enclosure(node: Expression, given: Known, found: dict[Expression, Interval]) -> Interval:
    if isinstance(node, Symbol):
        return given[node]
    if isinstance(node, Number):
        return exactly(node.value)
    if node not in found:
        if node.function == "where":
            condition, then, otherwise = node.arguments
            parts = [_enclosure(condition, given, found)]
            for branch, holds in (then, True), (otherwise, False):
                parts.append(_enclosure(branch, _assuming(condition, holds, given, found), {}))
        elif node.function == "mul":  # as a power, x*x is never negative
            counts = Counter(node.arguments).items()
            parts = [power(_enclosure(factor, given, found), exactly(count)) for factor, count in counts]
        else:
            parts = [_enclosure(argument, given, found) for argument in node.arguments]
        bounds = ENCLOSURES[node.function](*parts)
        if (prior := given.get(node)) is not None:
            bounds = Interval(np.fmax(bounds.low, prior.low), np.fmin(bounds.high, prior.high))
        found[node] = bounds
    return found[node]


def _assuming(condition: Expression, holds: bool, given: Known, found: dict[Expression, Interval]) -> Known:
    """`given`, with the sides of a comparison narrowed to where it comes out as `holds`."""
    assert isinstance(condition, Call)
    if condition.function in ("and", "or"):
        for part in condition.arguments if holds == (condition.function == "and") else ():
            given, found = _assuming(part, holds, given, found), {}
        return given
    smaller, larger = condition.arguments if holds else condition.arguments[::-1]
    a, b = _enclosure(smaller, given, found), _enclosure(larger, given, found)
    narrowed = {smaller: Interval(a.low, np.clip(b.high, *a)), larger: Interval(np.clip(a.low, *b), b.high)}
    narrowed[call("add", larger, negate(smaller))] = Interval(0.0, np.inf)
    return {**given, **{side: bounds for side, bounds in narrowed.items() if symbols(side)}}


def value_range(expression: Expression, box: Boxes, rounds: int = 6) -> Interval:
    """Bounds over one box, tightened by dividing the pieces that reach furthest past the values seen."""
    return bounded_and_seen(expression, box, rounds)[0]


def bounded_and_seen(expression: Expression, box: Boxes, rounds: int) -> tuple[Interval, Interval]:
    """`value_range`, and the range of the values met on the way. The true range lies between the two."""
    names = symbols(expression)
    if sum(isinstance(node, Symbol) for node in walk(expression)) == len(names):
        tight = enclose(expression, {name: box[name] for name in names})  # as no symbol is repeated
        return tight, tight
    low, high = _ends(box, names)
    span = np.where(high > low, high - low, 1.0)
    seen = _values(expression, names, _first_points(low, high))
    kept, fresh, bounds = np.empty((0, 2, len(names))), np.array([[low, high]]), np.empty((2, 0))
    for _ in range(rounds):
        fresh = _divided(fresh, span, 2 * BATCH)
        kept = np.concatenate([kept, fresh])
        bounds = np.concatenate([bounds, enclose(expression, _named(fresh, names))], axis=1)
        seen = np.concatenate([seen, _values(expression, names, fresh.mean(1))])
        with np.errstate(all="ignore"):
            least, most = np.fmin.reduce(seen), np.fmax.reduce(seen)
            excess = np.nan_to_num(np.maximum(least - bounds[0], bounds[1] - most), nan=np.inf)
            worst = np.argsort(-excess)[: BATCH // 2]
            worst = worst[excess[worst] > (most - least) * 2.0**-rounds / 4]
        result = Interval(bounds[0].min(), bounds[1].max())
        if not len(worst):
            break
        fresh, kept, bounds = kept[worst], np.delete(kept, worst, 0), np.delete(bounds, worst, 1)
    return result, Interval(least, most)


def is_never_negative(expression: Expression, box: Boxes, budget: int, margin: Expression | None = None) -> bool:
    """Whether that is proven within `budget` boxes: on the whole box, or only where a `margin` is zero."""
    names = symbols(expression if margin is None else call("add", expression, margin))
    low, high = _ends(box, names)
    pending, span = np.array([[low, high]]), np.where(high > low, high - low, 1.0)
    while len(pending) and budget > 0:
        pending, batch = pending[: -4 * BATCH], pending[-4 * BATCH :]
        doubtful = ~np.broadcast_to(enclose(expression, _named(batch, names)).low >= 0, len(batch))
        if margin is not None:
            ends = enclose(margin, _named(batch, names))
            doubtful &= ~((ends.low > 0) | (ends.high < 0))
        if doubtful.any() and (not names or (margin is None and _values(expression, names, batch.mean(1)).min() < 0)):
            return False
        pending, budget = np.concatenate([pending, _divided(batch[doubtful], span, BATCH)]), budget - len(batch)
    return not len(pending)


@dataclass(frozen=True)
class Singularity:
    """A place where an expression is not real and finite, or could not be shown to be."""

    part: Expression  # the innermost part at fault
    point: Mapping[str, float]  # a value for each symbol of that part
    certain: bool  # False if the search ran out of precision or of boxes there

    def __str__(self) -> str:
        place = ", ".join(f"{text(Symbol(name))} = {value + 0:.6g}" for name, value in self.point.items())
        written = text(self.part)
        written = written if len(written) <= 120 else f"{written[:117]}..."
        if self.certain:
            return f"{written} has no finite real value" + (f" at {place}" if place else "")
        return f"{written} cannot be shown to have a finite real value" + (f" near {place}" if place else "")


def find_singularity(expression: Expression, box: Boxes, budget: int = 100_000) -> Singularity | None:
    """None if the expression is proven real and finite on the whole box. Otherwise, where it is not.

    Each doubtful part is subdivided in its own symbols only, innermost first, into at most `budget` boxes.
    """
    known: dict[Expression, Interval] = {}

    def prove(part: Expression) -> Singularity | None:
        if enclose(part, box, known).finite:
            return None
        if isinstance(part, Call) and part.function != "where":  # whose branches need not hold everywhere
            for argument in part.arguments:
                # An argument that only overflows may still give a finite result, as in 1/(1 + exp(1000*x)).
                if np.isnan(enclose(argument, box, known)).any() and (found := prove(argument)):
                    return found
        outcome = _subdivide(part, box, known, budget)
        if isinstance(outcome, Singularity):
            return outcome
        known[part] = outcome
        return None

    return prove(expression)


def _subdivide(part: Expression, box: Boxes, known: Known, budget: int) -> Singularity | Interval:
    """Finite bounds on the part, or the place that prevents them."""
    names = symbols(part)
    low, high = _ends(box, names)
    points = _first_points(low, high)
    pending = np.array([[low, high]])  # (boxes, 2, symbols), the most divided last
    span = np.where(high > low, high - low, 1.0)
    least, most = np.inf, -np.inf
    while (witness := _witness(part, names, points)) is None:
        pending, batch = pending[:-BATCH], pending[-BATCH:]
        budget -= len(batch)
        bounds = enclose(part, _named(batch, names), known)
        least = np.min(bounds.low, initial=least, where=bounds.finite)
        most = np.max(bounds.high, initial=most, where=bounds.finite)
        doubtful = batch[~np.broadcast_to(bounds.finite, len(batch))]
        if not len(doubtful) and not len(pending):
            return Interval(least, most)
        points = doubtful.mean(1)
        widths = doubtful[:, 1] - doubtful[:, 0]
        spent = (widths <= np.maximum(2.0**-44 * np.abs(points), 2.0**-60 * span)).all(1) | (budget <= 0)
        if spent.any():
            place = np.where(np.abs(points) < 2.0**-50 * span, 0.0, points)[spent.argmax()]
            certain = not np.isfinite(_values(part, names, place[None])[0])
            return Singularity(part, dict(zip(names, place.tolist(), strict=True)), certain)
        pending = np.concatenate([pending, _divided(doubtful, span, BATCH // 4)])
    return Singularity(part, dict(zip(names, witness.tolist(), strict=True)), True)


def _ends(box: Boxes, names: tuple[str, ...]) -> Array:
    return np.array([[box[name][end] for name in names] for end in (0, 1)], dtype=np.float64)


def _named(boxes: Array, names: tuple[str, ...]) -> Boxes:
    return {name: (boxes[:, 0, index], boxes[:, 1, index]) for index, name in enumerate(names)}


def _first_points(low: Array, high: Array) -> Array:
    """The centre, and corners and faces picked at random but always alike."""
    shares = np.random.default_rng(0).uniform(-0.5, 1.5, (BATCH, len(low))).clip(0, 1)
    shares[0] = 0.5
    return (low * (1 - shares) + high * shares).clip(low, high)


def _divided(boxes: Array, span: Array, count: int) -> Array:
    """Each box halved across its longest side, again and again until there are `count` of them."""
    while len(boxes):
        rows, side = np.arange(len(boxes)), ((boxes[:, 1] - boxes[:, 0]) / span).argmax(1)
        middles = boxes[rows, :, side].mean(1)
        boxes = np.repeat(boxes, 2, axis=0)
        boxes[2 * rows, 1, side] = boxes[2 * rows + 1, 0, side] = middles
        if len(boxes) >= count:
            break
    return boxes


def _values(part: Expression, names: tuple[str, ...], points: Array) -> Array:
    return evaluate(part, dict(zip(names, points.T, strict=True)), len(points))


def _witness(part: Expression, names: tuple[str, ...], points: Array) -> Array | None:
    """A point without a value: one of `points`, or one between two of them at which a divisor changes its sign."""
    undefined = ~np.isfinite(_values(part, names, points))
    if undefined.any():
        return points[undefined.argmax()]
    match part:
        case Call("div", (_, divisor)):
            pass
        case Call("pow", (divisor, Number(exponent))) if exponent < 0:
            pass
        case Call("tan", (angle,)):
            divisor = call("cos", angle)
        case _:
            return None
    values = _values(divisor, names, points)
    jumps = any(isinstance(node, Call) and node.function == "where" for node in walk(divisor))
    if jumps or not ((values < 0).any() and (values > 0).any()):
        return None
    ends = points[[values.argmin(), values.argmax()]]
    scale = np.abs(ends).max(0)
    for _ in range(7):
        line = np.linspace(ends[0], ends[1], BATCH + 1)
        crossing = max(int((_values(divisor, names, line) >= 0).argmax()), 1)
        ends = line[crossing - 1 : crossing + 1]
    return np.where(np.abs(ends[1]) < 2.0**-50 * scale, 0.0, ends[1])
