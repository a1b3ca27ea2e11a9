"""Moving the breakpoints of `where`, `min` and `max`.

Slopes cannot move a jump at all, and leave a kink in the first dip that they meet. What matters is which rows lie on
which side, so the scan tries the gaps between the rows, coarsely and then finely.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import differentiate, evaluate
from pellucid.expressions.tree import Call, Expression, add, negate, symbols, walk
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.each_label import label_by_label
from pellucid.formulas.form import Form
from pellucid.formulas.uncertainty import column_lengths, design_of
from pellucid.numerics.error_model import Mask
from pellucid.numerics.least_squares import least_on_tangent

COARSE, FINE = 24, 12  # gaps tried over the whole range, and then at each closer look
DIPS = 2  # of the coarse scan, that are followed down
MOST_ROUNDS = 4
SAME = 1e-7  # relative differences in error below this are ties


def move_breakpoints(form: Form, problem: Problem, most_steps: int = 30, tolerance: float = 1e-6) -> Form:
    """`refit`, with each breakpoint moved to where it fits best. Each costs some 100 evaluations of the form.

    A form with no breakpoint is just refitted. A branch is left without rows only where giving it any fits worse.
    """

    def fitted(start: Form, rows: Problem = problem) -> Form:
        return refit(start, rows, most_steps, tolerance)

    form = fitted(form)
    for _ in range(MOST_ROUNDS if in_switches(form) else 0):
        before, handles = problem.error(form), _handles(form, problem)
        for name in (name for name in handles if name not in form.labelled):
            form = _scanned(form, problem, name, fitted, max(tolerance, SAME))
        if any(name in form.labelled for name in handles):
            form = fitted(label_by_label(form, problem, move_breakpoints))
        if not problem.error(form) < (1 - 1e-3) * before:
            break
    return form


def in_switches(form: Form) -> list[str]:
    """The symbols of the constants that help to decide which branch a row takes."""
    names = {name for margin in _switches(form.expression) for name in symbols(margin)}
    return [name for name in form.symbols if name in names]


def in_conditions(form: Form) -> list[str]:
    """The symbols of the constants that stand in a comparison."""
    return [name for name, kind in form.kinds().items() if kind == "breakpoint"]


def jumps(form: Form, problem: Problem) -> list[str]:
    """Those of its `constants` that slopes cannot settle, but only which rows lie on each side of a breakpoint."""
    if not (names := in_switches(form)):
        return []
    keys, compared = list(form.constants), in_conditions(form)
    flat = column_lengths(problem.linearise(form, keys)[1]) == 0
    facts = zip(form.owners.items(), design_of(form, problem).determined, flat, strict=True)
    return [key for (key, name), settled, idle in facts if name in names and not settled and (idle or name in compared)]


def unreached_branches(form: Form, problem: Problem) -> list[Expression]:
    """Those that no row of any weight takes."""
    if not _switches(form.expression):
        return []
    taken: dict[Expression, bool] = {}
    for branch, rows in _branches(form.expression, form.known(problem.x, problem.inputs), problem.weights > 0):
        taken[branch] = taken.get(branch, False) or bool(rows.any())
    return [branch for branch, reached in taken.items() if not reached]


@dataclass(frozen=True, eq=False)
class Gaps:
    """The stretches of a constant's values within which no row changes sides."""

    edges: Array  # sorted, and within its bounds

    @classmethod
    def of(cls, form: Form, problem: Problem, name: str) -> "Gaps":
        known, found = form.known(problem.x, problem.inputs), [np.empty(0)]
        for margin in _switches(form.expression):
            if name in symbols(margin):
                found.append(_zeros(margin, known, name, len(problem.x))[problem.weights > 0])
        edges, parameter = np.concatenate(found), form.parameter(name)
        return cls(np.unique(np.clip(edges[np.isfinite(edges)], parameter.low, parameter.high)))

    def __len__(self) -> int:
        return max(len(self.edges) - 1, 0)

    @property
    def outside(self) -> tuple[float, float]:
        """Just beyond the first and the last row."""
        margin = 1e-6 * float(np.ptp(self.edges))
        return float(self.edges[0]) - margin, float(self.edges[-1]) + margin

    def middle(self, gap: int) -> float:
        return float(self.edges[gap] + self.edges[gap + 1]) / 2


def _scanned(form: Form, problem: Problem, name: str, fitted: Callable[[Form], Form], tie: float) -> Form:
    if not (gaps := Gaps.of(form, problem, name)).edges.size:
        return form

    def at(value: float) -> Form:
        return form.with_values([name], np.array([value]))

    @cache
    def promise(gap: int) -> float:
        return least_on_tangent(*problem.linearise(at(gaps.middle(gap)), list(form.constants)))

    trials = [form]
    for gap in _dips(promise, len(gaps)):
        trials.append(fitted(refit(at(gaps.middle(gap)), problem, 5, 1e-3, held=[name])))
    best = min(trials, key=problem.error)
    if name not in in_conditions(form) and not unreached_branches(best, problem):
        return best
    # Of places that fit alike, the middle of a gap is the safest, and else the one nearest to the rows.
    gaps, limit = Gaps.of(best, problem, name), problem.error(best) * (1 + tie) + 1e-13
    gap = int(np.clip(np.searchsorted(gaps.edges, best.constants[name]) - 1, 0, len(gaps) - 1))
    places = [gaps.middle(gap)] if len(gaps) else []
    places += [float(np.clip(best.constants[name], *gaps.outside))] if len(gaps) else []
    tidied = [refit(best.with_values([name], np.array([place])), problem, 10, 0.0, [name]) for place in places]
    alike = (each for each in [*tidied, best, *trials] if problem.error(each) <= limit)
    return min(alike, key=lambda each: len(unreached_branches(each, problem)), default=best)


def _dips(promise: Callable[[int], float], count: int) -> Iterator[int]:
    """The gaps at the bottom of the deepest dips."""

    def spread(low: int, high: int, most: int) -> list[int]:
        return np.unique(np.linspace(low, high, most).round().astype(int)).tolist()

    def around(tried: list[int], place: int) -> list[int]:
        return tried[max(place - 1, 0) : place + 2]

    coarse = spread(0, count - 1, COARSE) if count else []
    lowest = [gap for place, gap in enumerate(coarse) if promise(gap) <= min(map(promise, around(coarse, place)))]
    for gap in sorted(lowest, key=promise)[:DIPS]:
        near = around(coarse, coarse.index(gap))
        while near[-1] - near[0] >= len(near):
            tried = sorted({gap, *spread(near[0], near[-1], FINE)})
            gap = min(tried, key=promise)
            near = around(tried, tried.index(gap))
        if promise(gap) < np.inf:
            yield gap


def _handles(form: Form, problem: Problem) -> list[str]:
    """The constants to scan: all in a comparison, and for each other switch the one that moves it most evenly."""
    known, handles = form.known(problem.x, problem.inputs), in_conditions(form)
    for margin in _switches(form.expression):
        names = [name for name in symbols(margin) if name in form.symbols]
        if names and not set(names) & set(in_conditions(form)):
            slopes = np.abs(np.nan_to_num(differentiate(margin, known, len(problem.x), names)[1]))
            evenness = (slopes / (slopes.max(0) + 1e-300)).mean(0) - np.isin(names, handles)
            handles.append(names[int(evenness.argmax())])
    return list(dict.fromkeys(handles))


@np.errstate(all="ignore")
def _zeros(margin: Expression, known: dict[str, Any], name: str, rows: int) -> Array:
    """For each row, the value of the constant that puts it on the boundary, by Newton's method; or else NaN."""
    values, step = np.full(rows, known[name]), np.zeros(rows)
    for _ in range(20):
        margins, slopes = differentiate(margin, known | {name: values}, rows, [name])
        step = np.where(np.isfinite(margins), -margins / slopes[:, 0], -np.abs(step) / 2 * np.sign(step))
        settled = np.abs(step) <= 1e-12 * (np.abs(values) + np.abs(known[name]))
        if (settled | ~np.isfinite(step)).all():
            break
        values = values + step
    return np.where(settled & np.isfinite(margins), values, np.nan)


@lru_cache(1024)
def _switches(expression: Expression) -> tuple[Expression, ...]:
    """For each choice between branches, a margin whose sign decides it."""
    found = []
    for node in walk(expression):
        match node:
            case Call("less" | "less_equal", (left, right)) | Call("min" | "max", (left, right)):
                found.append(add([left, negate(right)]))
            case Call("min" | "max" as function, parts):
                others = (Call(function, parts[:place] + parts[place + 1 :]) for place in range(len(parts)))
                found += [add([part, negate(rest)]) for part, rest in zip(parts, others, strict=True)]
    return tuple(dict.fromkeys(found))


def _branches(node: Expression, known: dict[str, Any], rows: Mask) -> Iterator[tuple[Expression, Mask]]:
    """Each branch under `node`, and those of `rows` that take it."""
    if not isinstance(node, Call):
        return
    parts, takers = node.arguments, [rows] * len(node.arguments)
    if node.function == "where":
        holds = evaluate(parts[0], known, len(rows)) == 1
        parts, takers = parts[1:], [rows & holds, rows & ~holds]
    elif node.function in ("min", "max"):
        result = evaluate(node, known, len(rows))
        wins = np.array([np.isclose(evaluate(part, known, len(rows)), result, 1e-9, 0) for part in parts])
        takers = list(rows & wins & (wins.sum(0) == 1))
    for part, taken in zip(parts, takers, strict=True):
        if node.function in ("where", "min", "max"):
            yield part, taken
        if taken.any():
            yield from _branches(part, known, taken)
