"""The numbers that the page's script draws, as JSON with no more digits than a chart or a tooltip can show."""

import math
from typing import Any

import numpy as np

from pellucid.data.columns import Positions
from pellucid.explanation.effects import Effect, common_scale
from pellucid.explanation.interactions import Interaction
from pellucid.explanation.residuals import Residuals
from pellucid.report.rendering import LONGEST_LABEL, clipped, shared_digits
from pellucid.report.sections import Section


def summary(section: Section) -> dict[str, Any]:
    return {
        "target": section.short(section.formula.target),
        "source": "measured" if section.formula.source == "data" else "network's",
        "inputs": [section.short(name) for name in section.columns],
        "rows": _rows(section, section.sample),
    }


def details(section: Section) -> dict[str, Any]:
    """Rows here go by their place in the summary's rows, which `more` extends by those that a panel names."""
    formula, suspects, reliance = section.formula, section.suspects, section.reliance
    named = [] if suspects is None or reliance is None else [suspects.listed, reliance.picks, reliance.rows.ravel()]
    more = np.setdiff1d(np.concatenate([section.sample, *named]), section.sample)
    drawn = np.r_[section.sample, more]
    record: dict[str, Any] = {
        "more": _rows(section, more),
        "sampled": len(section.sample),
        "candidates": [
            {"size": each.form.size, "rmse": _numbers([each.score.rmse])[0], "chosen": each is formula}
            for each in section.candidates.values()
        ],
        "scale": common_scale(section.effects, formula.task.targets),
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
        "x": [_numbers(x[:, index], 6) for index in section.columns.values()],
        "y": _numbers(formula.task.targets[rows], 6),
        "formula": _numbers(formula.form.values(x, formula.inputs), 5),
    }


def _effect(section: Section, effect: Effect) -> dict[str, Any]:
    return {
        "input": section.short(effect.input),
        "log": effect.logarithmic,
        "discrete": effect.discrete,
        "grid": _numbers(effect.grid),
        "network": _numbers(effect.network),
        "formula": _numbers(effect.formula),
        "band": None if effect.band is None else [_numbers(end) for end in effect.band],
        "supported": effect.supported.astype(int).tolist(),
    }


def _interaction(section: Section, each: Interaction) -> dict[str, Any]:
    return _effect(section, each.effect) | {
        "scale": common_scale([each], section.formula.task.targets),
        "network": [_numbers(curve) for curve in each.network],
        "formula": [_numbers(curve) for curve in each.formula],
        "supported": each.supported.astype(int).tolist(),
        "band": None,
    }


def _residuals(section: Section, found: Residuals) -> dict[str, Any]:
    rows = section.sample
    trends = {name: getattr(found, name).trend for name in ("pattern", "scatter", "tails", "order")}
    return {
        "errors": _numbers(found.errors[rows], 3),
        "sizes": _numbers(np.abs(found.errors[rows]), 3),
        "along": _numbers(found.along_values[rows]),
        "alongName": section.short(found.along),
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
