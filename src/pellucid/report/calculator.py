"""What `scripts/calculator.js` needs to repeat a formula's `predict`, `interval` and `outside` at any point."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import product
from typing import Any

import numpy as np
from scipy import sparse

from pellucid.data.columns import Array
from pellucid.display import plain_data
from pellucid.explanation.effects import with_each_label
from pellucid.expressions.tree import Expression, Number, Symbol
from pellucid.formulas.bands import ConfidenceBand, Curve
from pellucid.formulas.decisions.coverage import FAR, FAR_FOR_LABEL, Coverage, label_codes, used_by
from pellucid.formulas.form import Form
from pellucid.formulas.formula import RANGE_MARGIN, Formula
from pellucid.numerics.envelope import LEAST_SPREAD
from pellucid.numerics.noise import t_quantile
from pellucid.report.columns import InputColumn, columns, source, used_columns
from pellucid.report.rendering import shared_digits

LEVEL = 0.95
MOST_CONSTANTS, MOST_IN_ROOTS = 3000, 20_000  # with more, there is no calculator, or no interval
MOST_COLUMNS = 30  # up to which those that only change the size of the noise get a field too


@dataclass(frozen=True, eq=False)
class Calculator:
    formulas: dict[int, Formula]  # by their place among the candidates
    start: Array  # a row of the table

    @property
    def fits(self) -> bool:
        return sum(len(each.form.constants) for each in self.formulas.values()) <= MOST_CONSTANTS

    @cached_property
    def inputs(self) -> tuple[str, ...]:
        return next(iter(self.formulas.values())).inputs

    @cached_property
    def fields(self) -> list[InputColumn]:
        *every, _ = columns(next(iter(self.formulas.values()))).values()
        needed = {name for each in self.formulas.values() for name in _needed(each)}
        return [column for column in every if column.name in needed or len(every) <= MOST_COLUMNS]

    def first_value(self, field: InputColumn) -> float:
        """A label's position, or a number that is short enough to edit."""
        value = float(field.values(self.start[None], self.inputs)[0])
        if field.labels:
            return max(value, 0)
        digits = 4 + shared_digits(next(iter(self.formulas.values())).ranges[field.name])
        return value if float(f"{value:.{digits + 2}g}") == value else float(f"{value:.{digits}g}")

    def record(self) -> dict[str, Any]:
        regions: list[dict[str, Any]] = []
        formulas = {}
        for place, formula in self.formulas.items():
            if (region := self._region(formula.evidence.coverage)) not in regions:
                regions.append(region)
            formulas[place] = self._formula(formula) | {"region": regions.index(region)}
        fields = [self._field(field) for field in self.fields]
        return plain_data({"start": self.start, "fields": fields, "formulas": formulas, "regions": regions})

    def _field(self, field: InputColumn) -> dict[str, Any]:
        places = self._places(field.inputs)
        coded = with_each_label(self.start, self.inputs, field.name)[:, places] if field.labels else None
        return {"name": field.symbol, "inputs": places, "coded": coded}

    def _formula(self, formula: Formula) -> dict[str, Any]:
        band, names = formula.evidence.band, [field.name for field in self.fields]
        noisy = (
            [source(name) for name, line in zip(self.inputs, band.noise.heights, strict=False) if line.any()]
            if band
            else []
        )
        return {
            "form": self._form(formula.form),
            "band": band and self._band(band, formula),
            "needed": [names.index(name) for name in _needed(formula)],
            "used": [names.index(column.name) for column in used_columns(formula)],
            "noisy": [place for place, name in enumerate(names) if name in noisy],
            "ranges": [
                (names.index(name), *formula.ranges[name], RANGE_MARGIN)
                for name in formula.used_inputs
                if source(name) == name and name in names and not self.fields[names.index(name)].labels
            ],
        }

    def _form(self, form: Form) -> dict[str, Any]:
        """A constant is a list of values, with the place among `labels` of the column that picks one."""
        labels = list(dict.fromkeys(form.labelled.values()))
        return {
            "tree": self._tree(form.expression, form.symbols),
            "labels": [(self._tree(each.index, ()), len(each.names)) for each in labels],
            "constants": [[form.constants[key] for key in form.keys(name)] for name in form.symbols],
            "by": [labels.index(form.labelled[name]) if name in form.labelled else None for name in form.symbols],
        }

    def _tree(self, node: Expression, constants: Sequence[str]) -> Any:
        if isinstance(node, Number):
            return float(node.value)
        if isinstance(node, Symbol):
            return (
                ["constant", constants.index(node.name)]
                if node.name in constants
                else ["input", *self._places([node.name])]
            )
        return [node.function, *(self._tree(part, constants) for part in node.arguments)]

    def _band(self, band: ConfidenceBand, formula: Formula) -> dict[str, Any] | None:
        curves = [band.own, *band.rivals]
        roots = [_roots(curve) for curve in curves]
        if None in roots:
            return None
        noise, lines = band.noise, enumerate(zip(band.noise.knots, band.noise.heights, strict=True))
        return {
            "curves": [
                {"form": self._form(curve.form), "roots": own, "t": t_quantile(LEVEL, curve.bars.freedom)}
                for curve, own in zip(curves, roots, strict=True)
            ],
            "approximate": band.approximate,
            "hasMean": formula.error_method != "none",
            "scatter": noise.quantile(LEVEL) * noise.size,
            "lines": [(place, knots, _short(heights)) for place, (knots, heights) in lines if heights.any()],
            "shift": band.shift,
            **{name: getattr(band.errors, name) for name in ("power", "floor", "skewed", "positive")},
        }

    def _region(self, coverage: Coverage) -> dict[str, Any]:
        names, by_label = [field.name for field in self.fields], []
        for column, ends in coverage.by_label.items():
            codes = label_codes(with_each_label(self.start, self.inputs, column), self.inputs, column)
            own = ends + FAR_FOR_LABEL * np.ptp(ends, axis=(0, 1)) * [[-1], [1]]
            by_label.append((names.index(column), [own[code].tolist() if code >= 0 else None for code in codes]))
        record: dict[str, Any] = {"inputs": self._places(coverage.numbers), "byLabel": by_label}
        if envelope := coverage.envelope:
            record["envelope"] = {
                "centre": envelope.centre.tolist(),
                "units": envelope.units.tolist(),
                "normals": _short(envelope.normals, 5),
                "lows": _short(envelope.lows - FAR, 5),
                "highs": _short(envelope.highs + FAR, 5),
                "axes": _short((envelope.axes / np.maximum(envelope.spreads, LEAST_SPREAD)).T, 6),
                "patches": _short(envelope.patches, 4),
                "radii": _short(envelope.radii + FAR, 4),
            }
        return record

    def _places(self, names: Sequence[str]) -> list[int]:
        return [self.inputs.index(name) for name in names]


def _needed(formula: Formula) -> list[str]:
    """The columns that it or a rival form reads."""
    band = formula.evidence.band
    forms = [formula.form, *(rival.form for rival in (band.rivals if band else ()))]
    return list(dict.fromkeys(map(source, used_by(forms, formula.inputs))))


def _roots(curve: Curve) -> list[Any] | None:
    """For each combination of labels, a triangular R such that RᵀR is the covariance of the constants that apply."""
    form, labels = curve.form, list(dict.fromkeys(curve.form.labelled.values()))
    if math.prod(len(each.names) for each in labels) * len(form.symbols) ** 2 > 2 * MOST_IN_ROOTS:
        return None
    root = sparse.csc_array(curve.bars.root) if form.is_sparse else np.nan_to_num(curve.bars.root)
    places, found = {key: place for place, key in enumerate(form.constants)}, []
    for names in product(*(each.names for each in labels)):
        keys = (f"{s}[{names[labels.index(form.labelled[s])]}]" if s in form.labelled else s for s in form.symbols)
        own = root[:, [places[key] for key in keys]]
        triangle = np.linalg.qr(own.toarray() if form.is_sparse else own, "r") if own.shape[1] else np.zeros((0, 0))
        if not np.isfinite(triangle).all():
            return None
        found.append([_short(row[place:], 12) for place, row in enumerate(triangle)])
    return found


def _short(values: Array, digits: int = 7) -> Any:
    return [_short(each, digits) if each.ndim else float(f"{each:.{digits}g}") for each in values]
