"""Of the values that give the very same curve, those that people expect.

Widths, frequencies and a wave's amplitude are positive, a phase is within half a turn of zero, like terms are in order,
and a redundant constant has a plain value. Each change is kept only if the curve stays as it is.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pellucid.expressions.evaluation import differentiate
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.tree import Call, Expression, Symbol, substitute, symbols, walk
from pellucid.formulas.breakpoints import in_conditions
from pellucid.formulas.constants import Problem, linear_constants, refit
from pellucid.formulas.each_label import label_by_label
from pellucid.formulas.form import Form
from pellucid.formulas.uncertainty import design_of
from pellucid.numerics.samples import some_rows
from pellucid.numerics.scores import rms

MOST_ROWS = 500
NEAREST = 5  # other constants with which one may change its sign


def conventional(form: Form, problem: Problem, start: Mapping[str, float]) -> Form:
    """A start that the user gave says which sign, turn and order they mean."""
    if not form.labelled and not design_of(form, problem).determined.all():
        form = _with_plain_redundancies(form, problem, start)
    if len(linear_constants(form)) == len(form.constants):  # then each curve has one set of values
        return form
    problem = problem if form.labelled else problem.take(some_rows(len(problem.x), MOST_ROWS))
    typical = {form.owners[key]: value for key, value in start.items()}

    def tidied(each: Form, rows: Problem) -> Form:
        same = SameCurve(each, rows)
        each = same.wrapped(same.signed(each, typical), typical)
        return each if start else same.ordered(each)

    return label_by_label(tidied(form, problem), problem, tidied)


def like_terms(form: Form) -> list[list[tuple[str, ...]]]:
    """Sets of terms that differ only in constants of their own, and so can trade places: those constants, for each."""
    uses = [node.name for node in walk(form.expression) if isinstance(node, Symbol)]
    found = []
    for node in walk(form.expression):
        alike: dict[Expression, list[tuple[str, ...]]] = {}
        for term in node.arguments if isinstance(node, Call) and node.function in ("add", "mul") else ():
            inside = [each.name for each in walk(term) if isinstance(each, Symbol)]
            own = tuple(n for n in symbols(term) if n in form.symbols and inside.count(n) == uses.count(n))
            if own and set(symbols(term)) - set(form.symbols):
                shape = substitute(term, {name: Symbol(f"\0{place}") for place, name in enumerate(own)})
                alike.setdefault(shape, []).append(own)
        found += [terms for terms in alike.values() if len(terms) > 1]
    return found


@dataclass(frozen=True, eq=False)
class SameCurve:
    """Changes to whole symbols, and so to all their labels, that leave the values of `original` on these rows."""

    original: Form
    problem: Problem

    def signed(self, form: Form, start: Mapping[str, float]) -> Form:
        linear = {form.owners[key] for key in linear_constants(form)}
        phases = dict(self._phases(form))

        def wrong(each: Form) -> tuple[int, ...]:
            names = [n for n in each.symbols if n not in phases and each.typical(n) * (start.get(n) or 1) < 0]
            return len(set(names) - linear), len(names)

        for name in sorted(form.symbols, key=lambda name: name in linear):
            if name in phases or form.typical(name) * (start.get(name) or 1) >= 0:
                continue
            near = [other for other in _by_nearness(form, name) if other not in phases or name not in linear][:NEAREST]
            flips = ((name, *others) for count in range(4) for others in combinations(near, count))
            turns = [{}, *({phase: turn / 2} for phase, turn in phases.items())]
            trials = (_changed(form, dict.fromkeys(names, -1.0), turn) for names in flips for turn in turns)
            form = next((each for each in trials if wrong(each) < wrong(form) and self._holds(each)), form)
        return form

    def wrapped(self, form: Form, start: Mapping[str, float]) -> Form:
        for name, turn in self._phases(form):
            centre = start.get(name, _origin(form, self.problem, name) or 0.0)
            for aim in (centre, form.parameter(name).low + turn / 2, form.parameter(name).high - turn / 2):
                turns = np.round((aim - form.typical(name)) / turn)
                if np.isfinite(turns) and self._holds(trial := _changed(form, {}, {name: turns * turn})):
                    form = trial
                    break
        return form

    def ordered(self, form: Form) -> Form:
        """By each term's place, or else by its first constant that is not linear."""
        linear = {form.owners[key] for key in linear_constants(form)}
        for terms in like_terms(form):
            rank = [
                (_origin(form, self.problem, name) is None or name in dict(self._phases(form)), name in linear)
                for name in terms[0]
            ]
            rising = sorted(terms, key=lambda term: form.typical(term[rank.index(min(rank))]))
            keys, sources = (
                [key for term in order for name in term for key in form.keys(name)] for order in (terms, rising)
            )
            if len(keys) == len(sources):
                trial = form.with_values(keys, np.array([form.constants[key] for key in sources]))
                form = trial if self._holds(trial) else form
        return form

    def _phases(self, form: Form) -> Iterator[tuple[str, float]]:
        """Each constant that shifts an angle alike in all rows, and how much of it makes a turn."""
        found: dict[str, float] = {}
        for node in walk(form.expression):
            if isinstance(node, Call) and (period := FUNCTIONS[node.function].period):
                names = [name for name in symbols(node) if name in form.symbols]
                known = form.known(self.problem.x, self.problem.inputs)
                slopes = differentiate(node.arguments[0], known, len(self.problem.x), names)[1]
                for name, column in zip(names, slopes.T, strict=True):
                    if np.ptp(column) < 1e-12 * abs(column[0]):
                        found[name] = max(found.get(name, 0), period / abs(float(column[0])))
        return iter(found.items())

    def _holds(self, trial: Form) -> bool:
        values, (low, high) = np.array(list(trial.constants.values())), trial.bounds(list(trial.constants))
        before, after = (each.values(self.problem.x, self.problem.inputs) for each in (self.original, trial))
        return bool(((low <= values) & (values <= high)).all() and rms(after - before) <= 1e-7 * rms(before))


def _changed(form: Form, factors: Mapping[str, float], shifts: Mapping[str, float]) -> Form:
    owners = {key: name for name in {*factors, *shifts} for key in form.keys(name)}
    values = [form.constants[key] * factors.get(name, 1) + shifts.get(name, 0) for key, name in owners.items()]
    return form.with_values(list(owners), np.array(values))


def _by_nearness(form: Form, name: str) -> list[str]:
    """The other constants, from those that share the smallest part of the form with this one."""
    parts = sorted((names for node in walk(form.expression) if name in (names := symbols(node))), key=len)
    return [other for other in dict.fromkeys(n for names in parts for n in names) if other in form.symbols][1:]


def _origin(form: Form, problem: Problem, name: str) -> float | None:
    """For a constant that shifts an input, as in `t - t0`: the value that cancels the input's value nearest to zero."""
    for node in walk(form.expression):
        match node:
            case Call("add", (left, right)):
                signs = {
                    (term.arguments[0] if negated and isinstance(term, Call) else term): -1 if negated else 1
                    for term in (left, right)
                    for negated in [isinstance(term, Call) and term.function == "neg"]
                }
                for place, column in enumerate(problem.inputs):
                    if set(signs) == {Symbol(name), Symbol(column)}:
                        nearest = np.clip(0, problem.x[:, place].min(), problem.x[:, place].max())
                        return float(-nearest * signs[Symbol(name)] * signs[Symbol(column)]) + 0.0
    return None


def _with_plain_redundancies(form: Form, problem: Problem, start: Mapping[str, float]) -> Form:
    """Where one constant can make up for another, the other is put at its start, at the first row, or at 1 or 0."""
    names, linear, held = list(form.constants), linear_constants(form), list[str]()
    loose = [name for name, settled in zip(names, design_of(form, problem).determined, strict=True) if not settled]
    limit = problem.error(form) * (1 + 1e-9) + 1e-14
    for name in sorted(loose, key=lambda name: (name in linear, -names.index(name))):
        if name in in_conditions(form):
            continue
        for value in (start.get(name), _origin(form, problem, name), 1.0, 0.0):
            if value is not None and form.parameter(name).low <= value <= form.parameter(name).high:
                trial = refit(form.with_values([name], np.array([value])), problem, held=[*held, name])
                if problem.error(trial) <= limit:
                    form, held = trial, [*held, name]
                    break
    return form
