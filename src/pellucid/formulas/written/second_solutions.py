"""Other values of a form's constants that fit the rows as well as the best do, such as two rates swapped."""

from collections.abc import Iterable, Iterator, Mapping
from itertools import combinations, islice

import numpy as np

from pellucid.checks import Concern, Note
from pellucid.display import listed, quoted
from pellucid.formulas.breakpoints import in_conditions
from pellucid.formulas.constants import Problem, linear_constants, refit
from pellucid.formulas.form import Form
from pellucid.formulas.uncertainty import design_of
from pellucid.formulas.written.conventions import conventional, like_terms
from pellucid.numerics.noise import t_quantile
from pellucid.numerics.samples import some_rows

MOST_ROWS, MOST_MOVES, MOST_NAMED = 2000, 30, 2
CODE = "second solution"


@np.errstate(all="ignore")
def solutions(form: Form, problem: Problem, met: Iterable[Form]) -> list[Form]:
    """The minima that the rows cannot rule out at 5%, with a ridge between any two. `met` are some to start from.

    `form` is the first of them, unless another is so much better that it is ruled out itself.
    """
    linear = set(linear_constants(form))
    if len(linear) == len(form.constants):
        return [form]
    design = design_of(form, problem)
    if design.freedom < 1 or not design.rank:
        return [form]
    factor = np.sqrt(1 + t_quantile(0.95, design.freedom) ** 2 / design.freedom)
    limit = factor * problem.error(form) + 1e-11
    sample = problem if form.labelled else problem.take(some_rows(len(problem.x), MOST_ROWS))
    settled = dict(zip(form.constants, design.determined, strict=True))
    names = [
        name for name in form.symbols if any(map(settled.get, form.keys(name))) and name not in in_conditions(form)
    ]
    nonlinear = [name for name in names if form.keys(name)[0] not in linear]
    found = [conventional(form, problem, {})]

    def is_new(trial: Form) -> bool:
        return all(_parted(trial, other, nonlinear, problem, limit) for other in found)

    for start in [*islice(_moves(form, nonlinear), MOST_MOVES), *met]:
        rough = refit(start, sample, 15, 1e-4)
        if sample.error(rough) <= 1.1 * factor * sample.error(form) + 1e-11 and is_new(rough):
            trial = conventional(refit(rough, problem, 50, 1e-10), problem, {})
            if problem.error(trial) <= limit and is_new(trial):
                found.append(trial)
    found = [form, *sorted(found[1:], key=problem.error)]
    return [each for each in found if problem.error(each) <= factor * min(map(problem.error, found)) + 1e-11]


def preferred(found: list[Form], problem: Problem, start: Mapping[str, float]) -> Form:
    """The best fit. Of equal ones: the first if there was a start, and else the same one whatever the seed."""
    least = min(map(problem.error, found))
    equal = [each for each in found if problem.error(each) <= least * (1 + 1e-7) + 1e-13]

    def oddness(each: Form) -> tuple[float, ...]:
        values = [float(f"{each.typical(name):.3g}") for name in each.symbols]
        linear = [each.keys(name)[0] in linear_constants(each) for name in each.symbols]
        return sum(v < 0 for v in values), *(-v for v, flat in zip(values, linear, strict=True) if not flat)

    return equal[0] if start else min(equal, key=oddness)


def named(form: Form, others: list[Form], target: str) -> Iterator[str]:
    for other in others[:MOST_NAMED]:
        moved = (name for name in form.symbols if not np.isclose(other.typical(name), form.typical(name), 0.01, 0))
        values = listed((f"{n} {'about' if n in form.labelled else '='} {other.typical(n):.4g}" for n in moved), 12)
        yield Concern(
            f"A second solution fits {target!r} as well, with {values}. The rows cannot choose between them: "
            "give bounds that keep the one you mean.",
            CODE,
        )
    for terms in like_terms(form)[:MOST_NAMED]:
        swapped = listed(f"({', '.join(term)})" for term in terms)
        if len(terms[0]) == 1:
            swapped = quoted(term[0] for term in terms)
        if all(np.isinf(form.bounds(term)).all() for term in terms):
            yield Note(f"{swapped} can be swapped, which gives a second solution with the same curve.", CODE)


def _moves(form: Form, names: list[str]) -> Iterator[Form]:
    """Two constants swapped, or one with the other sign. Like terms that only trade places are nothing new."""
    twins = {pair for terms in like_terms(form) for a, b in combinations(terms, 2) for pair in zip(a, b, strict=True)}
    for first, second in combinations(names, 2):
        if (first, second) not in twins and form.typical(first) * form.typical(second) > 0:
            keys, others = form.keys(first), form.keys(second)
            values = np.array([form.constants[key] for key in [*others, *keys]])
            if form.labelled.get(first) != form.labelled.get(second):
                values = np.repeat([form.typical(second), form.typical(first)], [len(keys), len(others)])
            yield form.with_values([*keys, *others], np.clip(values, *form.bounds([*keys, *others])))
    for keys in map(form.keys, names):
        yield form.with_values(keys, np.clip([-form.constants[key] for key in keys], *form.bounds(keys)))


def _parted(form: Form, other: Form, names: list[str], problem: Problem, limit: float) -> bool:
    """Whether the fit is ruled out somewhere between them, along the constant in which they differ most."""
    gaps = [
        abs(form.typical(n) - other.typical(n)) / (abs(form.typical(n)) + abs(other.typical(n)) or 1) for n in names
    ]
    if max(gaps, default=0) < 1e-6:
        return False
    keys, held = list(form.constants), form.keys(names[int(np.argmax(gaps))])
    first, second = (np.array([each.constants[key] for key in keys]) for each in (form, other))
    between = (form.with_values(keys, first + share * (second - first)) for share in (0.47, 0.2, 0.8))
    return any(problem.error(refit(each, problem, 15, 1e-4, held)) > limit for each in between)
