"""How shapes see a table, and their sums as candidates for the ladder."""

import math
from collections.abc import Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.constants import Problem
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.form import Form, Labels, constant_names
from pellucid.formulas.shapes.axes import Axis
from pellucid.formulas.shapes.model import Evaluation, Lesson, Shapes
from pellucid.formulas.shapes.writing import ShapeWriter

PLACES = 0.03  # a threshold, step or peak leaves at least this share of the rows on each side
CONSTANT = 7.5  # nats, with its share of the expression
PLAIN_TERM = 5.0  # nats: a plain model is named as a whole, so only its coefficients need be written


@dataclass(frozen=True, eq=False)
class Scales:
    axes: list[Axis]
    labels: list[Labels]
    inputs: tuple[str, ...]
    target: str
    unit: float  # of the targets, with their sign
    rows: Problem
    _lessons: WeakKeyDictionary[Problem, Lesson] = field(default_factory=WeakKeyDictionary)

    def lesson(self, x: Array, y: Array, weights: Array) -> Lesson:
        codes, root = [by.codes(x, self.inputs) for by in self.labels], np.sqrt(weights / weights.sum())
        return Lesson(self.axes, self.along_axes(x), y / self.unit, root, codes, len(self.rows.x), self._ends)

    def of(self, problem: Problem) -> Lesson:
        if problem not in self._lessons:
            self._lessons[problem] = self.lesson(problem.x, problem.targets, problem.weights)
        return self._lessons[problem]

    def along_axes(self, x: Array) -> Array:
        return np.array([axis.values(x) for axis in self.axes]).reshape(len(self.axes), len(x))

    @cached_property
    def _ends(self) -> Array:
        return np.quantile(self.along_axes(self.rows.x), [0, PLACES, 1 - PLACES, 1], axis=1).T


@dataclass(frozen=True, eq=False)
class ShapesCandidate:
    """`grip` is one over the standard deviation, in standard units, by which the rows may move a taught constant."""

    shapes: Shapes
    scales: Scales
    grip: float  # 0 for a plain model
    error: float = math.inf
    noise: float = 0.0  # in the targets' units
    describes = True

    @cached_property
    def form(self) -> Form:
        scales, names = self.scales, constant_names((*self.scales.inputs, self.scales.target))
        writer = ShapeWriter(
            scales.of(scales.rows), scales.inputs, scales.labels, names, scales.unit, self.grip * self.noise
        )
        return writer.form(self.shapes)

    @property
    def key(self) -> Hashable:
        shapes = self.shapes
        return shapes.link, tuple(f[:2] for f in shapes.factors), tuple((t.factors, t.by) for t in shapes.terms)

    @cached_property
    def cost(self) -> float:
        return CONSTANT * self.shapes.cost if self.grip else PLAIN_TERM * (1 + self.constants)

    @property
    def constants(self) -> int:
        return self.shapes.count

    def values(self, problem: Problem) -> Array:
        return np.asarray(Evaluation(self.shapes, self.scales.of(problem)).values) * self.scales.unit

    def fitted(self, problem: Problem) -> Self | None:
        lesson = self.scales.of(problem)
        noise = float(np.linalg.norm(Evaluation(self.shapes, lesson).residuals))
        shapes = self.shapes.fitted(lesson, 5, 1e-3, (self.grip * noise) ** 2 / lesson.rows + 1e-14)[0]
        found = replace(self, shapes=shapes, noise=noise * abs(self.scales.unit))
        error = problem.share(found.values(problem))
        return replace(found, error=error) if error < math.inf else None

    def finished(self, problem: Problem, criterion: Criterion) -> Form:
        return self.form
