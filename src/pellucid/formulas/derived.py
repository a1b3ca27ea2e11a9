"""A search on columns that are derived from the inputs: dimensionless groups, or an unknown function's arguments."""

from collections.abc import Callable, Hashable, Iterable, Mapping
from dataclasses import replace

import numpy as np
import pandas as pd

from pellucid.data.dataset import Dataset
from pellucid.formulas.candidates import Candidate
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import FIRST_ROWS, Ladder
from pellucid.formulas.task import Task

CLOSE = 8  # candidates that are passed up beside the front, as the outer ladder prices them otherwise
LEAST_WEIGHT = 1e-14  # of the mean; a Dataset has no rows of zero weight


class DerivedLadder(Ladder):
    """Any proposer can fill it. At each review its formulas go up to the outer ladder, which alone weighs the rows.

    derive: the derived rows, from the outer ladder's own. It returns the same object for as long as they stay the same.
    lift:   a formula in the derived columns as proposals for the outer ladder.
    units:  of the derived columns.
    """

    def __init__(
        self,
        outer: Ladder,
        derive: Callable[[Problem], Problem],
        lift: Callable[[Candidate], Iterable[Candidate | Form]],
        units: Mapping[str, str] | None = None,
    ) -> None:
        self.outer, self._derive, self._lift = outer, derive, lift
        self._units, self._lifted = units or {}, dict[Hashable, float]()
        request = replace(outer.request, form=None, start=None, bounds=None, shape=None)
        super().__init__(self._task(), request, outer.measured)

    def review(self) -> None:
        close = sorted(self.candidates, key=lambda c: self.criterion.length(c.cost, c.error, c.constants))[:CLOSE]
        for candidate in dict.fromkeys([*close, *self.front()]):
            if candidate.error < 0.9 * self._lifted.get(candidate.key, np.inf):
                self._lifted[candidate.key] = candidate.error
                self.outer.offer(self._lift(candidate))
        self.outer.review()
        if self._derive(self.outer.problem) is not self._source:
            self.use(self._task(), FIRST_ROWS)
            self._lifted = {each.key: each.error for each in self.candidates if each.key in self._lifted}

    def _task(self) -> Task:
        self._source = rows = self._derive(self.outer.problem)
        outer = self.outer.task
        weights, places = np.maximum(rows.weights / rows.weights.mean(), LEAST_WEIGHT), np.arange(len(rows.x))
        names = tuple(rows.inputs), (outer.target,)
        data = Dataset(
            rows.x, rows.targets[:, None], *names, weights, None, pd.Index(places), places, units=self._units
        )
        return Task(None, data, outer.target, "data", outer.seed)


def outermost(ladder: Ladder) -> Ladder:
    """The one whose errors are shares of the target's own variance."""
    return outermost(ladder.outer) if isinstance(ladder, DerivedLadder) else ladder
