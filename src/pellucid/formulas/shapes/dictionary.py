"""Every shape of every axis on a grid of its constants, and of the contrasts between inputs that nearly agree."""

from collections.abc import Iterator, Sequence
from itertools import combinations, product

import numpy as np

from pellucid.formulas.shapes.kinds import LINE, PARABOLA, Shape
from pellucid.formulas.shapes.model import Factor, Lesson

PLACES = (0.1, 0.25, 0.4, 0.6, 0.75, 0.9)  # quantiles
COLLINEAR, MOST_CONTRASTS = 0.75, 8


class Dictionary:
    def __init__(self, lesson: Lesson, shapes: Sequence[Shape]) -> None:
        self.shapes, self._lesson = shapes, lesson
        arguments = [*(Factor(LINE, (axis,)) for axis in range(len(lesson.axes))), *_contrasts(lesson)]
        self.factors = [factor for argument in arguments for factor in self.on_a_grid(argument)]
        self.values = np.array([factor.curve(lesson.z)[0] for factor in self.factors], np.float32)
        self.values[np.abs(self.values) < 1e-12] = 0  # subnormal products are slow
        self.squares = self.values * self.values
        self.costs = np.array([len(each.constants) + each.cost for each in self.factors])
        self.columns = np.array([[lesson.axes[each.axes[end]].column for end in (0, -1)] for each in self.factors])

    def on_a_grid(self, argument: Factor) -> Iterator[Factor]:
        """The shapes of the same argument as this factor's."""
        lesson, u = self._lesson, argument.argument(self._lesson.z)
        axis, (least, *quantiles, most) = lesson.axes[argument.axes[0]], np.quantile(u, [0, *PLACES, 1]).tolist()
        places, size = [place for place in sorted(set(quantiles)) if least < place < most], float(u.std())
        long_tailed = any(lesson.axes[each].long_tailed for each in argument.axes)
        for shape in (shape for shape in self.shapes if axis.levels >= shape.levels):
            grids = (places if kind == "place" else [rate / size for rate in shape.rates] for kind in shape.constants)
            for constants in product(*grids):
                factor = Factor(shape, argument.axes, (*constants, *argument.multiples))
                wild = shape.steepens and long_tailed and (not constants or constants[0] * (least + most) > 0)
                within = all(a <= c <= b for c, (a, b) in zip(factor.constants, factor.bounds(lesson), strict=True))
                if within and not wild and (axis.centred or shape is not PARABOLA):
                    yield factor

    def sharing(self, columns: Sequence[int]) -> np.ndarray:
        """Which factors use any of these inputs."""
        return (self.columns[..., None] == np.array(columns, int)).any((1, 2))


def _contrasts(lesson: Lesson) -> list[Factor]:
    """Where two inputs nearly agree, neither alone shows what their difference or ratio does."""
    axes, correlations = lesson.axes, np.atleast_2d(np.corrcoef(lesson.z))
    both_logged = {axis.column for axis in axes if axis.logarithmic}.issuperset
    pairs = [
        (i, j)
        for i, j in combinations([index for index, axis in enumerate(axes) if axis.levels > 2], 2)
        if axes[i].column != axes[j].column
        and axes[i].logarithmic == axes[j].logarithmic == both_logged({axes[i].column, axes[j].column})
        and COLLINEAR < abs(correlations[i, j]) < 0.9999
    ]
    chosen: list[tuple[int, int]] = []
    for pair in sorted(pairs, key=lambda pair: -abs(correlations[pair])):
        if len(chosen) < MOST_CONTRASTS and sum(len({*pair} & {*other}) for other in chosen) < 4:
            chosen.append(pair)
    return [Factor(LINE, pair, (-float(correlations[pair]),)) for pair in chosen]
