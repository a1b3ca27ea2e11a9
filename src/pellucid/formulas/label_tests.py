"""Whether each constant differs between labels, by the extra sum of squares of the fit in which it does not."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pellucid.formulas.breakpoints import jumps, move_breakpoints
from pellucid.formulas.constants import Problem
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.form import Form
from pellucid.formulas.labels import labels_among, shared, split
from pellucid.formulas.uncertainty import column_lengths, design_of


@dataclass(frozen=True)
class LabelTest:
    constant: str
    column: str
    statistic: float  # F
    dof: int  # the further constants that it takes for it to differ
    p_value: float


@np.errstate(all="ignore")
def label_tests(fit: FormulaFit) -> Iterator[LabelTest]:
    """A constant that has a value for each label is tested against sharing one, and a shared one against splitting.

    The others stay as the form has them. No label borrows from the rest, which would assume the answer.
    """
    form, problem = fit.finding.form, fit.problem
    form = replace(form, parameters={name: replace(facts, prior=None) for name, facts in form.parameters.items()})
    columns = list(dict.fromkeys(form.labelled.values())) or list(labels_among(fit.task.inputs).values())
    if fit.weighted_as or not (columns and fit.has_error_bars and fit.task.source == "data"):
        return
    own = _fitted(form, problem)
    for name in form.symbols:
        for labels in [form.labelled[name]] if name in form.labelled else columns:
            if name in form.labelled:
                narrow, wide = _fitted(shared(own[0], name), problem), own
            else:
                narrow, wide = own, _fitted(split(own[0], [name], labels), problem)
            extra, spare = wide[2] - narrow[2], int(np.count_nonzero(problem.weights)) - wide[2]
            inflation, freedom = _inflation(fit, name), spare if fit.bars.method == "classical" else fit.bars.freedom
            statistic = np.nan
            if extra > 0 and spare > 0:
                statistic = max(narrow[1] - wide[1] - 1e-24, 0) / extra / (wide[1] / spare + 1e-28) / inflation
            chance = special.fdtrc(extra, min(freedom, spare), statistic)
            yield LabelTest(name, labels.column, float(statistic), extra, float(chance))


def _fitted(form: Form, problem: Problem) -> tuple[Form, float, int]:
    """With its mean square, and the constants that the rows can tell apart."""
    form = move_breakpoints(form, problem, 60, 1e-8)
    held = set(jumps(form, problem))
    return form, problem.error(form) ** 2, design_of(form, problem, held).rank + len(held)


def _inflation(fit: FormulaFit, name: str) -> float:
    """How much uneven or dependent noise adds to this constant's variance (Rao and Scott, 1984)."""
    form, design = fit.finding.form, fit.design
    if fit.bars.method == "classical" and fit.working.inflation == 1:
        return 1.0
    own = np.array([owner == name for owner in form.owners.values()]) & (design.unit_errors > 0)
    ratios = column_lengths(fit.bars.root)[own] / design.unit_errors[own] / fit.problem.noise(form, design.freedom)
    return max(float(np.mean(np.square(ratios))), 1.0) if own.any() else 1.0
