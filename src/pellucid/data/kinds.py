"""What a column that is not plain numbers holds, and the inputs that can be made of it."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from pellucid.checks import Checks, Concern
from pellucid.data.categories import indicators, label_counts
from pellucid.data.cells import is_date, is_number, split_unit
from pellucid.data.columns import Array, Mask, first_text, numbers_and_text
from pellucid.display import counted, listed, quoted
from pellucid.errors import PellucidError

MOST_CATEGORIES = 12
MOST_CATEGORIES_ASKED_FOR = 100
ROWS_PER_CATEGORY = 2
SAMPLE = 1000


@dataclass(frozen=True)
class Encoding:
    """The inputs made of one column. With none, `unusable` says what the column is."""

    columns: dict[str, Array] = field(default_factory=dict)
    checks: Checks = ()
    unusable: str = ""

    @property
    def is_plain(self) -> bool:
        """Whether the column held nothing but numbers."""
        return bool(self.columns) and not self.checks


def encodings(frame: pd.DataFrame, asked_for: bool = False) -> dict[str, Encoding]:
    """Of every column. Each is read here, and only here."""
    found, taken = {}, set(frame.columns)
    for name in frame.columns:
        found[name] = encode(frame[name], taken, asked_for)
        taken.update(found[name].columns)
    return found


def joined(encoded: Iterable[Encoding]) -> tuple[dict[str, Array], Checks]:
    parts = list(encoded)
    columns = {name: values for part in parts for name, values in part.columns.items()}
    return columns, tuple(check for part in parts for check in part.checks)


def encode(column: pd.Series, taken: Iterable[str], asked_for: bool = False) -> Encoding:
    """Numbers as they are, stray text among numbers as missing, and a few labels as indicators."""
    name = str(column.name)
    spaced = column.iloc[:: max(1, len(column) // SAMPLE)]
    numbers, text = numbers_and_text(spaced)
    if len(spaced) < len(column):  # a long column of plain words is not worth reading
        wordy = text.any() and np.isnan(numbers).all()
        numbers, text = (np.full(len(column), np.nan), column.notna().to_numpy()) if wordy else numbers_and_text(column)
    if not text.any():
        return Encoding({name: numbers})
    if column.dtype.kind == "c":
        return Encoding(unusable="complex column")
    present = column.dropna()
    sample = [str(value)[:100] for value in present.iloc[:: max(1, len(present) // SAMPLE)]]
    if column.dtype.kind in "mM" or 2 * sum(map(is_date, sample)) > len(sample):
        return Encoding(unusable="date column")
    if not all(map(pd.api.types.is_scalar, present.iloc[:SAMPLE])):
        return Encoding(unusable="nested column")

    most = MOST_CATEGORIES_ASKED_FOR if asked_for else min(MOST_CATEGORIES, len(present) // ROWS_PER_CATEGORY)
    labels = label_counts(column) if len(set(sample)) <= 2 * MOST_CATEGORIES_ASKED_FOR else None
    few = labels is not None and len(labels) <= most
    count = np.count_nonzero(~np.isnan(numbers))
    graded = few and text.sum() > max(1, count / 10)  # such as 2, 4 and "more"
    if count > text.sum() and not graded:
        return Encoding({name: numbers}, stray_text(column, "input", numbers, text))
    if labels is not None and len(labels) < 2:
        return Encoding(unusable="constant column" if labels else "empty column")
    if labels is not None and few:
        made = indicators(name, labels, set(taken))
        note = (
            f"Column {name!r} holds {len(labels)} categories. It became {quoted(made)}, "
            f"each 1 for its label and 0 for the others; {made[0].labels[0]!r} is the baseline."
        )
        return Encoding({indicator: indicator.values(column) for indicator in made}, (note,))
    if labels is not None and len(labels) <= min(MOST_CATEGORIES_ASKED_FOR, len(present) / 4):
        note = f"Column {name!r} holds {len(labels)} categories. To make indicators of them, name it with --inputs."
        return Encoding(checks=(note,), unusable="text column")
    if 5 * sum(is_number(split_unit(value)[0]) for value in sample) > len(sample):
        concern = Concern(
            f"Column {name!r} mixes numbers with text such as {first_text(column, text)}, and was not used. "
            "Write plain numbers in it to use it."
        )
        return Encoding(checks=(concern,), unusable="text column")
    return Encoding(unusable="text column")


def required_numbers(column: pd.Series, role: str) -> tuple[Array, Checks]:
    """A column that has to be numbers, such as a model's input."""
    numbers, text = numbers_and_text(column)
    return numbers, stray_text(column, role, numbers, text)


def required_inputs(frame: pd.DataFrame, names: Sequence[str]) -> tuple[dict[str, Array], Checks]:
    read = {name: required_numbers(frame[name], "input") for name in names}
    return {name: values for name, (values, _) in read.items()}, sum((checks for _, checks in read.values()), ())


def left_out(reasons: dict[str, str]) -> Checks:
    """One sentence for each kind of column that is not used, from each column's kind."""
    kinds = {kind: [name for name in reasons if reasons[name] == kind] for kind in reasons.values()}
    return tuple(f"Left out {counted(len(names), kind)}: {quoted(names)}." for kind, names in kinds.items())


def stray_text(column: pd.Series, role: str, numbers: Array, text: Mask) -> Checks:
    """Text among numbers counts as missing. A column that is mostly text is refused."""
    if not text.any():
        return ()
    if (~np.isnan(numbers)).sum() <= text.sum():
        raise PellucidError(
            f"The {role} {column.name!r} does not hold real numbers: it has {first_text(column, text)}. "
            "Convert it, or choose another column."
        )
    rows = column.index[text]
    said = (
        f"Column {column.name!r} holds numbers but for {first_text(column, text)}"
        + (f", and other text in {'rows' if len(rows) > 2 else 'row'} {listed(rows[1:])}" if len(rows) > 1 else "")
        + ". Such text counts as missing: correct it to use the row."
    )
    return (Concern(said),)
