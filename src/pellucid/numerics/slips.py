"""Telling a slip, which stands alone, from a real feature of the data, which a row's neighbours share."""

import numpy as np
from scipy import special

from pellucid.data.columns import Array, Mask
from pellucid.numerics.neighbours import nearest_rows

NEIGHBOURS, SHARING = 8, 2  # a miss that this many neighbours share is a feature of the data
SHARED = 0.3  # of its size
BY_CHANCE = 0.05  # that any of a table's slips has enough others around it to pass for one
FAR = 4.0  # robust standard deviations, within which no row is a slip
GROSS = 3.0  # times the spread of the middle four fifths


def is_far(residuals: Array, among: Mask) -> Mask:
    """By the scatter of the rows `among`."""
    return np.abs(residuals) > FAR * 1.48 * np.median(np.abs(residuals[among])) if among.any() else among


def gross_slips(x: Array, y: Array) -> Mask:
    """Rows so far from all others, and from their neighbours, that no fit could start with them."""
    low, middle, high = np.quantile(y, [0.1, 0.5, 0.9])
    slips = np.abs(y - middle) > GROSS * (high - low)
    if slips.any() and high > low:
        near = y[nearest_rows(x, NEIGHBOURS, of=np.flatnonzero(slips))]
        slips[slips] = ((near - middle) / (y[slips, None] - middle) > SHARED).sum(1) < _needed(slips)
    return slips & (high > low)


def shared_misses(x: Array, misses: Array, far: Mask) -> Mask:
    """The `far` rows whose neighbours miss alike."""
    near, real = nearest_rows(x, NEIGHBOURS, of=np.flatnonzero(far)), np.zeros(len(x), bool)
    alike = misses[near] / misses[far, None] > SHARED
    real[far] = alike.sum(1) >= _needed(far)
    real[far] |= (alike & real[near]).any(1)
    return real


def _needed(far: Mask) -> int:
    """The neighbours that must share a miss. Among many slips, a few fall side by side."""
    chances = far.sum() * special.bdtrc(np.arange(SHARING, NEIGHBOURS // 2 + 1) - 1, NEIGHBOURS, far.mean())
    return min(SHARING + int(np.sum(chances > BY_CHANCE)), NEIGHBOURS // 2 + 1)
