"""Array code in, Graph out: what the readers of all frameworks share.

A TracedValue stands for an array computed from a few rows of input. In place of numbers it holds labels, which say
which row and which column of the graph each element is. Reshaping, slicing and joining are therefore done by NumPy
on the labels, and add nothing to the graph. Arithmetic adds a step, once the labels show that all rows are
treated alike and none is mixed with another.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from pellucid.errors import PellucidError
from pellucid.network.graph import Graph, GraphBuilder
from pellucid.network.operations import (
    Activation,
    Add,
    Concatenate,
    Dense,
    Extreme,
    Multiply,
    Operation,
    Scale,
    Select,
    Step,
)
from pellucid.network.readers import limits
from pellucid.network.readers.ties import tied
from pellucid.numerics.blocks import tensor


class Unsupported(PellucidError):
    """Something that a Graph cannot hold. The reader adds which layer it was, and what to do."""


class Tracer:
    """Builds a Graph from what is done to `input`. A label is `column * rows + row`, over the columns of all values."""

    def __init__(self, width: int, rows: int = 2) -> None:
        self.rows = rows
        self.numbers, self.operations = limits.ReadingBudget(limits.NUMBERS), limits.ReadingBudget(limits.OPERATIONS)
        self.numbers.spend(rows * width)
        limits.WIDTH.check(width)
        if min(width, rows) < 1:
            raise Unsupported("it has no inputs")
        self._builder = GraphBuilder(width)
        self._starts = np.zeros(limits.OPERATIONS.most + 1, dtype=np.int64)  # the first column of each value
        self.steps: dict[int, Step] = {}  # by the value that each makes
        self.may_be_undefined = False  # whether some step can give NaN for a finite input
        self.input = TracedValue(self, self.labels(0))

    def finish(self, *outputs: "TracedValue") -> Graph:
        if not outputs or not all(isinstance(output, TracedValue) for output in outputs):
            raise Unsupported("an output does not depend on the input")
        labels = np.hstack([output.labels.ravel()[output.by_row()] for output in outputs])
        return tied(self._builder.finish(self.value(labels)))

    def labels(self, value: int) -> np.ndarray:
        columns = self._starts[value] + np.arange(self._builder.widths[value])
        return columns * self.rows + np.arange(self.rows)[:, None]

    def add(self, operation: Operation, *sources: int) -> int:
        value = self._builder.add(operation, *sources)
        limits.OPERATIONS.check(value)
        self._starts[value] = self._starts[value - 1] + self._builder.widths[value - 1]
        limits.WIDTH.check(self._builder.widths[value])
        self.numbers.spend(self.rows * self._builder.widths[value])
        self.may_be_undefined |= isinstance(operation, Activation) and operation.name in ("log", "power")
        self.steps[value] = Step(operation, sources)
        return value

    def value(self, labels: np.ndarray) -> int:
        """The value of the graph that holds these labels, which have shape (rows, width)."""
        limits.WIDTH.check(labels.shape[1])
        if not labels.size or (labels != labels[:1] // self.rows * self.rows + np.arange(self.rows)[:, None]).any():
            raise Unsupported("it mixes one row of the table with another")
        columns, parts = labels[0] // self.rows, []
        owners = np.searchsorted(self._starts[: len(self._builder.widths)], columns, "right") - 1
        edges = [0, *(np.flatnonzero(owners[1:] != owners[:-1]) + 1).tolist(), len(columns)]
        for start, end in pairwise(edges):
            value = int(owners[start])
            chosen = columns[start:end] - self._starts[value]
            whole = len(chosen) == self._builder.widths[value] and (chosen == np.arange(len(chosen))).all()
            parts.append(value if whole else self.add(Select(tuple(chosen.tolist())), value))
        return parts[0] if len(parts) == 1 else self.add(Concatenate(), *parts)

    def with_bias(self, value: int, bias: np.ndarray) -> int:
        """The trained layer that made `value`, now with a bias. It may have been applied at several positions."""
        match self.steps.get(value):
            case Step(Dense(bias=None, trained=True) as layer, sources):
                return self.add(replace(layer, bias=tensor(bias)), *sources)
            case Step(Concatenate(), sources) if all(sources):
                first, *others = {self.steps[source].operation for source in sources}
                if isinstance(first, Dense) and not others and np.ptp(bias.reshape(len(sources), -1), 0).max() == 0:
                    return self.add(Concatenate(), *(self.with_bias(use, bias[: len(first.weight)]) for use in sources))
        raise Unsupported("it follows no layer that lacks a bias")

    def broadcast(self, *arrays: Any) -> Sequence[np.ndarray]:
        self.numbers.spend(math.prod(np.broadcast_shapes(*map(np.shape, arrays))))
        return np.broadcast_arrays(*arrays)


@dataclass(frozen=True, eq=False)
class TracedValue:
    """Arithmetic and indexing follow NumPy. The other operand is a TracedValue or a constant."""

    tracer: Tracer
    labels: np.ndarray
    __array_ufunc__ = None  # so that `array * signal` is left to the signal

    @property
    def shape(self) -> tuple[int, ...]:
        return self.labels.shape

    @property
    def ndim(self) -> int:
        return self.labels.ndim

    def by_row(self) -> np.ndarray:
        """The flat positions of each row's elements, shape (rows, width)."""
        rows = self.tracer.rows
        if self.labels.size % rows:
            raise Unsupported("it mixes one row of the table with another")
        return np.argsort(self.labels.ravel() % rows, kind="stable").reshape(rows, -1)

    def moved(self, move: Callable[[np.ndarray], np.ndarray]) -> "TracedValue":
        return TracedValue(self.tracer, np.asarray(move(self.labels)))

    def reshape(self, *shape: Any) -> "TracedValue":
        return self.moved(lambda labels: labels.reshape(*shape))

    def __getitem__(self, index: Any) -> "TracedValue":
        return self.moved(lambda labels: labels[index])

    def apply(self, name: str, parameter: float = 0.0) -> "TracedValue":
        return self._each([self], [], lambda values, _: self.tracer.add(Activation(name, float(parameter)), *values))

    def apply_each(self, name: str, parameters: Any, idle: float) -> "TracedValue":
        """`apply` with a parameter for each element. Where that is `idle`, the function changes nothing."""
        tracer = self.tracer

        def step(values: list[int], constants: list[np.ndarray]) -> int:
            labels = tracer.labels(values[0])
            for parameter in np.setdiff1d(constants[0], [idle]):
                same = np.isclose(constants[0], parameter, 0, 0, equal_nan=True)
                labels[:, same] = TracedValue(tracer, labels[:, same]).apply(name, parameter).labels
            return tracer.value(labels)

        return self._each([self], [parameters], step)

    def scaled(self, centre: Any = 0.0, factor: Any = 1.0, shift: Any = 0.0) -> "TracedValue":
        """`(self - centre) * factor + shift`, as one fixed step."""
        return self._each(
            [self], [centre, factor, shift], lambda values, parts: self.tracer.add(Scale(*map(tensor, parts)), *values)
        )

    def biased(self, bias: Any) -> "TracedValue | None":
        """`self + bias` with the bias inside the layer that made this signal. None if it has no room for one."""
        try:
            return self._each([self], [bias], lambda values, parts: self.tracer.with_bias(values[0], parts[0]))
        except Unsupported:
            return None

    def dense(self, weight: Any, bias: Any = None, trained: bool = True) -> "TracedValue":
        """`self @ weight.T + bias`, over the last axis."""
        tracer, (units, width) = self.tracer, np.shape(weight)
        if self.shape[-1:] != (width,):
            raise Unsupported(f"its weights take {width} values, but it is given {math.prod(self.shape[-1:])}")
        vectors = self.labels.reshape(-1, width)
        positions = TracedValue(tracer, vectors[:, 0]).by_row()
        tracer.numbers.spend(units * width * positions.shape[1])
        layer = Dense(tensor(weight), None if bias is None else tensor(bias), trained)
        labels = np.empty((len(vectors), units), dtype=np.int64)
        for same_place in positions.T:
            labels[same_place] = tracer.labels(tracer.add(layer, tracer.value(vectors[same_place])))
        return TracedValue(tracer, labels.reshape(*self.shape[:-1], units))

    def summed(self, axes: Sequence[int], keep: bool = False, mean: bool = False) -> "TracedValue":
        count = math.prod(self.shape[axis] for axis in axes)
        last = self.moved(lambda labels: np.moveaxis(labels, axes, range(-len(axes), 0)))
        flat = last.reshape(*last.shape[: self.ndim - len(axes)], count)
        total = flat.dense(np.full((1, count), 1 / count if mean else 1.0), trained=False)[..., 0]
        return total.moved(lambda labels: np.expand_dims(labels, tuple(axes))) if keep else total

    def __add__(self, other: Any) -> "TracedValue":
        return self._combined(Add(), other) if isinstance(other, TracedValue) else self.scaled(shift=other)

    def __mul__(self, other: Any) -> "TracedValue":
        return self._combined(Multiply(), other) if isinstance(other, TracedValue) else self.scaled(factor=other)

    __radd__, __rmul__ = __add__, __mul__

    def __neg__(self) -> "TracedValue":
        return self.scaled(factor=-1.0)

    def __sub__(self, other: Any) -> "TracedValue":
        return self + -other if isinstance(other, TracedValue) else self.scaled(centre=other)

    def __rsub__(self, other: Any) -> "TracedValue":
        return self.scaled(centre=other, factor=-1.0)

    def __truediv__(self, other: Any) -> "TracedValue":
        return self * (other**-1 if isinstance(other, TracedValue) else 1 / np.asarray(other, dtype=np.float64))

    def __rtruediv__(self, other: Any) -> "TracedValue":
        return self**-1 * other

    def __pow__(self, exponent: Any) -> "TracedValue":
        if isinstance(exponent, TracedValue):
            raise Unsupported("its exponent depends on the input")
        return self.apply_each("power", exponent, idle=1)

    def __rpow__(self, base: Any) -> "TracedValue":
        if np.any(np.less_equal(base, 0)):
            raise Unsupported("its base is not positive")
        return (self * np.log(base)).apply("exp")

    def extreme(self, other: "TracedValue", largest: bool) -> "TracedValue":
        return self._combined(Extreme(largest), other)

    def _combined(self, operation: Operation, other: "TracedValue") -> "TracedValue":
        return self._each([self, other], [], lambda values, _: self.tracer.add(operation, *values))

    def _each(
        self, signals: list["TracedValue"], constants: list[Any], step: Callable[[list[int], list[np.ndarray]], int]
    ) -> "TracedValue":
        """An elementwise step, from the values that hold the signals and the constants of one row."""
        tracer = self.tracer
        if any(isinstance(constant, TracedValue) for constant in constants):
            raise Unsupported("its settings depend on the input")
        arrays = tracer.broadcast(*(signal.labels for signal in signals), *constants)
        positions = TracedValue(tracer, arrays[0]).by_row()
        tables = [array.ravel()[positions] for array in arrays]
        fixed = tables[len(signals) :]
        if any(((table != table[0]) & ~np.isnan(table)).any() for table in fixed):
            raise Unsupported("it treats the rows of the table differently")
        value = step([tracer.value(table) for table in tables[: len(signals)]], [table[0] for table in fixed])
        labels = np.empty(positions.size, dtype=np.int64)
        labels[positions] = tracer.labels(value)
        return TracedValue(tracer, labels.reshape(arrays[0].shape))


def joined(parts: Sequence[Any], axis: int = -1) -> TracedValue:
    """Signals side by side. Constants may stand among them, such as a column of ones."""
    first = next(part for part in parts if isinstance(part, TracedValue))
    first.tracer.numbers.spend(sum(math.prod(part.shape) for part in parts))
    column = first.moved(lambda labels: labels.take([0], axis))
    signals = [part if isinstance(part, TracedValue) else column.scaled(factor=0.0, shift=part) for part in parts]
    return TracedValue(first.tracer, np.concatenate([signal.labels for signal in signals], axis))
