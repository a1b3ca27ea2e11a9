"""Follows parsed MATLAB on Signals, which turns it into a Graph. It knows arithmetic, and nothing with an effect."""

import math
import operator
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from typing import Any

import numpy as np

from pellucid.network.readers import activations, layers, limits
from pellucid.network.readers.matlab import processing
from pellucid.network.readers.matlab.objects import transferred
from pellucid.network.readers.matlab.syntax import MatlabFunction, Node
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported, joined
from pellucid.numerics.blocks import tensor

Scope = dict[str, Any]
ARITHMETIC: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(["+", "plus"], operator.add),
    **dict.fromkeys(["-", "minus"], operator.sub),
    **dict.fromkeys([".*", "times"], operator.mul),
    **dict.fromkeys(["./", "rdivide"], operator.truediv),
    **dict.fromkeys([".^", "power"], operator.pow),
}
ELEMENTWISE = "exp", "log", "log10", "log2", "sqrt", "abs", "tanh", "sin", "cos"
WEIGHTS = re.compile(r"[IL]W\d")


class Interpreter:
    def __init__(self, functions: list[MatlabFunction], tracer: Tracer) -> None:
        self.functions, self.tracer, self.depth = {function.name: function for function in functions}, tracer, 0

    def run(self, function: MatlabFunction, arguments: list[Any]) -> Scope:
        """The function's variables when it ends."""
        scope = dict(zip(function.parameters, arguments, strict=False))
        self.depth += 1
        try:
            limits.NESTING.check(self.depth)
            self._block(function.body, scope)
        finally:
            self.depth -= 1
        return scope

    def _block(self, statements: list[Node], scope: Scope) -> None:
        for line, *statement in statements:
            match statement:
                case "if", condition, chosen, otherwise:
                    self._block(chosen if self._line(line, _is_true, condition, scope) else otherwise, scope)
                case "for", target, values, body:
                    self._assign(target, self._line(line, _only_step, values, scope), scope)
                    self._block(body, scope)
                case "set", target, value:
                    self._line(line, lambda result, target=target: self._assign(target, result, scope), value, scope)

    def _line(self, line: int, use: Callable[..., Any], node: Node, scope: Scope) -> Any:
        try:
            return use(self._value(node, scope))
        except limits.TooLarge:
            raise
        except Unsupported as refusal:
            raise refusal if "line " in str(refusal) else Unsupported(f"in line {line}, {refusal}") from None
        except (ValueError, TypeError, LookupError, AttributeError) as error:
            raise Unsupported(f"the values in line {line} do not fit together") from error

    def _assign(self, target: Node, value: Any, scope: Scope) -> None:
        match target:
            case "name", name:
                scope[name] = value
            case "field", ("name", name), field:
                scope[name] = {**scope.get(name, {}), field: value}
            case "cell", ("name", name), indices:
                self.tracer.numbers.spend(scope[name].size)
                scope[name] = scope[name].copy()
                scope[name][self._cell(indices, scope)] = value
            case _:
                raise Unsupported("it assigns to a part of a matrix")

    def _cell(self, indices: list[Node], scope: Scope) -> tuple[int, int]:
        """There is one time step, so a cell array has one column."""
        row, column = [*(_whole(self._value(index, scope)) for index in indices), 1][:2]
        return row - 1, column - 1

    def _value(self, node: Node, scope: Scope) -> Any:
        self.tracer.operations.spend()
        match node:
            case "constant", value:
                return value
            case "name", name:
                return scope[name] if name in scope else self._called(name, [])
            case "field", struct, name:
                return self._value(struct, scope)[name]
            case "cell", cells, indices:
                return self._value(cells, scope)[self._cell(indices, scope)]
            case "cells", items:
                return np.fromiter((self._value(item, scope) for item in items), object)[None]
            case "join", axis, parts:
                return self._joined([self._value(part, scope) for part in parts], axis)
            case "call", ("name", name), arguments if name not in scope:
                return self._called(name, [self._value(argument, scope) for argument in arguments])
            case "call", matrix, indices:
                return self._indexed(self._value(matrix, scope), [self._value(index, scope) for index in indices])
            case "unary", sign, operand:
                return self._unary(sign, self._value(operand, scope))
            case "binary", sign, left, right:
                named = left[0] == "name" and WEIGHTS.match(left[1]) is not None
                return self._binary(sign, self._value(left, scope), self._value(right, scope), named)
        raise AssertionError(node[0])

    def _joined(self, parts: list[Any], axis: int) -> Any:
        self.tracer.numbers.spend(sum(math.prod(part.shape) for part in parts))
        return (
            joined(parts, axis) if any(isinstance(part, TracedValue) for part in parts) else np.concatenate(parts, axis)
        )

    def _indexed(self, matrix: Any, indices: list[Any]) -> Any:
        pairs = zip(indices, matrix.shape, strict=True)
        rows, columns = (np.arange(size) if isinstance(at, slice) else processing.positions(at) for at, size in pairs)
        self.tracer.numbers.spend(len(rows) * len(columns))
        return matrix[np.ix_(rows, columns)]

    def _unary(self, sign: str, value: Any) -> Any:
        self.tracer.numbers.spend(math.prod(value.shape))
        if sign == "'":
            return _turned(value)
        return _scalar(not _is_true(value)) if sign == "~" else -value if sign == "-" else value

    def _binary(self, sign: str, left: Any, right: Any, weights: bool = False) -> Any:
        if sign == ":":
            self.tracer.numbers.spend(_whole(right))
            return np.arange(_whole(left), _whole(right) + 1.0)[None]
        if sign == "*" and (weights or (1, 1) not in (left.shape, right.shape)):
            if isinstance(left, TracedValue) or isinstance(right, TracedValue):
                return layers.product(left, right)
            self.tracer.numbers.spend(left.size * right.shape[1])
            return left @ right
        if sign in ("/", "^") and (right.shape != (1, 1) or (sign == "^" and 1 not in left.shape)):
            raise Unsupported(f"{sign} acts on whole matrices")
        self.tracer.numbers.spend(math.prod(np.broadcast_shapes(left.shape, right.shape)))
        if sign == "+" and (isinstance(left, TracedValue) or isinstance(right, TracedValue)):
            return layers.plus(left, right)
        return ARITHMETIC[f".{sign}" if sign in "*/^" else sign](left, right)

    def _called(self, name: str, arguments: list[Any]) -> Any:
        match name, arguments:
            case _, [TracedValue() as x, *settings] if name.endswith(("_apply", "_reverse")):
                return self._standard(name, x, settings)
            case _, _ if name in self.functions:
                return self.run(self.functions[name], arguments)[self.functions[name].results[0]]
            case _, [x] if name in ELEMENTWISE:
                self.tracer.numbers.spend(math.prod(x.shape))
                return layers.ELEMENTWISE[name](x) if isinstance(x, TracedValue) else getattr(np, name)(x)
            case _, [TracedValue() as x] if name in activations.MATLAB:
                return transferred(name, x)
            case "bsxfun", [str(sign), left, right] if sign in ARITHMETIC:
                return self._binary("+" if sign == "plus" else sign, left, right)
            case "repmat", [np.ndarray() as matrix, *counts]:
                self.tracer.numbers.spend(matrix.size * math.prod(map(_whole, counts)))
                return np.tile(matrix, [*map(_whole, counts)])
            case "size", [matrix, axis]:
                return _scalar(matrix.shape[_whole(axis) - 1])
            case "iscell", [value]:
                return _scalar(getattr(value, "dtype", None) == np.dtype(object))
            case "isempty", [value]:
                return _scalar(0 in value.shape)
            case "cell", [rows, columns]:
                self.tracer.numbers.spend(int(rows.item() * columns.item()))
                return np.empty((int(rows.item()), int(columns.item())), object)
            case "double", [value]:
                return value
            case "pi" | "Inf" | "NaN", []:
                return _scalar(math.pi if name == "pi" else float(name))
        raise Unsupported(f"it uses {name!r}")

    def _standard(self, name: str, x: TracedValue, arguments: list[Any]) -> TracedValue:
        """One of genFunction's own helpers, read by its name, so that tansig is tanh and a scaler one step."""
        stem, _, way = name.rpartition("_")
        function = self.functions.get(name)
        settings: Mapping[str, Any] = arguments[0] if arguments else {}
        if function and not isinstance(settings, dict):  # before 2016, each setting was an argument
            settings = {p.removeprefix("settings_"): a for p, a in zip(function.parameters[1:], arguments, strict=True)}

        def step(x: TracedValue) -> TracedValue:
            if stem not in processing.FUNCTIONS:
                return transferred(stem, x)
            return _turned((processing.applied if way == "apply" else processing.undone)(stem, settings, _turned(x)))

        result = step(x)
        if function and self._was_edited(function, arguments, step, x.shape[0]):
            return self.run(function, [x, *arguments])[function.results[0]]
        return result

    def _was_edited(
        self, function: MatlabFunction, arguments: list[Any], step: Callable[[TracedValue], TracedValue], width: int
    ) -> bool:
        """Whether its text gives other numbers than its name promises."""
        x, tracer = np.linspace(-2.1, 2.9, 3 * width).reshape(3, width), Tracer(width)
        with suppress(Unsupported):
            written = self.run(function, [x.T, *arguments])[function.results[0]]
            promised = tracer.finish(step(_turned(tracer.input)))(tensor(x)).numpy().T
            return written.shape != promised.shape or not np.allclose(written, promised, equal_nan=True)
        return False


def _turned(matrix: Any) -> Any:
    return matrix.moved(np.transpose) if isinstance(matrix, TracedValue) else matrix.T


def _scalar(value: float) -> np.ndarray:
    return np.full((1, 1), value, dtype=np.float64)


def _whole(value: np.ndarray) -> int:
    if not (1 <= value.item() < 2**53 and value.item() % 1 == 0):
        raise ValueError("it is no whole number from 1 up")
    return int(value.item())


def _is_true(value: Any) -> bool:
    if isinstance(value, TracedValue):
        raise Unsupported("it branches on the input")
    return bool(value.size and value.all())


def _only_step(values: np.ndarray) -> np.ndarray:
    if values.shape != (1, 1):
        raise Unsupported("it has a loop")
    return values
