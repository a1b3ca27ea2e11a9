"""The rows that deserve a second look, and the rows that chosen predictions rest on."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from pellucid.data.columns import Array, Mask, Positions
from pellucid.explanation.results import Account
from pellucid.explanation.trials import fitted_rows, slips_of
from pellucid.formulas.formula import Formula
from pellucid.kernels.results import Smoother
from pellucid.numerics.blocks import row_blocks
from pellucid.numerics.scores import rms

MOST_LISTED, MOST_INFLUENTIAL = 200, 5
FAR = 3.0  # standard deviations from the formula
DOMINANT = 0.5  # Cook's distance
RESTS_ON = 10


@dataclass(frozen=True, eq=False)
class Suspects:
    table: pd.DataFrame  # every row by position: `Smoother.influence()`, and what the other rows lead one to "expect"
    listed: Positions  # the slips and the worst outliers, then the most influential rows
    healthy: bool
    finding: str


@dataclass(frozen=True, eq=False)
class Reliance:
    """For each picked row, the rows whose targets move the network's prediction of it most."""

    picks: Positions
    rows: Positions  # (picks, RESTS_ON), the largest weight first
    weights: Array  # (picks, RESTS_ON)
    effective_rows: Array  # (picks,) a plain average of this many rows would be as steady
    interval: tuple[Array, Array]  # 95%, for a new measurement


def trained_smoother(account: Account) -> Smoother | None:
    """None where no row seems to have trained the network, so that nothing rests on these."""
    return account.smoother if account.smoother is not None and account.smoother.rests_on_rows else None


def suspects(smoother: Smoother, formula: Formula | None = None) -> Suspects:
    """With the `formula`, its slips count too, and a row is not blamed for what only the network misses."""
    table = smoother.influence().reset_index(drop=True).assign(expected=smoother.left_out_predictions)
    table["dominant"], slips = table.cook > DOMINANT, np.zeros(len(table), bool)
    if formula is not None:
        slips = slips_of(formula)
        table["outlier"] = slips | (table.outlier & _missed_alike(formula, table.expected.to_numpy(), slips))
    sizes = table.studentised.abs()
    worst = np.r_[sizes[slips].nlargest(MOST_LISTED).index, sizes[table.outlier & ~slips].nlargest(MOST_LISTED).index]
    outliers, dominant = int(table.outlier.sum()), int(table.dominant.sum())
    influential = table.cook.nlargest(min(max(dominant, MOST_INFLUENTIAL), MOST_LISTED)).index
    listed = pd.unique(np.r_[worst, influential]).astype(int)
    findings = [
        f"{_rows(outliers)} {'lie' if outliers > 1 else 'lies'} further from the fit than noise explains.",
        f"{_rows(dominant)} {'each steer' if dominant > 1 else 'steers'} it alone.",
    ]
    return Suspects(table, listed, not (outliers or dominant), " ".join(findings))


def _missed_alike(formula: Formula, expected: Array, slips: Mask) -> Mask:
    """The rows that lie far from the formula, and about as far from the network."""
    fit, measured = fitted_rows(formula), formula.task.targets
    with np.errstate(all="ignore"):
        ratios = (measured - expected) / (measured - fit.values)
    far = np.abs(fit.residuals) > FAR * rms(fit.residuals[~slips])
    return far & (ratios > 0.5) & (ratios < 2) & (not fit.exact)


def reliance(smoother: Smoother, picks: Positions) -> Reliance:
    x, rows, weights, effective = smoother.data.x[picks], [], [], []
    count = min(RESTS_ON, len(smoother.data))
    for block in row_blocks(len(x), len(smoother.data)):
        kernel = smoother.kernels.kernel(x[block])
        sizes = np.abs(kernel)
        top = np.argpartition(-sizes, count - 1)[:, :count]
        top = np.take_along_axis(top, np.lexsort((top, -np.take_along_axis(sizes, top, 1))), 1)
        rows.append(top)
        weights.append(np.take_along_axis(kernel, top, 1))
        effective.append(1 / np.maximum(np.square(kernel).sum(1), 1 / len(smoother.data)))
    return Reliance(
        picks, np.concatenate(rows), np.concatenate(weights), np.concatenate(effective), smoother.interval(x, 0.95)
    )


def _rows(count: int) -> str:
    return "No row" if not count else "One row" if count == 1 else f"{count:,} rows"
