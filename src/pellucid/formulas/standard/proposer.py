"""The standard forms as a proposer, for rows that follow one input."""

import re
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pellucid.checks import Note
from pellucid.data.units import read_unit
from pellucid.display import listed
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Call, Expression, Number, substitute, walk
from pellucid.formulas.candidates import Candidate, FormCandidate
from pellucid.formulas.complexity import MADE_EXACT, named_cost
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.search.numbers import exact_number
from pellucid.formulas.search.proposer import space_of
from pellucid.formulas.search.space import TreeCandidate
from pellucid.formulas.search.writing import exact_expression
from pellucid.formulas.standard.catalogue import StandardForm, catalogue
from pellucid.formulas.standard.screening import best_standard_forms
from pellucid.formulas.uncertainty import design_of

DEGREE = 8  # of the polynomial that shows how much one input can explain
LEEWAY, SMALL = 3.0, 0.03  # it may leave this many times the best formula's error, and this share more
CHANCE, PREFERENCE = 3.0, 8.0  # nats by which a preferred form may trail: in its fit, and in all
CLOSE = 1.02  # one with more constants than the best formula must leave no more than this many times its error
VAGUE = 1.0  # a relative standard error from which a constant says nothing


def standard_forms(ladder: Ladder) -> bool:
    best, problem = ladder.best(), ladder.problem
    entries = [entry for entry in catalogue().values() if _is_allowed(entry, ladder)]
    if ladder.is_exact(best):  # then no fit is better, and only a short form could take its place
        entries = [entry for entry in entries if named_cost(entry) < best.cost + PREFERENCE + MADE_EXACT]
    left = {name: _left_by(problem, column) for column, name in enumerate(ladder.task.data.inputs)}
    column = min(left, key=left.__getitem__)
    if left[column] < min(LEEWAY * best.error, best.error + 2 * SMALL) + SMALL or len(left) == 1:
        units = {name: read_unit(text) for name, text in ladder.task.data.units.items()}
        forms = best_standard_forms(problem, column, 4, [ladder.task.target], entries, units.get(column))
        found = [FormCandidate.of(_with_exact_numbers(form, problem)) for form in forms if is_settled(form, problem)]
        if (dimensions := space_of(ladder).dimensions) and any(
            units[n].measure for n in (column, ladder.task.target) if n in units
        ):
            found = [replace(each, cost=each.cost + dimensions.impure) for each in found]
        for named in ladder.offer(found):
            for twin in [each for each in ladder.candidates if _is_twin(each, named) and not ladder.is_exact(each)]:
                ladder.dismiss(twin)
        ladder.review()
    return ladder.is_exact(ladder.best())


def preferred(ladder: Ladder, best: Candidate) -> Candidate:
    """A standard form that the rows cannot tell from the best formula, unless that is a plain sum of powers."""
    if best.form.name or ladder.is_constant(best) or (isinstance(best, TreeCandidate) and best.tree.is_flat):
        return best
    misfit, longest = ladder.criterion.misfit, ladder.length(best) + PREFERENCE
    named = (each for each in ladder.candidates if not isinstance(each, TreeCandidate) and each.form.name)
    named = (each for each in named if each.constants <= best.constants * (2 if each.error < CLOSE * best.error else 1))
    if ladder.is_exact(best):  # its numbers are someone's own, and should not turn into endless decimals
        named = (each for each in named if all(map(_is_decimal, each.form.constants.values())))
    alike = (each for each in named if misfit(each.error) < misfit(best.error) + CHANCE and ladder.is_sound(each))
    return min((each for each in alike if ladder.length(each) < longest), key=ladder.length, default=best)


def described(form: Form) -> Iterator[Note]:
    """What to say of a standard form: its other names, and the meanings of its constants."""
    if form.name:
        entry = catalogue()[form.name]
        also = f" (also called {listed(entry.also)})" if entry.also else ""
        meanings = [f"{name} is {entry.meanings[re.sub(r'_[0-9]+$', '', name)]}" for name in form.symbols]
        said = f"The formula is a standard form, {form.name}{also}: {text(form.expression)}."
        yield Note(f"{said} Here {'; '.join(meanings)}." if meanings else said, "standard form")


def _is_allowed(entry: StandardForm, ladder: Ladder) -> bool:
    nodes, request = list(walk(entry.expression)), ladder.request
    called = {node.function for node in nodes if isinstance(node, Call) and FUNCTIONS[node.function].cost}
    return called <= set(request.allowed) and len(nodes) <= (request.max_size or np.inf)


def _left_by(problem: Problem, column: int) -> float:
    """About the share of the variance that no curve in one input can explain."""
    x, y, root = problem.x[:, column], problem.targets, np.sqrt(problem.weights)
    ranks = np.unique(x, return_inverse=True)[1]
    if ranks.max() < 2:
        return np.inf
    shares = []
    for u in (ranks / ranks.max(), (x - x.min()) / np.ptp(x)):
        basis = np.polynomial.chebyshev.chebvander(2 * u - 1, min(DEGREE, len(x) // 3))
        shares.append(problem.share(basis @ np.linalg.lstsq(basis * root[:, None], y * root)[0]))
    order = np.argsort(x, kind="stable")  # a narrow peak or a wave escapes a polynomial, but not a row's neighbours
    between = np.empty(len(y))
    between[order] = (np.r_[y[order[1]], y[order[:-1]]] + np.r_[y[order[1:]], y[order[-2]]]) / 2
    return min(*shares, problem.share(between) / 1.5)


def _is_twin(other: Candidate, named: Candidate) -> bool:
    """Whether the search found the same curve, written another way."""
    same = other.constants == named.constants and abs(other.error / named.error - 1) < 1e-4
    return same and isinstance(other, TreeCandidate)


def is_settled(form: Form, problem: Problem) -> bool:
    """With a constant that has run off or is zero, a form is a simpler one in disguise, and its name would mislead."""
    design = design_of(form, problem)
    errors = problem.noise(form, design.freedom) * design.unit_errors
    values, owners = np.abs(list(form.constants.values())), np.array(list(form.owners.values()))
    sizes = np.where([form.parameter(key).low == 0 for key in form.constants], values, np.inf)
    settled = design.determined & (errors < VAGUE * sizes)
    if form.labelled:  # a few labels may have too few rows
        return all(settled[owners == name].mean() > 0.5 for name in form.symbols)
    spare = _is_exact(form, problem) and (values < 1e-9 * problem.size * design.unit_errors).any()
    return bool(settled.all() and not (spare or design.lone_rows.size))


def _is_decimal(value: float) -> bool:
    return abs(float(f"{value:.6g}") - value) <= 1e-10 * abs(value)


def _is_exact(form: Form, problem: Problem) -> bool:
    return problem.share(form.values(problem.x, problem.inputs)) < 2 * problem.rounding


def _with_exact_numbers(form: Form, problem: Problem) -> Form:
    """In an exact law, round exponents and numbers such as 1/3 and 2*pi are no constants. Decimals keep their names."""
    if not _is_exact(form, problem):
        return form
    kinds = form.kinds()
    exact: dict[str, Expression] = {}
    for name, value in form.constants.items():
        number = exact_number(abs(value), 1e-10)
        if number and kinds[name] == "exponent" and not (number.pi or number.rooted):
            exact[name] = Number(Fraction(number.ratio) * int(np.sign(value)))
        elif number and not _is_decimal(value):
            exact[name] = exact_expression(float(number) * np.sign(value))
    return replace(
        form,
        expression=substitute(form.expression, exact),
        constants={name: value for name, value in form.constants.items() if name not in exact},
        parameters={name: each for name, each in form.parameters.items() if name not in exact},
    )
