"""The one value of each constant that a reader is shown, whether in print, in the report or in LaTeX."""

import math

import numpy as np
from scipy import sparse

from pellucid.data.columns import Array
from pellucid.expressions.tree import Expression, Number, walk
from pellucid.formulas.form import Form
from pellucid.formulas.uncertainty import ErrorBars

DIGITS_WITHOUT_ERRORS = 6


def quoted_values(form: Form, printed: Expression, bars: ErrorBars) -> dict[str, float]:
    """By name: a shared constant as it stands in `printed`, and one that differs by label rounded for its table."""
    written = {abs(float(node.value)) for node in walk(printed) if isinstance(node, Number)} | {1.0}
    values = {name: _among(value, written) for name, value in form.constants.items() if form.owners[name] == name}
    places = {key: place for place, key in enumerate(form.constants)}
    root = sparse.csc_array(bars.root)
    for labels in set(form.labelled.values()):
        for keys in zip(*(form.keys(name) for name, by in form.labelled.items() if by == labels), strict=True):
            steps = _steps(root[:, [places[key] for key in keys]].toarray())
            values |= {key: _rounded(form.constants[key], step) for key, step in zip(keys, steps, strict=True)}
    return {key: values[key] for key in form.constants}


def _among(value: float, written: set[float]) -> float:
    roundings = (float(f"{value:.{digits}g}") for digits in range(17, 0, -1))
    return next((each for each in roundings if abs(each) in written), value)


@np.errstate(all="ignore")
def _steps(root: Array) -> Array:
    """How coarsely one label's constants may be rounded: to a tenth of their errors, or less if they move together.

    Antoine's A and B are each known to a percent, yet rounding either alone by that much ruins the fit.
    """
    errors = np.hypot.reduce(root, 0)
    if not (np.isfinite(errors).all() and errors.all()):
        return np.nan_to_num(errors / 10, posinf=0)
    alone = errors / np.hypot.reduce(np.linalg.pinv(root / errors), 1)  # with the others held
    return np.minimum(errors / 10, alone / 2)


def _rounded(value: float, step: float) -> float:
    if not step:
        return float(f"{value:.{DIGITS_WITHOUT_ERRORS}g}")
    return float(f"{round(value, -math.floor(math.log10(step))):.12g}")
