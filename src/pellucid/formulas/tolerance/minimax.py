"""The constants with the least worst error, and the error that they leave at rows which had no say in them."""

import numpy as np
from scipy.optimize import linprog

from pellucid.data.columns import Array
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form
from pellucid.formulas.uncertainty import Design, design_of

FOLDS = 5


def minimax(form: Form, problem: Problem, allowed: Array) -> Form:
    """The constants with the least worst error, by linear programs on the form's tangent plane."""
    names, misses = list(form.constants), misses_of(form, problem, allowed)
    for _ in range(12 if names and not form.is_sparse else 0):
        design = Design.of(np.nan_to_num(form.linearise(problem.x, problem.inputs)[1] / allowed[:, None]))
        step = _chebyshev_step(design.basis * np.sqrt(len(misses)), misses) * np.sqrt(len(misses)) @ design.to_constants
        start = np.array(list(form.constants.values()))
        trials = (form.with_values(names, start + step / 2**halvings) for halvings in range(5))
        better = next(
            (t for t in trials if np.abs(misses_of(t, problem, allowed)).max() < 0.999 * np.abs(misses).max()), None
        )
        if better is None:
            break
        form, misses = better, misses_of(better, problem, allowed)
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


def hidden_misses(form: Form, problem: Problem, allowed: Array, least_worst: bool) -> Array:
    """Each row's miss if it were hidden from the fit, on the form's tangent plane. `least_worst` is for `minimax`."""
    own, design = misses_of(form, problem, allowed), design_of(form, problem)
    if not (least_worst and design.rank) or form.is_sparse:
        return own / np.maximum(1 - design.leverage, 1e-6)
    basis, folds, hidden = (
        design.basis * np.sqrt(len(own)),
        np.random.default_rng(0).permutation(len(own)) % FOLDS,
        own.copy(),
    )
    for fold in (folds == each for each in range(min(FOLDS, len(own)))):
        hidden[fold] -= basis[fold] @ _chebyshev_step(basis[~fold], own[~fold])
    return hidden


def misses_of(form: Form, problem: Problem, allowed: Array) -> Array:
    with np.errstate(all="ignore"):
        return (problem.targets - form.values(problem.x, problem.inputs)) / allowed
