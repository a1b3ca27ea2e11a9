"""A formula's own file: JSON that holds all that the formula says, and none of the rows. See docs/formats.md."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any, NoReturn

import numpy as np
from scipy import sparse

from pellucid.checks import Checks, checks_from_json, checks_to_json
from pellucid.data.categories import described, restored
from pellucid.data.columns import Array
from pellucid.data.labels import label_sources
from pellucid.display import plain_data
from pellucid.errors import PellucidError
from pellucid.expressions.parser import parse
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Expression, symbols
from pellucid.files import PathLike, as_path, write_atomically
from pellucid.formulas.bands import ConfidenceBand, Curve
from pellucid.formulas.decisions.coverage import Coverage
from pellucid.formulas.form import Form, Labels, Parameter
from pellucid.formulas.formula import Formula, Formulas
from pellucid.formulas.label_tests import LabelTest
from pellucid.formulas.profiles import usual_limits
from pellucid.formulas.terms import FormulaTerm, terms_of
from pellucid.formulas.uncertainty import ErrorBars
from pellucid.numerics.envelope import Envelope
from pellucid.numerics.error_model import ErrorModel
from pellucid.numerics.noise import Noise
from pellucid.numerics.scores import Score

FORMAT = 2
KIND = "pellucid formula"
MOST_BYTES = 256 * 2**20  # an output of a large table takes about 4 MB
PLAIN = ("target", "source", "inputs_named", "approximate")


@dataclass(frozen=True, eq=False)
class SavedEvidence:
    typical: Array
    score: Score
    dof: float
    bars: ErrorBars
    determined: np.ndarray
    limits: Array
    label_tests: tuple[LabelTest, ...]
    coverage: Coverage
    band: ConfidenceBand | None
    checks: Checks
    printed: Expression
    terms: tuple[FormulaTerm, ...]
    candidates: tuple[Formula | None, ...]

    @property
    def task(self) -> NoReturn:
        raise PellucidError("A saved formula does not hold its rows. Fit its form to them again with fit_form.")

    def kernel(self) -> NoReturn:
        raise self.task

    def smoother(self) -> NoReturn:
        raise self.task


def save_formula(formula: Formula | Formulas, path: PathLike) -> None:
    each = [formula] if isinstance(formula, Formula) else list(formula.values())
    record = {"kind": KIND, "format": FORMAT, "outputs": list(map(_record, each))}
    if isinstance(formula, Formulas):
        record["checks"] = checks_to_json(formula.checks)
    content = json.dumps(plain_data(record)).encode()
    if len(content) > MOST_BYTES:
        raise PellucidError(
            f"The file would be over {MOST_BYTES // 2**20} MB, and would not open. Save each output in its own."
        )
    write_atomically(path, content)


def load_formula(path: PathLike) -> Formula | Formulas:
    """Open a file that `Formula.save` wrote. It holds only numbers and text, and runs no code."""
    file = as_path(path)
    try:
        if file.stat().st_size > MOST_BYTES:
            raise ValueError(f"it is larger than the limit of {MOST_BYTES // 2**20} MB")
        record = json.loads(file.read_bytes())
        if record.get("kind") != KIND:
            raise ValueError("it is not marked as one")
        if record["format"] <= FORMAT:
            each = {output["target"]: _formula(output) for output in record["outputs"]}
            return (
                Formulas(each, checks_from_json(record["checks"])) if "checks" in record else next(iter(each.values()))
            )
    except OSError as error:
        raise PellucidError(f"Cannot read {str(path)!r}: {error.strerror}. Check the file's name.") from error
    except (UnicodeDecodeError, json.JSONDecodeError) as error:
        raise PellucidError(
            f"{str(path)!r} is not a saved formula, or is cut short. Give a file from Formula.save or --save."
        ) from error
    except (
        AttributeError,
        ArithmeticError,
        LookupError,
        RecursionError,
        StopIteration,
        TypeError,
        ValueError,
    ) as error:
        raise PellucidError(
            f"{str(path)!r} is not a saved formula ({error}). Give a file from Formula.save."
        ) from error
    raise PellucidError(f"This file has format {record['format']}, from a later pellucid. Upgrade pellucid to open it.")


def _record(formula: Formula, with_candidates: bool = True) -> dict[str, Any]:
    evidence = formula.evidence
    return {
        **{name: getattr(formula, name) for name in PLAIN},
        "dof": evidence.dof,
        "printed": text(formula.printed),
        **_curve_record(Curve(formula.form, evidence.bars)),
        "terms": [vars(term) | {"expression": text(term.expression)} for term in evidence.terms],
        "determined": evidence.determined,
        "limits": _open_ended(evidence.limits),
        "label_tests": list(map(vars, evidence.label_tests)),
        "ranges": formula.ranges,
        "coverage": asdict(evidence.coverage),
        "units": formula.units,
        "cells": formula.cells,
        "indicators": described(formula.inputs),
        "typical": evidence.typical,
        "score": asdict(formula.score),
        "checks": checks_to_json(formula.checks),
        "band": evidence.band and _band_record(evidence.band),
        "candidates": [other and _record(other, False) for other in evidence.candidates] if with_candidates else [],
    }


def _formula(record: Mapping[str, Any]) -> Formula:
    inputs = restored(list(record["ranges"]), record["indicators"])
    own, bounds = _curve(record, inputs), record["ranges"].values()
    determined = np.array(record["determined"], dtype=bool).reshape(len(own.form.constants))
    limits = record["limits"] if "limits" in record else usual_limits(own.form, own.bars, determined)
    band = record["band"] and _band(record["band"], own, inputs, record["approximate"])
    forms = [own.form, *(rival.form for rival in (band.rivals if band else ()))]
    printed = parse(record["printed"], [*inputs, *own.form.parameters], max_exponent=1e7)
    evidence = SavedEvidence(
        typical=_numbers(record["typical"]).reshape(len(inputs)),
        score=Score(**_numeric(record["score"])),
        dof=record["dof"],
        bars=own.bars,
        determined=determined,
        limits=_numbers(limits).reshape(len(determined), 2),
        label_tests=tuple(map(_label_test, record.get("label_tests", ()))),
        coverage=_coverage(record["coverage"], inputs) if "coverage" in record else Coverage.of_ranges(inputs, forms),
        band=band,
        checks=checks_from_json(record["checks"]),
        printed=printed,
        terms=_terms(record, own.form, printed, inputs),
        candidates=tuple(other and _formula(other) for other in record["candidates"] or [None]),
    )
    return Formula(
        **{name: record[name] for name in PLAIN},
        inputs=inputs,
        ranges={name: (float(low), float(high)) for name, (low, high) in zip(inputs, bounds, strict=True)},
        form=own.form,
        evidence=evidence,
        units={name: str(unit) for name, unit in record.get("units", {}).items()},
        cells={name: str(cell) for name, cell in record.get("cells", {}).items()},
    )


def _open_ended(limits: Array) -> list[list[float | str]]:
    """JSON has no infinity, and null already stands for unknown."""
    return [[str(end) if np.isinf(end) else end for end in pair] for pair in limits.tolist()]


def _coverage(record: Mapping[str, Any], inputs: tuple[str, ...]) -> Coverage:
    numbers, flags = (tuple(inputs[inputs.index(name)] for name in record[key]) for key in ("numbers", "flags"))
    ranges = {
        column: _numbers(ends).reshape(len(label_sources(inputs)[column][0].labels), 2, len(numbers))
        for column, ends in record["by_label"].items()
    }
    envelope = None
    if record["envelope"]:
        envelope = Envelope(**_numeric(record["envelope"]))
        envelope.margins(np.zeros((1, len(numbers))))  # fails now if the shapes disagree
    return Coverage(numbers, flags, envelope, ranges)


def _label_test(record: Mapping[str, Any]) -> LabelTest:
    statistic, chance = _numbers([record["statistic"], record["p_value"]]).tolist()
    return LabelTest(str(record["constant"]), str(record["column"]), statistic, int(record["dof"]), chance)


def _terms(
    record: Mapping[str, Any], form: Form, printed: Expression, inputs: tuple[str, ...]
) -> tuple[FormulaTerm, ...]:
    """Format 1 has none, so they are judged at points that fill the ranges."""
    if "terms" not in record:
        low, high = _numbers(list(record["ranges"].values())).T
        x = np.random.default_rng(0).uniform(low, high, (500, len(inputs)))
        return terms_of(
            form, printed, np.where([name in record["indicators"] for name in inputs], x.round(), x), inputs
        )
    names = [*inputs, *form.parameters]
    return tuple(
        FormulaTerm(
            parse(term["expression"], names, 1e7), tuple(term["inputs"]), str(term["shape"]), float(term["share"])
        )
        for term in record["terms"]
    )


def _band_record(band: ConfidenceBand) -> dict[str, Any]:
    rivals = list(map(_curve_record, band.rivals))
    return {"rivals": rivals, "noise": asdict(band.noise), "errors": asdict(band.errors), "shift": band.shift}


def _band(record: Mapping[str, Any], own: Curve, inputs: tuple[str, ...], approximate: bool) -> ConfidenceBand:
    rivals, noise = tuple(_curve(rival, inputs) for rival in record["rivals"]), Noise(**_numeric(record["noise"]))
    errors = ErrorModel(**_numeric(record.get("errors", {})))
    return ConfidenceBand(own, rivals, noise, approximate, errors, float(record.get("shift", 0)))


def _curve_record(curve: Curve) -> dict[str, Any]:
    form, root = curve.form, curve.bars.root
    if sparse.issparse(root):
        root = {"rows": root.shape[0], "places": np.array(root.tocoo().coords), "values": root.tocoo().data}
    return {
        "form": text(form.expression),
        "name": form.name,
        "constants": form.constants,
        "parameters": {name: _parameter_record(parameter) for name, parameter in form.parameters.items()},
        "errors": {"root": root, "freedom": float(curve.bars.freedom), "method": curve.bars.method},
    }


def _curve(record: Mapping[str, Any], inputs: tuple[str, ...]) -> Curve:
    constants = {name: float(value) for name, value in record["constants"].items()}
    parameters = {name: _parameter(facts, inputs) for name, facts in record.get("parameters", {}).items()}
    expression, errors = parse(record["form"], [*inputs, *constants, *parameters]), record["errors"]
    form = Form(expression, constants, parameters, record.get("name"))
    if not all(set(form.keys(name)) <= constants.keys() for name in set(symbols(expression)) - set(inputs)):
        raise ValueError("its form has a name that is neither an input nor a constant")
    if isinstance(root := errors["root"], dict):
        shape = min(int(root["rows"]), len(constants)), len(constants)
        root = sparse.csr_array((_numbers(root["values"]), tuple(np.array(root["places"], np.intp))), shape)
    else:
        root = _numbers(root).reshape(len(root), len(constants))
    bars = ErrorBars(root, float(errors["freedom"]), str(errors["method"]))
    return Curve(form, bars)


def _parameter_record(parameter: Parameter) -> dict[str, Any]:
    labels = parameter.labels
    return vars(parameter) | {"labels": labels and vars(labels) | {"index": text(labels.index)}}


def _parameter(record: Mapping[str, Any], inputs: tuple[str, ...]) -> Parameter:
    facts = {key: value for key, value in record.items() if value is not None}  # as JSON has it for an infinite bound
    if labels := facts.get("labels"):
        facts["labels"] = Labels(
            str(labels["column"]), tuple(map(str, labels["names"])), parse(labels["index"], inputs)
        )
    if prior := facts.get("prior"):
        facts["prior"] = float(prior[0]), tuple(map(float, prior[1]))
    return Parameter(**facts)


def _numbers(values: Any) -> np.ndarray:
    return np.array(values, dtype=np.float64)


def _numeric(record: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value if isinstance(value, int | float) else _numbers(value)[()] for name, value in record.items()}
