"""Whether a user's form should be fitted by other than plain least squares.

Only where the form leaves nothing but noise, for a form's own misses would pass for heavy tails or for slips.
"""

from dataclasses import replace

import numpy as np

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.formulas.breakpoints import in_switches, move_breakpoints
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.form import Form
from pellucid.formulas.reweighting import Measurements, fitted_to
from pellucid.formulas.task import Finding, Task
from pellucid.numerics.dependence import follows, looks_like_noise, serial_correlation
from pellucid.numerics.error_model import EVEN, ErrorModel, Likelihood, likelihood
from pellucid.numerics.samples import some_rows

CLEAR = 3.0  # nats that an error model must gain over even, normal noise, beyond its own cost
FEWEST_SPARE = 5  # rows beyond the constants
MOST_ROWS = 5000
# As shares of the rows. With fewer to spare, the constants can fit some rows exactly and disown the rest.
SPARE_FOR_SLIPS, SPARE_FOR_TAILS = 0.7, 0.9


def relative(task: Task) -> Problem:
    """The task's rows, weighted as if the noise were in proportion to each measurement."""
    rows, y = Measurements(task.x, task.inputs, task.observations), task.targets
    return rows.problem(ErrorModel.proportional(y), y, np.zeros(len(y), bool))


@np.errstate(all="ignore")
def with_error_model(task: Task, plain: Finding, weighted: Form | None) -> Finding:
    """`plain` is fitted by least squares, and `weighted` to relative errors where those give another fit."""
    count = len(plain.form.constants)
    some = task
    if len(task.x) > MOST_ROWS + 10 * count and not plain.form.labelled:
        some = replace(task, data=task.data.take(some_rows(len(task.x), MOST_ROWS + 10 * count)))
    rows, none = Measurements(some.x, some.inputs, some.observations), np.zeros(len(some.x), bool)
    if (spare := len(some.x) - count) < FEWEST_SPARE:
        return plain
    mean = plain.form.values(some.x, some.inputs)
    needed = likelihood(EVEN, rows.observations, mean, spare, none).nats - CLEAR
    if rows.problem(EVEN, mean, none).share(mean) < 1e-18:
        return plain

    def judged(form: Form) -> tuple[Likelihood, Form]:
        mean = form.values(some.x, some.inputs)
        found = rows.scatter(mean, count)
        if found.errors.heavy and spare < SPARE_FOR_TAILS * len(mean):
            found = rows.scatter(mean, count, replace(found.errors, heavy=False))
        return found, form

    trials = [judged(plain.form), *([judged(refit(weighted, relative(some), 20, 1e-4))] if weighted else [])]
    found, form = min(trials, key=lambda trial: trial[0].nats)
    if not found.nats < needed + CLEAR:
        return plain
    for _ in range(2):  # slips and weights move the fit, and that changes which model is likeliest
        trial = fitted_to(some, Finding(form, errors=found.errors, slips=()))
        found, form = judged(trial.form)
        if replace(found.errors, floor=0) == replace(trial.errors, floor=0):
            break
    mean, kept = form.values(some.x, some.inputs), ~found.slips
    measured = found.errors.completed(rows.observations, mean)
    residuals, x = (found.errors.residuals(measured, mean) * np.sqrt(some.weights))[kept], some.x[kept]
    numbers = x[:, [not isinstance(name, Indicator | LabelNumber) for name in some.inputs]]
    patterned = serial_correlation(residuals) or follows(residuals, numbers) or not looks_like_noise(residuals, x)
    if patterned or not found.nats < needed:
        return plain
    # Large residuals that keep together are a miss or uneven noise, which the error bars allow for. They are no slips.
    features = np.column_stack([numbers, mean[kept]])
    evened = not follows(np.abs(residuals), features)
    robust = evened and spare >= SPARE_FOR_SLIPS * len(some.x)
    if not (robust or (found.errors.power and (evened or weighted))):  # over decades, rough weights beat none
        return plain
    errors = found.errors if robust else replace(found.errors, heavy=False)
    return settled(task, replace(plain, form=form, errors=errors, slips=() if robust else None))


def settled(task: Task, finding: Finding) -> Finding:
    """`fitted_to`, and again if the weights that it ends with put a breakpoint elsewhere."""
    finding = fitted_to(task, finding)
    if in_switches(finding.form) and (finding.errors != EVEN or finding.slips or task.data.censoring is not None):
        moved = move_breakpoints(finding.form, FormulaFit(task, finding).problem)
        return fitted_to(task, replace(finding, form=moved))
    return finding
