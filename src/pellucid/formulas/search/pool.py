"""The formulas found so far, and the choice of which to build on next."""

import heapq
import math
from itertools import cycle

import numpy as np

from pellucid.formulas.criterion import Criterion
from pellucid.formulas.search.fitting import Scored
from pellucid.formulas.search.programs import TreeProgram
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.tuning import Queue

_ALIKE = 0.95  # the correlation from which two formulas' residuals count as the same mistake
_LEEWAY = 10.0  # nats
_LONGEST = 200
_CROWDING = 1.5  # nats for each formula already built on that makes the same mistake


class Pool:
    """The queues take turns."""

    def __init__(self, sample: Sample, queues: tuple[Queue, ...]) -> None:
        self.sample = sample
        self.members: dict[str, Scored] = {}
        self._records = np.full(_LONGEST, math.inf)  # the least error within each whole number of nats
        self._leeway = math.exp(_LEEWAY / min(queue.evidence for queue in queues))
        self._queues: list[tuple[Criterion, float, list[tuple[float, int, Scored]]]] = [
            (Criterion(2 * queue.evidence), queue.longest, []) for queue in queues
        ]
        self._turns = cycle(self._queues)
        self._arrivals = 0
        self._used: dict[str, float] = {}
        self._mistakes = np.zeros((0, len(sample)))

    @property
    def least_error(self) -> float:
        return float(self._records[-1])

    def hopeless_error(self, cost: float) -> float:
        """With more error than this, a formula of this cost would never be built on."""
        return float(self._records[min(max(int(cost), 0), _LONGEST - 1)]) * self._leeway

    def add(self, candidate: Scored) -> bool:
        """Whether it was new, or clearly better than the same formula with other constants."""
        longer = self._records[min(int(candidate.cost), _LONGEST - 1) :]
        np.minimum(longer, candidate.error, out=longer)
        known = self.members.get(candidate.key)
        if known and candidate.error > 0.9 * known.error:
            if candidate.error < known.error:
                self.members[candidate.key] = candidate
            return False
        self.members[candidate.key] = candidate
        self._arrivals += 1
        for criterion, longest, queue in self._queues:
            if candidate.cost <= longest:
                heapq.heappush(queue, (criterion.length(candidate.cost, candidate.error), self._arrivals, candidate))
        return True

    def next_parent(self) -> Scored | None:
        for _ in self._queues:
            criterion, _, queue = next(self._turns)
            if parent := self._pop(queue, criterion):
                return parent
        return None

    def _pop(self, queue: list[tuple[float, int, Scored]], criterion: Criterion) -> Scored | None:
        while queue:
            priority, arrival, candidate = heapq.heappop(queue)
            if self._used.get(candidate.key, math.inf) < 1.1 * candidate.error:
                continue
            program = TreeProgram(candidate.terms)
            values = program.run(self.sample)[0]
            residuals = self.sample.weights * (self.sample.y - values[-1])
            residuals /= np.linalg.norm(residuals) + 1e-300
            if not np.isfinite(residuals).all() or (candidate.error > 1e-3 and program.has_pole(values, self.sample)):
                continue
            crowded = (
                criterion.length(candidate.cost, candidate.error)
                + _CROWDING * (np.abs(self._mistakes @ residuals) > _ALIKE).sum()
            )
            if crowded > priority + 1e-9:
                heapq.heappush(queue, (crowded, arrival, candidate))
                continue
            self._used[candidate.key] = candidate.error
            self._mistakes = np.vstack([self._mistakes, residuals])
            return candidate
        return None
