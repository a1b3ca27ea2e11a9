"""Regimes as a proposer. Once the rows are parted, each regime gets a short search of its own.

Where they part at a value of one input, a second search takes the distance past that value as an input.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from pellucid.data.categories import Indicator
from pellucid.data.columns import Positions
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import (
    ZERO,
    Call,
    Expression,
    Symbol,
    add,
    call,
    multiply,
    negate,
    plain_number,
    power,
    rewrite,
    symbols,
    walk,
)
from pellucid.formulas.breakpoints import move_breakpoints, unreached_branches
from pellucid.formulas.candidates import Candidate
from pellucid.formulas.complexity import cost
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.exponents import roundings, with_free_exponents
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.parts import joined, renumbered, searched, shortlist
from pellucid.formulas.regimes.partitions import FEWEST_ROWS, Partition, Surfaces
from pellucid.formulas.search.tuning import NEAR

MOST_INPUTS, FEWEST_TABLE_ROWS = 4, 16
MOST_ERROR = 0.05  # with more noise, thresholds are left to the sums of shapes
NOISY = 0.005  # a network's error
PLAIN = 18.0  # nats: no law with regimes is shorter
FITTED = 4  # ways to put the branches together, of all those screened
DECISIVE, ROUNDED = 8.0, 4.0  # nats by which a law with regimes must lead; and that rounding its corners may gain
BRANCHES = tuple(Symbol(f"\0branch {place}") for place in range(3))


def regimes(ladder: Ladder) -> bool:
    smooth = ladder.best()
    allowed = {"min", "max", "where"} & set(ladder.request.allowed)
    if not allowed or ladder.is_exact(smooth) or len(ladder.rows) < FEWEST_TABLE_ROWS or not ladder.first_time(regimes):
        return False
    if (smooth.cost < PLAIN or smooth.form.labelled) and ladder.has_clear_law():
        return False
    names = _inputs(ladder, smooth)
    for partition in _promising(ladder, smooth, names) if names else ():
        for propose in (_by_branches, _by_thresholds):
            propose(ladder, partition, names)
            ladder.review()
            if ladder.is_exact(ladder.best()):
                return True
        if _is_sure(ladder, smooth):
            return True
    return False


def _inputs(ladder: Ladder, smooth: Candidate) -> list[str]:
    """Those that the good formulas use, if the table has many."""
    names = [name for name in ladder.task.data.inputs if not isinstance(name, Indicator)]
    names = [name for name in names if np.ptp(ladder.problem.x[:, ladder.task.inputs.index(name)])]
    used = [name for name in names if name in symbols(smooth.form.expression)]
    return names if len(names) <= MOST_INPUTS else used if len(used) <= MOST_INPUTS else []


def _promising(ladder: Ladder, smooth: Candidate, names: list[str]) -> list[Partition]:
    """The best partition, and the best into another number of regimes, if they rival the smooth formula."""
    problem, own = ladder.problem, ladder.measurements.observations.weights * (ladder.problem.weights > 0)
    weightings = [own, problem.weights] if ladder.errors.power else [own]
    scans = [Surfaces(Problem(problem.x, problem.inputs, problem.targets, weights), names) for weights in weightings]
    found = [(each, scan) for scan in scans for each in scan.partitions(smooth.values(problem))]
    if not found:
        return []
    best, scan = min(found, key=lambda pair: pair[0].nats)
    error, own_error = scan.problem.share(best.values), scan.problem.share(smooth.values(problem))
    rows = len(problem.x) if ladder.measured else ladder.criterion.rows
    plain_law = ladder.is_law(smooth) and ladder.is_readable(smooth, periodic=True) and smooth.cost < 2 * PLAIN
    to_beat = own_error * (math.exp(-30 / rows) if plain_law else 3)
    if ladder.network_error > NOISY and error > NEAR * ladder.network_error:
        return []  # in so much noise, plain surfaces would come near any law of these inputs
    onsets = (
        [] if own_error > MOST_ERROR else sorted(scan.onsets(min(error, own_error)), key=lambda each: each.nats)[:1]
    )
    if error > min(MOST_ERROR, to_beat) or best.nats > scan.whole().nats:
        return onsets
    others = (each for each, _ in found if each.regimes.max() != best.regimes.max())
    leading = [best, *onsets] if isinstance(best.quantity, Symbol) or len(best.cuts) < 2 else [*onsets, best]
    return [*leading, *sorted(others, key=lambda each: each.nats)[:1]][:2]


def _by_branches(ladder: Ladder, partition: Partition, names: list[str]) -> None:
    regimes, count, taken = partition.regimes, partition.regimes.max() + 1, (*ladder.task.inputs, ladder.task.target)
    for _ in range(2):
        parts = [np.flatnonzero((regimes == regime) & (ladder.problem.weights > 0)) for regime in range(count)]
        if min(map(len, parts)) < FEWEST_ROWS - 1:
            break
        options = []
        for rows in parts:
            part, own = searched(ladder, rows, names), ladder.problem.take(rows)
            if _has_no_law(part, own.share(partition.values[rows])):
                return
            options.append(shortlist(part, 3))
        options = [[*forms, Form(ZERO, {})] if len(forms[0].constants) == forms[0].size else forms for forms in options]
        cuts = {f"\0cut {place}": Form(Symbol("c"), {"c": cut}) for place, cut in enumerate(partition.cuts)}
        trials = [
            (joined(frame, dict(zip((each.name for each in BRANCHES), forms, strict=False)) | cuts, taken), forms)
            for frame in _frames(partition, ladder.request.allowed)
            for forms in product(*options)
        ]
        trials += [(form, forms) for forms in product(*options) for form in _onsets(forms, ladder)]
        trials.sort(key=lambda trial: _length(ladder, trial[0]))
        best = _offer(ladder, [form for form, _ in trials[:FITTED]])
        if best is None or ladder.is_exact(best):
            break
        before, regimes = regimes, _nearest(ladder, best, trials[0][1], regimes)
        if np.mean(before != regimes) < 0.02:
            break


def _has_no_law(part: Ladder, plain: float) -> bool:
    """Whether a regime's best formula is long and still leaves a pattern, though it hardly beats a `plain` surface."""
    best = part.best()
    return best.cost > 2 * PLAIN and best.error > plain / 10 and not part.leaves_noise(best)


def _frames(partition: Partition, allowed: tuple[str, ...]) -> Iterator[Expression]:
    branches, extremes = BRANCHES[: partition.regimes.max() + 1], [name for name in ("min", "max") if name in allowed]
    yield from (call(name, *branches) for name in extremes)
    if len(branches) == 3 and len(extremes) == 2:
        for (outer, inner), (a, b, c) in product((extremes, extremes[::-1]), (branches, branches[::-1])):
            yield call(outer, a, call(inner, b, c))
    if partition.quantity is not None and "where" in allowed:
        frame: Expression = branches[-1]
        for place in reversed(range(len(partition.cuts))):
            frame = call("where", call("less", partition.quantity, Symbol(f"\0cut {place}")), branches[place], frame)
        yield frame


def _onsets(branches: tuple[Form, ...], ladder: Ladder) -> Iterator[Form]:
    """Beside a level branch: the other one, cut off where one of its sums passes zero."""
    moving = [form for form in branches if set(symbols(form.expression)) - set(form.constants)]
    for form in moving if len(moving) == 1 and len(branches) == 2 and "max" in ladder.request.allowed else ():
        known = form.known(ladder.problem.x, ladder.problem.inputs)
        for node in (node for node in walk(form.expression) if isinstance(node, Call) and node.function == "add"):
            values = evaluate(node, known, len(ladder.rows))
            for name in ("max", "min") if values.min() < 0 < values.max() else ():
                cut = rewrite(form.expression, partial(_swapped, node, call(name, ZERO, node)))
                yield renumbered(replace(form, expression=cut), (*ladder.task.inputs, ladder.task.target))


def _swapped(old: Expression, new: Expression, node: Expression) -> Expression | None:
    return new if node == old else None


def _nearest(ladder: Ladder, whole: Candidate, branches: tuple[Form, ...], regimes: Positions) -> Positions:
    """For each row, the branch that the fitted whole follows there."""
    problem = ladder.problem
    gaps = np.abs([form.values(problem.x, problem.inputs) - whole.values(problem) for form in branches])
    return np.where(np.isfinite(gaps).any(0), np.nan_to_num(gaps, nan=np.inf).argmin(0), regimes)


def _by_thresholds(ladder: Ladder, partition: Partition, names: list[str]) -> None:
    if not isinstance(symbol := partition.quantity, Symbol) or "max" not in ladder.request.allowed:
        return
    problem, cuts, taken = ladder.problem, list(partition.cuts), (*ladder.task.inputs, ladder.task.target)
    for _ in range(2):
        sides = [add([symbol, negate(Symbol("c"))]), add([Symbol("c"), negate(symbol)])]
        pasts = {
            f"\0{place}{side}": Form(call("max", ZERO, past), {"c": cut})
            for place, cut in enumerate(cuts)
            for side, past in enumerate(sides)
        }
        columns = {name: form.values(problem.x, problem.inputs) for name, form in pasts.items()}
        forms = []
        for form in shortlist(searched(ladder, np.flatnonzero(problem.weights), names, columns), 3):
            own = {name: Form(Symbol(name), {name: value}) for name, value in form.constants.items()}
            whole = joined(form.expression, own | pasts, taken)
            forms += [whole, with_free_exponents(whole, taken)] if set(pasts) & set(symbols(form.expression)) else []
        best = _offer(ladder, list(dict.fromkeys(forms)))
        moved = [] if best is None else _thresholds(best.form, symbol)
        nearest = [min(moved, key=lambda place: abs(place - cut), default=cut) for cut in cuts]
        column = problem.x[:, problem.inputs.index(symbol.name)]
        if np.abs(np.subtract(nearest, cuts)).max() < 0.003 * np.ptp(column) or ladder.is_exact(ladder.best()):
            return
        cuts = nearest


def _thresholds(form: Form, symbol: Symbol) -> list[float]:
    pasts = (node for node in walk(form.expression) if isinstance(node, Call) and node.function == "max")
    return [
        form.constants[name]
        for node in pasts
        if symbol.name in symbols(node)
        for name in symbols(node)
        if name in form.constants
    ]


def _offer(ladder: Ladder, forms: list[Form]) -> Candidate | None:
    """The best of them, once their breakpoints have moved and their exponents are rounded where that pays."""
    problem, taken = ladder.problem, (*ladder.task.inputs, ladder.task.target)
    rough = sorted((refit(form, problem, 15, 1e-4) for form in forms), key=lambda form: _length(ladder, form))
    moved = [move_breakpoints(form, problem) for form in rough[:2]]
    fitted = ladder.offer(form for form in [*moved, *rough[2:]] if not unreached_branches(form, problem))
    best = min(fitted, key=ladder.length, default=None)
    while best is not None:
        rounder = ladder.offer(renumbered(form, taken) for form in roundings(best.form))
        if (better := min([best, *rounder], key=ladder.length)) is best:
            break
        best = better
    return best


def _length(ladder: Ladder, form: Form) -> float:
    error = ladder.problem.share(form.values(ladder.problem.x, ladder.problem.inputs))
    return ladder.criterion.length(cost(form), error, len(form.constants))


def _is_sure(ladder: Ladder, smooth: Candidate) -> bool:
    """Whether the best is a law that clearly beats the smooth formula, and whose corners are really sharp."""
    best, problem = ladder.best(), ladder.problem
    refitted = smooth.fitted(problem)
    if not ladder.has_clear_law() or (refitted and ladder.length(best) > ladder.length(refitted) - DECISIVE):
        return False
    known, width = best.form.known(problem.x, problem.inputs), Symbol("\0width")

    def rounded(node: Expression) -> Expression | None:
        if not (isinstance(node, Call) and node.function in ("min", "max")):
            return None
        a, b = (
            rewrite(part, rounded)
            for part in (
                node.arguments[0],
                Call(node.function, node.arguments[1:]) if len(node.arguments) > 2 else node.arguments[1],
            )
        )
        gap = add([a, negate(b)])
        size = plain_number(float(np.median(np.abs(evaluate(gap, known | {width.name: 0.0}, len(problem.x))))))
        root = call("sqrt", add([power(gap, 2), power(multiply([size, width]), 2)]))
        return call("div", add([a, b, root if node.function == "max" else negate(root)]), plain_number(2))

    softer = refit(
        Form(rewrite(best.form.expression, rounded), {**best.form.constants, width.name: 0.1}), problem, 20, 1e-4
    )
    error = problem.share(softer.values(problem.x, problem.inputs))
    return bool(ladder.criterion.misfit(best.error) - ladder.criterion.misfit(error) < ROUNDED)
