"""Flexible curves in the place of the unknown functions, which settle the constants and each function's share."""

from collections.abc import Iterator
from itertools import product

import numpy as np

from pellucid.expressions.tree import Expression, Number, Symbol, call, multiply, shifted, substitute
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.taylor.monomials import count_up_to, polynomial, up_to
from pellucid.formulas.templates.filling import Filled, FunctionBody

DEGREES = (1, 2, 3, 5, 7, 10, 14)
MOST_TERMS, ROWS_EACH = 70, 3  # of one polynomial; and the rows that each constant needs
TERM = 2.0  # nats
EVERY_STYLE = 3  # the degree up to which all styles are tried

Style = tuple[bool, ...]  # whether the arguments are taken by their logarithms, and whether the value is


def with_stand_ins(filled: Filled, ladder: Ladder) -> Filled:
    """Polynomials, whose degrees rise in step for as long as that shortens the description of the rows."""
    styles: dict[str, list[Style]] = {function: list(product((False, True), repeat=2)) for function in filled.bodies}
    taken, failures = (*ladder.task.inputs, ladder.task.target), 0

    def length(each: Filled) -> float:
        return ladder.criterion.length(each.cost, each.error, each.constants)

    for degree in DEGREES:
        before = filled
        for function in filled.bodies:
            rows = filled.rows_for(function, ladder.problem)
            room = min(
                MOST_TERMS,
                len(ladder.rows) // ROWS_EACH - filled.constants + len(filled.bodies[function].form.constants),
            )
            if count_up_to(degree, len(rows.inputs)) > room:
                continue
            trials = {
                style: trial
                for style, body in polynomials(rows, degree, styles[function])
                if (trial := filled.with_body(function, body, taken).fitted(ladder.problem))
            }
            if trials and degree >= EVERY_STYLE:
                styles[function] = sorted(trials, key=lambda style: trials[style].error)[: 1 + (degree == EVERY_STYLE)]
            filled = min([filled, *trials.values()], key=length)
        failures = failures + 1 if filled is before else 0
        if ladder.is_exact(filled) or (failures > 1 and degree >= EVERY_STYLE):
            break
        if filled is not before and degree <= EVERY_STYLE + 2:  # a fair fit shows how the rows scatter
            ladder.keep([filled])
            ladder.review()
            filled = filled.fitted(ladder.problem) or filled
    return filled


def polynomials(rows: Problem, degree: int, styles: list[Style]) -> Iterator[tuple[Style, FunctionBody]]:
    """In each style that the rows allow, fitted to them."""
    count, sign = len(rows.inputs), float(np.sign(rows.weights @ rows.targets))
    for style in styles:
        logs, is_positive = style[0] & (rows.x.min(0) > 0), sign * rows.targets > 0
        if (style[0] and not logs.any()) or (style[1] and is_positive.mean() < 0.9):
            continue
        x = np.where(logs, np.log(np.abs(rows.x)), rows.x)
        middle, half = (x.max(0) + x.min(0)) / 2, np.where(np.ptp(x, axis=0), np.ptp(x, axis=0) / 2, 1)
        y, weights = rows.targets, rows.weights
        if style[1]:
            y, weights = np.log(np.abs(y) + 1e-300), weights * is_positive * np.square(y / np.abs(y).max())
        form = polynomial(dict.fromkeys(up_to(degree, range(count), count), 0.0), rows.inputs, np.zeros(count).tolist())
        form = refit(form, Problem((x - middle) / half, rows.inputs, y, weights))
        scaled: dict[str, Expression] = {
            name: call("div", shifted(call("log", Symbol(name)) if log else Symbol(name), centre), Number(float(reach)))
            for name, log, centre, reach in zip(rows.inputs, logs, middle, half, strict=True)
        }
        expression = substitute(form.expression, scaled)
        expression = multiply([Number(sign), call("exp", expression)]) if style[1] else expression
        yield style, FunctionBody(Form(expression, form.constants), TERM * (2 + len(form.constants)), stand_in=True)
