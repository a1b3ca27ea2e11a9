"""A ReLU network as the linear spline that it is (Li 2020, section 2.3): its piece at a point, its knots on a line."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array, query_points
from pellucid.errors import PellucidError
from pellucid.network.graph import Graph
from pellucid.network.model import Model
from pellucid.network.operations import Activation, Dense, Extreme, Multiply, Scale, Step
from pellucid.network.readers import open_model
from pellucid.numerics.blocks import row_blocks, tensor
from pellucid.numerics.torch_state import in_default_state

BENDS_AT_ZERO, BENDS_AT_PARAMETER = ("relu", "leaky_relu", "abs"), ("at_least", "at_most")
MOST_KNOTS = 200_000
SAME_PLACE = 1e-13  # of the line's length


@dataclass(frozen=True, eq=False)
class Piece:
    """The network is exactly `x @ slopes + intercept` wherever `normals @ x <= limits`."""

    slopes: Array  # (inputs,), with a last axis for several outputs, as `intercept` has
    intercept: Array
    normals: Array  # (units, inputs): a face for each unit, across which it switches on or off
    limits: Array  # (units,)
    reach: dict[str, tuple[float, float]]  # how far each input can move alone from the point, and stay on the piece


@dataclass(frozen=True, eq=False)
class Knots:
    """Where the network bends along a line. Between two knots it is exactly linear."""

    fractions: Array  # (knots,) of the way from the start to the end, rising
    points: Array  # (knots, inputs)
    values: Array  # (knots,), with a last axis for several outputs

    def __len__(self) -> int:
        return len(self.fractions)


@in_default_state
def linear_piece(model: Any, at: Any) -> Piece:
    """The piece that holds one point. Its slopes come from the active units alone (Li's equations 10 and 18)."""
    model = open_model(model, None)
    graph, point = _linear_spline(model), one_point(at, model, "at")
    values = graph.values(tensor(point))
    slopes, normals, room = [torch.eye(len(point), dtype=torch.float64)], [np.empty((0, len(point)))], [np.empty(0)]
    for step in graph.steps:
        operation, before = step.operation, [slopes[source] for source in step.sources]
        if isinstance(operation, Activation | Extreme):
            z, tilt = _past_bend(step, values), before[0] - sum(before[1:])
            normals.append(torch.where(z > 0, -tilt, tilt).T.numpy())
            room.append(z.abs().numpy())
        if isinstance(operation, Activation):
            below, here, above = operation(_bend(operation) + tensor([-1, 0, 1]))
            slopes.append(before[0] * torch.where(z > 0, above - here, here - below))
        elif isinstance(operation, Extreme):
            left = operation.takes_left(*(values[source] for source in step.sources))
            slopes.append(torch.where(left, before[0], before[1]))
        elif isinstance(operation, Dense):
            slopes.append(before[0] @ operation.weight.T)
        else:
            slopes.append(before[0] * operation.factor if isinstance(operation, Scale) else operation(*before))
    faces, gaps = np.concatenate(normals), np.concatenate(room)
    steps = gaps[:, None] / np.where(faces == 0, 1, faces)
    low, high = steps.max(0, where=faces < 0, initial=-np.inf), steps.min(0, where=faces > 0, initial=np.inf)
    ends = zip((point + low).tolist(), (point + high).tolist(), strict=True)
    gradient = slopes[-1].numpy()
    intercept = values[-1].numpy() - point @ gradient
    outputs = 0 if len(model.outputs) == 1 else slice(None)
    reach = dict(zip(model.inputs, ends, strict=True))
    return Piece(gradient[:, outputs], intercept[outputs], faces, gaps + faces @ point, reach)


@in_default_state
def knots(model: Any, start: Any, end: Any) -> Knots:
    """Every knot strictly between two points, found layer by layer with no sampling."""
    model = open_model(model, None)
    graph, first, last = _linear_spline(model), one_point(start, model, "start"), one_point(end, model, "end")

    fractions, widest = np.array([0.0, 1.0]), max(graph.widths)
    for step in graph.steps:
        if isinstance(step.operation, Activation | Extreme):
            feed, found = replace(graph, steps=graph.steps[: max(step.sources)]), [fractions]
            for rows in row_blocks(len(fractions) - 1, widest):
                ends = fractions[rows.start : rows.stop + 1]
                values = feed.values(tensor(first + ends[:, None] * (last - first)))
                z = _past_bend(step, values).numpy()  # linear between the knots of the layers before
                piece, unit = np.nonzero(np.sign(z[:-1]) * np.sign(z[1:]) < 0)
                found.append(
                    ends[piece] + np.diff(ends)[piece] * z[piece, unit] / (z[piece, unit] - z[piece + 1, unit])
                )
                if sum(map(len, found)) > MOST_KNOTS:
                    raise PellucidError(f"There are over {MOST_KNOTS:,} knots on this line. Ask for a shorter one.")
            fractions = np.unique(np.concatenate(found))
            fractions = fractions[np.diff(fractions, prepend=-1) > SAME_PLACE]
    # A unit that switches while all those that it feeds are off bends nothing.
    middles = first + (fractions[1:] + fractions[:-1])[:, None] / 2 * (last - first)
    slopes = np.einsum("pio,i->po", model.slopes(middles).reshape(len(middles), len(first), -1), last - first)
    fractions = fractions[1:-1][(np.abs(np.diff(slopes, axis=0)) > 1e-12 * np.abs(slopes).max(0)).any(1)]
    points = first + fractions[:, None] * (last - first)
    return Knots(fractions, points, Model.predict(model, points))


def one_point(point: Any, model: Model, argument: str) -> Array:
    """A number, a flat sequence, a dict or Series by name, or a table of one row, as shape (inputs,)."""
    named = hasattr(point, "keys") and all(isinstance(key, str) for key in point.keys())  # noqa: SIM118
    x = query_points(dict(point) if named else point, model.inputs, model.inputs_named)
    if len(x) != 1 or not np.isfinite(x).all():
        raise PellucidError(f"`{argument}` is not one point. Give one finite number for each input.")
    return x[0]


def _linear_spline(model: Model) -> Graph:
    graph = model.graph()
    for operation in (step.operation for step in graph.steps):
        curved = isinstance(operation, Activation) and operation.name not in BENDS_AT_ZERO + BENDS_AT_PARAMETER
        if curved or isinstance(operation, Multiply):
            raise PellucidError(
                f"This network uses {getattr(operation, 'name', 'a product')}, so it is not made of flat pieces. "
                "Use its .slopes, or taylor with `at`."
            )
    return graph


def _past_bend(step: Step, values: list[Tensor]) -> Tensor:
    """What changes its sign where each unit of a kinked step switches."""
    z = values[step.sources[0]]
    return z - (_bend(step.operation) if isinstance(step.operation, Activation) else values[step.sources[1]])


def _bend(activation: Activation) -> float:
    return activation.parameter if activation.name in BENDS_AT_PARAMETER else 0.0
