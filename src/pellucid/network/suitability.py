"""Whether a model fits a table, checked before anything is said about what it learned."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from pellucid.checks import Checks, Concern
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.display import counted, listed, quoted
from pellucid.network.graph import Graph
from pellucid.network.links import IDENTITY, Link
from pellucid.network.model import Model
from pellucid.network.operations import Activation
from pellucid.network.remedies import ROWS, find_remedy, spread_rows, unexplained
from pellucid.network.treatments import FITTED, Remedy
from pellucid.numerics.blocks import tensor
from pellucid.numerics.torch_state import in_default_state

MOST_ROWS = 20_000
SAMPLE = 1000
EXCELLENT, GOOD, USELESS = 0.01, 0.1, 0.98  # shares of the variance left unexplained
FLAT_BEYOND = {"tanh": 3.0, "sigmoid": 6.0}  # where the slope is below a hundredth of its peak
SATURATED = 0.9
REFIT = "Retrain it, or leave it out so that a network is fitted to the table."


@dataclass(frozen=True)
class Suitability:
    usable: tuple[bool, ...]  # for each of the table's outputs, or of the model's if the table has none
    checks: Checks
    info: Mapping[str, Any] | None = None  # settings of `load` under which the model would fit
    repaired: Model | None = None  # the model under those settings, for the table's columns as they stand


@dataclass(frozen=True)
class _Fit:
    """How well the model predicts one output. Errors are 1 - R², on the scale of the output's link."""

    name: str
    error: float
    attainable: float  # by a quick correction of the model, on rows left out
    typical: float  # from medians, which ignore outliers
    fault: str | None  # why the predictions are of no use at all

    @property
    def poor(self) -> bool:
        if self.typical < GOOD / 2 and self.error < 1.1:
            return False
        near_best = self.error < 2 * self.attainable and self.error < self.attainable + 0.15
        return self.error > USELESS or (self.error > GOOD and not near_best)

    @property
    def suspect(self) -> bool:
        return bool(self.fault) or self.poor or (self.error > EXCELLENT and self.error > 2 * self.attainable)


def mend(model: Model, data: Dataset) -> tuple[Model, Suitability]:
    """The model with the repair that it clearly needs, if there is one, and how that model suits the table."""
    found = assess(model, data)
    if found.repaired is None:
        return model, found
    after = assess(found.repaired, data, search=False)
    if sum(after.usable) <= sum(found.usable):
        return model, found
    applied = Concern(f"{found.checks[0]} All results here are for your network with that repair.")
    return found.repaired, replace(after, checks=(applied, *after.checks), info=found.info)


@in_default_state
@np.errstate(all="ignore")  # a model that does not fit may overflow
def assess(model: Model, data: Dataset, search: bool = True) -> Suitability:
    """For a pair from `bind`. A model that fits well costs one pass over at most 20,000 rows.

    search: whether to look for a repair for one that does not.
    """
    if len(data) > MOST_ROWS:
        data = data.take(spread_rows(len(data), MOST_ROWS))
    predicted, outside = model.evaluate(data.x), _outside_ranges(model, data)
    if not data.measured:
        return _without_targets(model, data, predicted, outside)
    columns = [model.outputs.index(name) for name in data.outputs]
    fits = [_fit(data, index, predicted[:, column], model.links[column]) for index, column in enumerate(columns)]
    suspects = [index for index, fit in enumerate(fits) if fit.suspect and search]
    checks, info, repaired, mended = [], None, None, []
    if suspects and (order := _output_order(model, data, predicted, fits)):
        info, mended = {"outputs": order}, [i for i, c in enumerate(columns) if order[c] != data.outputs[i]]
        checks.append(Concern(f"The network gives its outputs in another order: {quoted(order, 99)}. {_advice(info)}"))
        repaired = replace(model, outputs=tuple(order))
    elif suspects:
        inputs_fit = any(fit.error < GOOD and not fit.suspect for fit in fits)
        remedy = find_remedy(model, data, suspects, keep_inputs=inputs_fit)
        if mended := [index for index in suspects if _mends(remedy, index, fits[index], len(data))]:
            remedy, failing = remedy.only(mended), [fits[index] for index in mended]
            if remedy.doubt:
                checks.append(Concern(_lacking_scalers(failing, remedy.doubt)))
            else:
                info, repaired = remedy.info(model, data), remedy.applied_to(model, data)
                checks.append(Concern(_diagnosis(remedy, data, failing, info)))
    usable = tuple(index not in mended and not fit.fault and not fit.poor for index, fit in enumerate(fits))
    checks += [_failure(fit) for index, fit in enumerate(fits) if not usable[index] and index not in mended]
    sound = [fit for fit, good in zip(fits, usable, strict=True) if good]
    return Suitability(usable, (*checks, *_summary(sound), *outside), info, repaired)


def _fit(data: Dataset, index: int, predicted: Array, link: Link) -> _Fit:
    name, y, fault = data.outputs[index], data.y[:, index], _fault(predicted)
    if not link.holds(y):
        fault = f"predicts a logarithm, but the target goes down to {y.min():g}"
    elif link.holds(predicted) and not np.isnan(predicted).any():
        y, predicted = link.apply(y), link.apply(predicted)
    if np.ptp(y) == 0:  # nothing to compare with
        return _Fit(name, math.nan, math.nan, math.nan, fault)
    error = unexplained(y, predicted, data.weights)
    if error <= EXCELLENT and not fault:
        return _Fit(name, error, error, error, None)
    spread = np.median(np.abs(y - np.median(y)))
    typical = min(float(np.median(np.abs(y - predicted)) / spread), 1e9) ** 2 if spread > 0 and not fault else math.inf
    return _Fit(name, error, _attainable(data, y, predicted), typical, fault)


def _fault(predicted: Array) -> str | None:
    if missing := int((~np.isfinite(predicted)).sum()):
        return f"gives no finite prediction in {missing:,} of {counted(len(predicted), 'row')}"
    if len(predicted) > 1 and np.ptp(predicted) <= 1e-12 * np.abs(predicted).max():
        return f"is dead: it predicts {predicted[0]:.4g} in every row"
    return None


def _attainable(data: Dataset, y: Array, predicted: Array) -> float:
    """The leave-one-out error of a ridge regression on the predictions, the inputs and smooth random features.

    It tells a poor network from a noisy table, where no model could do better.
    """
    rows, rng = spread_rows(len(y), SAMPLE), np.random.default_rng(0)
    x = np.column_stack([np.clip(np.nan_to_num(predicted[rows]), -1e100, 1e100), data.x[rows, :200]])
    x = (x - x.mean(0)) / np.where(x.std(0) > 0, x.std(0), 1.0)
    waves = np.cos(x @ rng.normal(size=(x.shape[1], 100)) * 1.5 / math.sqrt(x.shape[1]) + rng.uniform(0, 7, 100))
    shares = data.weights[rows] / data.weights[rows].sum()
    features, target = (np.sqrt(shares) * (v - shares @ v).T for v in (np.hstack([10 * x, waves]), y[rows]))
    strengths, directions = np.linalg.eigh(features @ features.T)
    scores = features.T @ directions
    shrink = 1 / (strengths.clip(0)[:, None] + np.geomspace(1e-5, 1e3, 17))
    residuals = target[:, None] - scores @ (shrink * (target @ scores)[:, None])
    left_out = residuals / np.maximum(1 - shares[:, None] - scores**2 @ shrink, 1e-9)
    return min(float((left_out**2).sum(0).min() / max(target @ target, 1e-300)), 1.0)


def _output_order(model: Model, data: Dataset, predicted: Array, fits: list[_Fit]) -> list[str] | None:
    """Names for the model's outputs, if each suspect target is predicted well by another of them."""
    order = list(model.outputs)
    for index, fit in enumerate(fits):
        errors = [unexplained(data.y[:, index], column, data.weights) for column in predicted.T] if fit.suspect else []
        if errors and min(errors) < min(fit.error / 4, max(2 * fit.attainable, GOOD), 0.8):
            here, there = order.index(fit.name), int(np.argmin(errors))
            order[here], order[there] = order[there], order[here]
    return order if tuple(order) != model.outputs else None


def _mends(remedy: Remedy, index: int, fit: _Fit, rows: int) -> bool:
    """Whether the remedy fits about as well as anything could, and better than the luckiest of so many tries."""
    reading, kinds = remedy.readings[index], remedy.kinds(index)
    # An undertrained network is about as good as the mean or better, and some mix of changes always improves it.
    contrived = fit.error < 1.2 and (kinds > 1 or reading.scaler == FITTED)
    if not kinds or not reading.error < 1 or (contrived and reading.error > fit.error / 100):
        return False
    evidence = (min(rows, ROWS) - 3) / 2 * math.log(min(fit.error, 1.0) / max(reading.error, 1e-12))
    close = reading.error < min(max(2 * fit.attainable, GOOD), fit.attainable + 0.15, 0.8)
    return close and reading.error < fit.error / 2 and evidence > math.log(1000 * remedy.passes)


def _diagnosis(remedy: Remedy, data: Dataset, fits: list[_Fit], info: Mapping[str, Any]) -> str:
    feed, readings, causes, changes = remedy.feed, remedy.readings.values(), [], []
    if remedy.reordered:
        causes.append("takes its columns in another order")
        changes.append(f"the inputs in the order {listed((data.inputs[i] for i in feed.order), 99)}")
    if feed.scaler or any(reading.scaler for reading in readings):
        causes.append("lacks its scalers")
    logs = {name: link for name, link in zip(data.inputs, feed.links, strict=True) if link != IDENTITY}
    logs |= {data.outputs[i]: reading.link for i, reading in remedy.readings.items() if reading.link != IDENTITY}
    if logs:
        causes.append("was trained on logarithms")
        changes.append(listed(f"{link.name}({name})" for name, link in logs.items()))
    if feed.scaler:
        changes.append(f"the inputs {'other than yes-or-no ones ' if feed.spares_flags else ''}{feed.scaler}")
    if scalers := dict.fromkeys(reading.scaler for reading in readings if reading.scaler):
        changes.append(f"the target {' or '.join(scalers)}")
    advice = _advice(info) if info else ""
    if remedy.reordered and not data.inputs_named:
        advice = f"Pass X[:, {list(feed.order)}]. {advice}".strip()
    if "x_scale" in info or "y_scale" in info:
        advice += " These numbers come from this table; the scalers used in training are better."
    return (
        f"The network apparently {listed(causes)}. As it stands, it has R² "
        f"{_r2(max(fit.error for fit in fits))} for {quoted(fit.name for fit in fits)}. With {listed(changes)}, it has "
        f"R² {_r2(max(reading.error for reading in readings))}. {advice}"
    )


def _lacking_scalers(fits: list[_Fit], doubt: str) -> str:
    return (
        f"The network apparently lacks its scalers, and has R² {_r2(max(fit.error for fit in fits))} for "
        f"{quoted(fit.name for fit in fits)} without them, but {doubt}. Give the scalers used in training, with "
        "x_scale= and y_scale= (--x-scale, --y-scale)."
    )


def _advice(info: Mapping[str, Any]) -> str:
    return f"Load it with info={json.dumps(info, ensure_ascii=False)}, or save that JSON in a file for --info."


def _failure(fit: _Fit) -> Concern:
    if fit.fault:
        return Concern(f"For {fit.name!r}, the network {fit.fault}. {REFIT}")
    rival = f", where a quick fit reaches {_r2(fit.attainable)}" if fit.attainable < min(fit.error, 0.9) else ""
    return Concern(
        f"The network predicts {fit.name!r} poorly: R² is {_r2(fit.error)}{rival}. No usual scaler, logarithm or order "
        f"of the columns was found to mend that. {REFIT} If it has scalers of its own, give those first."
    )


def _summary(fits: list[_Fit]) -> Checks:
    fits = [fit for fit in fits if not math.isnan(fit.error)]
    if not fits:
        return ()
    worst = max(fits, key=lambda fit: fit.error)
    among = f", the lowest of {len(fits)} outputs" if len(fits) > 1 else ""
    sentence = f"The network fits the table: R² is {_r2(worst.error)} for {worst.name!r}{among}."
    if worst.error > GOOD:
        sentence += (
            " A few outlying rows hold most of the error."
            if worst.typical < GOOD / 2
            else " A quick fit does little better."
        )
    return (sentence,)


def _r2(error: float) -> str:
    if not math.isfinite(error):
        return "undefined"
    return f"{1 - error:.4g}" if error > 5e-5 else "above 0.9999"


def _without_targets(model: Model, data: Dataset, predicted: Array, outside: Checks) -> Suitability:
    if (share := _saturation(model, data.x[spread_rows(len(data), SAMPLE)])) > SATURATED:
        concern = Concern(
            f"On these inputs, {share:.0%} of the first layer's values lie where its activation is flat, so the "
            "network probably lacks its scalers. Give them with x_scale= (--x-scale) or info= (--info), or check "
            "the ranges."
        )
        return Suitability((False,) * len(model.outputs), (concern, *outside))
    faults = [_fault(column) for column in predicted.T]
    concerns = [
        Concern(f"For {name!r}, the network {fault}. Check its scalers and the ranges, or retrain it.")
        for name, fault in zip(model.outputs, faults, strict=True)
        if fault
    ]
    return Suitability(tuple(fault is None for fault in faults), (*concerns, *outside))


def _saturation(model: Model, x: Array) -> float:
    """The share of the first hidden layer's values at which its activation is flat."""
    network = model.members[0].network
    if not isinstance(network, Graph) or not network.layers:
        return 0.0
    for step in network.steps[min(network.layers) : max(network.layers)]:
        if isinstance(step.operation, Activation):
            z = network.values(tensor(x))[step.sources[0]]
            return float((z.abs() > FLAT_BEYOND.get(step.operation.name, math.inf)).double().mean())
    return 0.0


def _outside_ranges(model: Model, data: Dataset) -> Checks:
    beyond = {}
    for name, column in zip(model.inputs, data.x.T, strict=True):
        low, high = model.ranges.get(name, (-math.inf, math.inf))
        if (rows := (column < low - 0.05 * (high - low)) | (column > high + 0.05 * (high - low))).any():
            beyond[f"{name} ({low:.4g} to {high:.4g})"] = rows
    share = np.logical_or.reduce(list(beyond.values())).mean() if beyond else 0.0
    if share < 0.01:
        return ()
    return (
        Concern(
            f"{share:.0%} of the rows lie outside the range that the network was trained on, in {listed(beyond)}. "
            "Check the units, or keep to that range."
        ),
    )
