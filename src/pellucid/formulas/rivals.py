"""The search is part of the uncertainty: forms that the rows cannot tell from the chosen one."""

from collections.abc import Iterator

import numpy as np

from pellucid.expressions.tree import ONE, Expression, Number, Symbol, add, multiply, power, symbols
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.form import Form, constant_names
from pellucid.numerics.samples import some_rows

MOST_ROWS = 5000
EXTENSIONS = 2


def rivals(fit: FormulaFit) -> list[Form]:
    """The search's close runners-up, and the form with the one more term that would help it most."""
    form, problem = fit.finding.form, fit.problem.take(some_rows(len(fit.values), MOST_ROWS))
    if form.is_sparse:
        return []
    longer = sorted((refit(each, problem, 2) for each in _extended(form, problem)), key=problem.error)
    others = (each for each in [*(fit.finding.rivals or ()), *longer[:EXTENSIONS]])
    fitted = (refit(each, problem, 30, 1e-6) for each in others if len(each.constants) < len(problem.x) - 2)
    return [each for each in fitted if np.isfinite(each.values(fit.task.x, problem.inputs)).all()]


def _extended(form: Form, problem: Problem) -> Iterator[Form]:
    """The form plus one more term that leans or bends it along an input. These stand for all nearby forms."""
    name = next(constant_names([*problem.inputs, *form.symbols]))
    used = [index for index, column in enumerate(problem.inputs) if column in symbols(form.expression)]
    terms: list[Expression] = [ONE] if used else []
    for index in used[:6] or range(min(len(problem.inputs), 6)):
        shifted = add([Symbol(problem.inputs[index]), Number(-float(problem.x[:, index].mean()))])
        terms += [power(shifted, degree) for degree in (1, 2, 3)]
    for term in terms:
        yield Form(
            add([form.expression, multiply([Symbol(name), term])]), {**form.constants, name: 0.0}, form.parameters
        )
