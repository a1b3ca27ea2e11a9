"""The rows that an analysis works on: inputs, targets, weights and groups, checked once."""

import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from pellucid.checks import Checks, Concern, Note
from pellucid.data.categories import Indicator
from pellucid.data.censoring import read_target
from pellucid.data.codes import without_codes
from pellucid.data.columns import Array, Mask, Positions, as_frame, as_matrix, matched
from pellucid.data.kinds import encodings, joined, left_out, required_inputs
from pellucid.data.pairing import require_beside, require_paired, require_same_order
from pellucid.display import counted, listed, quoted
from pellucid.errors import PellucidError

FEWEST_ROWS = 4
MANY_MISSING = 0.1  # the share of rows above which leaving them out is a Concern
POINTS_IN_RANGES = 2048
FINGERPRINT_ROWS = 2048


@dataclass(frozen=True, eq=False)
class Dataset:
    """Finite float64 rows of positive weight. `kept` tells where each stood among the `given` rows."""

    x: Array  # (rows, inputs)
    y: Array  # (rows, outputs); no columns when there are no measurements
    inputs: tuple[str, ...]
    outputs: tuple[str, ...]
    weights: Array  # (rows,) relative precisions with mean 1
    groups: Positions | None  # (rows,) codes from 0
    given: pd.Index  # the user's label for every row, dropped ones too
    kept: Positions
    inputs_named: bool = False
    outputs_named: bool = False
    checks: Checks = ()
    sigma: Array | None = None  # (rows,) the standard deviation of each measurement, where the user knows it
    censoring: np.ndarray | None = None  # (rows, outputs) -1 where the true value is below `y`, and 1 where above
    units: Mapping[str, str] = field(default_factory=dict)  # by input and output, where known
    numbered: Mapping[str, Array] = field(default_factory=dict)  # labels that are no input of a network, by LabelNumber
    missing: Mapping[str, Mask] = field(default_factory=dict)  # by input, the rows where `x` holds its median instead
    cells: Mapping[str, str] = field(default_factory=dict)  # by column, its first row's cell in the user's file

    def __len__(self) -> int:
        return len(self.x)

    @property
    def measured(self) -> bool:
        return self.y.shape[1] > 0

    @property
    def labels(self) -> pd.Index:
        return self.given[self.kept]

    @property
    def ranges(self) -> dict[str, tuple[float, float]]:
        return dict(zip(self.inputs, zip(self.x.min(0).tolist(), self.x.max(0).tolist(), strict=True), strict=True))

    def take(self, rows: Positions) -> Self:
        weights = self.weights[rows]
        groups = None if self.groups is None else np.unique(self.groups[rows], return_inverse=True)[1]
        return replace(
            self, x=self.x[rows], y=self.y[rows], weights=weights / weights.mean(), groups=groups, kept=self.kept[rows],
            sigma=None if self.sigma is None else self.sigma[rows],
            censoring=None if self.censoring is None else self.censoring[rows],
            numbered={name: values[rows] for name, values in self.numbered.items()},
            missing={name: gaps[rows] for name, gaps in self.missing.items() if gaps[rows].any()},
        )  # fmt: skip

    def lacking(self, inputs: Iterable[str]) -> Mask:
        """The rows in which any of these inputs is missing."""
        return np.any([np.zeros(len(self), bool), *(self.missing[n] for n in inputs if n in self.missing)], axis=0)

    def complete_in(self, inputs: Iterable[str]) -> Self:
        """The rows that have all of these inputs."""
        gaps = {name: self.missing[name] for name in inputs if name in self.missing}
        if not gaps:
            return self
        kept = np.flatnonzero(~self.lacking(gaps))
        _require_rows(len(kept), len(self.given), self.measured, gaps)
        return replace(self.take(kept), checks=(*self.checks, _incomplete(gaps, self.labels)))

    def output(self, index: int) -> Self:
        return self.outputs_at([index] if self.measured else [])

    def outputs_at(self, indices: Iterable[int]) -> Self:
        chosen = list(indices)
        censoring = None if self.censoring is None else self.censoring[:, chosen]
        return replace(self, y=self.y[:, chosen], outputs=tuple(self.outputs[i] for i in chosen), censoring=censoring)

    def scatter(self, values: Array, fill: float, axis: int = 0) -> Array:
        """Per-row values laid out over the rows as given, with `fill` for those left out."""
        if len(self.kept) == len(self.given):
            return values
        whole = np.full((*values.shape[:axis], len(self.given), *values.shape[axis + 1 :]), fill)
        whole[(slice(None),) * axis + (self.kept,)] = values
        return whole

    def fingerprint(self) -> str:
        """The smallest hashes of the rows' inputs, by which a model knows its training rows in any order or company."""
        return np.sort(pd.unique(self._short_hashes))[:FINGERPRINT_ROWS].astype(">u4").tobytes().hex()

    def among(self, fingerprint: str) -> np.ndarray:
        """For each row, 1 if the fingerprint's table had it, 0 if not, and NaN if it cannot be looked up."""
        known, hashes = np.frombuffer(bytes.fromhex(fingerprint), ">u4"), self._short_hashes
        return np.where((hashes > known[-1]) & (len(known) == FINGERPRINT_ROWS), np.nan, np.isin(hashes, known))

    def flags(self, name: str, values: Any) -> np.ndarray:
        """The user's yes or no for each given row, at the rows that were kept."""
        require_same_order(name, values, self.given)
        flags = as_frame(values, name)[0].to_numpy().ravel()
        if len(flags) != len(self.given) or not pd.Series(flags[self.kept]).isin([0, 1, False, True]).all():
            raise PellucidError(f"{name} is not a mask. Give True or False for each of the {len(self.given):,} rows.")
        return flags[self.kept].astype(bool)

    def marks(self, output: int) -> np.ndarray:
        """A hash of each row's inputs and one target, by which a model knows the rows that it left out."""
        with np.errstate(over="ignore"):
            return _row_hashes(np.column_stack([self.x, self.y[:, output]]).astype(np.float32)) >> np.uint64(16)

    def distinct(self) -> Self:
        """One row for each set of exact copies, with the weight of them all. Copies are no further evidence."""
        apart = [] if self.censoring is None else [self.censoring.any(1) * (self.kept + 1)]  # a shared limit is no copy
        codes = copies(self.x, np.column_stack([self.y, *self.numbered.values(), *apart]))
        if codes.max() + 1 in (len(self), *range(FEWEST_ROWS)):
            return self
        merged = replace(self, weights=np.bincount(codes, self.weights).astype(float)[codes], sigma=None)
        return merged.take(np.unique(codes, return_index=True)[1])

    def clusters(self) -> Positions:
        """Codes for what must be left out together: the groups, or else rows with the same inputs.

        Where the inputs are all categories, a new row can only be a replicate, so replicates stand alone.
        """
        return self._places if self.groups is None else self.groups

    def categories(self) -> list[Positions]:
        """A code for each row's label, for each column of labels. An input of two values is one."""
        found: dict[str, Positions] = {name: values.astype(np.intp) for name, values in self.numbered.items()}
        for place, (name, column) in enumerate(zip(self.inputs, self.x.T, strict=True), 1):
            if _is_two_valued(column):
                source = name.column if isinstance(name, Indicator) else name
                found[source] = found.get(source, 0) + place * (column == column.max())
        return list(found.values())

    def folds(self, count: int, seed: int) -> Positions:
        """A random fold for each row, from 0, with clusters kept whole."""
        clusters = self.clusters()
        return (np.random.default_rng(seed).permutation(clusters.max() + 1) % count)[clusters]

    @cached_property
    def _places(self) -> Positions:
        x = np.column_stack([self.x, *self.numbered.values()]) if self.numbered else self.x
        if all(map(_is_two_valued, self.x.T)) and self.measured:
            return copies(x, self.y)
        return pd.factorize(_row_hashes(x))[0]

    @cached_property
    def _short_hashes(self) -> np.ndarray:
        with np.errstate(over="ignore"):  # in single precision, so that rows are known after a pass through float32
            return _row_hashes(self.x.astype(np.float32)) >> np.uint64(32)


def _is_two_valued(column: Array) -> bool:
    return len(set(column[:50].tolist())) <= 2 and len(pd.unique(column)) <= 2


def copies(x: Array, y: Array) -> Positions:
    """Codes that rows share only if all rows with their inputs have the same targets too. Others are replicates."""
    if len(pd.unique(y.reshape(len(y), -1)[:, 0] if y.size else x[:, 0])) == len(x):
        return np.arange(len(x))
    places, whole = pd.factorize(_row_hashes(x))[0], pd.factorize(_row_hashes(np.column_stack([x, y])))[0]
    copied = np.bincount(places)[places] == np.bincount(whole)[whole]
    return pd.factorize(np.where(copied, whole, len(x) + np.arange(len(x))))[0]


def _row_hashes(values: np.ndarray) -> np.ndarray:
    blocks = np.array_split(values, len(values) // 16_384 + 1)  # that stay in the cache
    frames = (pd.DataFrame(block + 0.0) for block in blocks)  # + 0.0 unifies -0.0
    return np.concatenate([pd.util.hash_pandas_object(frame, index=False).to_numpy() for frame in frames])


def dataset(
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    sigma: Any = None,
    inputs: Sequence[str] | None = None,
    by_name: bool = True,
    keep_gaps: bool = False,
) -> Dataset:
    """Check and convert what a user passed. A Dataset passes through. Text of a few labels becomes indicators.

    Without `y`, `X` may be a dict of (low, high) ranges, which is filled with evenly spread points.
    `inputs` are the columns that a model needs; they are found by name if `by_name` and `X` has names.
    `keep_gaps` keeps the rows that lack an input, for a caller that finds out which inputs it needs.
    """
    if isinstance(X, Dataset):
        data = X if keep_gaps else X.complete_in(X.inputs)
        return data if inputs is None else _with_inputs(data, inputs, by_name)
    frame, targets, named, paired = frames(X, y, sample_weight=sample_weight, groups=groups, sigma=sigma)
    columns, checks = input_columns(frame, inputs, named[0], by_name)
    if all(named) and (both := [name for name in columns if name in targets.columns]):
        raise PellucidError(f"{quoted(both)} is both an input and a target. Remove it from X.")
    return assemble(columns, targets, sample_weight, groups, named, (*paired, *checks), sigma, keep_gaps)


def frames(X: Any, y: Any, **beside: Any) -> tuple[pd.DataFrame, pd.DataFrame, tuple[bool, bool], Checks]:
    """Inputs and targets, paired row by row under the labels of `X`, and whether the user named each."""
    if y is None and isinstance(X, Mapping) and X and all(np.shape(bounds) == (2,) for bounds in X.values()):
        X = _points_in(X)
    frame, inputs_named = as_frame(X, "x")
    targets, outputs_named = (frame[[]], False) if y is None else as_frame(y, "y")
    _require_length("y", len(targets), len(frame))
    checks = require_paired(frame, y)
    for name, values in beside.items():
        require_same_order(name, values, frame.index)
        require_beside(name, values, y)
    targets = targets.set_axis(frame.index)
    targets.attrs = {"units": _written_units(frame) | _written_units(targets), "cells": frame.attrs.get("cells")}
    if (
        isinstance(y, pd.Series)
        and outputs_named
        and y.name in frame.columns
        and not frame[y.name].equals(targets[y.name])
    ):
        targets, outputs_named = targets.set_axis(["y"], axis=1), False  # pandas names `2 * X["a"]` after its input
    return frame, targets, (inputs_named, outputs_named), checks


def assemble(
    columns: Mapping[str, Array],
    targets: pd.DataFrame,
    sample_weight: Any,
    groups: Any,
    named: tuple[bool, bool],
    checks: Checks,
    sigma: Any = None,
    keep_gaps: bool = False,
) -> Dataset:
    """The usable rows of positive weight. `targets` has a label for each row, even when it has no columns."""
    labels, read = targets.index, {name: read_target(targets[name]) for name in targets.columns}
    if sigma is not None and sample_weight is not None:
        raise PellucidError("Weights and sigma both say how precise each row is. Give only one of them.")
    checks += tuple(check for target in read.values() for check in target.checks)
    sigma = None if sigma is None else _known_errors(sigma, len(labels))
    weights = _weights(sample_weight, len(labels)) if sigma is None else np.square(sigma.min() / sigma)
    usable, gaps, columns, measured = weights > 0, {}, dict(columns), {name: t.values for name, t in read.items()}
    for part in (columns, measured):
        for name, given in part.items():
            part[name], notes = without_codes(name, given)
            if part is measured:  # ">999" is a limit, however far it lies
                part[name] = np.where(read[name].sides, given, part[name])
            if not np.isfinite(values := part[name]).all():
                _refuse_infinities(name, np.isinf(values) & usable, labels)
                if np.isnan(values).any():
                    gaps[name], checks = np.isnan(values), checks + notes
    if required := {name: rows for name, rows in gaps.items() if name in measured or not keep_gaps}:
        usable &= ~np.any(list(required.values()), axis=0)
        checks += (_incomplete(required, labels),)
    kept = np.flatnonzero(usable)
    _require_rows(len(kept), len(labels), bool(measured), required)
    x, y = (_stacked(list(part.values()), kept) for part in (columns, measured))
    missing = {name: gaps[name][kept] for name in columns if name in gaps and gaps[name][kept].any()}
    for column, rows in ((x[:, index], missing[name]) for index, name in enumerate(columns) if name in missing):
        column[rows] = 0.0 if rows.all() else np.quantile(column[~rows], 0.5, method="lower")
    weights = weights[kept] / weights[kept].max()  # first by the largest, so that the mean cannot overflow
    codes, sides = _group_codes(groups, len(labels), kept), [target.sides[kept] for target in read.values()]
    return Dataset(
        x, y, tuple(columns), tuple(measured), weights / weights.mean(), codes, labels, kept, *named, checks,
        None if sigma is None else sigma[kept], np.column_stack(sides) if np.any(sides) else None, missing=missing,
        units=_written_units(targets), cells=_written_cells(targets),
    )  # fmt: skip


def _written_units(frame: pd.DataFrame) -> dict[str, str]:
    """Those that `read_table` found in a row of units, or in the cells."""
    found = frame.attrs.get("units")
    return {str(name): str(unit) for name, unit in found.items()} if isinstance(found, Mapping) else {}


def _written_cells(frame: pd.DataFrame) -> dict[str, str]:
    try:
        return dict(json.loads(frame.attrs["cells"]))
    except (KeyError, TypeError, ValueError):  # the frame is not from `read_table`
        return {}


def _sources(names: Iterable[str]) -> str:
    return quoted(dict.fromkeys(name.column if isinstance(name, Indicator) else name for name in names))


def _incomplete(gaps: Mapping[str, Mask], labels: pd.Index) -> Note:
    rows = np.any(list(gaps.values()), axis=0)
    said = (
        f"Left out {counted(int(rows.sum()), 'row')} with missing values in {_sources(gaps)}: {listed(labels[rows])}."
    )
    return (Concern if rows.mean() > MANY_MISSING else Note)(said, "missing values")


def _require_rows(count: int, given: int, measured: bool, gaps: Mapping[str, Mask]) -> None:
    if count < (fewest := FEWEST_ROWS if measured else 1):
        raise PellucidError(
            f"Only {counted(count, 'row')} of {given:,} can be used, and at least {fewest} "
            f"{'are' if measured else 'is'} needed. "
            + (
                f"Fill in the missing values in {_sources(gaps)}, or leave such inputs out."
                if gaps
                else "Add more rows."
            )
        )


def require_varying_targets(data: Dataset) -> None:
    if not data.measured:
        raise PellucidError("There are no targets to fit. Give y.")
    for name, column in zip(data.outputs, data.y.T, strict=True):
        if column.min() == column.max():
            raise PellucidError(
                f"The target {name!r} is {column[0]:g} in every row, so there is nothing to explain. "
                "Choose a target that varies."
            )


def _with_inputs(data: Dataset, inputs: Sequence[str], by_name: bool) -> Dataset:
    """Rows that are already checked, with their columns in the order that a model needs."""
    if data.inputs == tuple(inputs):
        return data
    positions = pd.DataFrame([range(len(data.inputs))], columns=list(data.inputs))
    order = matched(positions, inputs, by_name and data.inputs_named).to_numpy()[0]
    names = tuple(data.inputs[index] for index in order) if data.inputs_named else tuple(inputs)
    return replace(data, x=np.ascontiguousarray(data.x[:, order]), inputs=names)


def input_columns(
    frame: pd.DataFrame, inputs: Sequence[str] | None, named: bool, by_name: bool = True
) -> tuple[dict[str, Array], Checks]:
    """Every column that can be an input, or else the `inputs` that a model needs."""
    if inputs is None:
        encoded = encodings(frame)
        columns, checks = joined(encoded.values())
        if not columns:
            raise PellucidError("X has no column of numbers to use as an input. Give at least one.")
        return columns, (*left_out({name: e.unusable for name, e in encoded.items() if e.unusable}), *checks)
    if named and by_name:
        return required_inputs(matched(frame, inputs, True), inputs)
    text = []
    if frame.shape[1] != len(inputs):
        encoded = encodings(frame)
        text = [name for name, each in encoded.items() if not each.is_plain]
        frame = pd.DataFrame(joined(each for each in encoded.values() if each.is_plain)[0], frame.index)
    if not named and frame.shape[1] == len(inputs):
        frame = frame.set_axis(list(inputs), axis=1)
    frame = matched(frame, inputs, False)
    columns, checks = required_inputs(frame, list(frame.columns) if named else inputs)
    return columns, (*left_out(dict.fromkeys(text, "text column")), *checks)


def _stacked(columns: list[Array], rows: Positions) -> Array:
    matrix = np.empty((len(rows), len(columns)))
    for start in range(0, len(rows) if columns else 0, 4096):  # in blocks that stay in the cache
        block = rows[start : start + 4096]
        matrix[start : start + 4096] = np.array([column[block] for column in columns]).T
    return matrix


def _points_in(ranges: Mapping[str, Any]) -> pd.DataFrame:
    from scipy.stats import qmc

    low, high = as_matrix(pd.DataFrame({str(name): list(bounds) for name, bounds in ranges.items()}))
    for name, start, end in zip(ranges, low, high, strict=True):
        if not -np.inf < start <= end < np.inf:
            raise PellucidError(f"The range of {name!r} is ({start:g}, {end:g}). Give finite (low, high) bounds.")
    spread = qmc.Sobol(len(ranges), rng=0).random(POINTS_IN_RANGES)
    spread = (spread - spread.min(0)) / np.ptp(spread, axis=0)  # so that the bounds themselves are reached
    return pd.DataFrame(low * (1 - spread) + high * spread, columns=[str(name) for name in ranges])


def _require_length(name: str, found: int, rows: int) -> None:
    if found != rows:
        raise PellucidError(f"X has {counted(rows, 'row')} but {name} has {found:,}. Give one for each row.")


def _weights(sample_weight: Any, rows: int) -> Array:
    if sample_weight is None:
        return np.ones(rows)
    weights = as_matrix(as_frame(sample_weight, "sample_weight")[0]).ravel()
    _require_length("sample_weight", len(weights), rows)
    if not (np.isfinite(weights) & (weights >= 0)).all():
        raise PellucidError("Some weights are negative, missing or infinite. Use 0 for a row that should not count.")
    return weights


def _known_errors(given: Any, rows: int) -> Array:
    sigma = as_matrix(as_frame(given, "sigma")[0]).ravel()
    sigma = np.repeat(sigma, rows) if len(sigma) == 1 else sigma
    _require_length("sigma", len(sigma), rows)
    if not (np.isfinite(sigma) & (sigma > 0)).all():
        raise PellucidError("Some values of sigma are zero, negative or missing. Give every row an error above 0.")
    return sigma


def _group_codes(groups: Any, rows: int, kept: Positions) -> Positions | None:
    if groups is None:
        return None
    codes = pd.factorize(as_frame(groups, "groups")[0].to_numpy().ravel())[0]
    _require_length("groups", len(codes), rows)
    found, codes = np.unique(codes[kept], return_inverse=True)
    if found[0] < 0 or len(found) < 2:
        raise PellucidError("The groups have a missing label or are all the same. Label every row, or give no groups.")
    return codes


def _refuse_infinities(name: str, infinite: np.ndarray, labels: pd.Index) -> None:
    if infinite.any():
        raise PellucidError(
            f"Column {name!r} is infinite in row {labels[infinite.argmax()]}. Correct the value, or remove the row."
        )
