"""`find_order`: a law's degree in each input and in total, by the three tests of Li (2020, section 3.3)."""

from collections.abc import Callable
from dataclasses import dataclass
from math import comb
from typing import Any

import numpy as np

from pellucid.checks import Checks
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset, dataset, require_varying_targets
from pellucid.display import listed, quoted, with_checks
from pellucid.errors import PellucidError, require_choice
from pellucid.formulas.formula import Formula
from pellucid.formulas.task import Task
from pellucid.formulas.taylor.ending import network_error, project_and_judge, stops_short
from pellucid.formulas.taylor.projection import DEFAULT_ORDER
from pellucid.formulas.taylor.rivals import as_function
from pellucid.network.binding import bind
from pellucid.numerics.scores import rms

METHODS = ("auto", "differences", "log-ratio", "data")
LINES = 64
SURPRISE = 4.0  # how many times smaller than the trend the next differences must be
HIGHEST_EXACT = 16  # the highest difference of a function that rounding leaves readable
FEWEST_DECADES, FEWEST_ROWS = 2, 30
Function = Callable[[Array], Array]
Reading = tuple[float, bool]  # a degree, and whether the series ends there


@dataclass(frozen=True, repr=False)
class Order:
    """Where the series did not end, a degree is the last that showed. By the log ratio it is the power of the growth,
    which may then be a fraction, or infinite.
    """

    total: float  # the highest total degree
    by_input: dict[str, float]  # the highest degree in each input
    ended: bool  # whether the series ended, and was not cut off
    method: str  # the test that was used
    checks: Checks = ()

    def __repr__(self) -> str:
        each = listed((f"{degree:g} in {name}" for name, degree in self.by_input.items()), 20)
        state = "ends" if self.ended else "was not seen to end"
        return with_checks(
            f"Order {self.total:g} ({each}), by the {self.method} test. The series {state}.", self.checks
        )


def find_order(law: Any, X: Any, y: Any = None, method: str = "auto", *, seed: int = 0) -> Order:
    """The degree of a network, of a function, Formula or formula text, or with `law=None` of the rows alone.

    method: "differences" takes finite differences over the ranges of X. "log-ratio" follows `log f / log x` to huge x
            (equation 19), or over rows that span decades. "data" reads it from the polynomial that `taylor` finds.
            "auto" is "differences" for a function and "data" otherwise.
    """
    require_choice("method", method, METHODS)
    is_network = hasattr(law, "predict") or hasattr(law, "forward")
    is_function = isinstance(law, Formula) or (callable(law) and not is_network) or _is_formula_text(law)
    model, data = (None, dataset(X, y)) if law is None or is_function else bind(law, X, y)
    if law is None:
        require_varying_targets(data)
    outputs = data.outputs or (model.outputs if model else ("y",))
    if len(outputs) > 1:
        raise PellucidError(f"There are several outputs: {quoted(outputs)}. Pass one, as in model.output(name).")
    function, rng = as_function(law, data.inputs) if is_function else None, np.random.default_rng(seed)
    if function and not np.isfinite(function(data.x)).all():
        raise PellucidError("The function is not finite at every row. Narrow the ranges.")
    method = method if method != "auto" else "differences" if function else "data"
    if function and method == "data" and not data.measured:
        data = dataset(dict(zip(data.inputs, data.x.T, strict=True)), function(data.x))
    task = Task(model and model.output(outputs[0]), data, outputs[0], "data" if data.measured else "network", seed)

    if method == "data":
        found = project_and_judge(task)
        degrees = dict(zip(data.inputs, np.max(found.terms, axis=0).tolist(), strict=True))
        return Order(found.series.order, degrees, found.ended, method, (*data.checks, *found.checks))
    if function:
        readings = _by_differences(function, data.x, 1e-13 * rms(function(data.x)), HIGHEST_EXACT, rng)
        if method == "log-ratio":  # x**2 + 1/x grows as a polynomial does, so only differences can confirm an end
            pairs = zip(_by_growth(function, data.x, rng), readings, strict=True)
            readings = [(degree, whole and ends) for (degree, whole), (_, ends) in pairs]
    elif method == "log-ratio":
        readings = _by_growth_of_rows(data)
    else:
        readings = _by_differences(task.network, data.x, network_error(task, 1e-4), DEFAULT_ORDER, rng)
    (total, _), *each = readings
    degrees = {name: degree for name, (degree, _) in zip(data.inputs, each, strict=True)}
    return Order(max(total, *degrees.values()), degrees, all(ends for _, ends in readings), method, data.checks)


def _is_formula_text(law: Any) -> bool:
    """Text that does not end as a file's name does. A number such as 0.5 has no letter after its point."""
    return isinstance(law, str) and not ("." in law and (end := law.rpartition(".")[2]).isalnum() and end[0].isalpha())


def _by_differences(
    function: Function, x: Array, noise: float, highest: int, rng: np.random.Generator
) -> list[Reading]:
    """In total, along lines between rows that are far apart; then for each input, with the others held at rows."""
    low, high, inputs = x.min(0), x.max(0), x.shape[1]
    rows = x[rng.integers(len(x), size=LINES)]
    margins = 0.1 * (high - low) * rng.random((2, LINES, inputs))  # uneven ends, so that symmetry cancels nothing
    flipped = rng.random((LINES, inputs)) < 0.5
    starts, ends = (
        np.where(flipped, high - margins[0], low + margins[0]),
        np.where(flipped, low + margins[1], high - margins[1]),
    )
    pairs = x[rng.integers(len(x), size=(2, 8 * LINES))]
    lengths = np.square((pairs[0] - pairs[1]) / np.where(high > low, high - low, 1)).sum(1)
    chords = pairs[:, np.argsort(-lengths)[:LINES]]
    readings: list[Reading] = []
    for first, last in [chords, *(np.where(moving, [starts, ends], rows) for moving in np.eye(inputs, dtype=bool))]:
        sizes = []
        for k in range(1, highest + 2):
            points = first + np.linspace(0, 1, k + 1)[:, None, None] * (last - first)
            values = function(points.reshape(-1, inputs)).reshape(k + 1, LINES)
            sizes.append(rms(np.diff(values, k, axis=0)) / np.sqrt(comb(2 * k, k)))  # noise alone keeps its size
        degree = max((k for k, size in enumerate(sizes, 1) if not size <= 3 * noise), default=0)
        ended = degree < highest - 2 and stops_short(sizes[:degree][-2:], max(sizes[degree:][:2]), SURPRISE)
        readings.append((min(degree, highest), ended))
    return readings


def _by_growth(function: Function, x: Array, rng: np.random.Generator) -> list[Reading]:
    """The slope of `log |f|` in `log x`, which has the limit of (19) and reaches it far sooner."""
    scales = np.abs(x).max(0)
    bases = np.where(scales > 0, scales, 1) * rng.uniform(0.5, 1, (9, len(scales)))
    factors, readings = 10.0 ** np.arange(0, 41, 2), []
    for moving in [np.ones(len(scales), bool), *np.eye(len(scales), dtype=bool)]:
        points = bases * np.where(moving, factors[:, None, None], 1)
        with np.errstate(all="ignore"):
            logs = np.log10(np.abs(function(points.reshape(-1, len(scales))))).reshape(len(factors), -1)
            slopes = np.median(np.diff(logs, axis=0), axis=1) / 2
        slopes = slopes[np.isfinite(slopes)]
        if len(slopes) < 2 or abs(slopes[-1] - slopes[-2]) > 0.5:
            readings.append((np.inf, False) if np.isposinf(logs).any() else (0, bool(np.isneginf(logs).all())))
        else:
            readings.append(
                _whole(slopes[-1], 1e-6) if abs(slopes[-1] - slopes[-2]) < 1e-6 else (round(slopes[-1], 2), False)
            )
    return readings


def _by_growth_of_rows(data: Dataset) -> list[Reading]:
    """The slopes of `log |y|` over the rows in which one input is largest beside the others, or all are large."""
    if not data.measured:
        raise PellucidError(
            "A network levels off or grows linearly far from its rows, so the log-ratio test tells nothing of it. "
            "Give y, or use method='differences'."
        )
    usable = (data.x != 0).all(1) & (data.y[:, 0] != 0)
    if usable.sum() < (fewest := max(FEWEST_ROWS, 5 * len(data.inputs))):
        raise PellucidError(f"The log-ratio test needs {fewest} rows without zeros. Use method='data'.")
    logs, target = np.log10(np.abs(data.x[usable])), np.log10(np.abs(data.y[usable, 0]))
    low, high = np.quantile(logs, [0.05, 0.95], axis=0)
    if (narrow := high - low < 0.85 * FEWEST_DECADES).any():
        raise PellucidError(
            f"The log-ratio test needs rows that span {FEWEST_DECADES} decades, and those of "
            f"{quoted(np.compress(narrow, data.inputs))} do not. Use method='data'."
        )
    heights = (logs - low) / (high - low)

    def slopes(merit: Array) -> Array:
        rows = np.argsort(-merit)[: max(len(logs) // 10, fewest // 2)]
        return np.linalg.lstsq(np.column_stack([logs[rows], np.ones(len(rows))]), target[rows])[0][:-1]

    others = [np.delete(heights, index, 1).max(1, initial=0) for index in range(logs.shape[1])]
    each = [slopes(heights[:, index] - rest)[index] for index, rest in enumerate(others)]
    return [_whole(degree, 0.15) for degree in [slopes(heights.min(1)).sum(), *each]]


def _whole(degree: float, slack: float) -> Reading:
    nearest = round(degree)
    return (nearest, True) if abs(degree - nearest) <= slack and nearest >= 0 else (round(float(degree), 2), False)
