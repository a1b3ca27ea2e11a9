"""Plots of a Smoother: what each prediction rests on, and what each row does to the fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import CenteredNorm
from matplotlib.ticker import MaxNLocator

from pellucid.data.columns import Array, Positions
from pellucid.display import number
from pellucid.errors import PellucidError
from pellucid.explanation.rows import suspects
from pellucid.kernels.results import Smoother
from pellucid.plots.axes import FORMULA, GUIDE, LITERAL, NETWORK, axes, label, legend, one, position

COLOURS, COLOUR_BAR = "RdBu_r", (1.04, 0, 0.045, 1)
MOST_DOTS, LARGEST_DOTS = 5000, 10  # more of the largest would show as a band that is not there
MOST_MATRIX_ROWS = 600
KERNEL_ELEMENTS = 2 * 10**7  # each kernel spans all the rows, however few of them are drawn


def kernel(smoother: Smoother, at: Any, input: str | None = None, ax: Axes | None = None) -> Axes:
    """The weight of each row in the prediction at each point of `at`, against one input (Burgess's figure 2)."""
    smoother = one(smoother, Smoother, "smoother")
    data, points = smoother.data, smoother.points(at)
    column = position(input, data.inputs)
    if len(points) * len(data) > 10 * KERNEL_ELEMENTS:
        raise PellucidError(f"The kernels of {len(points):,} points are too many to draw. Give a few points as at.")
    style = "-" if len(data.inputs) == 1 else "none"  # with more inputs, neighbours in this one are not neighbours
    kernels, ax, entries = smoother.kernels.kernel(points), axes(ax), []
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    for point, weights in zip(points, kernels, strict=True):
        rows = _drawn(np.abs(weights))
        order = rows[np.argsort(data.x[rows, column], kind="stable")]
        (line,) = ax.plot(data.x[order, column], weights[order], marker="o", markersize=3, linestyle=style)
        ax.axvline(point[column], color=line.get_color(), linestyle=":", linewidth=1)
        entries.append((line, f"at {data.inputs[column]} = {number(point[column], 4)}"))
    legend(ax, entries)
    return label(ax, data.inputs[column], "weight of the row", data.units)


def kernel_map(smoother: Smoother, at: Any, inputs: Sequence[str] | None = None, ax: Axes | None = None) -> Axes:
    """One point's kernel over two inputs, in colour; on Axes with projection="3d", a surface (Burgess's figure 4)."""
    smoother = one(smoother, Smoother, "smoother")
    data, points = smoother.data, smoother.points(at)
    columns = [position(name, data.inputs) for name in (data.inputs[:2] if inputs is None else inputs)]
    if len(columns) != 2 or columns[0] == columns[1] or len(points) != 1:
        raise PellucidError("kernel_map draws one point over two inputs. For one input or several points, use kernel.")
    weights = smoother.kernels.kernel(points)[0]
    rows = _drawn(np.abs(weights))
    weights, (x, y), ax = weights[rows], data.x[rows][:, columns].T, axes(ax)
    colours: dict[str, Any] = {"cmap": COLOURS, "norm": CenteredNorm(0, np.abs(weights).max() or 1)}
    is_surface = len(data.inputs) == 2 and np.linalg.matrix_rank(np.corrcoef(x, y) if np.ptp(x) * np.ptp(y) else 0) == 2
    if ax.name == "3d":
        space: Any = ax
        if is_surface:
            space.plot_trisurf(x, y, weights, edgecolor="0.4", linewidth=0.15, **colours)
        else:
            space.scatter(x, y, weights, c=weights, **colours)
        space.set_zlabel("weight")
    else:
        if is_surface:
            drawn: Any = ax.tripcolor(x, y, weights, shading="gouraud", **colours)
        else:
            order = np.argsort(np.abs(weights))  # the weightiest on top
            drawn = ax.scatter(x[order], y[order], 22, weights[order], edgecolors="0.7", linewidths=0.3, **colours)
        ax.plot(*points[0, columns], "k+", markersize=12)
        ax.figure.colorbar(drawn, ax.inset_axes(COLOUR_BAR), label="weight of the row")
    return label(ax, data.inputs[columns[0]], data.inputs[columns[1]], data.units)


def smoother_matrix(smoother: Smoother, order_by: str | None = None, ax: Axes | None = None) -> Axes:
    """S, with rows and columns in the order of an input, or else of the predictions. A large table is thinned."""
    smoother = one(smoother, Smoother, "smoother")
    data = smoother.data
    column = None if order_by is None and len(data.inputs) > 1 else position(order_by, data.inputs)
    key, name = (smoother.fit.fitted, "prediction") if column is None else (data.x[:, column], data.inputs[column])
    rows = np.argsort(key, kind="stable")[:: -(-len(data) // MOST_MATRIX_ROWS)]
    matrix = smoother.kernels.block(rows)
    ax, reach = axes(ax), float(np.quantile(np.abs(matrix), 0.998)) or 1
    image = ax.imshow(matrix, cmap=COLOURS, norm=CenteredNorm(0, reach))
    ax.figure.colorbar(image, ax.inset_axes(COLOUR_BAR), label="weight", extend="both")
    ticks = np.unique(np.linspace(0, len(rows) - 1, 5).round().astype(int))
    for axis in (ax.xaxis, ax.yaxis):
        axis.set_ticks(ticks, [number(value) for value in key[rows[ticks]]])
    return label(ax, f"measured row, by {name}", f"predicted row, by {name}")


def decay_sweep(sweep: pd.DataFrame, ax: Axes | None = None) -> Axes:
    """Degrees of freedom against weight decay, with the errors on a second scale (Burgess's figure 3b)."""
    if not isinstance(sweep, pd.DataFrame) or not {"dof", "rmse", "loo_rmse"} <= set(sweep.columns):
        raise PellucidError("Give the table that pellucid.decay_sweep returns or, with several outputs, table[name].")
    sweep, ax = sweep.sort_index(), axes(ax)
    decays, errors = sweep.index.to_numpy(), ax.twinx()
    entries = [
        (ax.plot(decays, sweep.dof, "o-", color=NETWORK)[0], "degrees of freedom"),
        (errors.plot(decays, sweep.rmse, "s--", color=FORMULA, markersize=4)[0], "RMSE, fitted rows"),
        (errors.plot(decays, sweep.loo_rmse, "^:", color=FORMULA, markersize=4)[0], "RMSE, left out"),
    ]
    if decays.min() > 0:
        ax.set_xscale("log")
    else:
        ax.set_xscale("symlog", linthresh=min(decays[decays > 0], default=1))
    ax.yaxis.set_major_locator(MaxNLocator(integer=True))
    ax.set_ylim(bottom=0)
    errors.set_ylim(bottom=0)
    errors.set_ylabel("RMSE")
    legend(errors, entries, loc="center left")
    return label(ax, "weight decay", "degrees of freedom")


def influence(smoother: Smoother, ax: Axes | None = None) -> Axes:
    """Each row's studentised residual against its leverage, sized by Cook's distance. Notable rows are named."""
    smoother = one(smoother, Smoother, "smoother")
    found, ax = suspects(smoother), axes(ax)
    table = found.table
    shown = table.iloc[np.union1d(_drawn(table.cook.to_numpy()), found.listed)]
    sizes = 8 + 150 * shown.cook / (table.cook.max() or 1)
    colours = np.where(shown.outlier | shown.dominant, FORMULA, NETWORK).tolist()
    ax.axhline(0, color=GUIDE, linewidth=0.8)
    ax.scatter(shown.leverage, shown.studentised, sizes, colours, alpha=0.6, linewidths=0)
    for row in found.listed:
        place = table.leverage[row], table.studentised[row]
        ax.annotate(str(smoother.data.labels[row]), place, (6, 3), textcoords="offset points", size="small", **LITERAL)
    ax.margins(x=0.1)
    return label(ax, "leverage", "studentised residual")


def _drawn(sizes: Array) -> Positions:
    """At most MOST_DOTS rows, in order: a random sample, and the largest, which a sample would miss."""
    if len(sizes) <= MOST_DOTS:
        return np.arange(len(sizes))
    sample = np.random.default_rng(0).choice(len(sizes), MOST_DOTS - LARGEST_DOTS, replace=False)
    return np.union1d(sample, np.argpartition(-sizes, LARGEST_DOTS)[:LARGEST_DOTS])
