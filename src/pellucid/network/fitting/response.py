"""One target as its networks see it: on the scale of a link, standardised, and without its slips."""

import math
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array, Mask, Positions
from pellucid.network.fitting.scaling import centre_and_spread
from pellucid.network.fitting.trainer import Rows
from pellucid.network.links import Link
from pellucid.numerics.blocks import tensor
from pellucid.numerics.error_model import SLIPS_EXPECTED, ErrorModel, Observations, likeliest, likelihood
from pellucid.numerics.samples import some_rows
from pellucid.numerics.slips import is_far, shared_misses

MATTERS = 0.1  # of the other rows' squared error; less is not worth training again for
LIKELIHOOD_ROWS = 5000


@dataclass(frozen=True, eq=False)
class Response:
    measured: Observations  # on the link's scale
    link: Link
    slips: Mask

    @cached_property
    def kept(self) -> Positions:
        return np.flatnonzero(~self.slips)

    @cached_property
    def scale(self) -> tuple[float, float]:
        """The centre and the spread."""
        centre, spread = centre_and_spread(self.measured.y[self.kept], self.measured.weights[self.kept])
        return float(centre), float(spread) or 1.0

    @cached_property
    def standardised(self) -> Array:
        return (self.measured.y - self.scale[0]) / self.scale[1]

    def rows(self, x: Tensor, places: Positions) -> Rows:
        own = self.measured.take(places)
        sides = None if own.uncensored.all() else torch.tensor(own.censoring)
        x = x if len(places) == len(x) else x[torch.from_numpy(places)]
        return Rows(x, tensor(self.standardised[places]), tensor(np.sqrt(own.weights)), sides)

    def slips_beside(self, x: Array, fitted: Array, variances: Array, dof: float) -> Mask:
        """The slips that a fit shows, or the present ones if they are much the same.

        variances: of the fit where it has not seen the row, over the noise's. A lone row in a corner is no slip.
        """
        misses, known = self.standardised - fitted, self.measured.uncensored
        weights, squares = (
            1 / (1 / self.measured.weights + variances),
            np.square(misses) * self.measured.weights * known,
        )

        def changed(slips: Mask) -> bool:
            gained = squares[slips & ~self.slips].sum() > MATTERS * squares[~(slips | self.slips)].sum()
            return bool(gained or (self.slips & ~slips).any())

        far = known & is_far(misses * np.sqrt(weights), known)
        slips = self._likely(far, fitted, weights, dof)
        if slips.any() and (changed(slips) or self.slips.any()):  # neighbours take long to find in a long table
            slips = self._likely(far & ~shared_misses(x, misses, far), fitted, weights, dof)
        return slips if changed(slips) else self.slips

    def _likely(self, suspects: Mask, fitted: Array, weights: Array, dof: float) -> Mask:
        """Those of the suspects that are likelier to be slips than noise."""
        slips, known = np.zeros(len(fitted), bool), self.measured.uncensored
        if suspects.any():
            offset = self.scale[0] / self.scale[1] * (self.link.log_base is None)  # noise may yet grow with the mean
            rows, mean = Observations(self.standardised + offset, weights).take(known), fitted[known] + offset
            some, spare = some_rows(len(mean), LIKELIHOOD_ROWS), 1 - dof / len(fitted)
            errors = _error_model(rows.take(some), mean[some], spare * len(some), suspects[known][some])
            slips[known] = likelihood(errors, rows, mean, spare * len(mean), suspects[known]).slips
        return slips


def _error_model(rows: Observations, mean: Array, freedom: float, suspects: Mask) -> ErrorModel:
    """A network cannot weight heavy tails, so it matters more that many slips are not taken for those.

    One slip in a table makes the next likelier, which the likelihood alone does not allow for.
    """
    found = likeliest(rows, mean, freedom, suspects)
    light = likelihood(replace(found.errors, heavy=False), rows, mean, freedom, suspects)
    count = max(int(light.slips.sum()), 1)
    credit = math.lgamma(count + 1) - (count - 1) * math.log(SLIPS_EXPECTED)
    return light.errors if light.nats - credit < found.nats else found.errors
