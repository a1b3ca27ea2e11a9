"""An expression's values and slopes on NumPy arrays. Where it is undefined they are NaN, without a warning."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.tree import Expression, Number, Symbol


def evaluate(expression: Expression, values: Mapping[str, Any], rows: int) -> Array:
    """Shape (rows,). `values` holds a number or a column for every symbol."""
    return differentiate(expression, values, rows, ())[0]


def differentiate(
    expression: Expression, values: Mapping[str, Any], rows: int | tuple[int, ...], names: Sequence[str]
) -> tuple[Array, Array]:
    """The values, shape (rows,), and their slopes in the named symbols, shape (rows, names). `rows` may be a shape."""
    with np.errstate(all="ignore"):
        result, slopes = _forward(expression, values, frozenset(names))
    result = np.broadcast_to(result, rows).copy()
    jacobian = np.zeros((*result.shape, len(names)), order="F")
    for index, name in enumerate(names):
        jacobian[..., index] = slopes.get(name, 0.0)
    return result, jacobian


def _forward(node: Expression, values: Mapping[str, Any], names: frozenset[str]) -> tuple[Any, dict[str, Any]]:
    if isinstance(node, Number):
        return np.float64(node.value), {}
    if isinstance(node, Symbol):
        return np.asarray(values[node.name], dtype=np.float64), {node.name: 1.0} if node.name in names else {}
    function = FUNCTIONS[node.function]
    below = [_forward(argument, values, names) for argument in node.arguments]
    arguments = [value for value, _ in below]
    result = function.value(*arguments)
    slopes: dict[str, Any] = {}
    if any(inner for _, inner in below):
        for outer, (_, inner) in zip(function.slopes(result, *arguments), below, strict=True):
            for name, slope in inner.items():
                # A branch that is not taken may be undefined.
                term = np.where(outer == 0, 0.0, outer * slope) if node.function == "where" else outer * slope
                slopes[name] = slopes[name] + term if name in slopes else term
    return result, slopes
