"""The .m file that genFunction writes, in its form for cells or for matrices, with samples in rows or in columns."""

import re
from collections.abc import Iterator
from typing import Any

import numpy as np

from pellucid.network.model import Model
from pellucid.network.readers.matlab.interpreter import Interpreter
from pellucid.network.readers.matlab.syntax import MatlabFunction, functions_in
from pellucid.network.readers.matlab.workspace import refused
from pellucid.network.readers.ports import feed, with_port_names
from pellucid.network.readers.tracing import TracedValue, Unsupported

SAMPLES = 2
_STATED = re.compile(r"= (?:Qx(\d{1,6})|(\d{1,6})xQ) matrix, input #")
_FIRST_STEP = re.compile(r"\bx(\d)_step1[._](?:xoffset|keep)\b|\bIW\d+_(\d)\b")


def is_function(text: str) -> bool:
    return re.search(r"^[ \t]*+function\b[^\n=]{0,200}=", text, re.MULTILINE) is not None


def read_generated(text: str) -> Model:
    refusals = []
    try:
        if re.search(r"\b(?:tapdelay|[XxAa]d)\d+ *=", text):
            raise Unsupported("it has time delays")
        functions = functions_in(text)
        for widths in _widths(text, functions[0]):
            for axis in (0, 1) if "= Qx" in text else (1, 0):
                try:
                    return _traced(functions, widths, axis)
                except Unsupported as refusal:
                    refusals.append(refusal)
        raise refusals[0]
    except Unsupported as refusal:
        raise refused(str(refusal)) from refusal


def _traced(functions: list[MatlabFunction], widths: list[int], axis: int) -> Model:
    main = functions[0]
    tracer, signals = feed((SAMPLES, [(width,) for width in widths], [axis] * len(widths)))
    in_cells = any(token.text == "iscell" for token in main.tokens)
    scope = Interpreter(functions, tracer).run(main, [np.fromiter(signals, object)[:, None]] if in_cells else signals)
    results = [scope.get(name) for name in main.results]
    outputs: list[Any] = [
        part for result in results for part in (result.flat if isinstance(result, np.ndarray) else [result])
    ]
    if not all(isinstance(output, TracedValue) and SAMPLES in output.shape for output in outputs):
        raise Unsupported("an output does not depend on the input")
    return with_port_names(tracer.finish(*outputs), main.parameters, main.results)


def _widths(text: str, main: MatlabFunction) -> Iterator[list[int]]:
    """The size of each input: as its comments state it, as its first constants have it, or one for each argument."""
    if stated := [int(rows or columns) for rows, columns in _STATED.findall(text)]:
        yield stated
    constants = {}
    for _, kind, target, *value in main.body:
        if kind == "set" and value[0][0] == "constant" and target[0] in ("name", "field"):
            name = target[1] if target[0] == "name" else f"{target[1][1]}.{target[2]}"
            constants[name] = value[0][1]
    sizes: dict[str, int] = {}
    for name, matrix in constants.items():
        if found := _FIRST_STEP.match(name):
            size = matrix.max() if name.endswith("keep") else matrix.size if found[1] else matrix.shape[1]
            sizes.setdefault(found[1] or found[2], int(size))
    if sizes:
        yield [sizes[port] for port in sorted(sizes)]
    yield [1] * len(main.parameters)
