"""Method "cascade" (Li 2020, sections 3.1, 3.2 and 3.4): a ReLU network for each derivative, trained on the slopes
of those before it. All the work is in coordinates u that run from -1 to 1 over the rows' box.
"""

from collections import defaultdict
from dataclasses import dataclass, field
from math import factorial, prod
from typing import Any

import numpy as np

from pellucid.checks import Concern
from pellucid.data.columns import Array
from pellucid.errors import PellucidError
from pellucid.formulas.task import Task
from pellucid.formulas.taylor.ending import network_error
from pellucid.formulas.taylor.local import held, holding_box
from pellucid.formulas.taylor.monomials import Powers, in_print_order, raised
from pellucid.formulas.taylor.sample import search_rows
from pellucid.formulas.taylor.series import Expansion, PowerSeries, round_centre
from pellucid.formulas.taylor.slope_learner import SlopeLearner, SlopeNetwork
from pellucid.network.pieces import one_point
from pellucid.numerics.region import even_points
from pellucid.numerics.scores import rms

DEFAULT_ORDER, HIGHEST_ORDER = 4, 8
MOST_INPUTS, MOST_NETWORKS = 30, 2000
SHRINK = 0.83  # of the box, at each order: a network is least accurate at the edge of its training set
CENTRES, CENTRE_BOX = 16, 0.5
FINEST = 1e-3  # of the network's spread: the precision where no training error says otherwise
RIPPLE = 10.0  # the factor by which each derivative magnifies the network's error, which is a ripple over the box
FAR_OFFSET = 6.0
MISSED = 5.0  # in multiples of the precision


@dataclass(eq=False)
class Cascade:
    """The networks, by multi-index. A derivative that is zero within its precision has no children."""

    task: Task
    middle: Array
    half: Array  # of each side of the box; 1 where an input does not vary
    networks: dict[Powers, SlopeNetwork] = field(default_factory=dict)
    precision: dict[Powers, float] = field(default_factory=dict)
    zeros: set[Powers] = field(default_factory=set)
    centres: Array = field(default_factory=lambda: np.empty((0, 0)))

    @property
    def root(self) -> Powers:
        return (0,) * len(self.middle)

    def train(self, order: int) -> bool:
        """Breadth first up to `order`, and one further to see whether the series ends. Returns whether it does."""
        task, rng = self.task, np.random.default_rng(self.task.seed)
        self.precision[self.root] = network_error(task, FINEST)
        varying, level = np.ptp(task.x, axis=0) > 0, [self.root]
        for degree in range(1, order + 2):
            children = {raised(powers, int(index)) for powers in level for index in np.flatnonzero(varying)}
            wanted = [child for child in in_print_order(children) if set(_parents(child).values()) <= set(level)]
            if len(self.networks) + len(wanted) > MOST_NETWORKS:
                raise PellucidError(
                    f"The cascade needs over {MOST_NETWORKS:,} networks at order {degree}. "
                    "Give a lower order, or use method='auto'."
                )
            learner = SlopeLearner(len(self.middle), SHRINK**degree, rng)
            slopes = {powers: self._slopes(powers, learner.points) for powers in level}
            for child in wanted:
                parents = _parents(child)
                raw = np.mean([slopes[parent][:, index] for index, parent in parents.items()], axis=0)
                network = self.networks[child] = learner.learn(raw, self.precision[self.root] * RIPPLE**degree)
                # The term is divided by the factorial, so a parent's precision allows this much more in a child.
                inherited = max(child) * min(self.precision[parent] for parent in parents.values())
                self.precision[child] = max(network.error, inherited)
                if rms(network(learner.points)) <= self.precision[child]:
                    self.zeros.add(child)
            if not (level := [child for child in wanted if child not in self.zeros]):
                return True
        return False

    def learned(self, x: Array) -> dict[Powers, Array]:
        """Each derivative at the points, in the user's units."""
        u = (x - self.middle) / self.half
        found = {p: np.zeros(len(x)) if p in self.zeros else net(u) / self.unit(p) for p, net in self.networks.items()}
        return {self.root: self.task.network(x), **found}

    def raw(self, x: Array) -> dict[Powers, Array]:
        """What each network was trained on: the slopes of the networks before it."""
        u = (x - self.middle) / self.half
        slopes = {powers: self._slopes(powers, u) for powers in self.precision if powers not in self.zeros}
        found = {
            child: np.mean([slopes[parent][:, index] for index, parent in _parents(child).items()], axis=0)
            for child in self.networks
        }
        return {self.root: self.task.network(x), **{child: raw / self.unit(child) for child, raw in found.items()}}

    def unit(self, powers: Powers) -> float:
        return float(np.prod(self.half ** np.array(powers)))

    def series(self, order: int) -> list[PowerSeries]:
        """One at each centre (equation 16)."""
        table = {p: column for p, column in self.learned(self.centres).items() if sum(p) <= order and column.any()}
        return [
            PowerSeries({p: float(column[row]) / prod(map(factorial, p)) for p, column in table.items()}, centre)
            for row, centre in enumerate(self.centres)
        ]

    def _slopes(self, powers: Powers, u: Array) -> Array:
        if any(powers):
            return self.networks[powers].slopes(u)
        slopes = self.task.slopes(self.middle + u * self.half * (np.ptp(self.task.x, axis=0) > 0)) * self.half
        if not np.isfinite(slopes).all():
            raise PellucidError("The network's slopes are not finite all over the rows' box. Use method='auto'.")
        return slopes


@dataclass(frozen=True, eq=False, kw_only=True)
class Cascaded(Expansion):
    cascade: Cascade


def cascade(task: Task, order: int | None = None, at: Any = None) -> Cascaded:
    if len(task.inputs) > MOST_INPUTS or (order or 0) > HIGHEST_ORDER:
        raise PellucidError(
            f"The cascade takes at most {MOST_INPUTS} inputs and order {HIGHEST_ORDER}. Use method='auto'."
        )
    low, high = task.x.min(0), task.x.max(0)
    nets = Cascade(task, (low + high) / 2, np.where(high > low, (high - low) / 2, 1))
    return Cascaded(**vars(_expansion(nets, DEFAULT_ORDER if order is None else order, at)), cascade=nets)


def _expansion(nets: Cascade, order: int, at: Any) -> Expansion:
    """The mean of the series at several centres if they end (equation 13), or else the series at one (14)."""
    task, middle = nets.task, nets.middle
    inputs, low, high, sides = task.inputs, task.x.min(0), task.x.max(0), np.ptp(task.x, axis=0) / 2
    point = middle if at is None else one_point(at, task.require_model(), "at")
    ended = nets.train(order)
    if not ended or at is not None:
        nets.centres = point[None] if at is not None else np.clip(round_centre(middle, sides / 10, 1), low, high)[None]
        (series,) = nets.series(order)
        if not ended:
            box = holding_box(task, series, series.centre)
            return held(task, series, series.centre, box, ())
    else:
        shares = even_points(CENTRES, len(inputs), None) + 0.5 / CENTRES
        nets.centres = middle + CENTRE_BOX * sides * (2 * shares - 1)
        series = _trimmed(task, _mean(nets.series(order), round_centre(middle, sides / np.sqrt(3), FAR_OFFSET)))
    if (miss := rms(series(task.x) - task.predictions)) > MISSED * nets.precision[nets.root]:
        concern = Concern(
            f"The learned derivatives stop at order {series.order}, but the polynomial misses the network by "
            f"{miss:.3g}: some were too intricate to learn. Use method='auto'."
        )
        return series.finding(inputs, checks=(concern,))
    note = f"The series ended at order {series.order}: each higher derivative is zero within the training error."
    return series.finding(inputs, ended=True, checks=(note,))


def _parents(child: Powers) -> dict[int, Powers]:
    """By input, the derivative whose slope in that input is `child`. A mixed partial has several."""
    return {index: raised(child, index, -1) for index, exponent in enumerate(child) if exponent}


def _trimmed(task: Task, series: PowerSeries) -> PowerSeries:
    """Without the lower terms that expanding leaves behind, where they are far below the polynomial's own error."""
    rows = search_rows(task)
    x, values = task.x[rows], task.predictions[rows]
    faint = max(0.2 * rms(series(x) - values), 1e-13 * rms(values))
    terms = series.coefficients.items()
    return PowerSeries({p: c for p, c in terms if rms(PowerSeries({p: c}, series.centre)(x)) > faint}, series.centre)


def _mean(several: list[PowerSeries], centre: Array) -> PowerSeries:
    total: dict[Powers, float] = defaultdict(float)
    for series in several:
        for powers, value in series.around(centre).coefficients.items():
            total[powers] += value / len(several)
    return PowerSeries(dict(total), centre)
