"""What a method of finding a formula is given, and what it gives back."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from pellucid.checks import Checks, Concern
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.display import counted
from pellucid.errors import PellucidError, require_seed
from pellucid.formulas.form import Form
from pellucid.numerics.error_model import EVEN, ErrorModel, Mask, Observations

if TYPE_CHECKING:
    from pellucid.network.model import Model

INTERRUPTED = "interrupted"  # the code of a check


@dataclass(frozen=True, eq=False)
class Task:
    """One output's job. With source "data" the formula follows the measurements; with "network", the network."""

    model: "Model | None"  # of this output alone
    data: Dataset  # with this output's measurements, or with none
    target: str
    source: str
    seed: int = 0

    def __post_init__(self) -> None:
        require_seed(self.seed)

    @property
    def inputs(self) -> tuple[str, ...]:
        """The network's, and then any numbered labels."""
        return (*self.data.inputs, *self.data.numbered)

    @cached_property
    def x(self) -> Array:
        return np.column_stack([self.data.x, *self.data.numbered.values()]) if self.data.numbered else self.data.x

    @cached_property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return self.data.ranges | {name: (0.0, float(each.max())) for name, each in self.data.numbered.items()}

    @property
    def weights(self) -> Array:
        return self.data.weights

    @cached_property
    def predictions(self) -> Array:
        """The network's values at the rows."""
        return self.network(self.x)

    @property
    def targets(self) -> Array:
        """What the formula should match at the rows, shape (rows,)."""
        return self.data.y[:, 0] if self.source == "data" else self.predictions

    @cached_property
    def observations(self) -> Observations:
        censoring = self.data.censoring if self.source == "data" else None
        censored = censoring is not None and censoring.any()
        return Observations(self.targets, self.weights, censoring[:, 0] if censoring is not None and censored else None)

    def without_limits(self, why: str) -> "Task":
        """Without the rows whose target is known only to lie beyond a limit."""
        if (censoring := self.observations.censoring) is None:
            return self
        rows = counted(int(np.count_nonzero(censoring)), "row")
        said = Concern(f"Left out {rows} where {self.target!r} is beyond a limit, {why}.", "limits left out")
        data = self.data.take(np.flatnonzero(censoring == 0))
        return replace(self, data=replace(data, checks=(*data.checks, said)))

    def network(self, x: Array) -> Array:
        """The network's values at any points, shape (points,)."""
        return self.require_model().evaluate(x[:, : len(self.data.inputs)])[:, 0]

    def slopes(self, x: Array) -> Array:
        """The network's slopes at any points, shape (points, inputs)."""
        return self.require_model().slopes(x[:, : len(self.data.inputs)])

    def require_model(self) -> "Model":
        if self.model is None:
            raise PellucidError("This method reads a network, and none was given. Pass one, or make one with fit.")
        return self.model


@dataclass(frozen=True, eq=False)
class Finding:
    form: Form
    candidates: tuple[Form, ...] = ()  # simplest first, `form` among them
    rivals: tuple[Form, ...] | None = None  # others that the rows cannot rule out. None for a form that was given
    errors: ErrorModel = EVEN
    slips: tuple[int, ...] | None = None  # among the rows as given. None where every row must count
    approximate: bool = False  # whether the form misses structure that the rows or the network show
    refit: bool = True  # False keeps the constants as found, as for a local expansion, and gives no error bars
    checks: Checks = ()
    room: float | None = None  # for a form held to a tolerance, the error that printing it must respect

    @property
    def robust(self) -> bool:
        """Whether heavy tails may lower a row's weight. In an approximation they are mostly what it misses."""
        return self.slips is not None and not self.approximate

    def left_out(self, data: Dataset) -> Mask:
        return np.isin(data.kept, self.slips) if self.slips else np.zeros(len(data), bool)
