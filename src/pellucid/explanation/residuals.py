"""Four checks of what the formula leaves over: a pattern, uneven scatter, heavy tails, and runs in the rows' order."""

from dataclasses import dataclass, replace

import numpy as np
from scipy import special

from pellucid.data.columns import Array
from pellucid.display import number
from pellucid.explanation.trials import Tried, fitted_rows, slips_of
from pellucid.numerics.bins import bin_means, equal_bins
from pellucid.numerics.samples import some_rows
from pellucid.numerics.scores import rms, spread

FEWEST_ROWS = 20
LEVEL = 0.01  # a check fails only if it is both this unlikely by chance and large enough to matter
PATTERN_SHARE, SCATTER_RATIO, FAR, NEIGHBOURS = 0.05, 2.0, 3.0, 0.3
NETWORK_RATIO = 0.8
PREDICTION, DISAGREEMENT = "the formula's value", "the network less the formula"
ROUNDING = 1e-10  # of the targets' size
MOST_BINS, QUANTILES = 12, 150
PATTERN_ROWS = 20_000  # which measure a share of PATTERN_SHARE to within 0.003


@dataclass(frozen=True, eq=False)
class Check:
    healthy: bool
    finding: str
    trend: tuple[Array, Array]  # the curve that the finding is read from


@dataclass(frozen=True, eq=False)
class Residuals:
    errors: Array  # measured less predicted, scaled to a row of average noise
    along: str  # what `pattern` is against: an input, PREDICTION or DISAGREEMENT
    along_values: Array
    pattern: Check
    scatter: Check
    tails: Check
    order: Check


def residuals(account: Tried) -> Residuals | str:
    """The checks, or why they cannot be made."""
    formula, data = account.formula, account.formula.task.data
    if not data.measured:
        return "These checks need measured rows."
    if not formula.used_inputs:
        return "The formula is a constant, so its errors are just the measurements."
    if len(data) < max(FEWEST_ROWS, 2 * formula.dof):
        return f"With {len(data)} rows, these checks could not tell a fault from chance."
    fit, kept = fitted_rows(formula), ~slips_of(formula)
    predicted, model, measured = fit.values, fit.finding.errors, data.y[:, 0].copy()
    measured[kept] = model.completed(formula.task.observations.take(kept), predicted[kept])
    typical = float(np.median(model.sizes(predicted)))
    every = model.residuals(measured, predicted) * typical * np.sqrt(data.weights)
    if not rms(errors := every[kept]) > ROUNDING * rms(measured[kept]):
        return "The formula leaves nothing but rounding, so there is nothing to check."
    columns = {PREDICTION: predicted, **dict(zip(data.inputs, data.x.T, strict=True))}
    along, pattern = _pattern(errors, {name: column[kept] for name, column in columns.items()})
    if pattern.healthy and (lead := _networks_lead(account)):  # a pattern in several inputs at once
        along, columns[DISAGREEMENT] = DISAGREEMENT, formula.task.predictions - predicted
        finding = f"No one input shows a pattern, but on new rows the network predicts {lead:.0%} of what is left."
        pattern = Check(False, finding, _trend(columns[along][kept], errors))
    scatter = _scatter(errors, predicted[kept])
    if model.power:
        scatter = replace(
            scatter, finding=f"The noise grows with the value, which is allowed for here. {scatter.finding}"
        )
    return Residuals(every, along, columns[along], pattern, scatter, _tails(errors), _order(errors))


def _networks_lead(account: Tried) -> float:
    """The share of the formula's squared error that the network avoids, or 0 if that may be chance."""
    formula, network = (account.trials[name].graded for name in ("formula", "network"))
    ratio = (network.rmse / formula.rmse) ** 2 if formula.rmse else 1.0
    return 1 - ratio if special.fdtr(network.rows, formula.rows, ratio) < LEVEL and ratio < NETWORK_RATIO else 0.0


def _pattern(errors: Array, columns: dict[str, Array]) -> tuple[str, Check]:
    rows = some_rows(len(errors), PATTERN_ROWS)
    tests = {name: _differences(errors[rows], equal_bins(column[rows], MOST_BINS)) for name, column in columns.items()}
    failed = [name for name, (share, p) in tests.items() if share > PATTERN_SHARE and p < LEVEL / len(tests)]
    most = max(0.01, *(share for share, _ in tests.values()))
    along = max(failed, key=lambda name: tests[name][0], default=PREDICTION)
    finding = (
        f"The errors follow {along}, which explains {tests[along][0]:.0%} of their variation. "
        "The formula misses something there."
        if failed
        else f"No input explains more than {most:.0%} of the errors' variation."
    )
    return along, Check(not failed, finding, _trend(columns[along], errors))


def _scatter(errors: Array, predicted: Array) -> Check:
    bins, sizes = equal_bins(predicted, 5), np.abs(errors)
    places, means = bin_means(predicted, bins), bin_means(sizes, bins)
    uneven = means.max() > SCATTER_RATIO * means.min() and _differences(sizes, bins)[1] < LEVEL
    least, most = number(means.min(), 2), number(means.max(), 2)
    finding = (
        f"The average error goes from {least} near {number(places[means.argmin()])} to {most} near "
        f"{number(places[means.argmax()])}. One figure does not describe it everywhere."
        if uneven
        else f"The average error stays between {least} and {most}."
        if means.max() <= SCATTER_RATIO * means.min()
        else f"The average error lies between {least} and {most}, which chance could give with these rows."
    )
    return Check(not uneven, finding, (places, means))


def _tails(errors: Array) -> Check:
    centred, rows = errors - np.median(errors), len(errors)
    scale = np.median(np.abs(centred)) / special.ndtri(0.75) or rms(centred) or 1
    far, expected = int(np.sum(np.abs(centred) > FAR * scale)), 2 * special.ndtr(-FAR) * rows
    # The scale is itself estimated, so under normal noise the ratio is nearer Student's t.
    chance = 2 * special.stdtr(0.37 * rows, -FAR)
    heavy = far > 3 * expected and special.bdtrc(far - 1, rows, chance) < LEVEL
    finding = f"{far:,} of {rows:,} errors {'is' if far == 1 else 'are'} over three times the usual size; "
    finding += f"bell-shaped noise gives about {expected:,.0f}.{' Expect an occasional large miss.' if heavy else ''}"
    normal = special.ndtri((np.arange(rows) + 0.5) / rows)
    shown = np.unique(np.searchsorted(normal, np.linspace(normal[0], normal[-1], QUANTILES)))
    return Check(not heavy, finding, (normal[shown], np.sort(centred)[shown] / scale))


def _order(errors: Array) -> Check:
    centred, positions = (errors - errors.mean()) / (spread(errors) or 1), np.arange(len(errors), dtype=float)
    correlation = float(np.mean(centred[1:] * centred[:-1]))
    runs = correlation > max(NEIGHBOURS, -special.ndtri(LEVEL) / np.sqrt(len(errors)))
    finding = (
        f"Neighbouring rows err alike (correlation {correlation:.2f}). They may come in series, drift, or be sorted "
        "by something that the formula misses."
        if runs
        else f"Neighbouring rows do not err alike (correlation {correlation:z.2f})."
    )
    return Check(not runs, finding, _trend(positions, errors, int(np.clip(len(errors) // 25, 2, 40))))


def _trend(along: Array, errors: Array, most: int = MOST_BINS) -> tuple[Array, Array]:
    bins = equal_bins(along, most)
    return bin_means(along, bins), bin_means(errors, bins)


def _differences(values: Array, bins: np.ndarray) -> tuple[float, float]:
    """One-way analysis of variance: the share that the bins explain beyond chance, and its p-value."""
    between, within = int(bins.max()), len(values) - int(bins.max()) - 1
    total = rms(values - values.mean())
    if not (between and total):
        return 0.0, 1.0
    left = min((rms(values - bin_means(values, bins)[bins]) / total) ** 2, 1)
    return max(1 - left * (len(values) - 1) / within, 0.0), float(special.betainc(within / 2, between / 2, left))
