"""Loose weight matrices and biases, under the names that people and MATLAB give them."""

import re
from collections.abc import Mapping
from typing import Any

import numpy as np

from pellucid.checks import Checks
from pellucid.display import listed, quoted
from pellucid.network.graph import Graph
from pellucid.network.readers import activations, limits
from pellucid.network.readers.tracing import Tracer, Unsupported

WEIGHT = re.compile(r"(?i)(i|l|layer)?_?w(?:eights?)?(?:_?\d{1,3}){0,2}")
BIAS = re.compile(r"(?i)(layer)?_?b(?:ias(?:es)?)?(?:_?\d{1,3})?")
ACTIVATIONS = re.compile(r"(?i)act(?:ivations?)?(?:_?(?:fcn|func|function)s?)?|transfer_?(?:fcn|function)s?")
Matrices = list[tuple[str, np.ndarray]]


def has_weights(variables: Mapping[str, Any]) -> bool:
    return bool(_matrices(variables, WEIGHT) and _matrices(variables, BIAS))


def read_weights(variables: Mapping[str, Any], activation: Any) -> tuple[Graph, Checks]:
    weights, biases = _matrices(variables, WEIGHT), _matrices(variables, BIAS)
    limits.OPERATIONS.check(len(weights))
    matrices = _oriented(weights, biases)
    names = activations.for_each_layer(activation or _saved_activations(variables), len(weights), ".mat file")
    x = Tracer(matrices[0].shape[1]).input
    for matrix, (_, bias), name in zip(matrices, biases, names, strict=True):
        x = activations.named(name)(x.dense(matrix, bias.ravel()))
    layers = (
        f"{weight} and {bias} ({name})" for (weight, _), (bias, _), name in zip(weights, biases, names, strict=True)
    )
    return x.tracer.finish(x), (f"The file holds loose weights. They were read as a plain stack: {', '.join(layers)}.",)


def _matrices(variables: Mapping[str, Any], pattern: re.Pattern[str]) -> Matrices:
    """In the order of their layers: IW before LW, then by number. A cell array holds several."""
    named = {name: found for name in variables if (found := pattern.fullmatch(name))}
    matrices = []
    for name in sorted(
        named, key=lambda name: ((named[name][1] or "").lower() != "i", int(re.sub(r"\D", "", name) or 0))
    ):
        value = variables[name]
        if isinstance(value, np.ndarray) and value.dtype == object:
            matrices += [(f"{name}{{{at + 1}}}", cell) for at, cell in enumerate(value.ravel("F"))]
        else:
            matrices.append((name, value))
    return [
        (name, matrix)
        for name, matrix in matrices
        if isinstance(matrix, np.ndarray) and matrix.dtype != object and matrix.ndim == 2 and matrix.size
    ]


def _oriented(weights: Matrices, biases: Matrices) -> list[np.ndarray]:
    """With a row for each unit, as MATLAB has them. Files written from Python may have a column for each."""
    units = [bias.size for _, bias in biases]
    for matrices in ([matrix for _, matrix in weights], [matrix.T for _, matrix in weights]):
        if [len(matrix) for matrix in matrices] == units and [m.shape[1] for m in matrices[1:]] == units[:-1]:
            return matrices
    shapes = (f"{name} ({'×'.join(map(str, matrix.shape))})" for name, matrix in weights)
    raise Unsupported(f"the weights {listed(shapes)} and the biases {quoted(dict(biases))} do not make one stack")


def _saved_activations(variables: Mapping[str, Any]) -> str | list[str] | None:
    saved = next((value for name, value in variables.items() if ACTIVATIONS.fullmatch(name)), None)
    return saved if saved is None or isinstance(saved, str) else [str(name) for name in np.ravel(saved)]
