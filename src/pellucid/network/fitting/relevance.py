"""Which inputs with missing values matter enough to give up the rows that lack them."""

from collections.abc import Callable

import numpy as np

from pellucid.data.dataset import FEWEST_ROWS, MANY_MISSING, Dataset
from pellucid.network.model import Model
from pellucid.numerics.samples import some_rows
from pellucid.numerics.scores import rms

OF_ERROR, OF_STRONGEST = 0.4, 0.25  # an effect below either is left for a later round
ROWS_PER_INPUT = 5
MOST_ROWS = 3000


def rows_to_search(data: Dataset, train: Callable[[Dataset], Model]) -> Dataset:
    """The rows of one output that are complete in the inputs that matter. In the other inputs, gaps stay filled.

    A filled gap in a strong input looks like noise, and hides the weaker ones. So inputs are taken on in rounds.
    """
    if not data.missing:
        return data
    if data.lacking(data.inputs).mean() <= MANY_MISSING and _affords(data, list(data.missing)):
        return data.complete_in(data.inputs)
    needed: list[str] = []
    while (rows := data.complete_in(needed)).missing:
        before = len(needed)
        for name in _strong(rows.take(some_rows(len(rows), MOST_ROWS)), train):
            needed += [name] * _affords(data, [*needed, name])
        if len(needed) == before:
            break
    return rows


def _affords(data: Dataset, inputs: list[str]) -> bool:
    left = data.y[~data.lacking(inputs)]
    fewest = min(ROWS_PER_INPUT * (len(inputs) + 1), max(len(data) / 2, FEWEST_ROWS))
    return len(left) >= fewest and bool(np.ptp(left))


def _strong(rows: Dataset, train: Callable[[Dataset], Model]) -> list[str]:
    """The inputs whose filling would move a network's predictions by more than it can stand, the strongest first."""
    model = train(rows)
    link, member = model.links[0], model.members[0]
    fitted = link.apply(model.evaluate(rows.x))[:, 0]
    error = 1.48 * float(np.median(np.abs(link.apply(rows.y[:, 0]) - fitted)))
    if member.holdout is not None:
        error = 1.48 * float(np.median(member.holdout.quantiles) * member.network.output_units[0])
    effects = {}
    for name, gaps in rows.missing.items():
        index, filled = rows.inputs.index(name), rows.x.copy()
        filled[:, index] = rows.x[gaps.argmax(), index]
        effects[name] = rms((link.apply(model.evaluate(filled))[:, 0] - fitted)[~gaps])
    least = max(OF_ERROR * error, OF_STRONGEST * max(effects.values(), default=0))
    return sorted((name for name in effects if effects[name] > least), key=lambda name: -effects[name])
