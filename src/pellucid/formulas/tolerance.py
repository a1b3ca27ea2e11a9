"""The shortest formula whose worst error meets a tolerance: what an optimiser needs of a simulator's surrogate."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np
from scipy.optimize import linprog

from pellucid.checks import Concern, has
from pellucid.data.columns import Array
from pellucid.formulas.complexity import cost
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.form import Form
from pellucid.formulas.task import INTERRUPTED, Finding, Task
from pellucid.formulas.taylor.monomials import Powers, count_up_to, polynomial, up_to
from pellucid.formulas.uncertainty import Design
from pellucid.numerics.error_model import EVEN
from pellucid.numerics.scores import rms

MARGIN = 0.995  # of the tolerance; the rest is for rounding the printed constants
MOST_TERMS = 60


def meet(task: Task, found: Finding, allowed: Array, max_size: int | None = None) -> Finding:
    """The shortest candidate, or pruned polynomial, that stays within `allowed` at every row."""
    problem = Problem(task.x, task.inputs, task.targets, np.square(allowed.min() / allowed))
    tried: list[tuple[float, Form]] = []
    polynomials = (form for form in _polynomials(problem, allowed) if form.size <= (max_size or np.inf))
    for form in sorted([*found.candidates, *polynomials], key=cost):
        form = refit(form, problem)
        if rms(_misses(form, problem, allowed)) <= 1:  # the worst error is never less than the typical one
            form = minimax(form, problem, allowed)
        tried.append((float(np.nan_to_num(np.abs(_misses(form, problem, allowed)).max(), nan=np.inf)), form))
        if tried[-1][0] <= MARGIN:
            break
    worst, chosen = min(tried, key=lambda pair: pair[0])
    simpler = [
        form for index, (miss, form) in enumerate(tried) if miss < min((m for m, _ in tried[:index]), default=np.inf)
    ]
    said = f"The worst error for {task.target!r} is {worst:.3g} times the tolerance"
    check = f"{said}, at every row." if worst <= 1 else Concern(f"{said}: no formula found meets it. Raise the effort.")
    room = float(allowed.min()) * abs(1 - worst) * 3
    interrupted = (each for each in found.checks if has((each,), INTERRUPTED))
    exact = worst < 1e-6
    return replace(
        found, form=chosen, candidates=tuple(simpler[-8:]), errors=EVEN, slips=None, approximate=not exact,
        refit=exact, room=room, rivals=None, checks=(*interrupted, check),
    )  # fmt: skip


def minimax(form: Form, problem: Problem, allowed: Array) -> Form:
    """The constants with the least worst error, by linear programs on the form's tangent plane."""
    names, misses = list(form.constants), _misses(form, problem, allowed)
    for _ in range(12 if names else 0):
        design = Design.of(np.nan_to_num(form.linearise(problem.x, problem.inputs)[1] / allowed[:, None]))
        step = _chebyshev_step(design.basis * np.sqrt(len(misses)), misses) * np.sqrt(len(misses)) @ design.to_constants
        start = np.array(list(form.constants.values()))
        trials = (form.with_values(names, start + step / 2**halvings) for halvings in range(5))
        better = next(
            (t for t in trials if np.abs(_misses(t, problem, allowed)).max() < 0.999 * np.abs(misses).max()), None
        )
        if better is None:
            break
        form, misses = better, _misses(better, problem, allowed)
    return form


def _chebyshev_step(basis: Array, misses: Array) -> Array:
    """The step that minimises `max |misses - basis @ step|`. Rows join the program only as they turn out to matter."""
    unit, count = np.abs(misses).max() or 1, basis.shape[1]
    step, left = np.zeros(count), misses / unit
    rows = np.arange(0, len(misses), len(misses) // 100 + 1)
    for _ in range(30):
        rows = np.union1d(rows, np.argsort(-np.abs(left))[: 5 * count + 10])
        sides = np.c_[np.vstack([-basis[rows], basis[rows]]), -np.ones(2 * len(rows))]
        solved = linprog(np.eye(count + 1)[-1], sides, np.r_[-misses[rows], misses[rows]] / unit, bounds=(-1e3, 1e3))
        if not solved.success:
            break
        step = solved.x[:-1]
        left = misses / unit - basis @ step
        if np.abs(left).max() <= solved.x[-1] * (1 + 1e-4) + 1e-9:
            break
    return step * unit


def _polynomials(problem: Problem, allowed: Array) -> Iterator[Form]:
    """For each degree, the full polynomial with one term after another pruned, for as long as it might still do."""
    count = len(problem.inputs)
    rows = np.arange(0, len(problem.x), len(problem.x) // 3000 + 1)
    x, target = problem.x[rows], problem.targets[rows] / allowed[rows]
    far = np.abs(x.mean(0)) > 10 * x.std(0)
    centres = [float(f"{centre:.4g}") for centre in x.mean(0) * far]
    scaled = (x - centres) / (np.abs(x - centres).max(0) + 1e-300)
    seen: set[tuple[Powers, ...]] = set()
    for degree in (d for d in range(1, 13) if count_up_to(d, count) <= min(MOST_TERMS, len(rows) - 1)):
        terms = up_to(degree, range(count), count)
        columns = np.column_stack([np.prod(scaled**powers, axis=1) for powers in terms]) / allowed[rows, None]
        for kept in _pruned(columns, target):
            if (chosen := tuple(terms[index] for index in kept)) not in seen:
                seen.add(chosen)
                yield polynomial(dict.fromkeys(chosen, 0.0), problem.inputs, centres)


def _pruned(columns: Array, target: Array) -> Iterable[list[int]]:
    triangle = np.linalg.qr(np.c_[columns, target], mode="r") / np.sqrt(len(target))

    def error(kept: list[int]) -> float:
        part = triangle[:, kept] / (np.linalg.norm(triangle[:, kept], axis=0) + 1e-300)
        return float(np.linalg.norm(triangle[:, -1] - part @ np.linalg.lstsq(part, triangle[:, -1])[0]))

    kept = list(range(columns.shape[1]))
    yield kept  # even if it will not do, it may come nearest
    while len(kept) > 1 and error(kept) <= 1:
        kept = min(([other for other in kept if other != index] for index in kept), key=error)
        yield kept


def _misses(form: Form, problem: Problem, allowed: Array) -> Array:
    with np.errstate(all="ignore"):
        return (problem.targets - form.values(problem.x, problem.inputs)) / allowed
