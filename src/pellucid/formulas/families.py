"""One form across a column's labels, with the constants that differ and those that are shared.

Forms come from the labels with the most rows, and from all rows together. Each is fitted with every constant by label,
on a few labels. Constants are then shared for as long as that shortens the description.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from fractions import Fraction

import numpy as np

from pellucid.data.categories import Indicator
from pellucid.data.columns import Array
from pellucid.expressions.tree import Number, Symbol, add, multiply, substitute, symbols
from pellucid.formulas.candidates import Candidate, FormCandidate
from pellucid.formulas.complexity import cost
from pellucid.formulas.constants import Problem, linear_constants, refit, solve_linear
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.each_label import label_by_label
from pellucid.formulas.exponents import roundings, with_free_exponents
from pellucid.formulas.form import Form, Labels, constant_names
from pellucid.formulas.labels import labels_among, shared, split
from pellucid.formulas.ladder import LAW_CONSTANTS, Ladder
from pellucid.formulas.parts import renumbered, searched, shortlist
from pellucid.formulas.search.reading import from_expression
from pellucid.formulas.search.trees import Input
from pellucid.formulas.search.writing import to_form
from pellucid.formulas.standard.proposer import is_settled
from pellucid.formulas.standard.screening import best_standard_forms
from pellucid.formulas.taylor.monomials import polynomial, up_to

SEARCHED_LABELS, FEWEST_ROWS = 2, 6
COMPARED_LABELS, COMPARED_ROWS = 10, 600
FINALISTS = 3  # of all forms, and as many again of the standard ones
HOPELESS = 0.15  # a label's own formula that leaves more than this share shows that there is no law


def families(ladder: Ladder) -> bool:
    if ladder.is_exact(ladder.best()) and not _uses_indicators(ladder.best().form):
        return True
    columns = sorted(labels_among(ladder.task.inputs).values(), key=lambda labels: -len(labels.names))
    if not columns:
        return False
    ladder.widen()
    names = [name for name in ladder.task.data.inputs if not isinstance(name, Indicator)]
    pooled = [_at_baseline(each.form, ladder) for each in ladder.front() if not each.form.labelled]
    forms = [form for form in pooled if form is not None]
    if ladder.first_time(families):
        forms += _of_single_labels(ladder, columns[0], names)
    _offer(ladder, forms, columns)
    if names and not ladder.has_clear_law() and ladder.best().form.labelled and ladder.first_time(_aligned):
        _offer(
            ladder,
            shortlist(searched(ladder, np.arange(len(ladder.rows)), names, None, _aligned(ladder), 1), 4),
            columns,
        )
    tabled = any(ladder.is_exact(each) and each.form.labelled for each in ladder.candidates)
    for each in ladder.candidates:  # with three labels or more, these would depend on which is the baseline
        if _uses_indicators(each.form, 3) and (tabled or not ladder.is_exact(each)):
            ladder.dismiss(each)
    return ladder.has_clear_law() and bool(ladder.best().form.labelled)


def _of_single_labels(ladder: Ladder, labels: Labels, names: list[str]) -> Iterator[Form]:
    problem, taken = ladder.problem, (*ladder.task.inputs, ladder.task.target)
    codes, count = np.where(problem.weights > 0, labels.codes(problem.x, problem.inputs), -1), len(names)
    for degree in (1, 2, 3) if count == 1 else (1,):
        yield renumbered(
            polynomial(dict.fromkeys(up_to(degree, range(count), count), 0.0), names, [0.0] * count), taken
        )
    sizes = np.bincount(codes[codes >= 0])
    ranks = np.argsort(-sizes * (1 + 1e-3 * np.sign(sizes)), kind="stable")
    for label in ranks[: math.ceil(SEARCHED_LABELS * ladder.request.thoroughness) * bool(names)]:
        rows = np.flatnonzero(codes == label)
        if len(rows) >= FEWEST_ROWS:
            part = searched(ladder, rows, names)
            yield from shortlist(part, 5)
            used = [name for name in names if name in symbols(part.best().form.expression)] or names
            if len(used) == 1 and ladder.request.functions is None and np.ptp(part.problem.targets):
                yield from best_standard_forms(
                    replace(
                        problem.take(rows),
                        weights=part.problem.weights if len(part.rows) == len(rows) else problem.weights[rows],
                    ),
                    used[0],
                    6,
                    taken,
                )
            if part.best().error > HOPELESS:
                return


def _aligned(ladder: Ladder) -> Array:
    """The targets, with each label's curve shifted and stretched onto the typical one, so all rows show its shape."""
    form, problem = ladder.best().form, ladder.problem
    labels, own = next(iter(form.labelled.values())), form.values(problem.x, problem.inputs)
    for name in form.labelled:
        form = shared(form, name)
    typical, codes = form.values(problem.x, problem.inputs), labels.codes(problem.x, problem.inputs)
    counts = np.maximum(np.bincount(codes), 1)
    a, b = (values - (np.bincount(codes, values) / counts)[codes] for values in (typical, own))
    stretch = np.nan_to_num(np.bincount(codes, a * a) / np.bincount(codes, a * b), nan=1, posinf=1, neginf=1)
    return np.where(
        np.isfinite(typical), typical + np.clip(stretch, -10, 10)[codes] * (problem.targets - own), problem.targets
    )


def _offer(ladder: Ladder, forms: list[Form], columns: list[Labels]) -> None:
    for _ in range(2):  # again if the first fits show the noise to be of another kind
        errors, comparison = ladder.errors, FewLabels(ladder, columns[0])
        variants = {each.expression: each for form in forms for each in _variants(form, ladder)}
        fresh = (form for form in variants.values() if ladder.first_time((form.expression, errors.power)))
        apart = sorted(map(comparison.apart, fresh), key=comparison.promise)
        finalists = dict.fromkeys([*apart[:FINALISTS], *[form for form in apart if form.name][:FINALISTS]])
        for form in (comparison.simplified(form) for form in finalists if comparison.promise(form) < np.inf):
            if not form.name or is_settled(form, comparison.problem):
                for best in ladder.offer([comparison.for_all(form)]):
                    _by_other_columns(ladder, best, columns[1:])
        ladder.review()
        if ladder.errors.power == errors.power:
            return


def _by_other_columns(ladder: Ladder, best: Candidate, columns: list[Labels]) -> None:
    """For each in turn, one shared constant or a new level may differ by its labels."""
    for labels in columns:
        form = best.form
        others = [split(form, [name], labels) for name in form.symbols if name not in form.labelled]
        others.append(split(_plus_level(form, ladder), [_fresh(form, ladder)], labels))
        best = min([*ladder.offer(others), best], key=ladder.length)


def _variants(form: Form, ladder: Ladder) -> Iterator[Form]:
    """What one label showed to be a round number, or nothing at all, may differ in the next."""
    yield form
    if form.name or _is_taught(form) or len(form.symbols) >= LAW_CONSTANTS["data"] or len(form.constants) == form.size:
        return
    if not linear_constants(form):
        name = _fresh(form, ladder)
        form = replace(
            form, expression=multiply([Symbol(name), form.expression]), constants={name: 1.0, **form.constants}
        )
        yield form
    yield with_free_exponents(form, (*ladder.task.inputs, ladder.task.target))
    if not any(np.ptp(column) == 0 for column in form.linearise(ladder.problem.x[:20], ladder.problem.inputs)[1].T):
        yield _plus_level(form, ladder)


def _fresh(form: Form, ladder: Ladder) -> str:
    return next(constant_names((*ladder.task.inputs, ladder.task.target, *form.symbols)))


def _plus_level(form: Form, ladder: Ladder) -> Form:
    name = _fresh(form, ladder)
    return Form(add([form.expression, Symbol(name)]), {**form.constants, name: 0.0}, form.parameters)


class FewLabels:
    """Forms side by side on the few labels with the most rows, so that the time does not grow with the labels."""

    def __init__(self, ladder: Ladder, labels: Labels) -> None:
        whole, self.all_labels = ladder.problem, labels
        codes = labels.codes(whole.x, whole.inputs)
        chosen = np.sort(np.argsort(-np.bincount(codes[whole.weights > 0]), kind="stable")[:COMPARED_LABELS])
        rows = np.flatnonzero(np.isin(codes, chosen))
        rows = np.sort(np.random.default_rng(0).permutation(rows)[:COMPARED_ROWS])
        self.labels = Labels(labels.column, tuple(labels.names[code] for code in chosen), Symbol("\0label"))
        x = np.column_stack([whole.x[rows], np.searchsorted(chosen, codes[rows])])
        self.problem = Problem(x, (*whole.inputs, "\0label"), whole.targets[rows], whole.weights[rows])
        self.whole, self.criterion = whole, Criterion(len(rows), True) if ladder.measured else ladder.criterion

    def apart(self, form: Form) -> Form:
        """With each constant by label. An approximation has only its first so, which is its level."""
        names = (
            form.symbols if len(form.symbols) <= LAW_CONSTANTS["data"] and not _is_taught(form) else form.symbols[:1]
        )
        return refit(split(form, names, self.labels), self.problem, 15, 1e-3)

    def length(self, form: Form, share: float = 1.0) -> float:
        error = self.problem.share(form.values(self.problem.x, self.problem.inputs))
        constants = len(form.symbols) + share * (len(form.constants) - len(form.symbols))
        spare = len(form.constants) <= len(self.problem.x) - 3
        return self.criterion.length(cost(form), error, round(constants)) if spare else np.inf

    def promise(self, form: Form) -> float:
        """Some of its constants may yet be shared."""
        return self.length(form, 0.5)

    def simplified(self, form: Form) -> Form:
        while True:
            fewer = [*(shared(form, name) for name in form.labelled), *roundings(form)]
            best = min([form, *(refit(each, self.problem, 15, 1e-4) for each in fewer)], key=self.length)
            if best is form:
                return form
            form = best

    def for_all(self, form: Form) -> FormCandidate:
        """The other labels start from the typical constants, with those that enter linearly solved for."""
        known, names = form.constants, list(form.labelled)
        for name in names:
            form = shared(form, name)
        form = split(form, names, self.all_labels)
        form = replace(form, constants={key: known.get(key, value) for key, value in form.constants.items()})
        if form.is_sparse:
            form = label_by_label(form, self.whole, lambda own, rows: solve_linear(own, rows, linear_constants(own))[0])
        return replace(FormCandidate.of(form), describes=bool(form.name) or _is_taught(form))


def _is_taught(form: Form) -> bool:
    """Whether it is a sum of shapes, whose constants the network holds in check."""
    return any(each.prior for each in form.parameters.values())


def _uses_indicators(form: Form, fewest_labels: int = 2) -> bool:
    return any(isinstance(name, Indicator) and len(name.labels) >= fewest_labels for name in symbols(form.expression))


def _at_baseline(form: Form, ladder: Ladder) -> Form | None:
    """Without what it says of single labels."""
    if not _uses_indicators(form):
        return form
    zeros: dict[str, Number] = {
        name: Number(Fraction(0)) for name in symbols(form.expression) if isinstance(name, Indicator)
    }
    names = ladder.task.data.inputs
    inputs = {name: Input(column, float(ladder.problem.x[:, column].min())) for column, name in enumerate(names)}
    try:
        terms = from_expression(substitute(form.numeric, zeros), inputs)
    except ValueError:
        return None
    return to_form(terms, list(map(Symbol, names)), (*ladder.task.inputs, ladder.task.target)) if terms else None
