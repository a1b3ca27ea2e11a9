"""Whether a formula shoots off just beyond its rows, where `predict` does not yet warn."""

import numpy as np

from pellucid.formulas.formula import RANGE_MARGIN, Formula
from pellucid.formulas.tameness import has_pole
from pellucid.numerics.samples import spanning_rows

EDGE_ROWS, STEPS = 5, 12
SHOOTS_OFF = 10.0  # times the span of the targets


def pole_beyond(formula: Formula) -> tuple[str, float] | None:
    """The input, and its end. Each of the outermost rows is moved on by itself, so as to stay near the others."""
    task = formula.task
    x, middle, span = task.x[spanning_rows(task.x, 2000, 0)], np.median(task.targets), np.ptp(task.targets)
    for index, name in enumerate(task.data.inputs):
        low, high = formula.ranges[name]
        if name not in formula.used_inputs or np.isin(x[:, index], (low, high)).all():
            continue
        order, margin = np.argsort(x[:, index]), RANGE_MARGIN * (high - low)
        # Nobody takes an input through zero unawares, and many a law has its pole there.
        below, above = (
            min(margin, abs(end) * RANGE_MARGIN) if nears else margin
            for end, nears in ((low, 0 <= low < 2 * margin), (high, -2 * margin < high <= 0))
        )
        for rows, end, beyond in ((order[:EDGE_ROWS], low, low - below), (order[-EDGE_ROWS:], high, high + above)):
            for row in x[rows]:
                path = np.tile(row, (STEPS, 1))
                path[:, index] += np.linspace(0, beyond - end, STEPS)
                with np.errstate(all="ignore"):
                    far = np.abs(formula.form.values(path, formula.inputs) - middle) > SHOOTS_OFF * span
                    if far.any() or has_pole(formula.form, path, formula.inputs):
                        return name, end
    return None
