"""Growing one output's committee from small: a polynomial, then small networks, then full ones if they are due."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pellucid.network.fitting.assignment import (
    FEWEST_TO_CALIBRATE,
    MOST_ROWS_FOR_COMMITTEE,
    SEATS,
    SMALL_SEATS,
    Assignment,
)
from pellucid.network.fitting.pilot import Pilot, without_slips
from pellucid.network.fitting.polynomial import RidgeFit, fit_polynomial
from pellucid.network.fitting.response import Response
from pellucid.network.fitting.scaling import input_scaler
from pellucid.network.fitting.schedule import (
    Trained,
)
from pellucid.network.graph import GraphBuilder
from pellucid.network.links import IDENTITY, LINKS
from pellucid.network.model import Holdout, Member
from pellucid.network.operations import restore
from pellucid.numerics.blocks import tensor
from pellucid.numerics.error_model import Observations
from pellucid.numerics.scores import rms
from pellucid.numerics.slips import gross_slips

PILOT_ROWS = 1000
WIDE, LOG_GAIN = 5.0, 0.25  # the ratio of the target's ends, and the nats for each row, that call for its logarithm
EXACT = 1e-6  # of the target's spread
PLAUSIBLE = 1.0  # nats
LEVEL_WITH = 1.1  # a polynomial's mean miss, over a single network's, beyond which it gets no seat
SEATS_PER_FREEDOM = 30  # members differ, and averaging gains, as far as degrees of freedom near the rows
CALIBRATING_ROWS = 400


@dataclass(frozen=True, eq=False)
class Lineup:
    """What is settled before the later members are trained."""

    assignment: Assignment
    response: Response
    polynomial: RidgeFit | None
    first: Pilot | None = None  # None where the polynomial leaves nothing to learn
    size: int = 0  # in networks


def start(assignment: Assignment) -> Lineup:
    (small, *larger), responses = assignment.architectures, _responses(assignment)
    if not assignment.free:
        first = without_slips(assignment, responses[0], small, None, True)
        return Lineup(assignment, first.response, None, first, 1)
    plain = [Lineup(assignment, response, _polynomial(assignment, response)) for response in responses]
    if exact := [each for each in plain if each.polynomial and rms(each.polynomial.errors) < EXACT]:
        return exact[0]
    sample = PILOT_ROWS if len(assignment.data) > 1.5 * PILOT_ROWS else None
    tried = [_with_first(each, without_slips(assignment, each.response, small, sample, True)) for each in plain]
    lineup = tried[-1] if len(tried) > 1 and _gain_of_logarithm(*tried) > LOG_GAIN else tried[0]
    assert lineup.first is not None
    first = lineup.first
    if sample and not first.is_saturated:
        first = without_slips(assignment, first.response, small, None, False)
    if larger and first.is_saturated:
        first = without_slips(assignment, first.response, larger[0], None, False)
    return replace(_with_first(lineup, first), size=_size(first))


def members(lineup: Lineup, others: list[Trained], output: int) -> list[Member]:
    assignment, response, polynomial, first = lineup.assignment, lineup.response, lineup.polynomial, lineup.first
    networks = [first.trained, *others] if first else []
    seats = [(assignment.scaler, each.graph, each.decay, each.hidden_errors) for each in networks]
    if polynomial is not None:
        share = _share(polynomial, networks)
        seats = seats[: round(SEATS * (1 - share))]
        copies = round(len(seats) * share / (1 - share)) if seats else 1
        parts = np.array_split(polynomial.errors, copies) if copies else []
        seats += [(polynomial.scaler, polynomial.graph, polynomial.decay, errors) for errors in parts]
    (centre, spread), known = response.scale, response.measured.uncensored & ~response.slips
    if response.link != IDENTITY and first and known.any():  # the mean lies above the exponential of the mean logarithm
        centre += float(np.var(spread * (response.standardised - first.fitted)[known])) / 2
    grouped, calibrates = assignment.data.groups is not None, len(response.kept) >= FEWEST_TO_CALIBRATE
    # Errors as they would be with all rows. What sets a new group apart does not shrink with them.
    shrink = 1 if grouped or not first else (1 - 1 / assignment.seats(first.plan.architecture)) ** 0.5
    slips = tuple(assignment.data.marks(0)[response.slips].tolist()) if response.slips.any() else ()
    made = []
    for scaler, graph, decay, errors in seats:
        builder = GraphBuilder(scaler.input_width)
        end = builder.add(restore(tensor([centre]), tensor([spread])), builder.inline(graph, builder.inline(scaler, 0)))
        holdout = Holdout.of(shrink * errors, grouped) if calibrates else None
        made.append(Member(builder.finish(end), (output,), decay, holdout, slips))
    return made


def _responses(assignment: Assignment) -> list[Response]:
    """The target itself, and its logarithm if it is positive and ranges widely."""
    data, found = assignment.data, []
    y, sides = data.y[:, 0], None if data.censoring is None or not data.censoring.any() else data.censoring[:, 0]
    low, high = np.quantile(y, [0.02, 0.98])
    for link in (IDENTITY, LINKS["log"]) if assignment.free and y.min() > 0 and high > WIDE * low else (IDENTITY,):
        measured = Observations(link.apply(y), data.weights, sides)
        slips = gross_slips(data.x, measured.y) & measured.uncensored & (assignment.weight_decay is None)
        found.append(Response(measured, link, slips))
    return found


def _with_first(lineup: Lineup, first: Pilot) -> Lineup:
    same = first.response is lineup.response
    polynomial = lineup.polynomial if same else _polynomial(lineup.assignment, first.response)
    return Lineup(lineup.assignment, first.response, polynomial, first)


def _size(first: Pilot) -> int:
    """As many members as are of use, and as the work pays for. So clean rows get a few long runs."""
    rows = len(first.plan.rows)
    if rows > MOST_ROWS_FOR_COMMITTEE:
        return 1
    seats = first.assignment.seats(first.plan.architecture)
    useful = max(math.ceil(SMALL_SEATS * CALIBRATING_ROWS / rows), 1 + round(SEATS_PER_FREEDOM * first.dof / rows))
    size = max(min(useful, seats, round(first.assignment.work / first.trained.work)), 2)
    return max(int(size * first.assignment.share), 1)


def _gain_of_logarithm(plain: Lineup, logged: Lineup) -> float:
    """In nats for each row, by the cross-validated error of the polynomial or the network, whichever is less."""
    rows = plain.response.measured.uncensored & ~plain.response.slips & ~logged.response.slips
    if not rows.any():
        return 0.0

    def nats(lineup: Lineup) -> float:
        response, first = lineup.response, lineup.first
        assert first is not None
        error = rms(((response.standardised - first.fitted) * np.sqrt(response.measured.weights))[rows])
        error /= max(1 - first.dof / len(first.plan.rows), 0.02)
        error = min(error, rms(lineup.polynomial.errors[rows[response.kept]])) if lineup.polynomial else error
        return math.log((error + EXACT) * response.scale[1])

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
    """Of the polynomial in the committee: the largest that predicts the hidden rows about as well as any."""
    if not networks:
        return 1.0
    own = np.concatenate([polynomial.errors[each.hidden] for each in networks])
    theirs, shares = np.concatenate([each.hidden_errors for each in networks]), np.linspace(0, 1, 2 * SEATS + 1)
    if not len(own) or np.abs(own).sum() > LEVEL_WITH * np.abs(theirs).sum():
        return 0.0
    nats = len(own) / 2 * np.log([np.square(share * own + (1 - share) * theirs).sum() + 1e-300 for share in shares])
    return float(shares[nats <= nats.min() + PLAUSIBLE].max())
