"""What the user asks of a formula, checked once. Every interface makes one of these, and every step reads it."""

import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from numbers import Integral, Real
from typing import Any

import numpy as np

from pellucid.data.dataset import Dataset
from pellucid.errors import PellucidError, require_choice, require_flag
from pellucid.expressions.functions import FUNCTIONS, KINKED
from pellucid.expressions.parser import is_template
from pellucid.formulas.constraints.statements import read_shape
from pellucid.formulas.limits import Tolerance, check_names, limits_for
from pellucid.numerics.jobs import check_jobs

SOURCES = ("auto", "data", "network")
OFFERED = tuple(name for name, function in FUNCTIONS.items() if function.cost)
LARGEST_SIZE, MOST_EFFORT = 300, 10_000


@dataclass(frozen=True)
class Request:
    """The options of `formula`."""

    source: str = "auto"
    tolerance: Tolerance | None = None
    functions: Iterable[str] | None = None
    smooth: bool = False
    max_size: int | None = None
    effort: float = 1.0
    n_jobs: int | None = None
    form: str | None = None
    start: Mapping[str, float] | None = None
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None
    shape: Mapping[str, Any] | None = None

    def __post_init__(self) -> None:
        require_choice("source", self.source, SOURCES)
        require_flag("smooth", self.smooth)
        check_jobs(self.n_jobs)
        if not isinstance(self.form, str | None):
            raise PellucidError(f"A formula is text such as 'a*x + b', not {type(self.form).__name__}.")
        if self.form is None and (self.start is not None or self.bounds is not None):
            raise PellucidError("start and bounds are for the constants of your own form. Give that form too.")
        if (functions := self.functions) is not None:
            functions = (functions,) if isinstance(functions, str) or not np.iterable(functions) else tuple(functions)
            object.__setattr__(self, "functions", functions)  # an iterator could be read only once
            for name in functions:
                require_choice("functions", name, (*OFFERED, "sqrt"))  # a root is a power, and so always allowed
        if (size := self.max_size) is not None and not (isinstance(size, Integral) and 1 <= size <= LARGEST_SIZE):
            raise PellucidError(f"max_size={size!r} is not a whole number from 1 to {LARGEST_SIZE}. Give one.")
        if not (isinstance(self.effort, Real) and math.isfinite(self.effort) and 0 < float(self.effort) <= MOST_EFFORT):
            raise PellucidError(
                f"effort={self.effort!r} is not a number above 0 and up to {MOST_EFFORT:,}. The default is 1."
            )

    @property
    def own_form(self) -> str | None:
        """The form, if it leaves nothing but its constants to be found."""
        return None if self.form is None or is_template(self.form) else self.form

    @property
    def thoroughness(self) -> float:
        """The share of each step's usual work. Down to a quarter, less effort only means fewer steps."""
        return min(1.0, 4 * self.effort)

    @property
    def allowed(self) -> tuple[str, ...]:
        """The functions that a formula may call."""
        named = (name for name in OFFERED if self.functions is None or name in self.functions)
        return tuple(name for name in named if not (self.smooth and name in KINKED))

    def check(self, data: Dataset, outputs: tuple[str, ...]) -> None:
        """What cannot be done with these rows, before any work is spent on them."""
        check_names(self.tolerance, outputs)
        for name in outputs if self.shape is not None else ():
            read_shape(self.shape, dict.fromkeys(data.inputs, (0.0, 1.0)), name, outputs)
        for name, targets in zip(data.outputs, data.y.T, strict=True) if self.source != "network" else ():
            limits_for(self.tolerance, name, targets)
