"""The inputs that a workbook comes filled in with."""

import math
from collections.abc import Mapping
from typing import Any, cast

import numpy as np
import pandas as pd

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.columns import Array, query_points
from pellucid.data.labels import with_numbered_labels
from pellucid.exports.program import Argument, Program
from pellucid.expressions.evaluation import evaluate


def points(program: Program, rows: Any) -> dict[str, Array]:
    """Each input's values, by symbol. Without rows there is one, in the middle of the ranges."""
    if rows is None:
        return {each.symbol: np.array([_typical(each)]) for each in program.arguments}
    by_name = program.model.inputs_named if program.model else True
    given = program.inputs
    if by_name and (hasattr(rows, "columns") or isinstance(rows, Mapping)):
        used = {lookup.argument.column for lookup in program.lookups}
        given = tuple(each for each in given if each in program.arguments or each.column in used)
        rows = with_numbered_labels(rows, [each.name for each in given], [])
    x = query_points(rows, [each.name for each in given], by_name)
    values = {each.symbol: column for each, column in zip(given, x.T, strict=True)}
    return values | {each.argument.symbol: evaluate(each.index, values, len(x)) for each in program.lookups}


def _typical(each: Argument) -> float:
    if isinstance(each.name, LabelNumber):
        return 0.0
    if isinstance(each.name, Indicator):
        return float(each.name.label == each.name.labels[0])
    low, high = each.bounds or (1.0, 1.0)
    shortened = (float(f"{(low + high) / 2:.{digits}g}") for digits in range(2, 18))
    return next(value for value in shortened if abs(value - (low + high) / 2) <= abs(high - low) / 10)


def entries(program: Program, column: str, x: Mapping[str, Array], rows: Any) -> list[str | float | None]:
    """What the user would type in one column: numbers, or the labels that the indicators stand for."""
    sources = [each for each in program.offered if each.column == column and each.symbol in x]
    if isinstance(sources[-1].name, LabelNumber):
        by_place = dict(enumerate(sources[-1].labels))
        return [by_place.get(place) for place in x[sources[-1].symbol].tolist()]
    if not isinstance(first := sources[0].name, Indicator):
        return [value if math.isfinite(value) else None for value in x[sources[0].symbol].tolist()]
    if isinstance(rows, pd.DataFrame) and column in rows:  # which tells apart the labels that the formula does not
        sources = [Argument(label, Indicator.of(label, column, label, first.labels), None) for label in first.labels]
        x = {each.symbol: cast(Indicator, each.name).values(rows[column]) for each in sources}
    labels = [each.name.label for each in sources if isinstance(each.name, Indicator)]
    labels.append(next((label for label in first.labels if label not in labels), ""))
    flags = np.column_stack([x[each.symbol] for each in sources])
    chosen = np.column_stack([flags, 1 - flags.sum(1)])
    return [labels[row.argmax()] or None if np.isin(row, (0, 1)).all() else None for row in chosen]
