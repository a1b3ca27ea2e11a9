"""`at=`: the expansion at one point, with the box around it in which it holds."""

from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.checks import Checks, Concern
from pellucid.data.columns import Array
from pellucid.display import listed, quoted
from pellucid.errors import PellucidError
from pellucid.formulas.task import Task
from pellucid.formulas.taylor.jets import taylor_series
from pellucid.formulas.taylor.monomials import count_up_to
from pellucid.formulas.taylor.projection import project
from pellucid.formulas.taylor.series import Expansion, PowerSeries
from pellucid.network.pieces import one_point
from pellucid.numerics.region import even_points
from pellucid.numerics.scores import rms, spread

TOLERANCE = 0.01  # of the network's standard deviation over the rows
HIGHEST_ORDER, MOST_TERMS = 8, 2000
DEFAULT_ORDER, DEFAULT_TERMS = 4, 130
WORTH_AN_ORDER = 1.2  # how many times wider each further order must make the region
FEWEST_NEIGHBOURS = 100
Box = Array  # (2, inputs): the lower corner, then the upper


def expand(task: Task, at: Any, order: int | None = None) -> Expansion:
    """Without an order, it goes up to the fourth for as long as the region widens."""
    model, inputs = task.require_model(), task.data.inputs
    point = one_point(at, model, "at")
    if order is not None and (order > HIGHEST_ORDER or count_up_to(order, len(inputs)) > MOST_TERMS):
        raise PellucidError(
            f"An expansion of order {order} here has {count_up_to(order, len(inputs)):,} terms. The limits are order "
            f"{HIGHEST_ORDER} and {MOST_TERMS:,} terms. Lower the order, or leave out `at` for a sparse polynomial."
        )
    affordable = [k for k in range(1, DEFAULT_ORDER + 1) if k == 1 or count_up_to(k, len(inputs)) <= DEFAULT_TERMS]
    orders = affordable if order is None else [order]
    checks: Checks = ()
    if all(member.network.smooth for member in model.members) or (order is not None and order <= 1):
        whole = taylor_series(model, point, orders[-1])
    else:
        whole, checks = _smoothed(task, point)
    if not np.isfinite(list(whole.coefficients.values())).all():
        raise PellucidError("The network or its derivatives are not finite at `at`. Choose a point among the rows.")
    options = [(series, holding_box(task, series, point)) for series in map(whole.up_to, orders)]
    spans = np.maximum(np.ptp(np.vstack([task.x, point]), axis=0), 1e-300)
    widths = [np.mean(np.ptp(box, axis=0) / spans) for _, box in options]
    series, box = options[int(np.argmax(widths / WORTH_AN_ORDER ** np.arange(len(widths))))]
    return held(task, series, point, box, checks=checks)


def held(task: Task, series: PowerSeries, point: Array, box: Box, checks: Checks) -> Expansion:
    """The finding for a series that was cut off, and holds only in `box`."""
    inputs = task.data.inputs
    region = {name: (float(low), float(high)) for name, (low, high) in zip(inputs, box.T, strict=True)}
    sides = listed((f"{name} from {low:.6g} to {high:.6g}" for name, (low, high) in region.items()), 12)
    allowed = f"{_tolerance(task):.3g} of the network ({TOLERANCE:.0%} of its spread)"
    checks += (
        f"The series was cut off at order {series.order}. It stays within {allowed} for {sides}."
        if np.ptp(box, axis=0).any()
        else Concern(f"The series was cut off at order {series.order}, and no region was found within {allowed}."),
    )
    if (outside := (point < task.x.min(0)) | (point > task.x.max(0))).any() and len(task.x) > 1:
        checks += (Concern(f"The point lies outside the rows in {quoted(np.compress(outside, inputs))}."),)
    return series.finding(inputs, region=region, checks=checks)


def holding_box(task: Task, series: PowerSeries, point: Array) -> Box:
    """Each input's reach alone, within the rows' range; then all shrunk together until points all over the box hold."""
    tolerance, count = _tolerance(task), len(point)

    def holds(x: Array) -> np.ndarray:
        return np.abs(series(x) - task.network(x)) <= tolerance

    limits = np.array([np.minimum(task.x.min(0), point), np.maximum(task.x.max(0), point)]) - point
    steps = np.concatenate([[0], np.geomspace(1e-5, 0.02, 16, endpoint=False), np.linspace(0.02, 1, 50)])
    reach = np.zeros_like(limits)
    for side, direction in enumerate(limits):
        lines = point + steps[1:, None, None] * np.diag(direction)
        reached = np.cumprod(holds(lines.reshape(-1, count)).reshape(-1, count), axis=0).sum(0)
        reach[side] = steps[reached] * direction
    inside = even_points(256, count, task.seed)
    shares = np.vstack([inside, inside.round(), np.clip(2 * inside - 0.5, 0, 1)])  # with corners and faces
    moves = reach[0] * (1 - shares) + reach[1] * shares
    for scale in 0.85 ** np.arange(60):
        if holds(point + scale * moves).all():
            return point + scale * reach
    return np.array([point, point])


def _tolerance(task: Task) -> float:
    return TOLERANCE * spread(task.predictions, task.weights) or 1e-12 * rms(task.predictions)


def _smoothed(task: Task, point: Array) -> tuple[PowerSeries, Checks]:
    """A network of flat pieces has no curvature of its own. So take that of a polynomial through its pieces, fitted to
    the widest neighbourhood over which one follows the network closely near the point.
    """
    distances = np.square((task.x - point) / np.array([spread(column) or 1 for column in task.x.T])).sum(1)
    rows = np.argsort(distances, kind="stable")
    nearest = rows[: max(FEWEST_NEIGHBOURS // 2, len(rows) // 40)]
    fits: list[tuple[float, int, PowerSeries]] = []
    while not fits or (len(rows) >= FEWEST_NEIGHBOURS and fits[-1][0] > _tolerance(task) / 3 and len(fits) < 5):
        series = project(replace(task, data=task.data.take(rows))).series
        fits.append((rms(series(task.x[nearest]) - task.predictions[nearest]), len(rows), series))
        rows = rows[: len(rows) // 3]
    _, count, series = min(fits, key=lambda fit: fit[0])
    note = (
        f"The network's slope jumps, so the derivatives are those of a smooth fit to it over the {count:,} nearest "
        "rows. Use order=1 for its own slopes at the point."
    )
    return series.around(point), (note,)
