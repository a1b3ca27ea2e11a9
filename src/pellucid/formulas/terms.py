"""A formula term by term: what each is written as, how much of the variation it carries, and what it does, in words."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import groupby
from math import prod
from typing import Any

import numpy as np

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.columns import Array
from pellucid.display import listed
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import (
    ONE,
    Call,
    Expression,
    Symbol,
    add,
    call,
    multiply,
    rewrite,
    substitute,
    symbols,
    walk,
)
from pellucid.formulas.form import Form
from pellucid.numerics.scores import spread

GRID = 120
FLAT = 0.12  # of a curve's typical slope
SUM = Symbol("S")


@dataclass(frozen=True)
class FormulaTerm:
    expression: Expression
    inputs: tuple[str, ...]  # the table's columns
    shape: str
    share: float  # of the terms' variances together


@dataclass(frozen=True)
class Outline:
    """`level`, with each of `parts` added to it or multiplying it, stands for `SUM` in `frame`."""

    level: Expression
    parts: tuple[Expression, ...]  # each with inputs of its own
    multiplied: bool = False
    frame: Expression = SUM


def outline(expression: Expression, varying: Callable[[Expression], frozenset[str]]) -> Outline:
    """`varying` gives the columns that a part depends on."""
    frame: Expression = SUM
    inner = max((node for node in walk(expression) if varying(node) and _is_sum(node)), key=_width, default=None)
    if inner is not None and not varying(outer := rewrite(expression, lambda node: SUM if node == inner else None)):
        frame, expression = outer, inner
    factors = list(_factors(expression))
    if frame != SUM and len(whole := list(_factors(substitute(frame, {SUM.name: expression})))) > 2:
        frame, factors = SUM, whole  # a product of exponentials reads better factor by factor
    multiplied = len(factors) > 1
    parts = list(expression.arguments) if isinstance(expression, Call) and _is_sum(expression) else factors
    parts = factors if multiplied else parts
    groups: dict[frozenset[str], list[Expression]] = {}
    for part in parts:
        groups.setdefault(varying(part), []).append(part)
    join = multiply if multiplied else add
    return Outline(join(groups.pop(frozenset(), [])), tuple(map(join, groups.values())), multiplied, frame)


def _is_sum(node: Expression) -> bool:
    return isinstance(node, Call) and node.function == "add"


def _width(node: Expression) -> int:
    """Of a sum: its terms that are more than one symbol or number."""
    return sum(isinstance(part, Call) for part in node.arguments) if isinstance(node, Call) else 0


def _factors(node: Expression) -> Iterator[Expression]:
    match node:
        case Call("mul", parts):
            yield from (factor for part in parts for factor in _factors(part))
        case Call("div", (above, below)):
            yield from _factors(above)
            yield from (call("div", ONE, factor) for factor in _factors(below))
        case Call("exp", (Call("add", parts),)):
            yield from (call("exp", part) for part in parts)
        case _:
            yield node


def columns_of(form: Form, inputs: Sequence[str]) -> Callable[[Expression], frozenset[str]]:
    sources = {str(name): name.column if isinstance(name, Indicator | LabelNumber) else name for name in inputs}
    sources |= {name: labels.column for name, labels in form.labelled.items()}
    return lambda part: frozenset(sources[name] for name in symbols(part) if name in sources)


@np.errstate(all="ignore")
def terms_of(form: Form, printed: Expression, x: Array, inputs: Sequence[str]) -> tuple[FormulaTerm, ...]:
    """The largest first, judged at the points `x`. The terms of a product are its factors.

    A term's size is how far the formula moves when that term is held at its median.
    """
    varying, known = columns_of(form, inputs), form.known(x, inputs)
    found = outline(printed, varying)
    values = [evaluate(part, known, len(x)) for part in found.parts]

    def whole(parts: list[Any]) -> Array:
        level = evaluate(found.level, known, len(x))
        return evaluate(
            found.frame, known | {SUM.name: prod(parts, start=level) if found.multiplied else sum(parts, level)}, len(x)
        )

    moves: list[Array] = [whole(values) - whole([np.median(v) if v is own else v for v in values]) for own in values]
    sizes = np.nan_to_num([spread(move) for move in moves], posinf=0)
    shares, terms = np.square(sizes / (sizes.max(initial=0) or 1)), []
    for part, own, move, share in zip(found.parts, values, moves, shares / (shares.sum() or 1), strict=True):
        columns = sorted(varying(part), key=lambda name: (name not in inputs, name))
        numeric = {name: known[name] for name in columns if name in inputs and name in symbols(part)}
        effect = partial(_effect, part, known, float(np.sign(np.nansum(move * np.sign(own - np.median(own))))), len(x))
        words = _in_words(effect, numeric, [name for name in columns if name not in numeric])
        terms.append(FormulaTerm(part, tuple(columns), words, float(share)))
    return tuple(sorted(terms, key=lambda term: -term.share))


def _effect(part: Expression, known: dict[str, Array], sign: float, rows: int, changed: dict[str, Array]) -> Array:
    return sign * evaluate(part, known | changed, max(map(len, changed.values()), default=rows))


def _in_words(effect: Callable[[dict[str, Array]], Array], numeric: dict[str, Array], labels: list[str]) -> str:
    if len(numeric) == 1 and not labels:
        ((name, column),) = numeric.items()
        values = np.unique(column)
        low, high = np.quantile(values, [0.005, 0.995])
        grid = values if len(values) < 3 else np.linspace(low, high, GRID)
        return _curve_in_words(name, grid, effect({name: grid}))
    leaning: dict[str, list[str]] = {"rises": [], "falls": []}
    for name, column in numeric.items():
        other = np.roll(column, len(column) // 3)
        changes = np.nan_to_num((effect({name: other}) - effect({})) * np.sign(other - column))
        if abs(lean := changes.sum() / (np.abs(changes).sum() or 1)) > 0.9:
            leaning["rises" if lean > 0 else "falls"].append(name)
    said = [f"{verb} with {listed(names)}" for verb, names in leaning.items() if names]
    if sum(map(len, leaning.values())) < len(numeric):
        said = [f"joint effect of {listed(numeric)}" if len(numeric) > 1 else f"changes with {listed(numeric)}"]
    return ", ".join([*said, *(f"differs by {name}" for name in labels)])


def _curve_in_words(name: str, grid: Array, curve: Array) -> str:
    slopes = np.nan_to_num(np.diff(curve))
    if len(grid) < 3:
        return f"{'higher' if slopes.sum() > 0 else 'lower'} where {name} is {grid[-1]:g}"
    signs = np.sign(slopes) * (np.abs(slopes) > FLAT * np.abs(slopes).mean())
    runs = [(int(sign), [*places]) for sign, places in groupby(range(len(signs)), signs.__getitem__)]
    runs = [
        (sign, places)
        for sign, places in runs
        if np.abs(slopes[places]).sum() > 0.04 * np.abs(slopes).sum() or (not sign and len(places) > GRID / 10)
    ]
    moves = [(sign, places) for sign, places in runs if sign]
    turns = [sign for sign, _ in groupby(sign for sign, _ in moves)]

    def at(place: int) -> str:
        step = 10 ** np.floor(np.log10(np.ptp(grid) / 10))
        return f"{np.round(grid[place] / step) * step + 0.0:.12g}"

    if len(turns) != 1:
        if len(turns) != 2:
            return f"goes up and down with {name}" if turns else f"hardly changes with {name}"
        extreme = int(np.nanargmax(curve * turns[0]))
        return f"{'peaks' if turns[0] > 0 else 'is least'} where {name} is near {at(extreme)}"
    verb, start, end = "rises" if turns[0] > 0 else "falls", moves[0][1][0], moves[-1][1][-1] + 1
    match not runs[0][0], not runs[-1][0]:
        case True, True:
            return f"steps {'up' if turns[0] > 0 else 'down'} where {name} is near {at(int(np.abs(slopes).argmax()))}"
        case True, False:
            return f"{verb} once {name} is above about {at(start)}"
        case False, True:
            return f"{verb} with {name}, and levels off near {at(end)}"
    first, last = (abs(part.sum()) for part in np.array_split(slopes, 3)[::2])
    return f"{verb} with {name}" + (
        ", ever more slowly" if last < 0.6 * first else ", ever faster" if first < 0.6 * last else ""
    )
