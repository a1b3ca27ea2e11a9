"""ONNX's Where as arithmetic, in which the branch that is not taken must stay finite: zero times NaN is NaN."""

from typing import Any

import numpy as np

from pellucid.network.operations import Activation, Add, Extreme, Multiply, Operation, Scale
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported


def where(tracer: Tracer, condition: Any, chosen: Any, otherwise: Any) -> TracedValue:
    """A `condition` that depends on the input holds zeros and ones."""
    if isinstance(condition, TracedValue):
        return _gated(condition, chosen) + _gated(1 - condition, otherwise)
    finite = (chosen if isinstance(chosen, TracedValue) else otherwise).apply("sign")
    parts = [part if isinstance(part, TracedValue) else finite.scaled(0.0, 0.0, part) for part in (chosen, otherwise)]
    return TracedValue(tracer, np.where(*tracer.broadcast(condition, *(part.labels for part in parts))))


def _gated(gate: TracedValue, branch: Any) -> TracedValue:
    """`gate * branch`. Where the gate is shut, the branch's logarithms, roots and exponentials are taken of one."""
    if not isinstance(branch, TracedValue):
        if not np.isfinite(branch).all():
            raise Unsupported("one of its branches is not a finite number")
        return gate * branch
    tracer = gate.tracer
    labels, gates = tracer.broadcast(branch.labels, gate.labels)
    positions = TracedValue(tracer, labels).by_row()
    end, opening = (tracer.value(part.ravel()[positions]) for part in (labels, gates))
    is_open, renewed = TracedValue(tracer, tracer.labels(opening)), dict[int, int]()
    for value in sorted(_made_in_place(tracer, end) - _made_in_place(tracer, opening)):
        step = tracer.steps[value]
        sources = tuple(renewed.get(source, source) for source in step.sources)
        if _may_fail(step.operation):
            sources = (tracer.value((is_open * TracedValue(tracer, tracer.labels(sources[0])) + (1 - is_open)).labels),)
        if sources != step.sources:
            renewed[value] = tracer.add(step.operation, *sources)
    product = np.empty(labels.size, dtype=np.int64)
    product[positions] = tracer.labels(tracer.add(Multiply(), opening, renewed.get(end, end)))
    return TracedValue(tracer, product.reshape(labels.shape))


def _made_in_place(tracer: Tracer, end: int) -> set[int]:
    """The values that lead to `end` by steps which keep each column in its place."""
    found, waiting = set(), [end]
    while waiting:
        step = tracer.steps.get(value := waiting.pop())
        if value not in found and step and isinstance(step.operation, Activation | Scale | Add | Multiply | Extreme):
            tracer.numbers.spend(10)
            found.add(value)
            waiting += step.sources
    return found


def _may_fail(operation: Operation) -> bool:
    match operation:
        case Activation("power", exponent):
            return exponent < 0 or not exponent.is_integer()
        case Activation(name):
            return name in ("log", "exp")
    return False
