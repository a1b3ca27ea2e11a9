"""The few cases into which `min`, `max` and `where` divide a formula, and the plain formula that holds in each."""

from dataclasses import dataclass
from itertools import groupby
from typing import TypeGuard

import numpy as np

from pellucid.data.columns import Array
from pellucid.data.labels import label_sources
from pellucid.explanation.effects import sample_of
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import ONE, ZERO, Call, Expression, call, rewrite, symbols, walk
from pellucid.formulas.formula import Formula
from pellucid.formulas.rounding import tidied

MOST_REGIMES, MOST_DECIDING, LARGEST = 5, 3, 40  # past these, a table of cases is harder to read than the formula
GRID = 2001


@dataclass(frozen=True)
class Regime:
    expression: Expression  # as printed
    limits: dict[str, tuple[float, float]]  # of the one input that decides, or else of each among this regime's rows
    rows: int


def regimes(formula: Formula) -> tuple[Regime, ...]:
    """Empty for a formula with one regime, or with too many to list."""
    switches = list(dict.fromkeys(node for node in walk(formula.printed) if _is_switch(node)))
    tests = [part for node in switches for part in node.arguments[: 1 if node.function == "where" else None]]
    named = {name for part in tests for name in symbols(part)}
    coded = {name for names in label_sources(formula.inputs).values() for name in names}
    deciding = [name for name in formula.inputs if name in named - coded]
    if not 0 < len(deciding) <= MOST_DECIDING or formula.form.size > LARGEST:
        return ()
    x = formula.task.x
    if named == set(deciding[:1]):
        found = _along(formula, switches, deciding[0])
    else:
        cases, places = np.unique(_choices(formula, switches, x), axis=0, return_inverse=True)
        columns = {name: x[:, formula.inputs.index(name)] for name in deciding}
        found = [
            Regime(
                _resolved(formula.printed, dict(zip(switches, case, strict=True))),
                {name: (own[places == place].min(), own[places == place].max()) for name, own in columns.items()},
                int(np.sum(places == place)),
            )
            for place, case in enumerate(cases[: MOST_REGIMES + 1])
        ]
    return tuple(found) if 1 < len(found) <= MOST_REGIMES else ()


def _along(formula: Formula, switches: list[Call], name: str) -> list[Regime]:
    index, grid = formula.inputs.index(name), np.linspace(*formula.ranges[name], GRID)
    column = formula.task.x[:, index]
    grid = np.unique(np.r_[grid, sample_of(column[:, None])[:, 0]])  # rows may crowd into one step of an even grid

    def changes(points: Array) -> tuple[np.ndarray, np.ndarray]:
        choices = np.column_stack([_choice(node, {name: points}, len(points)) for node in switches])
        return choices, np.flatnonzero(np.r_[True, (choices[1:] != choices[:-1]).any(1)])

    finer = (np.linspace(grid[start - 1], grid[start], GRID) for start in changes(grid)[1][1 : 2 * MOST_REGIMES])
    grid = np.unique(np.concatenate([grid, *finer]))
    choices, starts = changes(grid)
    cases = [(_resolved(formula.printed, dict(zip(switches, choices[start], strict=True))), start) for start in starts]
    cases = [case for case, width in zip(cases, np.diff([*starts, len(grid)]), strict=True) if width > 1]  # not ties
    runs = [next(run) for _, run in groupby(cases, lambda case: case[0])]
    ends = [grid[0], *(grid[start] for _, start in runs[1:]), grid[-1]]
    counts = np.histogram(column, ends)[0]
    return [
        Regime(expression, {name: (float(ends[place]), float(ends[place + 1]))}, int(counts[place]))
        for place, (expression, _) in enumerate(runs)
    ]


def _is_switch(node: Expression) -> TypeGuard[Call]:
    return isinstance(node, Call) and node.function in ("min", "max", "where")


def _choices(formula: Formula, switches: list[Call], x: Array) -> np.ndarray:
    known = formula.form.known(x, formula.inputs)
    return np.column_stack([_choice(node, known, len(x)) for node in switches])


def _choice(node: Call, known: dict[str, Array], rows: int) -> np.ndarray:
    """Which argument gives the value at each point."""
    if node.function == "where":
        return np.where(evaluate(node.arguments[0], known, rows) == 1, 1, 2)
    values = np.array([evaluate(part, known, rows) for part in node.arguments])
    return values.argmin(0) if node.function == "min" else values.argmax(0)


def _resolved(expression: Expression, choices: dict[Call, int]) -> Expression:
    def chosen(node: Expression) -> Expression | None:
        return rewrite(node.arguments[choices[node]], chosen) if _is_switch(node) else None

    plain = rewrite(tidied(rewrite(expression, chosen)), lambda node: ONE if node == call("exp", ZERO) else None)
    return tidied(plain)
