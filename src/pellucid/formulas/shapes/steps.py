"""The steps from one sum of shapes to a near one, each screened to first order with all constants free to adjust."""

from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from itertools import combinations, product
from typing import NamedTuple

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.shapes.dictionary import Dictionary
from pellucid.formulas.shapes.kinds import GROWTH, LINE
from pellucid.formulas.shapes.model import Evaluation, Factor, Lesson, Shapes, ShapeTerm

MOST_FACTORS, MOST_INPUTS = 3, 4  # in a term
MOST_AXES = 3  # in an argument
PAIRED_AXES = 14
SKETCH = 400  # points that show how much of a column the constants already span


class Move(NamedTuple):
    promise: float  # the logarithm of the factor by which the error should fall
    cost: float  # in constants
    take: Callable[[Shapes], Shapes]  # a step that adds something can also be taken after others


class Screening:
    def __init__(self, shapes: Shapes, lesson: Lesson, dictionary: Dictionary) -> None:
        self.shapes, self.lesson, self.dictionary, self.at = shapes, lesson, dictionary, Evaluation(shapes, lesson)
        self.slopes, residuals = self.at.weighted[:-1], self.at.weighted[-1]
        self.gram = self.slopes @ self.slopes.T
        self.basis = _whitening(self.gram) @ self.slopes
        self.residuals = residuals - (self.basis @ residuals) @ self.basis
        self.error = float(self.residuals @ self.residuals) + 1e-300
        terms = (term.factors for term in shapes.terms)
        self.parents = sorted({part for t in terms for size in range(MOST_FACTORS) for part in combinations(t, size)})

    def additions(self) -> list[Move]:
        """The most promising for their cost first."""
        steps = [*self._new_shapes(), *self._single_constants(), *self._tables()]
        return sorted((step for step in steps if step.promise > 0), key=lambda step: -step.promise / step.cost)

    def removals(self) -> Iterator[Move]:
        """By the optimal brain surgeon's estimate of what each constant is worth."""
        shapes, inverse = self.shapes, np.square(_whitening(self.gram, 1e-12)).sum(0)
        promises, start = -np.log1p(np.square(shapes.vector) / (inverse + 1e-300) / self.error), 0
        for place, term in enumerate(shapes.terms):
            if term.factors and term.by is None:
                rest = replace(shapes, terms=shapes.terms[:place] + shapes.terms[place + 1 :]).tidied()
                yield Move(promises[start], rest.cost - shapes.cost, partial(_instead, rest))
            start += len(term.sizes)
        for index, factor in enumerate(shapes.factors):
            for place, at in enumerate(range(len(factor.shape.constants), len(factor.constants)), 1):
                axes, constants = factor.axes, factor.constants
                fewer = Factor(factor.shape, axes[:place] + axes[place + 1 :], constants[:at] + constants[at + 1 :])
                yield Move(promises[start + at], -1.1, partial(_with_factor, index, fewer, 1.0))
            if factor.shape is GROWTH and all(len(term.factors) > 1 for term in shapes.terms if index in term.factors):
                terms = tuple(t._replace(factors=tuple(i for i in t.factors if i != index)) for t in shapes.terms)
                yield Move(promises[start], -1.1, partial(_instead, replace(shapes, terms=terms).tidied()))
            start += len(factor.constants)

    def exchanges(self, price: float) -> Iterator[Move]:
        """For each factor, the best other shape of the same input. `price` is what a constant must gain."""
        shapes, words = self.shapes, self.dictionary
        starts = np.cumsum([0, *(len(t.sizes) for t in shapes.terms), *(len(f.constants) for f in shapes.factors)])
        for index, (factor, pull) in enumerate(zip(shapes.factors, self.at.pulls, strict=True)):
            if len(factor.axes) > 1:
                continue
            places = np.flatnonzero((words.columns == self._columns((index,))).all(1))
            kept, own = np.ones(len(self.gram), bool), len(shapes.terms) + index
            for part in (own, *(place for place, term in enumerate(shapes.terms) if index in term.factors)):
                kept[starts[part] : starts[part + 1]] = False
            rows = np.vstack([pull * words.values[places], self.residuals + pull * self.at.curves[index][0]])
            spanned = _whitening(self.gram[np.ix_(kept, kept)]) @ (self.slopes @ rows.T)[kept]
            room = np.einsum("ij,ij->i", rows, rows) * (1 + 1e-7) - np.square(spanned).sum(0)
            along = (rows @ rows[-1] - spanned[:, -1] @ spanned)[:-1]
            promises = np.log(self.error / np.maximum(room[-1] - along**2 / room[:-1], 1e-3 * self.error))
            costs = words.costs[places] - len(factor.constants) - factor.cost
            same = [words.factors[place][:2] == factor[:2] for place in places]
            best = int(np.argmax(np.where(same, -np.inf, np.nan_to_num(promises, nan=-np.inf) - price * costs)))
            take = partial(_with_factor, index, words.factors[places[best]], along[best] / room[best])
            yield from [] if same[best] else [Move(promises[best], costs[best], take)]

    def _new_shapes(self) -> Iterator[Move]:
        """A new term: some of an old one's factors, times any shape."""
        words, sketch = self.dictionary, self.slopes[:, :SKETCH]
        pulls = np.array([self.at.pull * self.at.product(parent) for parent in self.parents], np.float32)
        pulls /= np.abs(pulls).max(1, keepdims=True)
        pulls[np.abs(pulls) < 1e-8] = 0
        gains = np.square((pulls * self.residuals.astype(np.float32)) @ words.values.T)
        gains /= (pulls * pulls) @ words.squares.T + 1e-30
        basis = (_whitening(sketch @ sketch.T) @ sketch).astype(np.float32)
        few, lengths = pulls[:, :SKETCH], np.square(pulls[:, :SKETCH]) @ words.squares[:, :SKETCH].T
        spanned = np.square((few[:, None] * basis).reshape(-1, few.shape[1]) @ words.values[:, :SKETCH].T)
        room = 1.002 - spanned.reshape(len(few), len(basis), -1).sum(1) / (lengths + 1e-30)
        for parent, promises in zip(self.parents, self._promises(gains / np.maximum(room, 1e-3)), strict=True):
            promises[words.sharing(self._columns(parent))] = 0
            promises[len(self._columns(parent)) + (words.columns[:, 0] != words.columns[:, 1]) >= MOST_INPUTS] = 0
            costs = words.costs + 1 + sum(self.shapes.factors[index].cost for index in parent)
            for _ in range(1 if parent else 3):
                best = int(np.argmax(promises / costs))
                yield Move(promises[best], costs[best], partial(_with_term, parent, (words.factors[best],)))
                promises[(words.columns == words.columns[best]).all(1)] = 0

    def _single_constants(self) -> Iterator[Move]:
        """The steps that need no grid."""
        if found := list(self._columns_to_try()):
            columns = np.array([column for column, _ in found], np.float32)
            spanned = np.square(columns @ self.basis.T.astype(np.float32)).sum(1)
            room = np.einsum("ij,ij->i", columns, columns) * (1 + 1e-4) - spanned
            promises = self._promises(np.square(columns @ self.residuals.astype(np.float32)) / (room + 1e-30))
            yield from (Move(promises[best], 1.3, found[best][1]) for best in np.argsort(-promises)[:4])

    def _columns_to_try(self) -> Iterator[tuple[Array, Callable[[Shapes], Shapes]]]:
        shapes, at, axes, z = self.shapes, self.at, self.lesson.axes, self.lesson.z
        terms = {tuple(sorted(term.factors)) for term in shapes.terms}
        plain = [index for index, axis in enumerate(axes) if axis.centred]
        for parent, index in product(self.parents, range(len(shapes.factors))):  # factors that are already there
            factors = tuple(sorted((*parent, index)))
            if factors not in terms and len(set(columns := self._columns(factors))) == len(columns) <= MOST_INPUTS:
                terms.add(factors)
                yield at.pull * at.product(factors), partial(_with_term, factors, ())
        for index, (factor, (_, slope, _), pull) in enumerate(zip(shapes.factors, at.curves, at.pulls, strict=True)):
            alone = factor.shape is LINE and all(t.factors == (index,) for t in shapes.terms if index in t.factors)
            users = [self._columns(term.factors) for term in shapes.terms if index in term.factors]
            if len(factor.axes) < MOST_AXES and max(map(len, users)) < MOST_INPUTS and not alone:  # a wider argument
                moved, taken = pull * slope, [column for columns in users for column in columns]
                for axis in (axis for axis in plain if axes[axis].column not in taken):
                    alike = axes[axis].logarithmic == axes[factor.axes[0]].logarithmic  # a sum, or a product of powers
                    if alike and not (factor.shape.steepens and axes[axis].long_tailed):
                        yield moved * z[axis], partial(_with_axis, index, axis)
        for place, term in enumerate(shapes.terms):  # a power or an exponential that multiplies a term
            if (
                GROWTH in self.dictionary.shapes
                and 0 < len(term.factors) < MOST_FACTORS
                and len(self._columns(term.factors)) < MOST_INPUTS
            ):
                effect, taken = at.pull * at.sizes[place] * at.products[place], self._columns(term.factors)
                for axis in (axis for axis in plain if axes[axis].column not in taken and not axes[axis].long_tailed):
                    yield effect * z[axis], partial(_multiplied, place, Factor(GROWTH, (axis,), (0.0,)))
        one_each = list({axes[index].column: index for index in plain}.values())[:PAIRED_AXES]
        for first, second in combinations(one_each, 2):  # two inputs that matter only together
            lines = Factor(LINE, (first,)), Factor(LINE, (second,))
            yield at.pull * z[first] * z[second], partial(_with_term, (), lines)

    def _tables(self) -> Iterator[Move]:
        """A term's size for each label of a text column."""
        for (by, codes), (place, term) in product(enumerate(self.lesson.labels), enumerate(self.shapes.terms)):
            if term.by is None or (term.by != by and not term.factors):
                columns = self.at.pull * self.at.products[place] * (codes == np.arange(codes.max() + 1)[:, None])
                sizes = np.linalg.norm(columns, axis=1, keepdims=True) + 1e-300
                fresh = (columns - (columns @ self.basis.T) @ self.basis) / sizes
                values, axes = np.linalg.eigh(fresh @ fresh.T)
                gain = (np.square(fresh @ self.residuals @ axes) / np.maximum(values, 1e-6)).sum()
                yield Move(float(self._promises(gain)), len(columns) - 1, partial(_with_table, place, by, len(columns)))

    def _promises(self, gains: Array) -> Array:
        return -np.log1p(-np.minimum(np.nan_to_num(gains) / self.error, 0.999))

    def _columns(self, factors: tuple[int, ...]) -> list[int]:
        return [self.lesson.axes[axis].column for index in factors for axis in self.shapes.factors[index].axes]


def _whitening(gram: Array, least: float = 1e-10) -> Array:
    """Takes rows with this Gram matrix to orthonormal ones, with those that they barely span scaled down."""
    sizes = np.sqrt(gram.diagonal()) + 1e-150
    values, axes = np.linalg.eigh(gram / sizes / sizes[:, None])
    return axes.T / np.sqrt(np.maximum(values, least))[:, None] / sizes


def _instead(other: Shapes, _: Shapes) -> Shapes:
    return other


def _with_term(old: tuple[int, ...], new: tuple[Factor, ...], shapes: Shapes) -> Shapes:
    term = ShapeTerm((*old, *range(len(shapes.factors), len(shapes.factors) + len(new))), (0.0,))
    return replace(shapes, factors=(*shapes.factors, *new), terms=(*shapes.terms, term))


def _with_factor(index: int, factor: Factor, scale: float, shapes: Shapes) -> Shapes:
    terms = (t._replace(sizes=tuple(scale * s for s in t.sizes)) if index in t.factors else t for t in shapes.terms)
    return replace(shapes, factors=(*shapes.factors[:index], factor, *shapes.factors[index + 1 :]), terms=tuple(terms))


def _with_axis(index: int, axis: int, shapes: Shapes) -> Shapes:
    shape, axes, constants = shapes.factors[index]
    return _with_factor(index, Factor(shape, (*axes, axis), (*constants, 0.0)), 1.0, shapes)


def _multiplied(place: int, factor: Factor, shapes: Shapes) -> Shapes:
    terms = list(shapes.terms)
    terms[place] = terms[place]._replace(factors=(*terms[place].factors, len(shapes.factors)))
    return replace(shapes, factors=(*shapes.factors, factor), terms=tuple(terms))


def _with_table(place: int, by: int, count: int, shapes: Shapes) -> Shapes:
    terms, term = list(shapes.terms), shapes.terms[place]
    if term.by is None:
        terms[place] = ShapeTerm(term.factors, term.sizes * count, by)
    else:
        terms.append(ShapeTerm(term.factors, (0.0,) * count, by))
    return replace(shapes, terms=tuple(terms))
