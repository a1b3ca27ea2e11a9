"""A finding beside its rows: the weighted least-squares problem that it solves, and the error bars that follow."""

from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy import sparse

from pellucid.data.columns import Array
from pellucid.formulas.breakpoints import jumps
from pellucid.formulas.constants import Problem
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.uncertainty import Design, ErrorBars, design_of, error_bars, from_known_errors
from pellucid.numerics.clusters import Clusters, find_clusters
from pellucid.numerics.error_model import Working
from pellucid.numerics.scores import rms


@dataclass(frozen=True, eq=False)
class FormulaFit:
    task: Task
    finding: Finding
    errors: str = "auto"
    weighted_as: "FormulaFit | None" = None  # a runner-up takes the weights of the chosen formula

    @cached_property
    def values(self) -> Array:
        return self.finding.form.values(self.task.x, self.task.inputs)

    @cached_property
    def working(self) -> Working:
        if self.weighted_as is not None:
            return self.weighted_as.working
        finding, slips = self.finding, self.finding.left_out(self.task.data)
        return finding.errors.working(self.task.observations, self.values, slips, finding.robust)

    @cached_property
    def problem(self) -> Problem:
        return Problem(self.task.x, self.task.inputs, self.working.targets, self.working.weights)

    @cached_property
    def root_weights(self) -> Array:
        return np.sqrt(self.working.weights)

    @cached_property
    def residuals(self) -> Array:
        """Weighted as in the fit."""
        return (self.working.targets - self.values) * self.root_weights

    @property
    def exact(self) -> bool:
        return rms(self.residuals) <= 1e-11 * rms(self.task.targets * self.root_weights)

    @cached_property
    def jumps(self) -> tuple[str, ...]:
        return tuple(jumps(self.finding.form, self.problem))

    @cached_property
    def design(self) -> Design:
        return design_of(self.finding.form, self.problem, set(self.jumps))

    @property
    def has_error_bars(self) -> bool:
        return self.task.data.measured and self.finding.refit

    @property
    def kernel(self) -> Array:
        direct = self.design.basis @ self.design.to_constants
        return (direct.toarray() if sparse.issparse(direct) else direct) * self.root_weights[:, None]

    @cached_property
    def bars(self) -> ErrorBars:
        data, finding = self.task.data, self.finding
        errors = "robust" if self.task.observations.censoring is not None and self.errors == "auto" else self.errors
        if errors == "auto" and finding.form.labelled and self.design.leverage.mean() > 0.05:
            errors = "classical"  # a sandwich would rest on the few rows of each label
        features = np.column_stack([data.x, self.values])
        bars = error_bars(self.design, self.residuals, features, self.clusters, errors, finding.approximate)
        if data.sigma is None or finding.errors.power or finding.slips or self.working.inflation != 1:
            return replace(bars, root=bars.root * self.working.inflation)
        noise = float(data.sigma[0] * self.root_weights[0])
        return from_known_errors(self.design, bars, noise, self.chi_square, self.errors)

    @property
    def chi_square(self) -> float:
        """Reduced, for known measurement errors."""
        sigma = self.task.data.sigma
        assert sigma is not None
        return float(np.square((self.task.data.y[:, 0] - self.values) / sigma).sum() / max(self.design.freedom, 1))

    @cached_property
    def clusters(self) -> Clusters | None:
        """None too if a label lies within one: without that cluster, nothing would be known of its constants."""
        if self.exact or (found := find_clusters(self.task.data, self.residuals)) is None:
            return None
        for labels in set(self.finding.form.labelled.values()):
            pairs = np.unique(labels.codes(self.task.x, self.task.inputs) * len(self.values) + found.codes)
            if (np.bincount(pairs // len(self.values)) == 1).any():
                return None
        return found
