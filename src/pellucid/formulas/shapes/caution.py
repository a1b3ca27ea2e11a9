"""What a sum of shapes pays for straying where the rows are thin, and past them."""

import numpy as np

from pellucid.formulas.ladder import Ladder
from pellucid.formulas.shapes.candidates import Scales, ShapesCandidate
from pellucid.formulas.shapes.model import Evaluation, Shapes
from pellucid.formulas.tameness import REACH

OUTERMOST, STRETCHED = 250, 12  # points; and points for each end of each input
STRETCH = 3.0  # of an input's range
BEYOND = 0.015  # the error's logarithm is charged this much of the logarithm of the excess out there


class ExtrapolationPenalty:
    """It looks at the outermost points among the rows, and at some with one input far past its range."""

    def __init__(self, ladder: Ladder, scales: Scales, constrained: bool) -> None:
        points, z = ladder.probes.points, scales.along_axes(ladder.probes.points)
        root = np.linalg.cholesky(np.atleast_2d(np.cov(z)) + 1e-3 * np.eye(len(z)))
        distances = np.square(np.linalg.solve(root, z - np.median(z, axis=1, keepdims=True))).sum(0)
        parts = [points[np.resize(np.argsort(-distances), OUTERMOST)]]
        some = points[np.linspace(0, len(points) - 1, STRETCHED).astype(int)]
        for column in sorted({axis.column for axis in scales.axes if axis.levels > 2}):
            low, high = points[:, column].min(), points[:, column].max()
            below = low - STRETCH * (high - low)
            for end in (max(below, low / (1 + STRETCH)) if low >= 0 else below, high + STRETCH * (high - low)):
                parts.append(np.where(np.arange(points.shape[1]) == column, end, some))
        posts = np.vstack(parts)
        self._posts = scales.lesson(posts, np.zeros(len(posts)), np.ones(len(posts)))
        self._low, self._high = np.sort(np.array([ladder.task.targets.min(), ladder.task.targets.max()]) / scales.unit)
        self._ladder, self._scales, self._constrained = ladder, scales, constrained

    def __call__(self, shapes: Shapes) -> float:
        """The factor on its error: infinite for one that the user's request rules out."""
        if self._constrained and not self._ladder.admits(ShapesCandidate(shapes, self._scales, 1.0).form):
            return np.inf
        values = Evaluation(shapes, self._posts).values
        excess = np.maximum(self._low - values, values - self._high).clip(0) / (self._high - self._low)
        excess = np.nan_to_num(excess, nan=np.inf)
        near, far = excess[:OUTERMOST].max(), excess[OUTERMOST:].max(initial=0)
        return float((1 + max(near / REACH - 0.6, 0)) * (1 + far) ** BEYOND)
