"""A template with a formula in the place of each unknown function, and what the rows then ask of that function."""

from collections.abc import Hashable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property
from math import inf
from typing import Self

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import differentiate, evaluate
from pellucid.expressions.parser import unknown_calls
from pellucid.expressions.tree import Call, Expression, Symbol, add, rewrite, substitute, symbols
from pellucid.formulas.candidates import ROUGH_STEPS, ROUGH_TOLERANCE
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.form import Form, constant_names
from pellucid.formulas.search.tuning import FITTED_SCALE

NEWTON_STEPS = 12


def argument_names(count: int) -> tuple[str, ...]:
    """What a function's formula calls its arguments. No column or constant can have such a name."""
    return tuple(f"\0u{index}" for index in range(count))


@dataclass(frozen=True, eq=False)
class FunctionBody:
    """One unknown function's formula, in `argument_names`."""

    form: Form
    cost: float
    stand_in: bool = False  # a flexible curve that holds the function's place while the rest is settled


@dataclass(frozen=True, eq=False)
class Filled:
    template: Form  # whose expression calls the unknown functions
    bodies: Mapping[str, FunctionBody]
    error: float = inf
    describes = True

    @classmethod
    def with_levels(cls, template: Form, taken: tuple[str, ...]) -> Self:
        """Each function is a constant."""
        functions = dict.fromkeys(site.function for site in unknown_calls(template.expression))
        names = zip(functions, constant_names((*taken, *template.symbols)), strict=False)
        return cls(
            template,
            {function: FunctionBody(Form(Symbol(name), {name: 1.0}), FITTED_SCALE) for function, name in names},
        )

    @cached_property
    def form(self) -> Form:
        """Without the constants of arguments that a function turns out not to use."""
        whole = self._whole
        present = set(symbols(whole.expression))
        constants = {key: value for key, value in whole.constants.items() if whole.owners[key] in present}
        return Form(
            whole.expression, constants, {n: p for n, p in whole.parameters.items() if n in {*present, *constants}}
        )

    @cached_property
    def _whole(self) -> Form:
        parts = [self.template, *(body.form for body in self.bodies.values())]
        constants = {name: value for part in parts for name, value in part.constants.items()}
        parameters = {name: facts for part in parts for name, facts in part.parameters.items()}
        return Form(self.written(self.template.expression), constants, parameters)

    @property
    def key(self) -> Hashable:
        return self.form.expression

    @property
    def cost(self) -> float:
        """What the user wrote costs nothing."""
        return sum(body.cost for body in self.bodies.values())

    @property
    def constants(self) -> int:
        return len(self.form.constants)

    @property
    def is_complete(self) -> bool:
        return not any(body.stand_in for body in self.bodies.values())

    def values(self, problem: Problem) -> Array:
        return self.form.values(problem.x, problem.inputs)

    def fitted(self, problem: Problem) -> Self | None:
        return self.with_constants(refit(self.form, problem, ROUGH_STEPS, ROUGH_TOLERANCE), problem)

    def finished(self, problem: Problem, criterion: Criterion) -> Form:
        return self.form

    def with_constants(self, fit: Form, problem: Problem) -> Self | None:
        """Those of a fit of `form`. None if it is undefined at some row."""

        def updated(part: Form) -> Form:
            return part.with_values(
                list(part.constants), np.array([fit.constants.get(*each) for each in part.constants.items()])
            )

        error = problem.share(fit.values(problem.x, problem.inputs))
        bodies = {function: replace(body, form=updated(body.form)) for function, body in self.bodies.items()}
        return type(self)(updated(self.template), bodies, error) if error < inf else None

    def with_body(self, function: str, body: FunctionBody, taken: tuple[str, ...]) -> Self:
        """Its constants are renamed where the rest of the formula has their names."""
        form, others = body.form, (each.form for name, each in self.bodies.items() if name != function)
        used = {*taken, *(symbol for part in (self.template, *others) for symbol in part.symbols)}
        fresh = constant_names(used)
        names = {old: old if form.name and old not in used else next(fresh) for old in form.symbols}
        form = Form(
            substitute(form.expression, {old: Symbol(new) for old, new in names.items()}),
            {names[old]: value for old, value in form.constants.items()},
            {names[old]: facts for old, facts in form.parameters.items()},
            form.name,
        )
        return type(self)(self.template, {**self.bodies, function: replace(body, form=form)})

    def written(self, expression: Expression, shifts: Mapping[Call, str] | None = None) -> Expression:
        """With each call written out. The value of one among `shifts` has that symbol added."""

        def filled(node: Expression) -> Expression | None:
            if not (isinstance(node, Call) and node.function in self.bodies):
                return None
            arguments = [self.written(argument, shifts) for argument in node.arguments]
            known = dict(zip(argument_names(len(arguments)), arguments, strict=True))
            value = substitute(self.bodies[node.function].form.expression, known)
            return add([value, Symbol(shifts[node])]) if shifts and node in shifts else value

        return rewrite(expression, filled)

    def rows_for(self, function: str, problem: Problem) -> Problem:
        """A row for each call and each row of the table: its arguments, and the value that would fit that row.

        Calls share a row's residual in proportion to their effect. A row weighs as the square of that effect.
        """
        sites = [site for site in unknown_calls(self.template.expression) if site.function == function]
        names, count = [f"\0shift{index}" for index in range(len(sites))], len(problem.x)
        expression = self.written(self.template.expression, dict(zip(sites, names, strict=True)))
        known = self._whole.known(problem.x, problem.inputs)

        def misses(shifts: Array) -> tuple[Array, Array]:
            values, slopes = differentiate(expression, known | dict(zip(names, shifts.T, strict=True)), count, names)
            return problem.targets - values, np.where(np.isfinite(slopes), slopes, 0)

        shifts, reach = np.zeros((count, len(sites))), np.ones(count)
        left, slopes = misses(shifts)
        first = slopes
        for _ in range(NEWTON_STEPS):  # which is exact at once where the template is linear in the function
            size = np.abs(slopes).max(1, keepdims=True) + 1e-300
            steps = slopes / size * (reach * left / (np.square(slopes / size).sum(1) + 1e-300))[:, None] / size
            after, new = misses(shifts + steps)
            better = np.abs(after) < np.abs(left)
            shifts, slopes = np.where(better[:, None], (shifts + steps, new), (shifts, slopes))
            left, reach = np.where(better, after, left), np.where(better, 1.0, reach / 4)
        effects = np.minimum(np.abs(first), np.abs(slopes))  # a row that no value can fit must not pull hard
        x = np.vstack([np.column_stack([evaluate(self.written(a), known, count) for a in s.arguments]) for s in sites])
        values = np.column_stack([evaluate(self.written(site), known, count) for site in sites]) + shifts
        weights = problem.weights[:, None] * np.square(effects / (effects.max() or 1)) + 1e-300
        return Problem(x, argument_names(x.shape[1]), values.T.ravel(), (weights / weights.mean()).T.ravel())
