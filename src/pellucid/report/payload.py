"""The numbers that the page's script draws, as JSON with no more digits than a chart or a tooltip can show."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.explanation.effects import Effect, common_scale, flag_labels, points_of
from pellucid.explanation.interactions import Interaction
from pellucid.explanation.residuals import Residuals
from pellucid.report.candidates import CandidateView
from pellucid.report.columns import LONGEST_LABEL
from pellucid.report.rendering import clipped, shared_digits
from pellucid.report.sections import Section


def summary(section: Section) -> dict[str, Any]:
    return {
        "target": section.target.heading,
        "unit": section.target.unit,
        "source": "measured" if section.formula.source == "data" else "network's",
        "inputs": [{"name": each.heading, "labels": _labels(each.labels)} for each in section.strongest],
        "rows": _rows(section, section.sample),
    }


def details(section: Section, largest: float) -> dict[str, Any]:
    """Rows here go by their place in the summary's rows, which `more` extends by those that a panel names."""
    formula, suspects, reliance = section.formula, section.suspects, section.reliance
    named = [] if suspects is None or reliance is None else [suspects.listed, reliance.picks, reliance.rows.ravel()]
    more = np.setdiff1d(np.concatenate([section.sample, *named]), section.sample)
    drawn, calculator = np.r_[section.sample, more], section.calculator(largest)
    record: dict[str, Any] = {
        "more": _rows(section, more),
        "sampled": len(section.sample),
        "candidates": [_candidate(each) for each in section.candidates],
        "tried": "on new rows" if all(each.trial for each in section.candidates) else "on the fitted rows",
        "relative": all(each.relative for each in section.candidates),
        "curves": {each.place: _curves(section, each) for each in section.offered(largest)},
        "calculator": calculator.record() if calculator.fits else None,
        "effects": [_effect(section, effect) for effect in section.effects],
        "interactions": [_interaction(section, each) for each in section.interactions],
    }
    if isinstance(section.residuals, Residuals):
        record["residuals"] = _residuals(section, section.residuals)
    if suspects is not None and reliance is not None:
        table, place = suspects.table.iloc[drawn], np.zeros(len(section.data), int)
        place[drawn] = np.arange(len(drawn))
        record["influence"] = {
            "leverage": _numbers(table.leverage, 3),
            "surprise": _numbers(table.studentised, 3),
            "flagged": np.flatnonzero(table.outlier | table.dominant).tolist(),
            "listed": place[suspects.listed].tolist(),
        }
        record["reliance"] = {
            "picks": place[reliance.picks].tolist(),
            "rows": place[reliance.rows].tolist(),
            "weights": [_numbers(weights, 2, relative=False) for weights in reliance.weights],
            "effective": _numbers(reliance.effective_rows, 2, relative=False),
            "predicted": _numbers(formula.task.predictions[reliance.picks]),
            "interval": [_numbers(end) for end in reliance.interval],
        }
    return record


def _rows(section: Section, rows: Positions) -> dict[str, Any]:
    formula, x = section.formula, section.formula.task.x[rows]
    return {
        "label": [clipped(str(label), LONGEST_LABEL) for label in section.data.labels[rows]],
        "x": [_numbers(each.values(x, formula.inputs), 6) for each in section.strongest],
        "y": _numbers(formula.task.targets[rows], 6),
        "formula": _numbers(formula.form.values(x, formula.inputs), 5),
    }


def _candidate(each: CandidateView) -> dict[str, Any]:
    (error,) = _numbers([each.score.rmse * (100 if each.relative else 1)], 3)
    return {"place": each.place, "size": each.formula.form.size, "error": error, "chosen": each.chosen}


def _curves(section: Section, candidate: CandidateView) -> dict[str, Any]:
    def values(points: Array) -> Array:
        return candidate.formula.form.values(points, inputs)

    inputs, task = section.formula.inputs, section.formula.task
    effects = [replace(each, formula=values(points_of(each, section.typical, inputs))) for each in section.effects]
    pairs = [replace(each, formula=np.array(list(map(values, each.points)))) for each in section.interactions]
    return {
        "rows": None if candidate.chosen else _numbers(values(task.x[section.sample])),
        "effects": [_numbers(each.formula) for each in effects],
        "scale": common_scale(effects, task.targets),
        "interactions": [(list(map(_numbers, each.formula)), common_scale([each], task.targets)) for each in pairs],
    }


def _effect(section: Section, effect: Effect) -> dict[str, Any]:
    return {
        "name": section.column(effect.input).heading,
        "labels": _labels(effect.labels or flag_labels(effect.input, section.formula.inputs)),
        "log": effect.logarithmic,
        "discrete": effect.discrete,
        "grid": _numbers(effect.grid),
        "network": _numbers(effect.network),
        "band": None if effect.band is None else [_numbers(end) for end in effect.band],
        "supported": effect.supported.astype(int).tolist(),
    }


def _interaction(section: Section, each: Interaction) -> dict[str, Any]:
    return _effect(section, each.effect) | {
        "network": [_numbers(curve) for curve in each.network],
        "supported": each.supported.astype(int).tolist(),
        "band": None,
    }


def _labels(labels: Sequence[str]) -> list[str] | None:
    return [clipped(label, LONGEST_LABEL) for label in labels] or None


def _residuals(section: Section, found: Residuals) -> dict[str, Any]:
    rows, inputs = section.sample, section.formula.inputs
    trends = {name: getattr(found, name).trend for name in ("pattern", "scatter", "tails", "order")}
    return {
        "errors": _numbers(found.errors[rows], 3),
        "sizes": _numbers(np.abs(found.errors[rows]), 3),
        "along": _numbers(found.along_values[rows]),
        "alongName": section.column(found.along).heading if found.along in inputs else found.along,
        "alongLabels": _labels(flag_labels(found.along, inputs)),
        "alongLog": any(effect.logarithmic and effect.input == found.along for effect in section.account.effects),
        "position": rows.tolist(),
        **{name: [_numbers(part) for part in trend] for name, trend in trends.items()},
    }


def _numbers(values: Any, digits: int = 4, relative: bool = True) -> list[float | None]:
    """`digits` counts from the values' spread, so that a small change on a large offset survives."""
    values = np.asarray(values, dtype=float)
    digits += shared_digits(values) if relative else 0
    short = (float(f"{value:.{digits}g}") for value in values.tolist())
    return [(int(v) if abs(v) < 1e9 and v.is_integer() else v) if math.isfinite(v) else None for v in short]
