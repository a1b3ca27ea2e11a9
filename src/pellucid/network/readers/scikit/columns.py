"""The inputs of a pipeline that starts by choosing columns of a DataFrame, and may drop or one-hot encode some."""

from typing import Any

import numpy as np
import pandas as pd
from sklearn.impute import SimpleImputer
from sklearn.preprocessing import OneHotEncoder

from pellucid.data.categories import Indicator, indicators, label_counts
from pellucid.network.readers.scikit.transformers import side_by_side, steps_of
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported, joined


def chosen_columns(step: Any) -> tuple[tuple[str, ...], TracedValue]:
    """The names of the model's inputs, and what the fitted ColumnTransformer makes of them.

    A dropped column is no input. An encoded one becomes an indicator for each label but one.
    """
    given = [str(name) for name in step.feature_names_in_]
    places = {name: step._transformer_to_input_indices[name] for name, part, _ in step.transformers_ if part != "drop"}
    encoders = {name: found for name, part, _ in step.transformers_ if places.get(name) and (found := _encoder(part))}
    numeric = {place for name in places if name not in encoders for place in places[name]}
    flags: dict[int, list[Indicator]] = {}
    for name, encoder in encoders.items():
        for place, categories in zip(places[name], encoder.categories_, strict=True):
            counts = label_counts(pd.Series(categories))
            if len(counts) != sum(label is not None for label in _labels(categories)):
                raise Unsupported(f"it tells apart labels of {given[place]!r} that differ only in case or spacing")
            flags[place] = indicators(given[place], counts, [*given, *(f for made in flags.values() for f in made)])
    names = [
        name for place, column in enumerate(given) for name in [column] * (place in numeric) + [*flags.get(place, ())]
    ]
    x = Tracer(len(names)).input
    encoded = {}
    for name, encoder in encoders.items():
        dropped = [None] * len(places[name]) if encoder.drop_idx_ is None else encoder.drop_idx_
        parts = zip(places[name], encoder.categories_, dropped, strict=True)
        encoded[name] = joined([_one_hot(x, names, flags[place], _labels(found), drop) for place, found, drop in parts])
    table = x[:, [names.index(column) if place in numeric else 0 for place, column in enumerate(given)]]
    return tuple(names), side_by_side(step, table, ready=encoded)


def as_table(step: Any, inputs: tuple[str, ...], x: np.ndarray) -> pd.DataFrame:
    """Rows for the ColumnTransformer: these values of the numeric inputs, and each encoded column's labels in turn."""
    table = pd.DataFrame(x, columns=list(inputs)).reindex(columns=step.feature_names_in_, fill_value=0.0)
    for name, part, _ in step.transformers_:
        if (places := step._transformer_to_input_indices[name]) and (encoder := _encoder(part)):
            for place, categories in zip(places, encoder.categories_, strict=True):
                known = categories[[label is not None for label in _labels(categories)]]
                table[table.columns[place]] = np.resize(known, len(x))
    return table


def _encoder(transformer: Any) -> OneHotEncoder | None:
    steps = [step for step in steps_of(transformer) if type(step) is not SimpleImputer or step.add_indicator]
    if len(steps) != 1 or type(steps[0]) is not OneHotEncoder:
        return None
    if any(rare is not None for rare in getattr(steps[0], "infrequent_categories_", ())):
        raise Unsupported("its OneHotEncoder pools rare labels")
    return steps[0]


def _labels(categories: np.ndarray) -> list[str | None]:
    """Each category as a table's label, or None where it marks a missing value."""
    return [next(iter(label_counts(pd.Series(categories[[index]]))), None) for index in range(len(categories))]


def _one_hot(
    x: TracedValue, names: list[str], flags: list[Indicator], labels: list[str | None], drop: int | None
) -> TracedValue:
    """The label that has no indicator is the one that holds when no other does."""
    places = {flag.label: names.index(flag) for flag in flags}
    x.tracer.numbers.spend(len(labels) * len(names))
    weight, bias = np.zeros((len(labels), len(names))), np.zeros(len(labels))
    for row, label in enumerate(labels):
        if label in places:
            weight[row, places[label]] = 1
        elif label is not None:
            weight[row, list(places.values())], bias[row] = -1, 1
    kept = [row for row in range(len(labels)) if row != drop]
    return x.dense(weight[kept], bias[kept], trained=False)
