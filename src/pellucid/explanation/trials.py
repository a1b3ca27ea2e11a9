"""Scoring the formula, the network and a straight line on rows that they have not seen."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Protocol, Self

import numpy as np

from pellucid.data.columns import Array, Mask, Positions
from pellucid.data.dataset import Dataset
from pellucid.display import counted
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.formula import Formula
from pellucid.formulas.support import Support, formula_of
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.taylor.monomials import polynomial, up_to
from pellucid.kernels.results import Smoother
from pellucid.network.model import Model
from pellucid.numerics.error_model import EVEN, ErrorModel, Observations
from pellucid.numerics.scores import Score, rms, score
from pellucid.numerics.slips import is_far


@dataclass(frozen=True, eq=False)
class Trial:
    """One model's predictions for rows that it was not fitted to."""

    predicted: Array
    measured: Array  # with a plausible draw for each censored row
    score: Score  # without the slips
    basis: str  # which rows, and how they were kept from the model
    dof: float  # the model's degrees of freedom, or NaN
    rows: Positions  # where each stood among the rows as given
    misses: Array  # the sizes of the errors without the slips: as shares of the value, where `relative` is given
    with_slips: Score | None = None  # where there are any among these rows
    relative: Score | None = None  # where noise is proportional: R² of the logarithms, and errors over the value

    @property
    def graded(self) -> Score:
        """On the scale where the noise is even, so that a few large values do not decide."""
        return self.relative or self.score


class Tried(Protocol):
    @property
    def formula(self) -> Formula: ...
    @property
    def trials(self) -> Mapping[str, Trial]: ...


def fitted_rows(formula: Formula) -> FormulaFit:
    assert isinstance(formula.evidence, Support)
    return formula.evidence.fit


def slips_of(formula: Formula) -> Mask:
    """The rows that the formula's fit left out, and far ones that its network's did. None under a tolerance."""
    fit, data, model = fitted_rows(formula), formula.task.data, formula.task.model
    slips = fit.finding.left_out(data)
    if model is not None and data.measured and fit.finding.slips is not None and not fit.exact:
        slips = slips | (model.left_out(data, 0) & is_far(fit.residuals, ~slips))
    return slips


@dataclass(frozen=True, eq=False)
class Scoring:
    """One error model and one set of slips for every trial, so that their scores can be compared."""

    errors: ErrorModel = EVEN
    slips: Positions = field(default_factory=lambda: np.zeros(0, np.intp))  # among the rows as given

    @classmethod
    def of(cls, formula: Formula) -> Self:
        return cls(fitted_rows(formula).finding.errors, formula.task.data.kept[slips_of(formula)])

    @np.errstate(all="ignore")
    def trial(self, predicted: Array, rows: Dataset, basis: str, dof: float) -> Trial:
        slips = np.isin(rows.kept, self.slips)
        slips &= not slips.all()
        errors, kept, measured = self.errors, ~slips, rows.y[:, 0].copy()
        if rows.censoring is not None:
            sound = Observations(measured, rows.weights, rows.censoring[:, 0]).take(kept)
            measured[kept] = errors.completed(sound, predicted[kept])
        values, targets, weights = predicted[kept], measured[kept], rows.weights[kept]
        relative, misses = None, np.abs(values - targets)
        if errors.power == 1 and errors.weighted:
            misses /= np.maximum(np.maximum(np.abs(values), np.abs(targets) / 3), errors.floor)
            r2 = score(errors.steadied(values), errors.steadied(targets), weights).r2
            relative = Score(r2, rms(misses, weights), float(misses.max()), len(misses))
        with_slips = score(predicted, measured, rows.weights) if slips.any() else None
        basis += f", without {counted(int(slips.sum()), 'slip')}" if slips.any() else ""
        own = score(values, targets, weights)
        return Trial(predicted, measured, own, basis, dof, rows.kept, misses, with_slips, relative)


@dataclass(frozen=True, eq=False)
class Fold:
    shown: Dataset
    hidden: Dataset
    network: Model | None  # None where the shown rows allow nothing but their mean
    formula: Formula | None  # found on those alone, if they are enough for a search

    @property
    def level(self) -> Array:
        return np.full(len(self.hidden), self.shown.y.mean())

    def values(self, formula: Formula | None) -> Array:
        """At the hidden rows. Where there is no formula, or it is undefined, it does no better than the mean."""
        if formula is None:
            return self.level
        found = formula.form.values(np.column_stack([self.hidden.x, *self.hidden.numbered.values()]), formula.inputs)
        return np.where(np.isfinite(found), found, self.level)


@dataclass(frozen=True, eq=False)
class CrossValidation:
    data: Dataset
    folds: Sequence[Fold]
    scoring: Scoring
    series: Positions | None = None  # of the data's rows, where whole series were hidden
    caveat: str = ""  # for a formula

    def of_formula(self, formula: Formula) -> Trial:
        def predict(fold: Fold) -> Array:
            certain = formula.dof < len(fold.shown) and fitted_rows(formula).exact  # these rows give it just the same
            found = fold.formula or (formula if certain else None)
            return fold.values(found)

        return self._trial(predict, formula.dof, self.caveat)

    def of_candidate(self, candidate: Formula) -> Trial:
        """Each fold stands in with the same form, or else with its own candidate of the nearest size."""

        def distance(other: Formula) -> tuple[bool, int]:
            return other.expression != candidate.expression, abs(other.form.size - candidate.form.size)

        def predict(fold: Fold) -> Array:
            return fold.values(min(fold.formula.candidates, key=distance) if fold.formula else None)

        return self._trial(predict, candidate.dof, self.caveat)

    def of_network(self, dof: float) -> Trial:
        return self._trial(lambda fold: fold.network.evaluate(fold.hidden.x)[:, 0] if fold.network else fold.level, dof)

    def of_line(self, dof: float) -> Trial:
        def predict(fold: Fold) -> Array:
            rows = fold.formula.task.data.take(np.flatnonzero(~slips_of(fold.formula))) if fold.formula else fold.shown
            return fold.values(straight_line(Task(None, rows, rows.outputs[0], "data")))

        return self._trial(predict, dof)

    @cached_property
    def hidden(self) -> Dataset:
        """In the table's order."""
        return self.data.take(np.sort(self._places))

    @cached_property
    def _places(self) -> Positions:
        return np.searchsorted(self.data.kept, np.concatenate([fold.hidden.kept for fold in self.folds]))

    def _trial(self, predict: Callable[[Fold], Array], dof: float, caveat: str = "") -> Trial:
        parts = [predict(fold) for fold in self.folds]
        basis = counted(len(self._places), "held-out row")
        if self.series is not None:
            basis += f" in {len(np.unique(self.series[self._places])):,} whole series"
        elif self.data.groups is not None:
            basis += f" in {counted(len(np.unique(self.data.groups[self._places])), 'whole group')}"
        if len(self.folds) > 1:
            basis += f", from repeating the whole analysis {len(self.folds)} times"
        return self.scoring.trial(np.concatenate(parts)[np.argsort(self._places)], self.hidden, basis + caveat, dof)


def straight_line(task: Task) -> Formula:
    count = len(task.data.inputs)
    form = polynomial(
        dict.fromkeys(up_to(1, range(count), count), 0.0), task.data.inputs, np.median(task.data.x, axis=0).tolist()
    )
    return formula_of(task, Finding(form))


def left_out(smoother: Smoother, scoring: Scoring | None = None, among: Dataset | None = None) -> Trial:
    """For a network that cannot be fitted again: each row predicted as if it had been left out."""
    data, unit = smoother.data, "row" if smoother.data.groups is None else "group"
    rows = np.arange(len(data)) if among is None else np.flatnonzero(np.isin(data.kept, among.kept))
    if smoother.rows == "held-out":
        basis = f"all {counted(len(data), 'row')}, which did not train it"
    elif smoother.rows == "unknown":
        basis = f"{counted(len(data), 'row')} that it may have seen, corrected for that"
        basis += "" if data.groups is None else " as for a new group"
    elif smoother.rows == "mixed":
        basis = f"the held-out rows, and each training {unit} left out by approximation"
    else:
        basis = f"each {unit} left out in turn, by approximation"
    basis = basis if among is None else f"the same rows, {basis}"
    dof = smoother.dof if smoother.rests_on_rows else np.nan
    return (scoring or Scoring()).trial(smoother.left_out_predictions[rows], data.take(rows), basis, dof)
