"""Fitting under an error model by reweighted least squares, and telling slips from what a formula misses."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.labels import with_borrowed_strength
from pellucid.formulas.task import Finding, Task
from pellucid.numerics.error_model import ErrorModel, Likelihood, Mask, Observations, likeliest, likelihood
from pellucid.numerics.scores import rms
from pellucid.numerics.slips import SHARED, gross_slips, shared_misses

MOST_ROUNDS, SETTLED = 12, 1e-3  # of the noise
NEAR_ENOUGH = 1e-5  # of an approximation's sum of squares: its constants' last digits mean nothing


@dataclass(frozen=True, eq=False)
class Measurements:
    x: Array
    inputs: Sequence[str]
    observations: Observations
    network: Array | None = None  # its values, where there is one worth asking

    @classmethod
    def of(cls, task: Task) -> Self:
        return cls(task.x, task.inputs, task.observations, None if task.model is None else task.predictions)

    def take(self, rows: Positions) -> "Measurements":
        network = None if self.network is None else self.network[rows]
        return Measurements(self.x[rows], self.inputs, self.observations.take(rows), network)

    def problem(self, errors: ErrorModel, mean: Array, slips: Mask, robust: bool = False) -> Problem:
        working = errors.working(self.observations, mean, slips, robust)
        return Problem(self.x, self.inputs, working.targets, working.weights)

    def scatter(self, mean: Array, constants: int, errors: ErrorModel | None = None) -> Likelihood:
        """The slips about a fit, and the likelihood under `errors` or else under the likeliest error model."""
        rows = self.observations, mean, len(mean) - constants

        def found(suspects: Mask | None) -> Likelihood:
            return likeliest(*rows, suspects) if errors is None else likelihood(errors, *rows, suspects)

        first = found(None)
        if not first.slips.any():
            return first
        suspects = first.slips & ~self._features(first, mean)
        return first if np.array_equal(suspects, first.slips) else found(suspects)

    def gross_slips(self) -> Mask:
        return gross_slips(self.x, self.observations.y)

    def _features(self, found: Likelihood, mean: Array) -> Mask:
        """The far rows that are the formula's fault: their neighbours miss alike, or a better network follows them."""
        y, far = self.observations.y, np.flatnonzero(found.slips)
        misses = (y - mean) / found.errors.sizes(mean)
        real = shared_misses(self.x, misses, found.slips)
        if self.network is not None:
            own = (y - self.network) / found.errors.sizes(mean)
            if np.median(np.abs(own)) < np.median(np.abs(misses)) / 2:
                real[far] |= own[far] / misses[far] < SHARED
        return real


@np.errstate(all="ignore")
def fitted_to(task: Task, finding: Finding) -> Finding:
    """With its constants fitted to the task's rows, which need not be those that it was found on."""
    if not finding.refit:
        return finding
    rows, form, errors = Measurements.of(task), finding.form, finding.errors
    slips, mean = finding.left_out(task.data), form.values(task.x, task.inputs)
    for _ in range(MOST_ROUNDS):
        known = slips
        if finding.slips is not None:
            slips = rows.scatter(mean, len(form.constants), errors).slips
        problem = rows.problem(errors, mean, slips, finding.robust)
        form, before = refit(form, problem, tolerance=NEAR_ENOUGH * finding.approximate), mean
        mean, root = form.values(task.x, task.inputs), np.sqrt(problem.weights)
        fixed = not (errors.power or (errors.heavy and finding.robust)) and rows.observations.censoring is None
        moved = rms((mean - before) * root) > SETTLED * rms((problem.targets - mean) * root) + 1e-12 * rms(mean * root)
        if not moved or (fixed and finding.slips is None) or (fixed and not (slips.any() or known.any())):
            break
    form = with_borrowed_strength(form, problem)
    return replace(
        finding,
        form=form,
        candidates=tuple(form if other is finding.form else other for other in finding.candidates),
        slips=None if finding.slips is None else tuple(task.data.kept[slips].tolist()),
    )
