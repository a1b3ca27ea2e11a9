"""A straight line or a quadratic as a member of a committee. With few rows, it often beats any network."""

from dataclasses import dataclass
from itertools import combinations_with_replacement

import numpy as np
import torch

from pellucid.data.columns import Array
from pellucid.network.fitting.trainer import Rows
from pellucid.network.graph import Graph, GraphBuilder
from pellucid.network.operations import Concatenate, Dense, Multiply, Select
from pellucid.numerics.blocks import tensor

MOST_TERMS, MOST_ELEMENTS = 150, 2e6
DECAYS = np.geomspace(1e-15, 1e3, 73)  # for each row
CURVED_DECAYS = (1.0, 10.0, 100.0)  # on the products, over that on the inputs
CURVED_COST = 2.0  # nats that the products must gain
CENSORED_ROUNDS = 10


@dataclass(frozen=True, eq=False)
class RidgeFit:
    scaler: Graph
    graph: Graph
    decay: torch.Tensor
    errors: Array  # each row's weighted residual, with its fold left out


def fit_polynomial(scaler: Graph, rows: Rows, folds: np.ndarray) -> RidgeFit | None:
    """Ridge regression, with the degree and the decays chosen by the evidence. None if the table is too large."""
    count = rows.x.shape[1]
    if count > MOST_TERMS or len(rows) * count > MOST_ELEMENTS:
        return None
    pairs = list(combinations_with_replacement(range(count), 2))
    curved = count + len(pairs) <= min(MOST_TERMS, MOST_ELEMENTS / len(rows), 2 * len(rows))
    x = scaler(rows.x).numpy()
    terms = np.column_stack([np.ones(len(x)), x, *(x[:, a] * x[:, b] for a, b in pairs * curved)])
    metrics = [np.ones(count), *(np.r_[np.ones(count), [level] * len(pairs)] for level in CURVED_DECAYS * curved)]
    for _ in range(1 if rows.sides is None else CENSORED_ROUNDS):
        table = np.column_stack([terms, rows.y.numpy()]) * rows.root_weights.numpy()[:, None]
        centred = _triangle(table)[1:, 1:]
        tried = [_evident(centred, metric, len(x), len(metric) > count) for metric in metrics]
        decay = np.r_[0.0, min(tried, key=lambda pair: pair[0])[1]]
        table = table[:, np.r_[: len(decay), -1]]
        weights = _solved(table, decay)
        rows = rows if rows.sides is None else rows.working(tensor(terms[:, : len(decay)] @ weights))
    errors = np.empty(len(x))
    for hidden in (folds == fold for fold in np.unique(folds)):
        errors[hidden] = table[hidden] @ np.r_[-_solved(table[~hidden], decay), 1]
    return RidgeFit(
        scaler, _graph(count, pairs * (len(decay) > count + 1), weights), tensor(np.roll(decay, -1)), errors
    )


def _evident(triangle: Array, metric: Array, rows: int, curved: bool) -> tuple[float, Array]:
    """Minus the log evidence, and the decays that give it. `triangle` stands for the centred terms and the target."""
    left, sizes, _ = np.linalg.svd(triangle[:, : len(metric)] / np.sqrt(metric), full_matrices=False)
    parts = left.T @ triangle[:, -1]
    ratios = np.square(sizes) / (rows * DECAYS[:, None])
    cost = np.square(triangle[:, -1] - left @ parts).sum() + (np.square(parts) / (1 + ratios)).sum(1)
    nats = ((rows - 1) * np.log(cost + 1e-300) + np.log1p(ratios).sum(1)) / 2
    return float(nats.min()) + CURVED_COST * curved, rows * DECAYS[nats.argmin()] * metric


def _solved(table: Array, decay: Array) -> Array:
    """For a table of the terms and then the target."""
    stacked = np.vstack([table, np.eye(len(decay), len(decay) + 1) * np.sqrt(decay)[:, None]])
    triangle = _triangle(stacked)
    return np.asarray(np.linalg.lstsq(triangle[:, :-1], triangle[:, -1])[0], float)


def _triangle(table: Array) -> Array:
    return np.asarray(np.linalg.qr(table, mode="r"))


def _graph(count: int, pairs: list[tuple[int, int]], weights: Array) -> Graph:
    builder, end = GraphBuilder(count), 0
    if pairs:
        factors = [builder.add(Select(side), 0) for side in zip(*pairs, strict=True)]
        end = builder.add(Concatenate(), 0, builder.add(Multiply(), *factors))
    return builder.finish(builder.add(Dense(tensor(weights[None, 1:]), tensor(weights[:1])), end))
