"""`compile_relu`: from what the user gives to a checked expression and box, and on to a network."""

import math
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from decimal import ROUND_CEILING, Context
from numbers import Integral, Real
from typing import Any

import numpy as np

from pellucid.display import quoted
from pellucid.errors import PellucidError, require_choice
from pellucid.expressions.intervals import bounded_and_seen, enclose, find_singularity
from pellucid.expressions.parser import parse_equation
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Expression, Number, substitute, symbols
from pellucid.numerics.torch_state import in_default_state
from pellucid.relu.budget import NetworkDesign, design
from pellucid.relu.cells import gated_cells
from pellucid.relu.labels import Box, as_cases, label_inputs, sampled_values, settled
from pellucid.relu.limits import MAX_UNITS, beyond_float64
from pellucid.relu.lowering import undefined
from pellucid.relu.model import CompiledNetwork, graph_of, size_check

METHODS = ("deep", "shallow", "li")
DEFAULT_SHARE = 1e-3  # of the range of the formula's values


@in_default_state
def compile_relu(
    formula: Any,
    domain: Mapping[str, tuple[float, float]] | None = None,
    tolerance: float | None = None,
    *,
    method: str = "deep",
    max_units: int = MAX_UNITS,
) -> CompiledNetwork:
    """A ReLU network that is proven to stay within `tolerance` of a formula on a box. Nothing is trained.

    formula:   text, a SymPy expression or a Formula.
    domain:    `(low, high)` for each input, in the order that the network takes them. A Formula has its own ranges.
    tolerance: the greatest absolute error. By default a thousandth of the range of the formula's values.
    method:    "deep" for the fewest units, "shallow" for few layers, or "li" for the gated cells of Li (2020).

    >>> net = compile_relu("m*a", {"m": (5, 10), "a": (3, 8)}, tolerance=1e-4)
    >>> net.units, net.error_bound <= 1e-4
    (16, True)
    """
    require_choice("method", method, METHODS)
    if tolerance is not None and not (isinstance(tolerance, Real) and 0 < float(tolerance) < math.inf):
        raise PellucidError(f"tolerance={tolerance!r} is not a positive number. Give the greatest error to allow.")
    if not isinstance(max_units, Integral) or max_units < 1:
        raise PellucidError(f"max_units={max_units!r} is not a positive whole number. Give the most units to allow.")
    target, expression, box = _problem(formula, domain)
    fixed = {name: Number(low) for name, (low, high) in box.items() if low == high}
    expression = settled(substitute(expression, fixed))
    if not label_inputs(expression) and (singularity := find_singularity(expression, box)):
        raise undefined(singularity)
    try:
        with np.errstate(all="ignore"):
            tolerance = _default_tolerance(expression, box) if tolerance is None else float(tolerance)
            found = _designed(expression, box, tolerance, method, max_units)
    except (OverflowError, ZeroDivisionError) as error:  # a weight would lie outside the range of float64
        raise beyond_float64() from error
    return CompiledNetwork.of(
        graph_of(found.layers),
        inputs=tuple(box),
        outputs=(target or ("output" if "y" in box else "y"),),
        outputs_named=target is not None,
        ranges=box,
        checks=_checks(found),
        error_bound=found.error_bound,
        bands=found.bands,
        layers=found.layers,
    )


def _designed(expression: Expression, box: Box, tolerance: float, method: str, max_units: int) -> NetworkDesign:
    labels = label_inputs(expression)
    if method != "li" and not labels:
        return design(expression, box, tolerance, method == "shallow", max_units)
    if method != "li":
        with suppress(PellucidError):  # one label's constant beside another's may make a pole that neither has
            return design(expression, box, tolerance, method == "shallow", max_units)
    cases = as_cases(expression, box)
    if labels and (singularity := find_singularity(cases, box)):
        raise undefined(singularity)
    found = (
        gated_cells(cases, box, tolerance, max_units)
        if method == "li"
        else _designed(cases, box, tolerance, method, max_units)
    )
    return replace(found, bands=tuple(band for band in found.bands if not labels.issuperset(symbols(band.quantity))))


def _problem(formula: Any, domain: Any) -> tuple[str | None, Expression, dict[str, tuple[float, float]]]:
    if not isinstance(domain, Mapping | None):
        raise PellucidError("The domain is a range for each name. Give it as in {'x': (0, 1)}.")
    ranges = {str(name): ends for name, ends in (domain or {}).items()}
    if isinstance(formula, str):
        target, expression = parse_equation(formula, ranges)
    elif isinstance(getattr(formula, "numeric", None), Expression):
        target, expression = formula.target, formula.numeric
        if not ranges.keys() >= set(formula.inputs):
            if unknown := [name for name in ranges if name not in formula.inputs]:
                raise PellucidError(f"The formula has no input {quoted(unknown)}. Use {quoted(formula.inputs)}.")
            ranges = {name: formula.ranges[name] for name in formula.inputs} | ranges
    else:
        target, expression = None, _from_object(formula)
    if missing := [name for name in symbols(expression) if name not in ranges]:
        hint = " For Euler's number write exp(1)." if {"e", "E"} & set(missing) else ""
        raise PellucidError(
            f"There is no range for {quoted(missing)}. Give each name its lowest and highest value.{hint}"
        )
    if not ranges:
        raise PellucidError("A network needs at least one input. Give a range for one, even if the formula ignores it.")
    return target, expression, {name: _range(name, ends) for name, ends in ranges.items()}


def _from_object(formula: Any) -> Expression:
    import sympy

    from pellucid.expressions.symbolic import from_sympy

    if isinstance(formula, Expression):
        return formula
    if isinstance(formula, Real | sympy.Expr):
        return from_sympy(formula if isinstance(formula, sympy.Expr) else sympy.Float(float(formula)))
    raise PellucidError(
        f"Cannot compile a {type(formula).__name__}. Give formula text, a SymPy expression, or one output's Formula."
    )


def _range(name: str, ends: Any) -> tuple[float, float]:
    try:
        low, high = map(float, () if isinstance(ends, str) else ends)
    except (TypeError, ValueError, OverflowError):
        low = high = math.nan
    if not 0 <= high - low < math.inf:
        raise PellucidError(f"The range of {name!r} is {ends!r}. Give two finite numbers, the lower one first.")
    return low, high


def _default_tolerance(expression: Expression, box: Box) -> float:
    """From values that the formula takes: where terms cancel, its proven bounds can be far wider."""
    if label_inputs(expression):
        values = sampled_values(expression, box)
        return float(f"{DEFAULT_SHARE * np.ptp(values[np.isfinite(values)]):.0e}") or DEFAULT_SHARE
    bounds, seen = bounded_and_seen(expression, box, rounds=10)
    rounding = np.ptp(enclose(expression, {name: (ends[0], ends[0]) for name, ends in box.items()}))
    least = max(1e-10 * seen.magnitude, 100 * rounding)
    spread = np.ptp(seen if np.ptp(seen) > least else bounds)  # the bounds only for a constant in disguise
    if not np.isfinite(spread):
        raise PellucidError("The range of the formula's values is not clear enough to set a tolerance. Give one.")
    return float(f"{max(DEFAULT_SHARE * spread, least):.0e}") or DEFAULT_SHARE


def _checks(found: NetworkDesign) -> tuple[str, ...]:
    def rounded_up(value: float) -> str:
        return f"{float(Context(3, ROUND_CEILING).create_decimal(repr(value))):.3g}"

    return (
        size_check(found.layers),
        f"Within its ranges and in float64, its error is proven to be at most {rounded_up(found.error_bound)}.",
        *(
            f"The bound does not hold across a jump, where abs({text(band.quantity)}) < {rounded_up(band.width)}."
            for band in found.bands
        ),
    )
