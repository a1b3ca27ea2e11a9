"""How the search sees a table, and its formulas as candidates for the ladder."""

import math
from collections.abc import Collection, Hashable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Self
from weakref import WeakKeyDictionary

import numpy as np

from pellucid.data.columns import Array
from pellucid.data.units import read_unit
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import Expression, Symbol, shifted
from pellucid.formulas.constants import Problem
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.form import Form
from pellucid.formulas.search import tuning
from pellucid.formulas.search.dimensions import Dimensions
from pellucid.formulas.search.fitting import Scored, TreeFitter
from pellucid.formulas.search.numbers import with_settled_numbers
from pellucid.formulas.search.programs import values_of
from pellucid.formulas.search.reading import from_expression
from pellucid.formulas.search.rewrites import unnested
from pellucid.formulas.search.sample import Sample, inputs_of
from pellucid.formulas.search.trees import Fitted, Input, Sum, composed, scaled, surcharge, walk
from pellucid.formulas.search.writing import to_form
from pellucid.formulas.task import Task
from pellucid.formulas.units.conversions import in_natural_unit
from pellucid.numerics.scores import rms

FAR_ORIGIN = 5.0  # spans from zero


def far_origins(x: Array) -> dict[int, float]:
    """For each column that lies far from zero, a round value just below its rows."""
    low, high = x.min(0), x.max(0)
    far = np.flatnonzero((np.minimum(np.abs(low), np.abs(high)) > FAR_ORIGIN * (high - low)) & (high > low))
    steps = 10 ** np.floor(np.log10(high - low, where=high > low, out=np.zeros(len(low))))
    return {int(i): float(f"{np.floor(low[i] / steps[i] + 1e-9) * steps[i]:.15g}") for i in far}


@dataclass(frozen=True, eq=False)
class Space:
    """The columns are the inputs, and then some of them again: from an origin near their rows, or in a natural unit."""

    names: tuple[str, ...]
    target: str
    again: tuple[tuple[int, Expression], ...]  # each further column: which input it restates, and how
    dimensions: Dimensions | None
    inputs: tuple[Input, ...]
    unit: float  # of the targets: 1, unless they are so large or small that their squares would leave float64
    _samples: WeakKeyDictionary[Problem, Sample] = field(default_factory=WeakKeyDictionary)

    @classmethod
    def of(cls, task: Task, x: Array) -> Self:
        """`x` holds each input's least and greatest value."""
        names, size = task.data.inputs, rms(task.targets)
        units = {name: read_unit(text) for name, text in task.data.units.items()}
        again = [
            (column, shifted(Symbol(names[column]), origin), units.get(names[column]))
            for column, origin in far_origins(x[:, : len(names)]).items()
        ]
        again += [
            (column, *natural)
            for column, name in enumerate(names)
            if (natural := in_natural_unit(name, units.get(name)))
        ]
        dimensions = Dimensions.of([*map(units.get, names), *(unit for _, _, unit in again)], units.get(task.target))
        unit = size if size and abs(math.log10(size)) > 60 else 1.0
        space = cls(names, task.target, tuple(each[:2] for each in again), dimensions, (), unit)
        return replace(space, inputs=inputs_of(space.columns(x)))

    @property
    def expressions(self) -> list[Expression]:
        return [*map(Symbol, self.names), *(expression for _, expression in self.again)]

    def columns(self, x: Array) -> Array:
        known = dict(zip(self.names, x.T, strict=False))
        return np.column_stack([x[:, : len(self.names)], *(evaluate(each, known, len(x)) for _, each in self.again)])

    def sample(self, problem: Problem) -> Sample:
        if problem not in self._samples:
            rows = self.columns(problem.x), problem.targets / self.unit, np.sqrt(problem.weights)
            self._samples[problem] = Sample.of(*rows, self.inputs)
        return self._samples[problem]

    def form(self, terms: Sum, taken: Collection[str] = ()) -> Form:
        terms = terms if self.unit == 1 else scaled(terms, Fitted(self.unit))
        return to_form(terms, self.expressions, (*self.names, self.target, *taken))

    def in_inputs(self, terms: Sum) -> Sum:
        """With the further columns written out, so that a fit can tell whether their origins are needed."""
        known = dict(zip(self.names, self.inputs, strict=False))
        return composed(terms, [from_expression(each, known) for each in self.expressions]) if self.again else terms

    def is_pure(self, terms: Sum) -> bool:
        """Whether units are known, and none of its numbers needs one."""
        return self.dimensions is not None and not self.dimensions.faults(terms)


@dataclass(frozen=True, eq=False)
class TreeCandidate:
    tree: Scored
    space: Space
    describes = False

    @cached_property
    def form(self) -> Form:
        return self.space.form(unnested(self.tree.terms))

    @property
    def key(self) -> Hashable:
        return self.tree.key

    @cached_property
    def cost(self) -> float:
        terms, dimensions, origins = self.tree.terms, self.space.dimensions, dict(self.space.again)
        inner = (base for path, term in walk(terms) if len(path) > 1 for base, _ in term.factors) if origins else ()
        far = sum(isinstance(base, Input) and base.column in origins for base in inner)
        return (
            self.tree.cost
            + surcharge(terms)
            + tuning.FAR_ARGUMENT * far
            + (dimensions.surcharge(terms) if dimensions else 0)
        )

    @property
    def constants(self) -> int:
        return self.tree.constants

    @property
    def error(self) -> float:
        return self.tree.error

    def values(self, problem: Problem) -> Array:
        return values_of(self.tree.terms, self.space.sample(problem)) * self.space.unit

    def fitted(self, problem: Problem) -> Self | None:
        tree = TreeFitter(self.space.sample(problem), len(problem.x) / 2).refit(self.tree.terms)
        return None if tree is None else replace(self, tree=tree)

    def finished(self, problem: Problem, criterion: Criterion) -> Form:
        return self.space.form(self.settled(problem, criterion))

    def settled(self, problem: Problem, criterion: Criterion) -> Sum:
        """An exponent that the units fix stays exact, however little the rows say of it."""
        fitter = TreeFitter(self.space.sample(problem), criterion.evidence)
        tree = Scored.of(unnested(self.tree.terms), self.error)
        terms = with_settled_numbers(tree, fitter, criterion.counts_digits)
        spoiled = self.space.is_pure(tree.terms) and not self.space.is_pure(terms)
        return with_settled_numbers(tree, fitter, False) if spoiled else terms
