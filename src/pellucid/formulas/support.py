"""What the rows say of a fitted form: its residuals, the kernel of its constants, their error bars and its band."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np

from pellucid.checks import Checks, Concern
from pellucid.data.columns import Array, Positions
from pellucid.data.dataset import Dataset
from pellucid.display import quoted
from pellucid.errors import PellucidError
from pellucid.expressions.tree import Expression
from pellucid.formulas.bands import ConfidenceBand, Curve
from pellucid.formulas.complexity import cost
from pellucid.formulas.constants import refit
from pellucid.formulas.decisions.coverage import Coverage
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.form import Form
from pellucid.formulas.formula import Formula
from pellucid.formulas.gaps import can_fit, complete_for, needs_gaps
from pellucid.formulas.label_tests import LabelTest, label_tests
from pellucid.formulas.profiles import Profiled, profiled
from pellucid.formulas.remarks import remarks
from pellucid.formulas.reweighting import fitted_to
from pellucid.formulas.rivals import rivals
from pellucid.formulas.rounding import rounded
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.terms import FormulaTerm, terms_of
from pellucid.formulas.uncertainty import NO_ERROR_BARS, ErrorBars
from pellucid.formulas.units.inference import with_constants_units
from pellucid.numerics.noise import estimate_noise
from pellucid.numerics.samples import some_rows, spanning_rows
from pellucid.numerics.scores import Score, rms, score

if TYPE_CHECKING:
    from pellucid.formulas.smoothing import ThroughNetwork
    from pellucid.kernels.results import Smoother

PRINTING_ROWS, RUNNER_UP_ROWS = 5000, 50_000
CHOICE = 12.0  # nats of a searched form that fit as much noise as one more constant would
Kind = TypeVar("Kind", bound=Formula)


def formula_of(task: Task, finding: Finding, errors: str = "auto") -> Formula:
    """With its constants fitted to the task's rows."""
    return as_formula(Formula, Support(FormulaFit(task, fitted_to(task, finding), errors)))


def as_formula(kind: type[Kind], support: "Support", **fields: Any) -> Kind:
    task, finding = support.task, support.fit.finding
    fields = fields if "ranges" in fields else fields | {"ranges": task.ranges}
    units = {name: unit for name, unit in task.data.units.items() if name in (*task.inputs, task.target)}
    form = with_constants_units(finding.form, units, task.target)
    return kind(
        task.target, task.source, task.inputs, task.data.inputs_named, form=form,
        approximate=finding.approximate, evidence=support, units=units, cells=task.data.cells, **fields,
    )  # fmt: skip


def on_copies(formula: Kind, data: Dataset, originals: Positions) -> Kind:
    """The same formula beside rows that repeat its own. `originals` tells which of those each repeats."""
    assert isinstance(formula.evidence, Support)
    fit = formula.evidence.fit
    slips = fit.finding.slips and tuple(data.kept[np.isin(originals, fit.finding.slips)].tolist())
    fit = replace(fit, task=replace(fit.task, data=data), finding=replace(fit.finding, slips=slips))
    return replace(formula, evidence=Support(fit))


@dataclass(frozen=True, eq=False)
class Support:
    """A Formula's Evidence. Each part is worked out when first asked for, as some take the network's smoother."""

    fit: FormulaFit

    @property
    def task(self) -> Task:
        return self.fit.task

    @cached_property
    def typical(self) -> Array:
        return np.median(self.task.x, axis=0)

    @cached_property
    def score(self) -> Score:
        return score(self.fit.values, self.task.targets, self.task.weights)

    @property
    def dof(self) -> float:
        return float(self.fit.design.rank + len(self.fit.jumps))

    @property
    def determined(self) -> np.ndarray:
        if not self.fit.jumps:
            return self.fit.design.determined
        jumps = np.isin(list(self.fit.finding.form.constants), self.fit.jumps)
        return self.fit.design.determined & ~(jumps & np.isinf(self.limits).any(1))

    @property
    def bars(self) -> ErrorBars:
        return self._profiled.bars if self.fit.jumps else self._bars

    @property
    def limits(self) -> Array:
        return self._profiled.limits

    @cached_property
    def label_tests(self) -> tuple[LabelTest, ...]:
        return tuple(label_tests(self.fit))

    @cached_property
    def coverage(self) -> Coverage:
        forms = [self.fit.finding.form, *(rival.form for rival in (self.band.rivals if self.band else ()))]
        return Coverage.of(self.task.x, self.task.inputs, forms)

    @cached_property
    def _profiled(self) -> Profiled:
        return profiled(self.fit, self._bars)

    @cached_property
    def _bars(self) -> ErrorBars:
        if self.fit.has_error_bars and self.task.source == "data":
            return self.fit.bars
        if self.fit.has_error_bars and (bars := self._through_network.bars()):
            return bars
        return ErrorBars(np.full((1, len(self.fit.finding.form.constants)), np.nan), 1, "none")

    @cached_property
    def checks(self) -> Checks:
        return (*self.task.data.checks, *self.fit.finding.checks, *remarks(self.fit), *self._unplaced())

    @cached_property
    def printed(self) -> Expression:
        fit, rows = self.fit, some_rows(len(self.task.x), PRINTING_ROWS)
        limits = [rms(fit.residuals)] if fit.finding.refit else []
        limits += [] if fit.finding.room is None else [fit.finding.room]
        error = min(limits, default=2e-5 * rms(fit.values))
        return rounded(fit.finding.form, self.task.x[rows], self.task.inputs, error, fit.root_weights[rows])

    @cached_property
    def terms(self) -> tuple[FormulaTerm, ...]:
        x = self.task.x[some_rows(len(self.task.x), PRINTING_ROWS)]
        return terms_of(self.fit.finding.form, self.printed, x, self.task.inputs)

    @cached_property
    def candidates(self) -> tuple[Formula | None, ...]:
        fit = self.fit
        if len(self.task.x) > RUNNER_UP_ROWS:
            task = replace(self.task, data=self.task.data.take(spanning_rows(self.task.x, RUNNER_UP_ROWS, 0)))
            fit = replace(fit, task=task)
        alone = replace(fit.finding, candidates=(), rivals=None, checks=(), approximate=True)

        def runner_up(form: Form) -> Formula:
            if needs_gaps(fit.task, form) and can_fit(fit.task, form):
                return formula_of(complete_for(fit.task, form), replace(alone, form=form))
            form = refit(form, fit.problem, 60, 1e-10) if alone.refit else form
            support = Support(FormulaFit(fit.task, replace(alone, form=form), weighted_as=fit))
            return as_formula(Formula, support, ranges=self.task.ranges)

        return tuple(
            None if form is alone.form else runner_up(form) for form in fit.finding.candidates or (alone.form,)
        )

    @cached_property
    def band(self) -> ConfidenceBand | None:
        fit, finding, task = self.fit, self.fit.finding, self.task
        if not (task.data.measured and (finding.refit or finding.room is not None) and fit.design.freedom > 0):
            return None
        others = () if finding.rivals is None or fit.exact or task.source != "data" else rivals(fit)
        curves = tuple(Curve(f, replace(fit, finding=replace(finding, form=f), weighted_as=fit).bars) for f in others)
        curves += tuple(Curve(form, self.bars) for form in (self._profiled.shifted if fit.jumps else ()))
        # Unweighted, as a new row's weight is unknown.
        measured = (
            finding.errors.completed(task.observations, fit.values) if task.source == "data" else task.data.y.T[0]
        )
        residuals, kept = finding.errors.residuals(measured, fit.values), fit.root_weights > 0
        shift = float(residuals[kept].mean()) if finding.errors.skewed else 0.0
        studentised = (residuals - shift) / np.sqrt(np.maximum(1 - fit.design.leverage, 1e-3))
        searched = 0.0 if finding.rivals is None else min(cost(finding.form) / CHOICE, fit.design.freedom / 2)
        freedom = fit.design.freedom - searched
        studentised *= np.sqrt(fit.design.freedom / freedom)
        noise = estimate_noise(studentised[kept], np.column_stack([task.x, fit.values])[kept], freedom)
        return ConfidenceBand(Curve(finding.form, self.bars), curves, noise, finding.approximate, finding.errors, shift)

    def _unplaced(self) -> Checks:
        names = np.compress(self.determined != self.fit.design.determined, list(self.fit.finding.form.constants))
        said = f"The rows do not show where the breakpoint {quoted(names)} lies: they fit as well with it beyond them."
        return (Concern(said, "unreached branch"),) if names.size else ()

    def kernel(self) -> Array:
        """The slope of each constant in each row's target, (rows, constants): `(GᵀG)⁻¹ Gᵀ`, times S for a network."""
        if not self.fit.has_error_bars:
            raise PellucidError(NO_ERROR_BARS)
        return self.fit.kernel if self.task.source == "data" else self._through_network.kernel

    def smoother(self) -> "Smoother":
        from pellucid.formulas.smoothing import own_smoother  # it loads PyTorch

        return own_smoother(self.fit)

    @cached_property
    def _through_network(self) -> "ThroughNetwork":
        from pellucid.formulas.smoothing import ThroughNetwork

        return ThroughNetwork(self.fit)
