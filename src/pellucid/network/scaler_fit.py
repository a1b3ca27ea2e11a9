"""The numbers of a remedy's scalers, fitted to the table.

A scaler was usually made from some of the rows, so the whole table's statistics are a little off. For an accurate
network that is most of its error.
"""

from dataclasses import replace

import numpy as np
from scipy.linalg import block_diag

from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.network.model import Model
from pellucid.network.treatments import Remedy

STEPS = 6
TYPICAL_MOVE, LARGEST_MOVE = 0.1, 0.3  # of a column's spread, from one sample of a table's rows to another
GAIN = 0.7  # the fit must leave no more than this share of the error
MOST_ENTRIES = 5_000_000  # of the Jacobian


def with_fitted_scalers(remedy: Remedy, model: Model, data: Dataset) -> Remedy:
    """By Gauss-Newton steps that shift and stretch each scaled column. The remedy stays if they gain little."""
    feed, readings = remedy.feed, list(remedy.readings.values())
    unknowns = 2 * (len(feed.order) + len(readings))
    if not feed.scaler or len(data) < 4 * unknowns or len(data) * len(readings) * unknowns > MOST_ENTRIES:
        return remedy
    problem = _Problem(remedy, model, data)
    moves = best = np.zeros(unknowns)
    start = least = np.inf
    for step in range(STEPS):
        residuals, slopes = problem.linearised(moves)
        if not np.isfinite(slopes).all() or not (error := np.square(residuals).mean()) < least:
            break
        start, least, best = error if step == 0 else start, error, moves
        pull = error / TYPICAL_MOVE**2  # towards the table's own statistics
        moves = np.linalg.lstsq(
            slopes.T @ slopes + pull * np.eye(unknowns), slopes.T @ (residuals.ravel() + slopes @ moves)
        )[0]
    if not least < GAIN * start * (1 - unknowns / len(data)):
        return remedy
    if np.abs(best).max() > LARGEST_MOVE:
        return replace(remedy, doubt="none of the usual ones is quite right")
    return problem.moved(best)


class _Problem:
    """The moves are a shift and a stretch for each of the table's columns, then for each output."""

    def __init__(self, remedy: Remedy, model: Model, data: Dataset) -> None:
        self.remedy, self.model, readings = remedy, model, remedy.readings
        self.columns = [model.outputs.index(data.outputs[index]) for index in readings]
        x = np.column_stack([link.apply(column) for link, column in zip(remedy.feed.links, data.x.T, strict=True)])
        self.z = (x - remedy.x_scale[0]) / remedy.x_scale[1]
        self.y = np.array([reading.link.apply(data.y[:, index]) for index, reading in readings.items()])
        self.offset, self.factor = np.array([[r.offset, r.factor] for r in readings.values()]).T[..., None]
        self.free_outputs = np.array([reading.scaler is not None for reading in readings.values()])
        self.free_inputs = (remedy.x_scale[0] != 0) | (remedy.x_scale[1] != 1)
        self.roots = np.sqrt(data.weights) / self.y.std(1, keepdims=True)

    def linearised(self, moves: Array) -> tuple[Array, Array]:
        """The residuals, shape (outputs, rows), and the slopes of the predictions in the moves."""
        (shift, stretch), (lift, gain) = self._parts(moves)
        centred, order = self.z - self.z.mean(0), list(self.remedy.feed.order)
        z = (self.z + shift * self.z.std(0) + stretch * centred)[:, order]
        middle, spread = self.y.mean(1, keepdims=True), self.y.std(1, keepdims=True)
        swing = self.offset + self.factor * self.model.evaluate(z).T[self.columns] - middle
        along = self.model.slopes(z).reshape(*z.shape, -1)[:, np.argsort(order)][..., self.columns].transpose(2, 0, 1)
        along = along * ((1 + gain) * self.factor)[..., None] * self.free_inputs
        of_inputs = np.stack([along * self.z.std(0), along * centred], -1).reshape(swing.size, -1)
        pairs = np.stack(np.broadcast_arrays(spread, swing), -1) * self.free_outputs[:, None, None]
        residuals = self.y - (middle + lift * spread + (1 + gain) * swing)
        return residuals * self.roots, np.hstack([of_inputs, block_diag(*pairs)]) * self.roots.reshape(-1, 1)

    def moved(self, moves: Array) -> Remedy:
        (shift, stretch), (lift, gain) = self._parts(moves)
        factor = self.remedy.x_scale[1] / (1 + stretch)
        offset = self.remedy.x_scale[0] - factor * (shift * self.z.std(0) - stretch * self.z.mean(0))
        middle, spread = self.y.mean(1, keepdims=True), self.y.std(1, keepdims=True)
        numbers = np.hstack([self.offset + lift * spread + gain * (self.offset - middle), (1 + gain) * self.factor])
        errors = np.square(self.linearised(moves)[0]).mean(1)
        readings = {
            index: replace(reading, error=float(error), offset=float(own[0]), factor=float(own[1]))
            for (index, reading), error, own in zip(self.remedy.readings.items(), errors, numbers, strict=True)
        }
        return replace(self.remedy, x_scale=(offset, factor), readings=readings)

    def _parts(self, moves: Array) -> tuple[Array, Array]:
        pairs = moves.reshape(-1, 2).T
        return pairs[:, : self.z.shape[1]], pairs[:, self.z.shape[1] :, None]
