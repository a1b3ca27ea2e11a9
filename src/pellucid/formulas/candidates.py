"""A formula that has been proposed, with what it costs to write down and the error that it leaves."""

from collections.abc import Hashable
from dataclasses import dataclass, replace
from math import inf
from typing import Protocol, Self

from pellucid.data.columns import Array
from pellucid.formulas import complexity
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.form import Form

ROUGH_STEPS, ROUGH_TOLERANCE = 30, 1e-6


class Candidate(Protocol):
    """A proposer may bring a kind of its own, which it can fit faster than a plain form."""

    @property
    def form(self) -> Form: ...

    @property
    def key(self) -> Hashable:
        """Equal for formulas that differ only in the values of their constants."""

    @property
    def cost(self) -> float: ...

    @property
    def constants(self) -> int: ...

    @property
    def error(self) -> float:
        """The share of the variance that it leaves, on the rows that it was last fitted to."""

    @property
    def describes(self) -> bool:
        """Whether its terms tell how the inputs act even where it is no law."""

    def values(self, problem: Problem) -> Array: ...

    def fitted(self, problem: Problem) -> Self | None:
        """None if it is undefined at some row."""

    def finished(self, problem: Problem, criterion: Criterion) -> Form:
        """The form to return if it is chosen."""


@dataclass(frozen=True, eq=False)
class FormCandidate:
    form: Form
    cost: float
    error: float = inf
    describes: bool = False

    @classmethod
    def of(cls, form: Form) -> Self:
        return cls(form, complexity.cost(form))

    @property
    def key(self) -> Hashable:
        return self.form.expression

    @property
    def constants(self) -> int:
        return len(self.form.constants)

    def values(self, problem: Problem) -> Array:
        return self.form.values(problem.x, problem.inputs)

    def fitted(self, problem: Problem) -> Self | None:
        form = refit(self.form, problem, ROUGH_STEPS, ROUGH_TOLERANCE)
        error = problem.share(form.values(problem.x, problem.inputs))
        return replace(self, form=form, error=error) if error < inf else None

    def finished(self, problem: Problem, criterion: Criterion) -> Form:
        return self.form
