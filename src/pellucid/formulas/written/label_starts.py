"""The least-squares minimum of a form whose constants differ by label, in time linear in the labels.

Only a few labels are searched from nothing. The others start from those, and then from random draws, which all labels
try at once. A label that still fits badly gets a search of its own.
"""

from collections.abc import Collection
from dataclasses import dataclass, replace
from functools import cached_property, reduce

import numpy as np
from scipy import sparse

from pellucid.data.columns import Array, Positions
from pellucid.expressions.evaluation import differentiate
from pellucid.formulas.breakpoints import move_breakpoints
from pellucid.formulas.constants import Problem, linear_constants, refit
from pellucid.formulas.draws import Clues, Draw
from pellucid.formulas.each_label import OneLabel, each_label
from pellucid.formulas.form import Form, Labels
from pellucid.formulas.labels import shared
from pellucid.formulas.starts import search_constants
from pellucid.numerics.samples import some_rows

SEARCHED, COMPARED = 2, 12  # labels: that are searched from nothing, and on which those starts are compared
MOST_ROWS = 200  # for each label, on average
DRAWS, STEPS, MOST_ROUNDS = 12, 10, 5  # in a round, for each constant that is not linear; for each draw
BAD = 3.0  # times the typical label's error
PATIENCE = 3  # searches of bad labels that may come to nothing
BETTER = 0.99  # of a label's sum of squares; a tie keeps the labels on the same one of two equal solutions


@np.errstate(all="ignore")
def fit_labels(form: Form, problem: Problem, given: Collection[str], seed: int) -> Form:
    """`given` are those of the form's `constants` that keep their start."""
    rng = np.random.default_rng(seed)
    main = max(form.labelled.values(), key=lambda labels: len(labels.names))
    sample = problem.take(some_rows(len(problem.x), MOST_ROWS * len(main.names)))
    codes = main.codes(sample.x, sample.inputs)
    fullest = np.argsort(-np.bincount(codes), kind="stable")[:COMPARED]
    few = sample.take(np.isin(codes, fullest))
    plain = reduce(shared, form.labelled, form)
    started = [name for name in form.symbols if set(form.keys(name)) <= set(given)]

    def spread(rows: Problem) -> Form:
        found = search_constants(plain, rows, started, seed, brief=True)
        keys = [key for key in form.constants if key not in given]
        return form.with_values(keys, np.clip([found.constants[form.owners[key]] for key in keys], *form.bounds(keys)))

    starts = [spread(rows) for rows in (sample, *(sample.take(codes == code) for code in fullest[:SEARCHED]))]
    best = min((_settled(start, few, rng, 1) for start in starts), key=few.error)
    if len(fullest) < len(main.names):
        own = [name for name, labels in form.labelled.items() if labels == main]
        for name in own:
            keys = np.array(form.keys(name))
            middle = sorted(best.constants[key] for key in keys[fullest])[len(fullest) // 2]
            rest = [key for key in np.delete(keys, fullest).tolist() if key not in given]
            best = best.with_values(rest, np.clip(np.full(len(rest), middle), *form.bounds(rest)))
    return _searched_where_bad(_settled(best, sample, rng, MOST_ROUNDS), sample, main, seed)


def _settled(form: Form, problem: Problem, rng: np.random.Generator, most_rounds: int) -> Form:
    """Each label's constants with the shared ones held, and then all together, for as long as that helps."""
    for round_ in range(most_rounds + 1):
        before = problem.error(form)
        for labels in dict.fromkeys(form.labelled.values()):
            form = SideBySide(form, problem, labels).best(rng, DRAWS * bool(round_))
        form = move_breakpoints(form, problem)
        if round_ and not problem.error(form) < 0.999 * before:
            break
    return form


def _searched_where_bad(form: Form, problem: Problem, labels: Labels, seed: int) -> Form:
    """Bad is far worse than the typical label, both in the size of the misses and as a share of its own variation."""
    parts = [part for part in each_label(form, problem, labels) if len(part.rows) > len(part.keys)]
    if not parts or len(linear_constants(parts[0].form)) == len(parts[0].keys):
        return form
    sizes = np.array([part.problem.error(part.form) * part.problem.size for part in parts])
    shares = np.sqrt([part.problem.share(part.form.values(part.problem.x, part.problem.inputs)) for part in parts])
    badness, failures = np.minimum(*(each / np.quantile(each, 0.25) for each in (sizes, shares))), 0
    for part in (parts[place] for place in np.argsort(-badness) if badness[place] > BAD and shares[place] > 1e-9):
        found = search_constants(part.form, part.problem, (), seed)
        if part.problem.error(found) < BETTER * part.problem.error(part.form):
            form = form.with_values(part.keys, np.array(list(found.constants.values())))
        elif (failures := failures + 1) == PATIENCE:
            break
    return refit(form, problem, 30, 1e-6)


@dataclass(frozen=True, eq=False)
class SideBySide:
    """Levenberg-Marquardt on every label's own constants at once, each with its own damping. Shared ones are held.

    Values have the shape (labels, own constants).
    """

    form: Form
    problem: Problem
    labels: Labels

    def best(self, rng: np.random.Generator, draws: int) -> Form:
        """From where they are, and then from each draw."""
        keys = self._keys.ravel().tolist()
        values, costs = self._descended(np.reshape([self.form.constants[key] for key in keys], self._keys.shape))
        count = draws * int((~self._linear).sum())
        parts = list(each_label(self.form, self.problem, self.labels)) if count else []
        for _ in range(count):
            donor = parts[rng.integers(len(parts))]
            start = values[self._codes[donor.rows[0]]] if rng.random() < 0.4 else _drawn(donor, rng)
            found, left = self._descended(np.tile(start, (len(values), 1)))
            better = left < BETTER * costs - 1e-24
            values[better], costs[better] = found[better], left[better]
        return self.form.with_values(keys, values.ravel())

    def _descended(self, values: Array) -> tuple[Array, Array]:
        low, high = self._bounds
        values = np.clip(values, low, high)
        state, damping = self._linearised(values), np.full(len(values), 1e-9)
        for step in range(STEPS):
            costs, pulls, normal = state
            pressing = ((values <= low) & (pulls < 0)) | ((values >= high) & (pulls > 0))
            moving = ~pressing & (self._linear if step == 0 else True)  # the linear ones first, as they have no start
            lengths = np.sqrt(np.einsum("lii->li", normal))
            factors = np.where(moving & (lengths > 1e-150), 1 / lengths, 0)
            matrix = normal * factors[:, :, None] * factors[:, None] + damping[:, None, None] * np.eye(values.shape[1])
            trial = np.clip(values + factors * np.linalg.solve(matrix, (pulls * factors)[..., None])[..., 0], low, high)
            reached = self._linearised(trial)
            better = reached[0] < costs
            for old, new in zip((values, *state), (trial, *reached), strict=True):
                old[better] = new[better]
            damping = np.where(better, np.maximum(damping / 10, 1e-12), damping * 30) if step else damping * 1e6
        return values, state[0]

    def _linearised(self, values: Array) -> tuple[Array, Array, Array]:
        """For each label: its sum of squares, and the two sides of its normal equations."""
        problem, own = self.problem, self._own
        known = self._known | dict(zip(own, values[self._codes].T, strict=True))
        fitted, slopes = differentiate(self.form.expression, known, len(problem.x), own)
        both = np.column_stack([problem.targets - fitted, np.where(np.isfinite(slopes), slopes, 0)])
        both *= problem.factors[:, None]
        sums = np.stack([self._totals @ (both * column[:, None]) for column in both.T], 1)
        broken = ~np.isfinite(sums).all((1, 2))
        sums[broken] = 0
        return np.where(broken, np.inf, sums[:, 0, 0]), sums[:, 0, 1:], sums[:, 1:, 1:]

    @cached_property
    def _own(self) -> list[str]:
        return [name for name, labels in self.form.labelled.items() if labels == self.labels]

    @cached_property
    def _keys(self) -> np.ndarray:
        return np.array([self.form.keys(name) for name in self._own], object).T

    @cached_property
    def _linear(self) -> np.ndarray:
        alone = replace(self.form, constants=dict.fromkeys(self._own, 1.0), parameters={})
        return np.isin(self._own, linear_constants(alone))

    @cached_property
    def _bounds(self) -> Array:
        return np.reshape(self.form.bounds(self._keys.ravel().tolist()), (2, *self._keys.shape))

    @cached_property
    def _codes(self) -> Positions:
        return self.labels.codes(self.problem.x, self.problem.inputs)

    @cached_property
    def _known(self) -> dict[str, Array]:
        return self.form.known(self.problem.x, self.problem.inputs)

    @cached_property
    def _totals(self) -> sparse.csr_array:
        rows = len(self._codes)
        return sparse.csr_array((np.ones(rows), (self._codes, np.arange(rows))), (len(self._keys), rows))


def _drawn(label: OneLabel, rng: np.random.Generator) -> Array:
    targets = label.problem.targets
    clues = Clues(targets - np.median(targets), max(len(targets) // 2, 2))
    return np.array(list(Draw(label.form, label.form.constants, label.problem, clues, rng).form().constants.values()))
