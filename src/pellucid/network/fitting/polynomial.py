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
from pellucid.numerics.scores import clearly_less, rms

MOST_TERMS, MOST_ELEMENTS = 150, 2e6
DECAYS = np.geomspace(1e-15, 1e3, 73)  # for each row
CURVED_DECAYS = (1.0, 10.0, 100.0)  # on the products, over that on the inputs
CURVED_COST, CURVED_GAIN = 2.0, 1.5  # nats that the products must gain, and standard errors on hidden rows
CENSORED_ROUNDS = 10
LONG_TAIL = 5.0  # standard deviations: the next row may lie further out still, where a square would run wild


@dataclass(frozen=True, eq=False)
class RidgeFit:
    scaler: Graph
    graph: Graph
    decay: torch.Tensor
    errors: Array  # each row's weighted residual, with its fold left out
    nats: float  # minus the log evidence


def fit_polynomial(scaler: Graph, rows: Rows, folds: np.ndarray) -> RidgeFit | None:
    """Ridge regression, with the decays chosen by the evidence. None if the table is too large."""
    count = rows.x.shape[1]
    if count > MOST_TERMS or len(rows) * count > MOST_ELEMENTS:
        return None
    pairs = list(combinations_with_replacement(range(count), 2))
    curved = count + len(pairs) <= min(MOST_TERMS, MOST_ELEMENTS / len(rows), 2 * len(rows))
    line = _ridge(scaler, rows, folds, [])
    if not curved:
        return line
    quadratic = _ridge(scaler, rows, folds, pairs)
    exact = rms(quadratic.errors) < 0.01 * rms(line.errors)
    clearly = quadratic.nats < line.nats - CURVED_COST and clearly_less(quadratic.errors, line.errors, CURVED_GAIN)
    tame = float(scaler(rows.x).abs().max()) < LONG_TAIL
    return quadratic if (clearly and tame) or exact else line


def _ridge(scaler: Graph, rows: Rows, folds: np.ndarray, pairs: list[tuple[int, int]]) -> RidgeFit:
    x = scaler(rows.x).numpy()
    terms = np.column_stack([np.ones(len(x)), x, *(x[:, a] * x[:, b] for a, b in pairs)])
    metrics = [np.r_[np.ones(x.shape[1]), [level] * len(pairs)] for level in (CURVED_DECAYS if pairs else (1.0,))]
    for _ in range(1 if rows.sides is None else CENSORED_ROUNDS):
        table = np.column_stack([terms, rows.y.numpy()]) * rows.root_weights.numpy()[:, None]
        centred = _triangle(table)[1:, 1:]
        nats, decay = min((_evident(centred, metric, len(x)) for metric in metrics), key=lambda pair: pair[0])
        decay = np.r_[0.0, decay]
        weights = _solved(table, decay)
        rows = rows if rows.sides is None else rows.working(tensor(terms @ weights))
    errors = np.empty(len(x))
    for hidden in (folds == fold for fold in np.unique(folds)):
        errors[hidden] = table[hidden] @ np.r_[-_solved(table[~hidden], decay), 1]
    return RidgeFit(scaler, _graph(x.shape[1], pairs, weights), tensor(np.roll(decay, -1)), errors, nats)


def _evident(triangle: Array, metric: Array, rows: int) -> tuple[float, Array]:
    """Minus the log evidence, and the decays that give it. `triangle` stands for the centred terms and the target."""
    left, sizes, _ = np.linalg.svd(triangle[:, : len(metric)] / np.sqrt(metric), full_matrices=False)
    parts = left.T @ triangle[:, -1]
    ratios = np.square(sizes) / (rows * DECAYS[:, None])
    cost = np.square(triangle[:, -1] - left @ parts).sum() + (np.square(parts) / (1 + ratios)).sum(1)
    nats = ((rows - 1) * np.log(cost + 1e-300) + np.log1p(ratios).sum(1)) / 2
    return float(nats.min()), rows * DECAYS[nats.argmin()] * metric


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
