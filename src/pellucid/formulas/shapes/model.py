"""A sum of products of shapes under a link, and its fit by least squares."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from math import prod
from typing import Literal, NamedTuple, Self

import numpy as np
from scipy import linalg

from pellucid.data.columns import Array, Positions
from pellucid.formulas.shapes.axes import Axis
from pellucid.formulas.shapes.kinds import GROWTH, Shape
from pellucid.numerics.least_squares import Linearised, minimise

Link = Literal["sum", "product", "bounded"]  # the sum itself, its exponential, or a logistic curve of it
RIDGE = 0.015  # rows' worth of the variance for a squared size, which keeps terms from growing to cancel each other
WRITTEN = 0.2
MOST_WEIGHT, MOST_GROWTH = 8.0, 7.0  # of an axis in an argument; and in the logarithm, over the rows


@dataclass(frozen=True, eq=False)
class Lesson:
    """The points to fit, with targets of unit spread."""

    axes: list[Axis]
    z: Array  # (axes, points)
    y: Array
    root: Array  # of weights that sum to one
    labels: list[Positions]  # for each text column, the points' labels
    rows: int  # how many measurements the points are worth
    ends: Array  # (axes, 4): the least value, the range in which a shape may have its place, and the greatest value


class Factor(NamedTuple):
    shape: Shape
    axes: tuple[int, ...]  # the argument is the first, plus a multiple of each other
    constants: tuple[float, ...] = ()  # the shape's, and then those multiples

    @property
    def multiples(self) -> tuple[float, ...]:
        return self.constants[len(self.shape.constants) :]

    @property
    def cost(self) -> float:
        """In constants, for each time that it is written, so that the plainer of two equal formulas wins."""
        return WRITTEN * len(self.axes) + self.shape.cost

    def argument(self, z: Array) -> Array:
        return sum((w * z[axis] for w, axis in zip(self.multiples, self.axes[1:], strict=True)), z[self.axes[0]])

    def curve(self, z: Array) -> tuple[Array, Array | float, tuple[Array, ...]]:
        return self.shape.curve(self.argument(z), *self.constants[: len(self.shape.constants)])

    def bounds(self, lesson: Lesson) -> Iterator[tuple[float, float]]:
        least, low, high, most = lesson.ends[self.axes[0]]
        for kind in self.shape.constants:
            if kind == "place":
                yield (low, high) if len(self.axes) == 1 else (-np.inf, np.inf)
            elif self.shape is GROWTH:
                axis = lesson.axes[self.axes[0]]
                steepest = min(self.shape.steepest, 5.5 * axis.unit if axis.logarithmic else np.inf)
                yield -min(steepest, MOST_GROWTH / max(-least, 0.1)), min(steepest, MOST_GROWTH / max(most, 0.1))
            else:
                yield 0.2, self.shape.steepest * len(self.axes)
        yield from [(-MOST_WEIGHT, MOST_WEIGHT)] * (len(self.axes) - 1)


class ShapeTerm(NamedTuple):
    factors: tuple[int, ...]  # none for the level
    sizes: tuple[float, ...]  # one, or one for each label
    by: int | None = None  # the text column


@dataclass(frozen=True, eq=False)
class Shapes:
    factors: tuple[Factor, ...]
    terms: tuple[ShapeTerm, ...]
    link: Link = "sum"
    ends: tuple[float, ...] = ()  # of the bounded link

    @property
    def vector(self) -> Array:
        parts = [*(term.sizes for term in self.terms), *(factor.constants for factor in self.factors), self.ends]
        return np.array([value for part in parts for value in part])

    @property
    def count(self) -> int:
        return sum(len(t.sizes) for t in self.terms) + sum(len(f.constants) for f in self.factors) + len(self.ends)

    @property
    def cost(self) -> float:
        return self.count + sum(self.factors[index].cost for term in self.terms for index in term.factors)

    def at(self, vector: Array) -> Self:
        values = iter(vector.tolist())
        terms = tuple(ShapeTerm(t.factors, tuple([next(values) for _ in t.sizes]), t.by) for t in self.terms)
        factors = tuple(Factor(f.shape, f.axes, tuple([next(values) for _ in f.constants])) for f in self.factors)
        return type(self)(factors, terms, self.link, tuple(values))

    def tidied(self) -> Self:
        """Without the factors that no term uses."""
        used = sorted({index for term in self.terms for index in term.factors})
        terms = tuple(term._replace(factors=tuple(map(used.index, term.factors))) for term in self.terms)
        return replace(self, factors=tuple(self.factors[index] for index in used), terms=terms)

    def fitted(self, lesson: Lesson, steps: int, tolerance: float, hold: float = 0.0) -> tuple[Self, float]:
        """With the mean square that it leaves. `hold` is the price of a squared move of any constant."""
        start, free = self.vector, [(-np.inf, np.inf)]
        bounds = free * sum(len(term.sizes) for term in self.terms)
        bounds += [each for factor in self.factors for each in factor.bounds(lesson)] + free * len(self.ends)
        ridge, centre = np.append(np.full(len(start), hold), 0), start if hold else np.zeros(len(start))
        if not hold:
            ridge[len(self.terms[0].sizes) : sum(len(term.sizes) for term in self.terms)] = RIDGE / lesson.rows
        errors: dict[bytes, float] = {}

        def compressed(vector: Array) -> Linearised:
            """The points as one row for each constant, which has the same least squares."""
            rows = Evaluation(self.at(vector), lesson).weighted
            gram, pulled = rows @ rows.T, np.append(vector - centre, 0) * ridge
            gram[-1] -= pulled
            gram[:, -1] -= pulled
            gram[-1, -1] += pulled[:-1] @ (vector - centre)
            errors[vector.tobytes()] = gram[-1, -1]
            gram.flat[:: len(gram) + 1] = gram.diagonal() * (1 + 1e-11) + ridge + 1e-30
            triangle, failed = linalg.lapack.dpotrf(gram)
            return np.full(len(gram), np.nan) if failed else triangle[:, -1], triangle[:, :-1]

        low, high = np.array(bounds).T
        found = minimise(compressed, start, steps, tolerance, (low, high), damping=1e-5)
        return self.at(found), float(np.nan_to_num(errors[found.tobytes()], nan=np.inf, posinf=np.inf))


class Evaluation:
    """The values at a lesson's points, and their slopes in everything that may change."""

    def __init__(self, shapes: Shapes, lesson: Lesson) -> None:
        self.shapes, self.lesson = shapes, lesson
        self.curves = [factor.curve(lesson.z) for factor in shapes.factors]
        self.sizes = [t.sizes[0] if t.by is None else np.array(t.sizes)[lesson.labels[t.by]] for t in shapes.terms]
        self.products = [self.product(term.factors) for term in shapes.terms]
        total = sum(
            (size * each for size, each in zip(self.sizes, self.products, strict=True)), np.zeros(len(lesson.y))
        )
        self.by_ends: tuple[Array, ...] = ()
        if shapes.link == "sum":
            self.values, self.pull = total, lesson.root
        elif shapes.link == "product":
            self.values = np.exp(total)
            self.pull = self.values * lesson.root
        else:
            share, (low, high) = 1 / (1 + np.exp(-total)), shapes.ends
            self.values, self.by_ends = low + (high - low) * share, (1 - share, share)
            self.pull = (high - low) * share * (1 - share) * lesson.root

    def product(self, factors: tuple[int, ...]) -> Array | float:
        return (
            prod((self.curves[index][0] for index in factors[1:]), start=self.curves[factors[0]][0]) if factors else 1.0
        )

    @property
    def residuals(self) -> Array:
        return self.lesson.root * (self.lesson.y - self.values)

    @cached_property
    def pulls(self) -> list[Array]:
        """The weighted slope in each factor's value."""
        totals: list[Array | float] = [0.0] * len(self.curves)
        for term, size in zip(self.shapes.terms, self.sizes, strict=True):
            for place, index in enumerate(term.factors):
                totals[index] += size * self.product(term.factors[:place] + term.factors[place + 1 :])
        return [total * self.pull for total in totals]

    @cached_property
    def weighted(self) -> Array:
        """A row of slopes for each constant, and then the residuals."""
        lesson, rows = self.lesson, np.empty((self.shapes.count + 1, len(self.lesson.y)))
        out = iter(rows)
        for term, each in zip(self.shapes.terms, self.products, strict=True):
            for label in range(len(term.sizes)):
                np.multiply(self.pull, each if term.by is None else each * (lesson.labels[term.by] == label), next(out))
        for factor, (_, slope, by_constants), pull in zip(self.shapes.factors, self.curves, self.pulls, strict=True):
            for each in (*by_constants, *(slope * lesson.z[axis] for axis in factor.axes[1:])):
                np.multiply(pull, each, next(out))
        for each in (*self.by_ends, lesson.y - self.values):
            np.multiply(lesson.root, each, next(out))
        return rows
