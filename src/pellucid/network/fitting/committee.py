"""Growing one output's committee: a small network settles the link and the slips, and shows if a larger one is due."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch

from pellucid.data.columns import Array, Mask
from pellucid.data.dataset import Dataset
from pellucid.network.fitting.architecture import Architecture
from pellucid.network.fitting.polynomial import RidgeFit, fit_polynomial
from pellucid.network.fitting.response import Response
from pellucid.network.fitting.scaling import input_scaler
from pellucid.network.fitting.schedule import (
    SINGLE_BUDGET,
    Budget,
    Plan,
    Trained,
    is_noiseless,
    predicted,
    resumed,
    robustly_trained,
    train,
)
from pellucid.network.fitting.trainer import Trainer, step_work
from pellucid.network.graph import Graph, GraphBuilder
from pellucid.network.links import IDENTITY, LINKS
from pellucid.network.model import Holdout, Member
from pellucid.network.operations import restore
from pellucid.numerics.blocks import tensor
from pellucid.numerics.error_model import Observations
from pellucid.numerics.samples import some_rows
from pellucid.numerics.scores import rms
from pellucid.numerics.slips import gross_slips, is_far

COMMITTEE_WORK = 8e10  # for each output of a table of 1,000 rows by 8 inputs
FIRST_SHARE = 1 / 3  # of it, for the first full network
SMALL_STEPS = 60
PILOT_ROWS = 1000
MOST_ROWS_FOR_COMMITTEE = 50_000  # with more, one network has little variance left to average away
SATURATED = 0.4  # the share of its weights that a small network uses, from which a larger one may do better
WIDE, LOG_GAIN = 5.0, 0.25  # the ratio of the target's ends, and the nats for each row, that call for its logarithm
EXACT = 1e-6  # of the target's spread
SMALL_SEATS, SEATS = 5, 8  # each member sees one such share of the rows last
LEVEL_WITH = 1.1  # a polynomial's mean miss, over a single network's, beyond which it gets no seat
SEATS_PER_FREEDOM = 30  # members differ, and averaging gains, as far as degrees of freedom near the rows
CALIBRATING_ROWS = 400
FEWEST_TO_CALIBRATE = 30  # rows
ROUNDS = 3  # of finding slips and training without them


@dataclass(frozen=True, eq=False)
class Assignment:
    """What is asked for one output."""

    data: Dataset
    scaler: Graph
    architectures: tuple[Architecture, ...]  # the smallest first
    free: bool  # whether the committee and the link are for the fit to choose
    weight_decay: float | None
    seed: int
    device: torch.device
    share: float  # of the usual committee

    @cached_property
    def x(self) -> torch.Tensor:
        return self.scaler(tensor(self.data.x))

    def seats(self, architecture: Architecture) -> int:
        return SMALL_SEATS if architecture is self.architectures[0] else SEATS

    @property
    def work(self) -> float:
        return COMMITTEE_WORK * max(len(self.data) / 1000, 1) ** 0.5 * max(len(self.data.inputs) / 8, 1) ** 0.75

    def plan(self, response: Response, architecture: Architecture, most_rows: int | None = None) -> Plan:
        places = response.kept[some_rows(len(response.kept), most_rows)] if most_rows else response.kept
        weights = architecture.weight_count(len(self.data.inputs))
        if self.free and architecture is self.architectures[0]:
            budget = Budget(SMALL_STEPS * (1 if self.architectures[1:] else 3) * step_work(len(places), weights), 0)
        elif self.free:
            budget = Budget(self.work * (1.25 if len(places) > MOST_ROWS_FOR_COMMITTEE else FIRST_SHARE), 0)
        else:
            budget = SINGLE_BUDGET
        hides = self.weight_decay is None and self.data.clusters().max() < 25 * weights
        hides &= self.free or len(places) >= FEWEST_TO_CALIBRATE
        folds = self.data.folds(self.seats(architecture), self.seed)[places] if hides else None
        return Plan(
            response.rows(self.x, places), folds, architecture, self.weight_decay, budget, self.seed, self.device
        )


@dataclass(frozen=True, eq=False)
class Start:
    """The first member, and what was settled with it."""

    assignment: Assignment
    response: Response
    plan: Plan
    trained: Trained
    size: int = 1  # of the committee, or 0 where a polynomial leaves nothing to learn

    @cached_property
    def fitted(self) -> Array:
        return predicted(self.trained.graph, self.assignment.x).numpy()

    @cached_property
    def dof(self) -> float:
        determined = resumed(self.plan, self.trained).determined()
        return min(len(self.plan.rows), len(self.trained.decay)) if determined is None else float(determined.sum())

    @property
    def is_saturated(self) -> bool:
        """Whether the network's size limits its fit, and not the noise."""
        decay = self.trained.decay
        return self.dof > SATURATED * len(decay) or is_noiseless(decay, len(self.plan.rows))


def start(assignment: Assignment) -> tuple[Start, RidgeFit | None]:
    data, (small, *larger) = assignment.data, assignment.architectures
    y, sides = data.y[:, 0], None if data.censoring is None or not data.censoring.any() else data.censoring[:, 0]
    low, high = np.quantile(y, [0.02, 0.98])
    links = [IDENTITY, *[LINKS["log"]] * bool(assignment.free and y.min() > 0 and high > WIDE * low)]
    sample = PILOT_ROWS if assignment.free and len(data) > 1.5 * PILOT_ROWS else None
    pilots = []
    for link in links:
        measured = Observations(link.apply(y), data.weights, sides)
        slips = gross_slips(data.x, measured.y) & measured.uncensored & (assignment.weight_decay is None)
        pilots.append(_without_slips(assignment, Response(measured, link, slips), small, sample, True))
    first = pilots[-1] if len(pilots) > 1 and _gain_of_logarithm(*pilots) > LOG_GAIN else pilots[0]
    if not assignment.free:
        return first, None
    response, polynomial = first.response, _polynomial(assignment, first.response)
    if polynomial and rms(polynomial.errors) < EXACT:
        return replace(first, size=0), polynomial
    if sample and not first.is_saturated:
        first = _without_slips(assignment, first.response, small, None, False)
    if larger and first.is_saturated:
        first = _without_slips(assignment, first.response, larger[0], None, False)
    if first.response is not response:
        polynomial = _polynomial(assignment, first.response)
    return replace(first, size=_size(first)), polynomial


def _size(first: Start) -> int:
    """As many members as are of use, and as the work pays for. So clean rows get a few long runs."""
    rows = len(first.plan.rows)
    if rows > MOST_ROWS_FOR_COMMITTEE:
        return 1
    seats = first.assignment.seats(first.plan.architecture)
    useful = max(math.ceil(SMALL_SEATS * CALIBRATING_ROWS / rows), 1 + round(SEATS_PER_FREEDOM * first.dof / rows))
    size = max(min(useful, seats, round(first.assignment.work / first.trained.work)), 2)
    return max(int(size * first.assignment.share), 1)


def members(first: Start, others: list[Trained], polynomial: RidgeFit | None, output: int) -> list[Member]:
    assignment, response, networks = first.assignment, first.response, [first.trained, *others][: first.size]
    grouped, calibrates = assignment.data.groups is not None, len(response.kept) >= FEWEST_TO_CALIBRATE
    # Errors as they would be with all rows. What sets a new group apart does not shrink with them.
    shrink = 1 if grouped else (1 - 1 / assignment.seats(first.plan.architecture)) ** 0.5
    seats = [(assignment.scaler, each.graph, each.decay, each.hidden_errors) for each in networks]
    if polynomial is not None:
        share = _share(polynomial, networks)
        seats = seats[: round(SEATS * (1 - share))]
        copies = round(len(seats) * share / (1 - share)) if seats else 1
        parts = np.array_split(polynomial.errors, copies) if copies else []
        seats += [(polynomial.scaler, polynomial.graph, polynomial.decay, errors) for errors in parts]
    centre, spread = response.scale
    if response.link != IDENTITY:  # the mean lies above the exponential of the mean logarithm (Duan, 1983)
        known = response.measured.uncensored & ~response.slips
        misses = spread * (response.standardised - first.fitted)[known] * bool(first.size)
        centre += float(np.var(misses)) / 2 if known.any() else 0.0
    slips = (
        tuple(assignment.data.take(np.flatnonzero(response.slips)).marks(0).tolist()) if response.slips.any() else ()
    )
    made = []
    for scaler, graph, decay, errors in seats:
        builder = GraphBuilder(scaler.input_width)
        end = builder.add(restore(tensor([centre]), tensor([spread])), builder.inline(graph, builder.inline(scaler, 0)))
        holdout = Holdout.of(shrink * errors, grouped) if calibrates else None
        made.append(Member(builder.finish(end), (output,), decay, holdout, slips))
    return made


def _without_slips(
    assignment: Assignment, response: Response, architecture: Architecture, sample: int | None, robust: bool
) -> Start:
    cleared = np.zeros(len(response.slips), bool)  # rows that were left out, and turned out to be sound
    for _ in range(ROUNDS):
        plan = assignment.plan(response, architecture, sample)
        found = Start(assignment, response, plan, train(plan, 0))
        slips = response.slips if assignment.weight_decay is not None else _slips(found, robust) & ~cleared
        if np.array_equal(slips, response.slips):
            break
        cleared, response = cleared | (response.slips & ~slips), replace(response, slips=slips)
    return found


def _slips(found: Start, robust: bool) -> Mask:
    response, x, fitted = found.response, found.assignment.x, found.fitted
    misses, known = (response.standardised - fitted) * np.sqrt(response.measured.weights), response.measured.uncensored
    far = is_far(misses, known) & known
    if not (far.any() or response.slips.any()):
        return response.slips
    unseen = response.slips
    if not robust:
        trainer = resumed(found.plan, found.trained)
    else:
        trainer = robustly_trained(found.plan, found.trained, afresh=bool(unseen.any()))
        fitted = predicted(trainer.network, x).numpy(force=True)
        unseen = unseen | is_far((response.standardised - fitted) * np.sqrt(response.measured.weights), known)
    variances = np.zeros(len(x))
    variances[unseen] = _variances(trainer, x[torch.from_numpy(unseen)])
    return response.slips_beside(found.assignment.data.x, fitted, variances, found.dof)


def _variances(trainer: Trainer, x: torch.Tensor) -> Array:
    """Of the network's value at each point, over the noise's, by Laplace's approximation."""
    if not len(x) or (solve := trainer.solver(newton=False)) is None:
        return np.zeros(len(x))
    slopes = trainer.network.linearise(x.to(trainer.weights.device))[1].matrix()
    return (slopes * solve(slopes)).sum(1).clamp(min=0).numpy(force=True)


def _gain_of_logarithm(plain: Start, logged: Start) -> float:
    """In nats for each row, by generalised cross-validation."""
    rows = plain.response.measured.uncensored & ~plain.response.slips & ~logged.response.slips
    if not rows.any():
        return 0.0

    def nats(found: Start) -> float:
        error = rms((found.response.standardised - found.fitted)[rows], found.response.measured.weights[rows])
        return math.log((error + EXACT) * found.response.scale[1] / max(1 - found.dof / len(found.plan.rows), 0.02))

    return nats(plain) - nats(logged) - float(logged.response.measured.y[rows].mean())


def _polynomial(assignment: Assignment, response: Response) -> RidgeFit | None:
    """A plain target takes its inputs as they are, and a logarithm takes them compressed."""
    data = assignment.data
    if assignment.architectures[0].activation == "relu":  # whoever asks for those wants straight pieces
        return None
    scaler = input_scaler(data.x, data.weights, compress=False) if response.link == IDENTITY else assignment.scaler
    return fit_polynomial(
        scaler, response.rows(tensor(data.x), response.kept), data.folds(SMALL_SEATS, assignment.seed)[response.kept]
    )


def _share(polynomial: RidgeFit, networks: list[Trained]) -> float:
    """Of the polynomial in the committee: the mean over all shares, each weighted by its likelihood on hidden rows."""
    if not networks:
        return 1.0
    own = np.concatenate([polynomial.errors[each.hidden] for each in networks])
    theirs, shares = np.concatenate([each.hidden_errors for each in networks]), np.linspace(0, 1, 2 * SEATS + 1)
    if not len(own) or np.abs(own).sum() > LEVEL_WITH * np.abs(theirs).sum():
        return 0.0
    nats = len(own) / 2 * np.log([np.square(share * own + (1 - share) * theirs).sum() + 1e-300 for share in shares])
    return float(np.average(shares, weights=np.exp(nats.min() - nats)))
