"""Filling a template: each unknown function is searched for in turn, with the others held at their best so far."""

from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from math import inf

import numpy as np

from pellucid.checks import Note
from pellucid.errors import PellucidError
from pellucid.expressions.parser import unknown_calls
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Number, Symbol, substitute, symbols
from pellucid.formulas.candidates import Candidate
from pellucid.formulas.complexity import cost
from pellucid.formulas.constants import Problem
from pellucid.formulas.derived import DerivedLadder
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.request import Request
from pellucid.formulas.rounding import tidied
from pellucid.formulas.search.proposer import full_search
from pellucid.formulas.search.reading import from_expression
from pellucid.formulas.search.rewrites import unnested
from pellucid.formulas.search.sample import inputs_of
from pellucid.formulas.search.tuning import FITTED_SCALE
from pellucid.formulas.search.writing import to_form
from pellucid.formulas.standard.proposer import preferred, standard_forms
from pellucid.formulas.starts import search_constants
from pellucid.formulas.task import Task
from pellucid.formulas.templates.filling import Filled, FunctionBody, argument_names
from pellucid.formulas.templates.stand_ins import polynomials, with_stand_ins
from pellucid.formulas.uncertainty import design_of
from pellucid.formulas.units.consistency import consistent
from pellucid.formulas.units.inference import Inference
from pellucid.formulas.units.proposer import dimensionless_groups
from pellucid.formulas.written.label_starts import fit_labels
from pellucid.formulas.written.text import written_form

EFFORTS = (1.0, 0.2)  # of each round. The second is for where the functions, or the calls of one, depend on each other
SPARE = 3.0  # standard errors within which a constant may be 0 or ±1
EXACT_NUMBER = 0.5  # nats saved by each constant that is recognised as one


class TemplateLadder(Ladder):
    """Only formulas of the user's shape compete. The plainest has a constant for each function."""

    def __init__(self, task: Task, request: Request) -> None:
        self.plainest: Filled | None = None
        super().__init__(task, request)
        assert request.form is not None
        template, self.start = written_form(request.form, task, request.start, request.bounds)
        template, self.checks = consistent(template, task.data.units, task.target)
        self.taken = (*task.inputs, task.target)
        self.plainest = self.searched(Filled.with_levels(template, self.taken))
        self.keep([self.plainest])

    @property
    def candidates(self) -> list[Candidate]:
        known = super().candidates
        return known if self.plainest is None else [each for each in known if isinstance(each, Filled)]

    def wildness(self, candidate: Candidate) -> float:
        """The search is not to blame for what the user wrote, such as a pole."""
        if self.plainest is None or candidate.key == self.plainest.key or super().wildness(self.plainest) == inf:
            return 0.0
        return super().wildness(candidate)

    def is_readable(self, candidate: Candidate, periodic: bool = False) -> bool:
        if self.plainest is None or not super().is_readable(self.plainest, periodic):
            return True
        return super().is_readable(candidate, periodic)

    def admits(self, form: Form) -> bool:
        return self.plainest is None or form.expression == self.plainest.key or super().admits(form)

    def searched(self, filled: Filled) -> Filled:
        """With its constants fitted from the best of many starts."""
        search = fit_labels if filled.form.labelled else partial(search_constants, brief=True)
        fits = [filled.form, search(filled.form, self.problem, self.start, self.task.seed)]
        found = (filled.with_constants(fit, self.problem) for fit in fits)
        if not (fitted := [each for start in found if start and (each := start.fitted(self.problem))]):
            raise PellucidError(
                "The form is undefined at some rows for every value of its constants and functions that was tried. "
                "Check it for a logarithm or root of a negative number, or a division by zero, or give start=."
            )
        return fitted[-1] if fitted[-1].error < 0.99 * fitted[0].error else fitted[0]  # which keeps the signs plain

    def described(self, form: Form) -> Iterator[str]:
        """What was found for each function, in the constants of `form`."""
        yield from self.checks
        for filled in (each for each in self.candidates if isinstance(each, Filled) and each.form is form):
            first = {site.function: site for site in unknown_calls(filled.template.expression)[::-1]}
            for function, body in filled.bodies.items():
                named = f", the standard form {body.form.name}" if body.form.name else ""
                said = f"{text(first[function])} = {text(filled.written(first[function]))}{named}"
                yield Note(f"Your form was kept, with {said}.", "template")


def unknown_functions(ladder: Ladder) -> bool:
    assert isinstance(ladder, TemplateLadder) and ladder.plainest is not None
    try:
        filled = with_stand_ins(_with_moving_arguments(ladder.plainest, ladder), ladder)
        is_alone = len(unknown_calls(filled.template.expression)) == 1 and not filled.template.constants
        for effort in EFFORTS[: 1 if is_alone else None]:
            for function in filled.bodies:
                filled = _Turn(ladder, filled, function, effort / len(filled.bodies)).best()
    finally:  # also on Ctrl-C
        for each in ladder.candidates:
            if isinstance(each, Filled) and not each.is_complete:
                ladder.dismiss(each)
        ladder.offer([ladder.plainest])
    ladder.review()
    return True


def _with_moving_arguments(filled: Filled, ladder: TemplateLadder) -> Filled:
    """A constant in an argument, as in `f(x - v*t)`, moves nothing until the function has a shape."""
    sites = unknown_calls(filled.template.expression)
    if not (moving := {site.function for site in sites if set(symbols(site)) & set(filled.template.symbols)}):
        return filled
    for function in sorted(moving):
        rows = filled.rows_for(function, ladder.problem)
        for _, body in polynomials(rows, 6 // (1 + len(rows.inputs)), [(False, False)]):
            filled = filled.with_body(function, body, ladder.taken)
    return ladder.searched(filled)


class _Turn:
    """One function's search. Its rows come from the most accurate formula so far, and change when that does."""

    def __init__(self, ladder: TemplateLadder, filled: Filled, function: str, effort: float) -> None:
        self.ladder, self.function, self.anchor = ladder, function, filled.fitted(ladder.problem) or filled
        self.found = [] if filled.bodies[function].stand_in else [self.anchor]
        self._rows: tuple[Problem, Filled, Problem] | None = None
        self.inner = DerivedLadder(ladder, self._derived, self._lifted, _units_of(filled, function, ladder.task))
        self.inner.request = replace(self.inner.request, effort=effort * ladder.request.effort)

    def best(self) -> Filled:
        ladder, inner = self.ladder, self.inner
        if not (inner.is_exact(inner.best()) or dimensionless_groups(inner)):
            full_search(inner)
        standard_forms(inner)
        inner.review()
        if (named := preferred(inner, inner.best())) is not inner.best():
            ladder.offer(self._lifted(named, inner.length(named) - inner.length(inner.best()) + EXACT_NUMBER))
        refitted = ladder.offer(sorted(self.found, key=ladder.length)[:4])
        best = min((each for each in refitted if ladder.is_sound(each)), key=ladder.length, default=self.anchor)
        assert isinstance(best, Filled)
        return best

    def _derived(self, problem: Problem) -> Problem:
        if self._rows is None or self._rows[:2] != (problem, self.anchor):
            self.anchor = self.anchor.fitted(problem) or self.anchor
            self._rows = problem, self.anchor, self.anchor.rows_for(self.function, problem)
        return self._rows[2]

    def _lifted(self, found: Candidate, discount: float = 0.0) -> Iterator[Filled]:
        ladder, form = self.ladder, found.finished(self.inner.problem, self.inner.criterion)
        saved = discount + EXACT_NUMBER * max(found.constants - len(form.constants), 0)
        filled = self.anchor.with_body(self.function, FunctionBody(form, found.cost - saved), ladder.taken)
        if (fitted := filled.fitted(ladder.problem)) is not None:
            fitted = _pruned(fitted, ladder) if fitted.error < 3 * self.anchor.error + 1e-6 else fitted
            self.found.append(fitted)
            if fitted.error < self.anchor.error / 2:
                self.anchor = fitted
            yield fitted


def _pruned(filled: Filled, ladder: TemplateLadder) -> Filled:
    """Without a level or a scale that the rest of the formula also has, as in `f(x) + g(z)` or `a*f(x)`."""
    design, problem = design_of(filled.form, ladder.problem), ladder.problem
    errors = np.where(design.determined, SPARE * problem.noise(filled.form, design.freedom) * design.unit_errors, inf)
    reach = dict(zip(filled.form.constants, errors + 1e-9, strict=True))
    for function, body in filled.bodies.items():
        for name, value in body.form.constants.items() if not body.stand_in else ():
            if name not in reach or (body.form.name and reach[name] < inf):  # a standard form keeps its own constants
                continue
            for number in (n for n in (0, int(np.sign(value))) if abs(value - n) < reach[name]):
                shorter = _with_number(body, name, number, filled.rows_for(function, problem))
                trial = filled.with_body(function, shorter, ladder.taken).fitted(problem)
                if trial and trial.constants < filled.constants and ladder.length(trial) < ladder.length(filled):
                    return _pruned(trial, ladder)
    return filled


def _with_number(body: FunctionBody, name: str, number: int, rows: Problem) -> FunctionBody:
    form = replace(
        body.form,
        expression=tidied(substitute(body.form.expression, {name: Number(Fraction(number))})),
        constants={other: value for other, value in body.form.constants.items() if other != name},
        parameters={other: facts for other, facts in body.form.parameters.items() if other != name},
    )
    if form.name:
        return FunctionBody(form, body.cost - FITTED_SCALE)
    terms = from_expression(form.numeric, dict(zip(rows.inputs, inputs_of(rows.x), strict=True)))
    form = to_form(unnested(terms), list(map(Symbol, rows.inputs)), ())
    return FunctionBody(form, body.cost + cost(form) - cost(body.form))


def _units_of(filled: Filled, function: str, task: Task) -> dict[str, str]:
    """Of the function's value and of its arguments, if those are columns and the function is called once."""
    sites = [site for site in unknown_calls(filled.template.expression) if site.function == function]
    names = [each.name for each in sites[0].arguments if isinstance(each, Symbol) and each.name in task.data.units]
    if len(sites) > 1 or len(names) < len(sites[0].arguments) or filled.template.constants or len(filled.bodies) > 1:
        return {}
    unit = Inference(filled.template, task.data.units, task.target).unit_of(f"{function}()")
    units = dict(zip(argument_names(len(names)), map(task.data.units.__getitem__, names), strict=True))
    return units if unit is None else units | {task.target: str(unit)}
