"""Growing one output's committee from small: a polynomial, then small networks, then full ones if they are due."""

import math
from dataclasses import dataclass, replace

import numpy as np

from pellucid.network.fitting.pilot import Pilot, without_slips
from pellucid.network.fitting.polynomial import RidgeFit, fit_polynomial
from pellucid.network.fitting.response import Response
from pellucid.network.fitting.scaling import input_scaler
from pellucid.network.fitting.schedule import Trained
from pellucid.network.fitting.specification import (
    FEWEST_TO_CALIBRATE,
    MOST_MEMBERS,
    MOST_ROWS_FOR_COMMITTEE,
    MOST_SMALL_MEMBERS,
    Specification,
)
from pellucid.network.graph import GraphBuilder
from pellucid.network.links import IDENTITY, LINKS
from pellucid.network.model import Holdout, Member
from pellucid.network.operations import restore
from pellucid.numerics.blocks import tensor
from pellucid.numerics.error_model import Observations
from pellucid.numerics.scores import clearly_less, rms
from pellucid.numerics.slips import gross_slips

PILOT_ROWS = 1000
WIDE, LOG_GAIN = 5.0, 0.25  # the ratio of the target's ends, and the nats for each row, that call for its logarithm
EXACT = 1e-6  # of the target's spread
PLAUSIBLE = 1.0  # standard errors by which a share of the polynomial may trail the best
LEVEL_WITH = 1.1  # a polynomial's mean miss, over a single network's, beyond which it does not join
MEMBERS_PER_FREEDOM = 30  # members differ, and averaging gains, as far as degrees of freedom near the rows
CALIBRATING_ROWS = 400


@dataclass(frozen=True, eq=False)
class CommitteePlan:
    """What is settled before the later members are trained."""

    spec: Specification
    response: Response
    polynomial: RidgeFit | None
    first: Pilot | None = None  # None where the polynomial leaves nothing to learn
    size: int = 0  # in networks


def start(spec: Specification) -> CommitteePlan:
    (small, *larger), responses = spec.architectures, _responses(spec)
    long = len(spec.data) > 1.5 * PILOT_ROWS
    if not spec.free:
        first = without_slips(spec, responses[0], small, None, not long)
        return CommitteePlan(spec, first.response, None, first, 1)
    plain = [CommitteePlan(spec, response, _polynomial(spec, response)) for response in responses]
    if exact := next(filter(None, map(_exact, plain)), None):
        return exact
    sample = PILOT_ROWS if long else None
    tried = [_with_first(each, without_slips(spec, each.response, small, sample, True)) for each in plain]
    plan = tried[-1] if len(tried) > 1 and _gain_of_logarithm(*tried) > LOG_GAIN else tried[0]
    assert plan.first is not None
    first = plan.first
    if sample and not first.is_saturated:
        first = without_slips(spec, first.response, small, None, False)
    if larger and first.is_saturated:
        first = without_slips(spec, first.response, larger[0], None, False)
    return replace(_with_first(plan, first), size=_size(first))


def members(plan: CommitteePlan, others: list[Trained], output: int) -> list[Member]:
    spec, response, polynomial, first = plan.spec, plan.response, plan.polynomial, plan.first
    networks = [first.trained, *others] if first else []
    chosen = [(spec.scaler, each.graph, each.decay, each.hidden_errors) for each in networks]
    if polynomial is not None:
        share = _share(polynomial, networks)
        chosen = chosen[: round(MOST_MEMBERS * (1 - share))]
        copies = round(len(chosen) * share / (1 - share)) if chosen else 1
        parts = np.array_split(polynomial.errors, copies) if copies else []
        chosen += [(polynomial.scaler, polynomial.graph, polynomial.decay, errors) for errors in parts]
    (centre, spread), known = response.scale, response.measured.uncensored & ~response.slips
    if response.link != IDENTITY and first and known.any():  # the mean lies above the exponential of the mean logarithm
        centre += float(np.var(spread * (response.standardised - first.fitted)[known])) / 2
    grouped, calibrates = spec.data.groups is not None, len(response.kept) >= FEWEST_TO_CALIBRATE
    # Errors as they would be with all rows. What sets a new group apart does not shrink with them.
    shrink = 1 if grouped or not first else (1 - 1 / spec.most_members(first.plan.architecture)) ** 0.5
    slips = tuple(spec.data.marks(0)[response.slips].tolist()) if response.slips.any() else ()
    made = []
    for scaler, graph, decay, errors in chosen:
        builder = GraphBuilder(scaler.input_width)
        end = builder.add(restore(tensor([centre]), tensor([spread])), builder.inline(graph, builder.inline(scaler, 0)))
        holdout = Holdout.of(shrink * errors, grouped) if calibrates else None
        made.append(Member(builder.finish(end), (output,), decay, holdout, slips))
    return made


def _responses(spec: Specification) -> list[Response]:
    """The target itself, and its logarithm if it is positive and ranges widely."""
    data, found = spec.data, []
    y, sides = data.y[:, 0], None if data.censoring is None or not data.censoring.any() else data.censoring[:, 0]
    low, high = np.quantile(y, [0.02, 0.98])
    wide = y.min() > 0 and high > WIDE * low
    for link in (IDENTITY, LINKS["log"]) if spec.free and spec.weight_decay is None and wide else (IDENTITY,):
        measured = Observations(link.apply(y), data.weights, sides)
        slips = gross_slips(data.x, measured.y) & measured.uncensored & (spec.weight_decay is None)
        found.append(Response(measured, link, slips))
    return found


def _exact(plan: CommitteePlan) -> CommitteePlan | None:
    """If its polynomial leaves nothing. A far row that lies on it is no slip."""
    spec, response, polynomial = plan.spec, plan.response, plan.polynomial
    if polynomial is None or not rms(polynomial.errors) < EXACT:
        return None
    fitted = polynomial.graph(polynomial.scaler(tensor(spec.data.x)))[:, 0].numpy()
    sound = np.isclose(fitted, response.standardised, rtol=1e3 * EXACT, atol=0) & response.slips
    response = replace(response, slips=response.slips & ~sound)
    return CommitteePlan(spec, response, _polynomial(spec, response)) if sound.any() else plan


def _with_first(plan: CommitteePlan, first: Pilot) -> CommitteePlan:
    same = first.response is plan.response
    polynomial = plan.polynomial if same else _polynomial(plan.spec, first.response)
    return CommitteePlan(plan.spec, first.response, polynomial, first)


def _size(first: Pilot) -> int:
    """As many members as are of use, and as the work pays for. So clean rows get a few long runs."""
    rows = len(first.plan.rows)
    if rows > MOST_ROWS_FOR_COMMITTEE:
        return 1
    most = first.spec.most_members(first.plan.architecture)
    useful = max(
        math.ceil(MOST_SMALL_MEMBERS * CALIBRATING_ROWS / rows), 1 + round(MEMBERS_PER_FREEDOM * first.dof / rows)
    )
    size = max(min(useful, most, round(first.spec.work / first.trained.work)), 2)
    return max(int(size * first.spec.share), 1)


def _gain_of_logarithm(plain: CommitteePlan, logged: CommitteePlan) -> float:
    """In nats for each row, by the cross-validated error of the polynomial or the network, whichever is less."""
    rows = plain.response.measured.uncensored & ~plain.response.slips & ~logged.response.slips
    if not rows.any():
        return 0.0

    def nats(plan: CommitteePlan) -> float:
        response, first = plan.response, plan.first
        assert first is not None
        error = rms(((response.standardised - first.fitted) * np.sqrt(response.measured.weights))[rows])
        error /= max(1 - first.dof / len(first.plan.rows), 0.02)
        error = min(error, rms(plan.polynomial.errors[rows[response.kept]])) if plan.polynomial else error
        return math.log((error + EXACT) * response.scale[1])

    return nats(plain) - nats(logged) - float(logged.response.measured.y[rows].mean())


def _polynomial(spec: Specification, response: Response) -> RidgeFit | None:
    """A plain target takes its inputs as they are, and a logarithm takes them compressed."""
    data = spec.data
    if spec.weight_decay is not None or spec.architectures[0].activation == "relu":  # it would not be what was asked
        return None
    scaler = input_scaler(data.x, data.weights, compress=False) if response.link == IDENTITY else spec.scaler
    return fit_polynomial(
        scaler, response.rows(tensor(data.x), response.kept), data.folds(MOST_SMALL_MEMBERS, spec.seed)[response.kept]
    )


def _share(polynomial: RidgeFit, networks: list[Trained]) -> float:
    """Of the polynomial in the committee: the largest that predicts the hidden rows about as well as any."""
    if not networks:
        return 1.0
    own = np.concatenate([polynomial.errors[each.hidden] for each in networks])
    theirs, shares = np.concatenate([each.hidden_errors for each in networks]), np.linspace(0, 1, 2 * MOST_MEMBERS + 1)
    if not len(own) or np.abs(own).sum() > LEVEL_WITH * np.abs(theirs).sum():
        return 0.0
    mixed = [share * own + (1 - share) * theirs for share in shares]
    best = min(mixed, key=rms)
    return float(max(s for s, errors in zip(shares, mixed, strict=True) if not clearly_less(best, errors, PLAUSIBLE)))
