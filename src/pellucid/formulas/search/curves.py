"""Curves of one variable, `outer + f(inner + rate*u)`, with a grid of starting rates for each function."""

import math
from collections.abc import Iterator
from functools import cache
from typing import NamedTuple

import numpy as np

from pellucid.expressions.functions import FUNCTIONS
from pellucid.formulas.search import tuning
from pellucid.formulas.search.blocks import Blocks, cheapest
from pellucid.formulas.search.trees import Fitted, Sum, Term, applied, scaled, total
from pellucid.formulas.search.tuning import BRACKET

AS_IT_IS, PER_TYPICAL, PER_LARGEST, PER_SPAN = range(4)  # what a rate is measured against
_GRID = 2.0  # what it costs to take a rate from a grid
_ONE = 1.0  # and to add one


class CurveStart(NamedTuple):
    rate: float
    unit: int
    cost: float
    inner: float = 0.0
    outer: float = 0.0


def shaped(cores: Blocks, functions: tuple[str, ...], count: int, offsets: bool) -> Blocks:
    """The cheapest curves of the cores. With `offsets` they include `1 ± u` and `f(u) ± 1`, which matter as factors."""
    names, which, table = _table(functions, offsets)
    rates, units, prices, inner, outer = table.T
    cores = cores.cheapest(count // 3)
    kept = cheapest((prices[:, None] + cores.costs).ravel(), count)
    shape, core = np.divmod(kept, max(len(cores), 1))
    sizes = np.abs(cores.values)
    measures = np.array([np.ones(len(cores)), sizes.mean(1), sizes.max(1), np.ptp(cores.values, axis=1)])
    rate = rates[shape] / measures[units[shape].astype(int), core]
    values = rate[:, None] * cores.values[core] + inner[shape, None]
    starts = np.searchsorted(which[shape], np.arange(len(names) + 1))
    for name, start, end in zip(names, starts, starts[1:], strict=False):
        part = values[start:end]
        if name != BRACKET and FUNCTIONS[name].period:
            part[np.ptp(part, axis=1) > 1.5 * values.shape[1]] = np.nan  # too fast even for uneven rows to follow
            part[:] = FUNCTIONS[name].value(part.astype(np.float32))
        elif name != BRACKET:
            part[:] = FUNCTIONS[name].value(part)
        if name == "tan":
            part[np.abs(part).max(1) > 30] = np.nan
    values += outer[shape, None]

    def tree(index: int) -> Sum:
        row = shape[index]
        scale = float(rate[index]) if units[row] == AS_IT_IS else Fitted(rate[index])
        argument = total([Term(float(inner[row])), *scaled(cores.tree(core[index]), scale)])
        return total([Term(float(outer[row])), *applied(names[which[row]], argument)])

    return Blocks(values, prices[shape] + cores.costs[core], tree)


@cache
def _table(functions: tuple[str, ...], offsets: bool) -> tuple[tuple[str, ...], np.ndarray, np.ndarray]:
    names = (BRACKET, *functions)
    rows = [
        (index, *shape._replace(cost=shape.cost + tuning.FUNCTIONS[name]))
        for index, name in enumerate(names)
        for shape in _shapes(name)
        if offsets or not (shape.outer or name == BRACKET)
    ]
    table = np.array(rows).reshape(-1, 6)
    return names, table[:, 0].astype(int), table[:, 1:]


def _shapes(function: str) -> Iterator[CurveStart]:
    natural = [CurveStart(1.0, AS_IT_IS, 0.0)]
    gentle = [CurveStart(rate, PER_TYPICAL, _GRID) for rate in (0.3, 1.0, 3.0)]
    bounded = [CurveStart(rate, PER_LARGEST, _GRID) for rate in (0.6, 0.95)]
    if function in (BRACKET, "log"):
        yield from natural if function == "log" else ()
        for shape in [*natural, *gentle, *_negated(natural + bounded), CurveStart(-1.5, PER_LARGEST, 2 * _GRID)]:
            yield shape._replace(inner=1.0, cost=shape.cost + (_ONE if function else 0.0))
    elif function == "exp":
        rising = natural + [CurveStart(rate, PER_SPAN, _GRID) for rate in (1.5, 4.0)]
        rising += [CurveStart(rate, PER_SPAN, 1.5 * _GRID) for rate in (0.5, 12.0)]
        yield from _with_ones(rising + _negated(rising))
    elif function in ("sin", "cos"):
        simple = [CurveStart(rate, AS_IT_IS, 1.5) for rate in (2.0, 0.5)] + [CurveStart(math.pi, AS_IT_IS, 2.5)]
        yield from _with_ones(natural) if function == "cos" else natural
        yield from simple
        yield from (CurveStart(float(turn), PER_SPAN, _GRID + 0.6 * math.log(turn)) for turn in np.arange(2, 62, 2))
    elif FUNCTIONS[function].domain == (-1, 1):
        yield from natural + bounded[1:]
    elif function == "abs":
        yield from natural
    else:
        yield from (_with_ones(natural + gentle[1:]) if function in ("cosh", "tanh") else natural + gentle[1:])


def _negated(shapes: list[CurveStart]) -> list[CurveStart]:
    return [shape._replace(rate=-shape.rate) for shape in shapes]


def _with_ones(shapes: list[CurveStart]) -> list[CurveStart]:
    return shapes + [shape._replace(outer=one, cost=shape.cost + _ONE) for shape in shapes for one in (1.0, -1.0)]
