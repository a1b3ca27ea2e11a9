"""Fitting every standard form to one input at little cost: a spread of starting values at once, then a few steps."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass, replace
from functools import cache
from math import inf, log
from typing import Any

import numpy as np

from pellucid.data.columns import Array
from pellucid.data.units import Unit
from pellucid.expressions.evaluation import differentiate, evaluate
from pellucid.expressions.tree import Call, Expression, Number, Symbol, shifted
from pellucid.formulas.candidates import FormCandidate
from pellucid.formulas.complexity import named_cost
from pellucid.formulas.constants import Problem
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.form import Form
from pellucid.formulas.search.space import far_origins
from pellucid.formulas.standard.catalogue import INPUT, StandardForm, catalogue

START_ROWS, STEP_ROWS = 40, 240
STARTS = (1, 16, 80, 200)  # by the number of constants that need one
SURVIVORS = (inf, 36, 24, 16, 12, 12, 12)  # the forms that take each step
DAMPINGS = np.array([1e-12, 1e-6, 1e-4, 1e-3, 1e-2, 0.1, 1.0, 10.0])
BEYOND = 0.2  # of the input's range
SPARE_ROWS = 2  # that a form must leave over


@np.errstate(all="ignore")
def best_standard_forms(
    problem: Problem,
    column: str,
    count: int = 4,
    taken: Collection[str] = (),
    among: Iterable[StandardForm] | None = None,
    unit: Unit | None = None,
) -> list[Form]:
    """The standard forms in the input `column` that describe the rows most briefly, best first, each fitted.

    Their constants' names avoid the inputs' and those `taken`. By default they are chosen `among` the whole catalogue.
    `unit` is the input's.
    """
    x, used = problem.x[:, list(problem.inputs).index(column)], np.flatnonzero(problem.weights)
    order, distinct = used[np.argsort(x[used], kind="stable")], len(np.unique(x[used]))
    entries = catalogue().values() if among is None else among
    entries = [each for each in entries if len(each.meanings) <= min(distinct - 1, len(used) - SPARE_ROWS)]
    entries = [each for each in entries if unit is None or unit.is_temperature or not each.temperature]
    if not entries:
        return []
    origin, criterion = far_origins(x[:, None]).get(0, 0.0), Criterion(len(used), True)
    few, more = (
        order[np.unique(np.linspace(0, len(order) - 1, n).round().astype(int))] for n in (START_ROWS, STEP_ROWS)
    )
    zero = -unit.zero if unit else 0.0
    origins = {each: zero if each.temperature == "absolute" else origin * each.elapsed for each in entries}
    draws = {shift: _draws(x[order] - shift, problem.targets[order]) for shift in set(origins.values())}

    def first(entry: StandardForm) -> _Trial:
        shift = origins[entry]
        coarse, fine = (_Curve.of(entry, x[rows] - shift, problem.take(rows), draws[shift][0]) for rows in (few, more))
        return replace(coarse.best_of(_starts(entry, draws[shift])), curve=fine, error=inf)

    def length(trial: _Trial) -> float:
        entry = trial.curve.entry
        return criterion.length(named_cost(entry), trial.error + problem.rounding, len(entry.meanings))

    trials = [trial for trial in map(first, entries) if np.isfinite(trial.values).all()]
    for survivors in SURVIVORS:
        trials = sorted((trial.stepped() for rank, trial in enumerate(trials) if rank < survivors), key=length)
    found: list[FormCandidate] = []
    for trial in (trial for trial in trials[: 2 * count] if trial.error < inf and len(found) <= count):
        entry = trial.curve.entry
        argument = shifted(Symbol(column), origins[entry])
        form = entry.form(argument, trial.values, (*problem.inputs, *taken))
        fitted = FormCandidate.of(form).fitted(problem)
        if fitted and trial.curve.admits(np.array(list(fitted.form.constants.values()))):
            found.append(fitted)
    found.sort(key=lambda each: criterion.length(each.cost, each.error, each.constants))
    return [each.form for each in found[:count]]


@dataclass(frozen=True, eq=False)
class _Curve:
    """A form beside some rows, scaled so that a sum of squares is the share of the variance left."""

    entry: StandardForm
    expression: Expression
    bounds: Array  # (2, constants)
    x: Array
    y: Array
    factors: Array

    @classmethod
    def of(cls, entry: StandardForm, x: Array, problem: Problem, ends: dict[str, Any]) -> "_Curve":
        y, expression = problem.targets, entry.expression
        factors = np.sqrt(problem.weights)
        spread = factors * (y - np.average(y, weights=problem.weights)) / problem.size
        factors = factors / (problem.size * (np.linalg.norm(spread) or 1.0))
        match expression:  # a form that is an exponential is linear in the logarithm of the target
            case Call("exp", (inner,)):
                expression, y, factors = inner, np.log(y), factors * y
            case Call("pow", (Number(base), inner)):
                expression, y, factors = inner, np.log(y) / log(base), factors * y * log(base)
        bounds = np.array(
            [[b if isinstance(b, float) else evaluate(b, ends, 1)[0] for b in own] for own in entry.bounds.values()]
        ).T
        usable = np.isfinite(y)
        return cls(entry, expression, bounds, x, np.where(usable, y, 0), factors * usable)

    def linearise(self, points: Array, names: list[str]) -> tuple[Array, Array]:
        """For each row of constants: the residuals, (points, rows), and their slopes, (points, rows, names)."""
        known = {INPUT: self.x} | dict(zip(self.entry.meanings, points.T[..., None], strict=True))
        values, slopes = differentiate(self.expression, known, (len(points), len(self.x)), names)
        return self.factors * (self.y - values), np.where(np.isfinite(slopes), slopes, 0) * self.factors[:, None]

    def admits(self, points: Array) -> Array:
        return ((points > self.bounds[0]) & (points < self.bounds[1])).all(-1)

    def best_of(self, starts: Array) -> "_Trial":
        """Of rows of values for the constants with a start, once the linear ones are solved for."""
        started, points = self.entry.started, np.zeros((len(starts), len(self.entry.meanings)))
        points[:, started] = starts
        residuals, slopes = self.linearise(points, [n for n in self.entry.meanings if n not in self.entry.starts])
        if not started.all():
            points[:, ~started] = _solved(slopes, residuals, 1e-13)
            residuals = residuals - (slopes @ points[:, ~started, None])[..., 0]
        errors = np.square(residuals).sum(1)
        errors[~(self.admits(points) & (errors < inf))] = inf
        best = int(errors.argmin())
        return _Trial(self, points[best] if errors[best] < inf else points[best] * np.nan, float(errors[best]))


@dataclass(frozen=True, eq=False)
class _Trial:
    curve: _Curve
    values: Array
    error: float
    settled: bool = False

    def stepped(self) -> "_Trial":
        """After the best of several Levenberg-Marquardt steps, which damp only the constants that are not linear."""
        if self.settled:
            return self
        curve, started = self.curve, self.curve.entry.started
        starts = self.values[None, started]
        if started.any():
            residuals, slopes = curve.linearise(self.values[None], list(curve.entry.meanings))
            steps = _solved(slopes, residuals, np.where(started, DAMPINGS[:, None], 1e-13))[:, started]
            scaled = starts * np.exp(np.clip(steps / starts, -2, 2))  # the same step in the logarithm keeps its sign
            starts = np.vstack(
                [starts, starts + steps, np.where(curve.bounds[0, started] < 0, starts + steps / 2, scaled)]
            )
        best = curve.best_of(starts)
        return replace(best, settled=not (started.any() and best.error < 0.99 * self.error))


def _solved(slopes: Array, residuals: Array, ridges: Array | float) -> Array:
    """Least squares for a stack of problems, with columns scaled to a length of 1. One that overflows gives zeros."""
    normal, pulls = slopes.transpose(0, 2, 1) @ slopes, (residuals[:, None] @ slopes)[:, 0]
    lengths = np.sqrt(normal.diagonal(axis1=1, axis2=2)) + 1e-150
    normal = normal / lengths[:, None] / lengths[..., None]
    normal = np.where(np.isfinite(normal).all((1, 2), keepdims=True), normal, 0)
    normal = normal + np.eye(lengths.shape[1]) * np.asarray(ridges)[..., None]
    return np.linalg.solve(normal, (pulls / lengths)[..., None])[..., 0] / lengths


def _starts(entry: StandardForm, draws: list[dict[str, Any]]) -> Array:
    """Shape (starts, constants with a start)."""
    count = STARTS[min(len(entry.starts), len(STARTS) - 1)]
    columns = [
        evaluate(start, own, STARTS[-1])[:count] for start, own in zip(entry.starts.values(), draws, strict=False)
    ]
    return np.reshape(columns, (len(columns), count)).T


def _draws(x: Array, y: Array) -> list[dict[str, Any]]:
    """The values that the catalogue's starts are written in, drawn anew for each of a form's constants. x is sorted."""
    low, high, gaps = x[0], x[-1], np.diff(np.unique(x))
    least = x[x > 0][0] if low >= 0 else np.nan
    narrowest = np.clip(2 * np.quantile(gaps, 0.2), (high - low) / 1000, (high - low) / 20)
    return [
        {
            "low": low or least,
            "high": high,
            "before": low - BEYOND * (high - low),
            "after": high + BEYOND * (high - low),
            "top": np.abs(y).max(),
            "size": least / 2 * (6 * high / least) ** share,
            "place": np.interp(share, np.linspace(0, 1, len(x)), x),
            "width": narrowest * (4 * (high - low) / narrowest) ** share,
            "number": 0.25 * 24**share,
            "fraction": share,
        }
        for share in _shares()
    ]


@cache
def _shares() -> Array:
    """Points that fill a cube evenly, however few are taken from the front (Kronecker's), shape (4, points)."""
    return (0.5 + np.outer(np.sqrt([5, 2, 3, 7]) / [2, 1, 1, 1], np.arange(STARTS[-1]))) % 1
