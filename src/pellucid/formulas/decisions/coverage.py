"""Which combinations of a formula's inputs the rows cover. A saved formula keeps this, and none of the rows."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.columns import Array, Positions
from pellucid.data.labels import label_sources
from pellucid.expressions.tree import symbols
from pellucid.formulas.form import Form
from pellucid.numerics.envelope import Envelope

FAR, FAR_FOR_LABEL = 0.5, 0.1  # beyond the envelope, in deviations; and beyond a label's own range, in ranges
BLOCK = 10_000  # points
BY_CHANCE = 1e-3  # that a label's rows all stop short of an end of the range, below which it has an end of its own


@dataclass(frozen=True, eq=False)
class Coverage:
    numbers: tuple[str, ...]  # the inputs that matter and may take any value in their range
    flags: tuple[str, ...] = ()  # those that matter and are 0 or 1
    envelope: Envelope | None = None  # of `numbers`; None where their ranges say all that is known
    by_label: Mapping[str, Array] = field(default_factory=dict)  # by column: (labels, low and high, numbers)

    @classmethod
    def of(cls, x: Array, inputs: Sequence[str], forms: Iterable[Form]) -> "Coverage":
        used = used_by(forms, inputs)
        plain = [name for name in used if not isinstance(name, Indicator | LabelNumber)]
        flags = tuple(name for name in plain if np.isin(x[:, inputs.index(name)], (0, 1)).all())
        numbers = tuple(name for name in plain if name not in flags)
        values = x[:, [inputs.index(name) for name in numbers]]
        by_label = {
            column: _own_ranges(values, label_codes(x, inputs, column), len(names[0].labels))
            for column, names in label_sources(used).items()
            if numbers
        }
        return cls(numbers, flags, Envelope.of(values) if len(numbers) > 1 else None, by_label)

    @classmethod
    def of_ranges(cls, inputs: Sequence[str], forms: Iterable[Form]) -> "Coverage":
        """For a file that holds nothing more."""
        return cls(tuple(name for name in used_by(forms, inputs) if not isinstance(name, Indicator | LabelNumber)))

    def is_far(self, x: Array, inputs: Sequence[str]) -> np.ndarray:
        """True also for a new label, or a missing value."""
        numbers = x[:, [inputs.index(name) for name in self.numbers]]
        far = np.asarray(np.isnan(numbers).any(1))
        for column, ends in self.by_label.items():
            codes, margin = label_codes(x, inputs, column), FAR_FOR_LABEL * np.ptp(ends, axis=(0, 1))
            far |= np.isnan(x[:, inputs.index(label_sources(inputs)[column][0])])
            far |= (codes >= 0) & ((numbers < ends[codes, 0] - margin) | (numbers > ends[codes, 1] + margin)).any(1)
        for start in range(0, len(x) if self.envelope else 0, BLOCK):
            assert self.envelope is not None
            far[start : start + BLOCK] |= self.envelope.margins(numbers[start : start + BLOCK]).min(1) < -FAR
        return far


def used_by(forms: Iterable[Form], inputs: Sequence[str]) -> list[str]:
    parts = (part for form in forms for part in (form.expression, *(by.index for by in form.labelled.values())))
    present = {name for part in parts for name in symbols(part)}
    return [name for name in inputs if name in present]


def label_codes(x: Array, inputs: Sequence[str], column: str) -> Positions:
    """Each row's place among the column's labels. It is -1 for a label that is new, or that the inputs cannot tell."""
    names = label_sources(inputs)[column]
    if isinstance(names[0], LabelNumber):
        return np.nan_to_num(x[:, inputs.index(names[0])], nan=-1).astype(np.intp)
    marked = {name.labels.index(name.label): name for name in names if isinstance(name, Indicator)}
    others = [place for place in range(len(names[0].labels)) if place not in marked]
    codes = np.where(np.isnan(x[:, inputs.index(names[0])]), -1, others[0] if len(others) == 1 else -1)
    for place, name in marked.items():
        codes[x[:, inputs.index(name)] == 1] = place
    return codes


def _own_ranges(values: Array, codes: Positions, count: int) -> Array:
    """A label's own end of each input where its rows clearly stop short of the others', and else that of all rows."""
    known = codes >= 0
    rows, ends = np.bincount(codes[known], minlength=count)[:, None], []
    for sign in (-1, 1):
        own = np.full((count, values.shape[1]), -np.inf)
        np.maximum.at(own, codes[known], sign * values[known])
        ordered = np.sort(sign * values, axis=0)
        within = np.column_stack([np.searchsorted(*pair, "right") for pair in zip(ordered.T, own.T, strict=True)])
        short = ((within - rows / 2) / (len(values) - rows / 2)).clip(0) ** rows < BY_CHANCE
        ends.append(sign * np.where(short, own, ordered[-1]))
    return np.stack(ends, 1)
