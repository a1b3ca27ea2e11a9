"""A network as a list of operations, and the builder that readers use to make one."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Self

import torch
from torch import Tensor

from pellucid.errors import PellucidError
from pellucid.network.activations import FUNCTIONS
from pellucid.network.curvature import weighted_hessian
from pellucid.network.jacobian import Jacobian
from pellucid.network.network import Network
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
    moved,
)
from pellucid.numerics.blocks import tensor
from pellucid.numerics.devices import CPU


@dataclass(frozen=True, eq=False)
class Graph(Network):
    """The last value is the output. Weights run layer by layer, then unit by unit, each unit's bias last."""

    input_width: int
    steps: tuple[Step, ...]
    device: torch.device = CPU

    def __call__(self, x: Tensor) -> Tensor:
        return self.values(x)[-1]

    def values(self, x: Tensor) -> list[Tensor]:
        values = [x]
        for step in self.steps:
            values.append(step.operation(*(values[source] for source in step.sources)))
        return values

    @cached_property
    def widths(self) -> list[int]:
        widths = [self.input_width]
        for step in self.steps:
            widths.append(_width_after(step.operation, [widths[source] for source in step.sources]))
        return widths

    @property
    def row_size(self) -> int:
        return sum(self.widths)

    @cached_property
    def layers(self) -> dict[int, Dense]:
        """The trained layers, by the number of the value that each makes."""
        operations = enumerate((step.operation for step in self.steps), 1)
        return {value: layer for value, layer in operations if isinstance(layer, Dense) and layer.trained}

    @property
    def weights(self) -> Tensor:
        matrices = [
            layer.weight if layer.bias is None else torch.column_stack([layer.weight, layer.bias])
            for layer in self.layers.values()
        ]
        return torch.cat([matrix.ravel() for matrix in matrices]) if matrices else tensor([], self.device)

    def with_weights(self, weights: Tensor) -> Self:
        steps, start = list(self.steps), 0
        for value, layer in self.layers.items():
            units, width = layer.shape
            matrix = weights[start : start + units * width].view(units, width)
            start += units * width
            changed = Dense(matrix) if layer.bias is None else Dense(matrix[:, :-1], matrix[:, -1])
            steps[value - 1] = Step(changed, steps[value - 1].sources)
        return replace(self, steps=tuple(steps))

    def to(self, device: torch.device) -> Self:
        if device == self.device:
            return self
        return replace(
            self, steps=tuple(Step(moved(s.operation, device), s.sources) for s in self.steps), device=device
        )

    @property
    def tensor_of_weight(self) -> Tensor:
        parts, count = [torch.empty(0, dtype=torch.long)], 0
        for layer in self.layers.values():
            is_bias = torch.arange(layer.shape[1]) == layer.weight.shape[1]
            parts.append((count + is_bias).repeat(layer.shape[0]))
            count += 1 + (layer.bias is not None)
        return torch.cat(parts).to(self.device)

    @cached_property
    def output_units(self) -> Tensor:
        units = [torch.ones(width, dtype=torch.float64, device=self.device) for width in self.widths]
        for value, step in enumerate(self.steps, 1):
            if isinstance(step.operation, Scale):
                units[value] = units[step.sources[0]] * step.operation.factor.abs()
            elif isinstance(step.operation, Concatenate | Select):
                units[value] = step.operation(*(units[source] for source in step.sources))
        return units[-1]

    @property
    def smooth(self) -> bool:
        trained = set(self.layers)
        for value, step in enumerate(self.steps, 1):
            if trained.intersection(step.sources):
                trained.add(value)
                if isinstance(step.operation, Extreme):
                    return False
                if isinstance(step.operation, Activation) and not FUNCTIONS[step.operation.name].smooth:
                    return False
        return True

    def trace(self, x: Tensor, seed: Tensor | int, wanted: list[int]) -> tuple[list[Tensor], list[Tensor]]:
        """Every value, and the slope in each of the `wanted` ones of `Σ seed * output`, or of one output's sum."""
        with torch.enable_grad():
            values = self.values(x.detach().requires_grad_())
            total = (values[-1][:, seed] if isinstance(seed, int) else values[-1] * seed).sum()
            slopes = torch.autograd.grad(total, [values[value] for value in wanted], materialize_grads=True)
        return [value.detach() for value in values], [slope.detach() for slope in slopes]

    def feed(self, layer: int, values: list[Tensor]) -> Tensor:
        """What a trained layer's weights multiply: its inputs, and a one for the bias."""
        inputs = values[self.steps[layer - 1].sources[0]]
        return inputs if self.layers[layer].bias is None else torch.nn.functional.pad(inputs, (0, 1), value=1.0)

    def linearise(self, x: Tensor, output: int = 0) -> tuple[Tensor, Jacobian]:
        if not self.layers:
            raise PellucidError("This network has no trained layer, so no row influenced it. Give a trained network.")
        values, slopes = self.trace(x, output, list(self.layers))
        return values[-1][:, output], Jacobian(tuple(slopes), tuple(self.feed(layer, values) for layer in self.layers))

    def weighted_hessian(self, x: Tensor, coefficients: Tensor) -> Tensor:
        return weighted_hessian(self, x, coefficients)


class GraphBuilder:
    """Collects steps. Value 0 is the input; `add` returns the number of the value that it makes."""

    def __init__(self, input_width: int) -> None:
        self.widths = [input_width]
        self._steps: list[Step] = []

    def add(self, operation: Operation, *sources: int) -> int:
        self.widths.append(_width_after(operation, [self.widths[source] for source in sources]))
        self._steps.append(Step(operation, sources))
        return len(self._steps)

    def chain(self, source: int, *operations: Operation) -> int:
        for operation in operations:
            source = self.add(operation, source)
        return source

    def inline(self, graph: Graph, source: int) -> int:
        """Run a whole graph on one value."""
        values = [source]
        for step in graph.steps:
            values.append(self.add(step.operation, *(values[earlier] for earlier in step.sources)))
        return values[-1]

    def finish(self, output: int) -> Graph:
        """The graph of `output`, without the steps that it does not need."""
        needed = {0, output}
        for value in range(output, 0, -1):
            if value in needed:
                needed.update(self._steps[value - 1].sources)
        renumbered = {old: new for new, old in enumerate(sorted(needed))}
        steps = (self._steps[value - 1] for value in sorted(needed - {0}))
        return Graph(self.widths[0], tuple(Step(s.operation, tuple(renumbered[v] for v in s.sources)) for s in steps))


def _width_after(operation: Operation, widths: list[int]) -> int:
    match operation, widths:
        case Dense(weight, bias), [width] if weight.shape[1:] == (width,) and (
            bias is None or bias.shape == weight.shape[:1]
        ):
            return len(weight)
        case Scale(centre, factor, shift), [width] if centre.shape == factor.shape == shift.shape == (width,):
            return width
        case Activation(name), [width] if name in FUNCTIONS:
            return width
        case (Add(), [width, *_]) | (Multiply() | Extreme(), [width, _]) if set(widths) == {width}:
            return width
        case Concatenate(), [_, *_]:
            return sum(widths)
        case Select(columns), [width] if all(0 <= column < width for column in columns):
            return len(columns)
    raise PellucidError(
        f"The model's {type(operation).__name__} step does not fit values of width {widths}. "
        "Check that the file is whole and that the scalers belong to this model."
    )
