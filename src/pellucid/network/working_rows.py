"""A model's rows as a plain least-squares problem, which is what kernels and intervals need."""

from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array, Mask
from pellucid.data.dataset import Dataset
from pellucid.network.model import Model
from pellucid.numerics.error_model import EVEN, Observations
from pellucid.numerics.scores import rms


@dataclass(frozen=True, eq=False)
class WorkingRows:
    y: Array  # on the link's scale, with a plausible draw for each censored row
    weights: Array  # a slip has so little that its residual is of the usual size
    slips: Mask


def working_rows(model: Model, data: Dataset, output: int) -> WorkingRows:
    """For one of the data's outputs."""
    own = model.output(data.outputs[output])
    y, slips = own.links[0].apply(data.y[:, output]), model.left_out(data, output)
    sides = data.censoring[:, output] if data.censoring is not None and data.censoring[:, output].any() else None
    if slips.all() or (sides is None and not slips.any()):
        return WorkingRows(y, data.weights, slips & False)
    fitted, weights, kept = own.links[0].apply(own.evaluate(data.x)[:, 0]), data.weights.copy(), ~slips
    y = y.copy()
    y[kept] = EVEN.completed(Observations(y, weights, sides).take(kept), fitted[kept])
    noise = rms(((y - fitted) * np.sqrt(weights))[kept])
    weights[slips] = np.clip(np.square(noise / (y - fitted)[slips]), 1e-200, weights[slips])
    return WorkingRows(y, weights, slips)
