"""`fit_form`: the constants of a form that the user writes down."""

import re
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from pellucid.checks import Checks
from pellucid.data.categories import indicators_among
from pellucid.data.columns import as_frame
from pellucid.data.dataset import Dataset, dataset, require_varying_targets
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError, require_choice, require_seed
from pellucid.expressions.parser import parse_equation
from pellucid.expressions.tree import Expression, symbols
from pellucid.formulas.constants import Problem, descend, linear_constants, refit
from pellucid.formulas.fit import FittedRows
from pellucid.formulas.form import Form
from pellucid.formulas.formula import Formula, Formulas
from pellucid.formulas.intake import tasks
from pellucid.formulas.reweighting import fitted_to
from pellucid.formulas.starts import search_constants
from pellucid.formulas.support import Support, as_formula
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.uncertainty import ERRORS, Design

MOST_STEPS = 2000


def fit_form(
    form: str,
    X: Any,
    y: Any = None,
    start: Mapping[str, float] | None = None,
    errors: str = "auto",
    *,
    model: Any = None,
    sigma: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int = 0,
) -> Formula | Formulas:
    """Fit a form such as "V*x/(K + x)" by least squares. Each name that is no column, function or pi is a constant.

    start:  Values to start from, for any of the constants. The rest are searched for.
    errors: "auto" uses a sandwich estimate where the noise is uneven, grouped or serially correlated. "classical",
            "robust" and "serial" force one kind.
    model:  Fit the form to this network where the rows lie, and not to `y`, which then gives the error bars.
    sigma:  The known standard deviation of each measurement, or one for all. The result then gives the reduced χ².
    """
    rows = {"sample_weight": sample_weight, "groups": groups, "sigma": sigma}
    require_choice("errors", errors, ERRORS)
    require_seed(seed)
    start = {} if start is None else start
    columns, named = as_frame(X, "x")
    name, expression = parse_equation(form, list(columns.columns))
    _refuse_near_misses(symbols(expression), list(columns.columns), named)
    if model is not None:
        jobs = tasks(model, X, y, "network", seed, **rows)
    else:
        used = [column for column in columns.columns if column in symbols(expression)]
        labels = indicators_among(columns, symbols(expression))
        if named and (used or labels):
            sources = list(dict.fromkeys([*used, *(label.column for label in labels)]))
            data = dataset(columns[sources], y, inputs=[*used, *labels], **rows)
        else:
            data = dataset(X, y, **rows)
        require_varying_targets(data)
        jobs = [Task(None, data.output(i), target, "data", seed) for i, target in enumerate(data.outputs)]
    if name and len(jobs) == 1 and not jobs[0].data.outputs_named:
        jobs = [Task(jobs[0].model, jobs[0].data, name, jobs[0].source, seed)]
    found = ((task, _finding(expression, task, start)) for task in jobs)
    fits = (FittedRows(t, f if t.observations.censoring is None else fitted_to(t, f), errors) for t, f in found)
    return Formulas.or_only({fit.task.target: as_formula(Formula, Support(fit)) for fit in fits})


def _refuse_near_misses(names: Sequence[str], columns: Sequence[str], named: bool) -> None:
    """A mistyped column would silently become a constant."""
    unused = {column.casefold(): column for column in columns if column not in names}
    for name in (name for name in names if name not in columns):
        if name.casefold() in unused:
            raise PellucidError(
                f"The form has {name!r} but not the column {unused[name.casefold()]!r}. "
                "Spell it as the column is, or give the constant another name."
            )
        if not named and re.fullmatch(r"x[1-9]\d*", name):
            raise PellucidError(f"There is no column {name!r}: they are {quoted(columns)}. Use those names.")


def _finding(expression: Expression, task: Task, start: Mapping[str, float]) -> Finding:
    names = [name for name in symbols(expression) if name not in task.data.inputs]
    _check(names, expression, task.data, start)
    form = Form(expression, {name: float(start.get(name, 1.0)) for name in names})
    problem = Problem(task.x, task.data.inputs, task.targets, task.weights)
    linear = linear_constants(form)
    checks: Checks = ()
    if len(linear) == len(names):
        found = refit(form, problem)
    elif set(names) <= {*start, *linear}:
        found = _from_start(form if set(names) <= set(start) else refit(form, problem, 0), problem)
        if _stuck(found, problem):
            searched = refit(search_constants(form, problem, (), task.seed), problem, MOST_STEPS)
            if problem.error(searched) < 0.99 * problem.error(found):
                found, checks = searched, ("The starting values led nowhere, so better ones were searched for.",)
    else:
        found = refit(search_constants(form, problem, start, task.seed), problem, MOST_STEPS)
    if not np.isfinite(problem.error(found)):
        raise PellucidError(
            "The form is undefined at some rows for every value of its constants that was tried. Check it for a "
            "logarithm or root of a negative number, or a division by zero, or give start=."
        )
    return Finding(found, checks=checks)


def _from_start(form: Form, problem: Problem) -> Form:
    """Plain descent keeps like terms in the user's order. Projection escapes more traps, and wins if it is better."""
    near = refit(descend(form, problem, MOST_STEPS), problem)
    far = refit(form, problem, MOST_STEPS)
    return far if problem.error(far) < (1 - 1e-6) * problem.error(near) - 1e-13 else near


def _stuck(form: Form, problem: Problem) -> bool:
    """Whether the form is undefined, or some constant has run off to where it moves nothing."""
    residuals, slopes = problem.linearise(form, list(form.constants))
    if not np.isfinite(residuals).all():
        return True
    reach = np.abs(slopes).max(0) * np.abs(list(form.constants.values()))
    return bool((reach < 1e-9).any()) or not Design.of(slopes).determined.all()


def _check(names: list[str], expression: Expression, data: Dataset, start: Mapping[str, float]) -> None:
    if len(names) == len(symbols(expression)) > 1:
        raise PellucidError(
            f"The form names none of the columns ({quoted(data.inputs)}), so {quoted(names)} would all be constants. "
            "Use the columns' names, in quotes if they hold spaces or signs."
        )
    if targets := set(names) & set(data.outputs if data.outputs_named else ()):
        raise PellucidError(
            f"The form uses the target {quoted(targets)}. Write the right-hand side in the inputs alone."
        )
    if len(names) > len(data):
        raise PellucidError(
            f"The form has {counted(len(names), 'constant')} but there are only {len(data)} rows. Use fewer constants."
        )
    if not isinstance(start, Mapping) or not all(isinstance(v, Real) and np.isfinite(float(v)) for v in start.values()):
        raise PellucidError("start must be a dict of finite numbers by name, such as {'K': 0.5}. Give one like that.")
    if unknown := [name for name in start if name not in names]:
        raise PellucidError(f"start names {quoted(unknown)}, but the form's constants are {quoted(names)}. Use those.")
