"""Plots that set a formula beside a network."""

from typing import Any

import numpy as np
from matplotlib.axes import Axes

from pellucid.data.columns import Array
from pellucid.display import number, quoted, with_unit
from pellucid.errors import PellucidError
from pellucid.explanation.effects import Effect, flag_labels, sample_of, typical_row
from pellucid.explanation.results import Account
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.parser import parse_equation
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Symbol
from pellucid.formulas.formula import Formula
from pellucid.formulas.taylor.polynomial import Polynomial
from pellucid.formulas.taylor.rivals import as_function
from pellucid.plots.axes import FORMULA, GUIDE, LITERAL, NETWORK, axes, label, legend, one, position
from pellucid.relu.model import CompiledNetwork

POINTS, ERROR_POINTS, MOST_EFFECTS = 400, 8000, 8


def effects(explanation: Any, input: str | None = None, ax: Axes | None = None) -> Axes:
    """One input's curve by network and formula, with its band. Without `input`, the strongest inputs together."""
    account = one(explanation, Account, "explain")
    by_name, target = {effect.input: effect for effect in account.effects}, account.formula.target
    units = account.formula.units
    if input is not None or len(by_name) == 1:
        return _effect(account.effects[position(input, list(by_name))], account.formula, axes(ax))
    ax, entries = axes(ax), []
    for effect in account.effects[:MOST_EFFECTS]:
        share = (effect.grid - effect.grid[0]) / (np.ptp(effect.grid) or 1)
        (line,) = ax.plot(share, effect.network, marker="o" if effect.discrete else None, markersize=3)
        ax.plot(share, effect.formula, "--", color=line.get_color(), linewidth=1)
        ends = flag_labels(effect.input, account.formula.inputs) or [number(end, 4) for end in effect.grid[[0, -1]]]
        name = with_unit(getattr(effect.input, "column", effect.input), units.get(effect.input))
        entries.append((line, f"{name}, {ends[0]} to {ends[1]}"))
    legend(ax, entries, title="network; formula dashed", title_fontsize="small")
    return label(ax, "share of each input's range", target, units)


def extrapolation(
    formula: Formula,
    input: str | None = None,
    limits: tuple[float, float] | None = None,
    truth: Any = None,
    ax: Axes | None = None,
) -> Axes:
    """Formula and network along one input, beyond the rows, with the other inputs at a typical row.

    limits: by default the rows' range and as much again on each side, though a positive input stays positive.
    truth:  a known law to draw too: formula text, a Formula or a function of the inputs.
    """
    formula = one(formula, Formula, "formula, taylor or fit_form")
    task = formula.task
    column = position(input, formula.inputs, position(next(iter(formula.used_inputs), None), formula.inputs))
    low, high = task.x[:, column].min(), task.x[:, column].max()
    if limits is None:
        limits = max(2 * low - high, low / 2 if low >= 0 else -np.inf), 2 * high - low
    grid, points = _sweep(task.x, column, *limits)
    values, ax = formula.form.values(points, formula.inputs), axes(ax)
    entries: list[tuple[Any, str]] = [(ax.axvspan(low, high, color="0.92"), "range of the rows")]
    if truth is not None:
        entries.append((ax.plot(grid, as_function(truth, formula.inputs)(points), color="0.7", linewidth=4)[0], "true"))
    if task.model is not None:
        entries.append((ax.plot(grid, task.network(points), color=NETWORK)[0], "network"))
    entries.append((ax.plot(grid, values, "--", color=FORMULA)[0], "formula"))
    if isinstance(formula, Polynomial):
        doubt, heights = formula.extrapolate(points).table["doubt"].to_numpy(), ax.get_ylim()
        band = ax.fill_between(grid, values - doubt, values + doubt, color=FORMULA, alpha=0.15, linewidth=0)
        entries.append((band, "what the rows leave in doubt"))
        ax.set_ylim(heights)
    legend(ax, entries)
    return label(ax, formula.inputs[column], formula.target, formula.units)


def derivative(
    polynomial: Polynomial, name: str, input: str | None = None, truth: Any = None, ax: Axes | None = None
) -> Axes:
    """One of the cascade's derivative networks, beside the slopes that it learned from (Li's figures).

    name:  a column of `polynomial.derivatives`, such as "x0 x0".
    input: the one to move, while the others stay at a typical row. By default the first in `name`.
    truth: the true derivative to draw too: formula text, a Formula or a function of the inputs.
    """
    polynomial = one(polynomial, Polynomial, "taylor with method='cascade'")
    inputs, x = polynomial.inputs, polynomial.task.x
    if name not in (names := list(polynomial.derivatives.columns)):
        raise PellucidError(f"There is no derivative {name!r}. Choose from {quoted(names, 20)}.")
    leading = [index for index, each in enumerate(inputs) if f"{name} ".startswith(f"{text(Symbol(each))} ")]
    column = position(input, inputs, next(iter(leading), 0))
    grid, points = _sweep(x, column, x[:, column].min(), x[:, column].max())
    ax, entries = axes(ax), []
    if name != "f":
        raw = polynomial.derivatives_at(points, raw=True)[name].to_numpy()
        entries.append((ax.plot(grid, raw, color="0.7", linewidth=1)[0], "slopes of the network before it"))
    entries.append((ax.plot(grid, polynomial.derivatives_at(points)[name].to_numpy(), color=NETWORK)[0], "learned"))
    if truth is not None:
        entries.append((ax.plot(grid, as_function(truth, inputs)(points), "--", color=FORMULA)[0], "true"))
    legend(ax, entries)
    return label(
        ax, inputs[column], polynomial.target + ("" if name == "f" else f": derivative in {name}"), polynomial.units
    )


def compiled_error(network: CompiledNetwork, formula: Any, input: str | None = None, ax: Axes | None = None) -> Axes:
    """The network less its formula, inside the proven bound: a curve for one input, or dots from all over the box.

    formula: what was compiled, as text or a Formula, or a function of the inputs.
    """
    network = one(network, CompiledNetwork, "compile_relu")
    inputs = network.inputs
    column, (low, high) = position(input, inputs), np.array([network.ranges[name] for name in inputs]).T
    points = np.random.default_rng(0).uniform(low, high, (ERROR_POINTS, len(inputs)))
    points[:, column] = np.linspace(low[column], high[column], ERROR_POINTS)
    law = text(parse_equation(formula, inputs)[1]) if isinstance(formula, str) else formula
    errors, bound = network.evaluate(points)[:, 0] - as_function(law, inputs)(points), network.error_bound
    for band in network.bands:  # where the formula jumps, and the bound is not claimed
        quantity = evaluate(band.quantity, dict(zip(inputs, points.T, strict=True)), len(points))
        errors[np.abs(quantity) < band.width] = np.nan
    ax = axes(ax)
    (drawn,) = ax.plot(points[:, column], errors, "-" if len(inputs) == 1 else ".", color=NETWORK, lw=1, markersize=2)
    limits = [ax.axhline(side * bound, color=FORMULA, linestyle="--") for side in (-1, 1)]
    ax.margins(y=0.2)
    entries = [(drawn, f"{network.units:,} ReLU units"), (limits[0], f"proven bound, {bound:.2g}")]
    legend(ax, entries, loc="upper center", ncols=2)
    return label(ax, inputs[column], "network − formula")


def _effect(effect: Effect, formula: Formula, ax: Axes) -> Axes:
    style: dict[str, Any] = {"marker": "o" if effect.discrete else None, "markersize": 3}
    entries: list[tuple[Any, str]] = [
        (ax.plot(effect.grid, effect.network, color=NETWORK, **style)[0], "network"),
        (ax.plot(effect.grid, effect.formula, "--", color=FORMULA, **style)[0], "formula"),
    ]
    if effect.band is not None:
        band = ax.fill_between(effect.grid, *effect.band, color=NETWORK, alpha=0.18, linewidth=0)
        entries.append((band, "95% band for the true curve"))
    if not effect.supported.all():
        full_height = ax.get_xaxis_transform()
        gaps = ax.fill_between(effect.grid, 0, 1, ~effect.supported, color=GUIDE, alpha=0.15, transform=full_height)
        entries.append((gaps, "no rows near"))
    if effect.logarithmic:
        ax.set_xscale("log")
    if flags := flag_labels(effect.input, formula.inputs):
        ax.set_xticks([0, 1], flags, **LITERAL)
    legend(ax, entries)
    return label(ax, getattr(effect.input, "column", effect.input), formula.target, formula.units)


def _sweep(x: Array, column: int, low: float, high: float) -> tuple[Array, Array]:
    """One input's grid, and the typical row with that input moved along it."""
    points = np.tile(typical_row(sample_of(x)), (POINTS, 1))
    points[:, column] = np.linspace(low, high, POINTS)
    return points[:, column], points
