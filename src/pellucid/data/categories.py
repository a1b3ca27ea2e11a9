"""A text column of a few labels as indicator inputs, and the way back from their names to the column."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence
from functools import lru_cache
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from pellucid.data.cells import BLANK_MARKS, folded, read_number, tidy
from pellucid.display import quoted
from pellucid.errors import PellucidError


class Indicator(str):
    """The name of an input that is 1 where `column` holds `label`, and 0 where it holds another of `labels`.

    The name carries its meaning, so whatever keeps the names of its inputs can read the original column.
    """

    column: str
    label: str
    labels: tuple[str, ...]

    @classmethod
    def of(cls, name: str, column: str, label: str, labels: Iterable[str]) -> Self:
        indicator = cls(name)
        indicator.column, indicator.label, indicator.labels = column, label, tuple(labels)
        return indicator

    def values(self, column: pd.Series) -> NDArray[np.float64]:
        codes, found = _factorized(column)
        meant = [None if label is None else self.known_as(label) for label in found]
        if unknown := [label for label, known in zip(found, meant, strict=True) if label is not None and not known]:
            raise PellucidError(
                f"Column {self.column!r} holds {quoted(unknown)}, which the fit has not seen. "
                f"Use one of {quoted(self.labels, 20)}."
            )
        flags = [np.nan if label is None else label == self.label for label in meant]
        return np.array([*flags, np.nan], dtype=np.float64)[codes]

    def known_as(self, label: str) -> str | None:
        """The one of `labels` that is meant. A file turns True and 07 into numbers, so those go by value too."""
        for known in self.labels:
            if _key(known) == _key(label):
                return known
        equal = [known for known in self.labels if _value(known) == _value(label)]
        return equal[0] if len(equal) == 1 else None


class LabelNumber(str):
    """The name of an input that is the position, from 0, of a row's label in `column` among `labels`."""

    column: str
    labels: tuple[str, ...]

    @classmethod
    def of(cls, name: str, column: str, labels: Iterable[str]) -> Self:
        number = cls(name)
        number.column, number.labels = column, tuple(labels)
        return number

    def values(self, column: pd.Series) -> NDArray[np.float64]:
        """NaN for a label that is new or missing."""
        codes, found = _factorized(column)
        places = {_key(label): place for place, label in enumerate(self.labels)}
        return np.array([*(np.nan if each is None else places.get(_key(each), np.nan) for each in found), np.nan])[
            codes
        ]


def label_counts(column: pd.Series) -> Counter[str]:
    """The rows that hold each label. Labels that differ only in case or spacing go under the commonest spelling."""
    codes, found = _factorized(column)
    spellings: dict[str, Counter[str]] = {}
    for label, count in zip(found, np.bincount(codes[codes >= 0], minlength=len(found)).tolist(), strict=True):
        if label is not None:
            spellings.setdefault(_key(label), Counter())[label] += count
    return Counter({_commonest(counts): counts.total() for counts in spellings.values()})


def indicators(column: str, counts: Counter[str], taken: Collection[str]) -> list[Indicator]:
    """One for each label but the baseline, which is `labels[0]`: the commonest, unless one means "no"."""
    baseline = next((label for label in sorted(counts) if folded(label) in ("no", "none", "off")), _commonest(counts))
    labels = (baseline, *sorted(set(counts) - {baseline}, key=_key))
    made: list[Indicator] = []
    for label in labels[1:]:
        name = unused(indicator_name(column, label), [*taken, *made])
        made.append(Indicator.of(name, column, label, labels))
    return made


def indicator_name(column: str, label: str) -> str:
    signed = re.sub(r"(?<!\w)-|-(?!\w)", "_minus_", label).replace("+", "_plus_")
    name = re.sub(r"[\W_]+", "_", f"{column}_{signed}".replace("<", "_below_").replace(">", "_above_")).strip("_")
    return f"_{name}" if name[:1].isdigit() else name


def unused(name: str, taken: Collection[str]) -> str:
    """`name`, or else the first of `name_2`, `name_3`, ... that is free."""
    candidate, number = name, 1
    while candidate in taken:
        number += 1
        candidate = f"{name}_{number}"
    return candidate


def with_indicators(frame: pd.DataFrame, names: Sequence[str]) -> pd.DataFrame:
    """The frame with a column for each of `names` that it lacks but that stands for a label in one of its columns."""
    lacking = [name for name in names if name not in frame.columns]
    if not lacking:
        return frame
    known = [name for name in lacking if isinstance(name, Indicator) and name.column in frame.columns]
    known += _inferred(frame, [name for name in lacking if not isinstance(name, Indicator)], names)
    made = pd.DataFrame({str(name): name.values(frame[name.column]) for name in known}, index=frame.index)
    return pd.concat([frame, made], axis=1)


def indicators_among(frame: pd.DataFrame, names: Sequence[str]) -> list[Indicator]:
    """Those of `names` that are no column, but stand for a label in a column of text. The baseline may be one."""
    found: dict[str, Indicator] = {}
    for column, dtype in frame.dtypes.items():
        prefix = f"{indicator_name(column, '')}_"
        wanted = [name for name in names if name.startswith(prefix) and name not in frame.columns]
        labels = list(label_counts(frame[column])) if wanted and dtype.kind in "OSU" else []
        for label in labels:
            if (name := indicator_name(column, label)) in wanted:
                found.setdefault(name, Indicator.of(name, column, label, labels))
    return list(found.values())


def one_hot(names: Sequence[str], width: int) -> list[str] | None:
    """These inputs with each text column coded as pandas and scikit-learn do, in the way that makes `width` of them.

    That is an indicator for every label in sorted order, for all but the first, or for all but the first of two.
    """
    for dropped in (lambda _: 0, lambda _: 1, lambda labels: len(labels) == 2):
        coded: list[str] = []
        for name in names:
            if not isinstance(name, Indicator):
                coded.append(name)
            elif all(getattr(other, "column", None) != name.column for other in coded):
                for label in sorted(name.labels)[dropped(name.labels) :]:
                    free = unused(indicator_name(name.column, label), [*coded, *(n for n in names if type(n) is str)])
                    coded.append(Indicator.of(free, name.column, label, name.labels))
        if len(coded) == width:
            return coded
    return None


def described(names: Sequence[str]) -> dict[str, dict[str, Any]]:
    """What the indicators among `names` mean, as JSON, for a file to keep."""
    made = (name for name in names if isinstance(name, Indicator | LabelNumber))
    return {str(name): vars(name) | {"labels": list(name.labels)} for name in made}


def restored(names: Sequence[str], meanings: Mapping[str, Mapping[str, Any]]) -> tuple[str, ...]:
    """The inverse of `described`."""
    kinds = {name: Indicator.of if "label" in meaning else LabelNumber.of for name, meaning in meanings.items()}
    return tuple(kinds[name](name, **meanings[name]) if name in meanings else name for name in names)


def _inferred(frame: pd.DataFrame, lacking: Sequence[str], inputs: Sequence[str]) -> list[Indicator]:
    """Indicators known only by plain names, `column_label`, as pandas and scikit-learn write them."""
    found = []
    for column, dtype in frame.dtypes.items():
        prefixes = (f"{column}_", f"{indicator_name(column, '')}_")
        names = [name for name in lacking if name.startswith(prefixes)]
        if not names or column in inputs:
            continue
        labels = list(label_counts(frame[column]))
        label_of = {
            folded(name): label for label in labels for name in (f"{column}_{label}", indicator_name(column, label))
        }
        if dtype.kind not in "OSU":
            by_value = {_value(label): label for label in labels}
            values = {name: _value(name.removeprefix(prefixes[0])) for name in names}
            label_of = {folded(name): by_value[value] for name, value in values.items() if value in by_value}
            if not label_of:  # the names only happen to start like this column's
                continue
        wanted = [label_of.get(folded(name), name) for name in names]
        if len(others := [label for label in labels if label not in wanted]) > 1:  # one may be the baseline
            raise PellucidError(
                f"Column {column!r} holds {quoted(others)}, and the inputs {quoted(names)} cannot tell them apart. "
                "Use only labels that the fit has seen."
            )
        found += [Indicator.of(name, column, label, labels) for name, label in zip(names, wanted, strict=True)]
    return found


def _factorized(column: pd.Series) -> tuple[NDArray[np.intp], list[str | None]]:
    """A code for each row, and each code's label: None where the text marks a missing value."""
    codes, values = pd.factorize(column)
    texts = [tidy(f"{value:.15g}" if isinstance(value, float) else str(value)) for value in values]
    return codes, [None if text.lower() in BLANK_MARKS else text for text in texts]


@lru_cache(4096)
def _key(label: str) -> str:
    key = folded(label).rstrip(".")
    return key if len(key) > 2 or key in ("no", "on") else label  # Co is not CO, and m is not M


@lru_cache(4096)
def _value(label: str) -> float:
    """NaN, which equals nothing, if the label is no number."""
    number = {"true": 1.0, "false": 0.0}.get(label.lower(), read_number(label, "."))
    return np.nan if number is None else number


def _commonest(counts: Counter[str]) -> str:
    return min(counts, key=lambda label: (-counts[label], _key(label), label))
