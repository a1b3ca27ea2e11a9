"""A float64 PyTorch module, whose parameters are a formula's constants or a network's weights."""

import io
import json
import math
from collections.abc import Callable, Mapping
from functools import reduce

import torch
from torch import Tensor, nn

from pellucid.errors import PellucidError
from pellucid.exports.program import WEIGHTED, Program, ProgramLayer, place
from pellucid.expressions.tree import Call, Expression, Number, Symbol, symbols
from pellucid.numerics.torch_state import in_default_state

FOLDED: dict[str, Callable[..., Tensor]] = {
    "add": torch.add,
    "mul": torch.mul,
    "min": torch.minimum,
    "max": torch.maximum,
    "and": torch.mul,
}
COMPARISONS = {"less": torch.lt, "less_equal": torch.le}


class Exported(nn.Module):
    """Takes (rows, inputs). Like `predict`, it gives (rows,) for one output and (rows, outputs) for more."""

    def __init__(self, program: Program) -> None:
        super().__init__()
        self.inputs, self.outputs = tuple(str(each.name) for each in program.inputs), tuple(program.outputs)
        self.ranges, self.units = program.ranges, program.known_units
        self.labels = program.labels
        self.constant_names = tuple((each.output, each.name) for each in program.constants)
        self._stages, self._results = program.stages, tuple(program.outputs.values())
        if program.constants:
            self.constants = nn.Parameter(torch.tensor([each.value for each in program.constants], dtype=torch.float64))
        self._lookups = program.lookups
        self.table_names = tuple((each.output, each.name) for each in program.tables)
        self.tables = nn.ParameterList(
            nn.Parameter(torch.tensor(each.values, dtype=torch.float64), bool(each.output)) for each in program.tables
        )
        for name, array in program.arrays.items():
            if name[0] in "Wb":
                self.register_parameter(name, nn.Parameter(torch.tensor(array)))
            else:
                self.register_buffer(name, torch.tensor(array))
        used = {each.column for each in program.arguments}
        bounds = [(each.column in used and each.bounds) or (-math.inf, math.inf) for each in program.inputs]
        self.bounds: Tensor
        self.register_buffer("bounds", torch.tensor(bounds, dtype=torch.float64))

    def forward(self, x: Tensor) -> Tensor:
        if x.shape[-1:] != (len(self.inputs),):
            raise PellucidError(f"The input has shape {tuple(x.shape)}. Give one of (rows, {len(self.inputs)}).")
        x = x.to(self.bounds.dtype)
        values = {f"x{index}": column for index, column in enumerate(x.unbind(-1))}
        values |= {f"c{index}": self.constants[index] for index in range(len(self.constant_names))}
        tables = iter(self.tables)
        for lookup in self._lookups:
            index = _value(lookup.index, values, x)
            values |= {table.symbol: _entry(index, next(tables)) for table in lookup.tables}
        for stage in self._stages:
            if isinstance(stage, ProgramLayer):
                values |= {name: getattr(self, name) for name in stage.tables}
                if stage.source:
                    values[WEIGHTED] = nn.functional.linear(values[stage.source], getattr(self, stage.matrix))
                values[stage.name] = _value(stage.rule, values, x)
            else:
                values[stage.name] = torch.stack([_value(Symbol(entry), values, x) for entry in stage.entries], -1)
        results = [_value(result, values, x).expand(x.shape[:-1]) for result in self._results]
        return results[0] if len(results) == 1 else torch.stack(results, -1)

    def in_range(self, x: Tensor) -> Tensor:
        """For each row, whether no input lies outside its range."""
        return ((self.bounds[:, 0] <= x) & (x <= self.bounds[:, 1])).all(-1)

    def extra_repr(self) -> str:
        return f"inputs={self.inputs}, outputs={self.outputs}"


@in_default_state
def write(program: Program) -> Exported:
    return Exported(program)


@in_default_state
def archive(program: Program, module: Exported) -> bytes:
    """For `torch.export.load`, which does not need pellucid."""
    example = torch.ones(2, len(module.inputs), dtype=torch.float64)
    exported = torch.export.export(module, (example,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    for node in exported.graph.nodes:
        node.meta.pop("stack_trace", None)  # which would give away paths on this computer
    about = json.dumps({key: getattr(module, key) for key in ("inputs", "outputs", "ranges", "units", "labels")})
    content = io.BytesIO()
    torch.export.save(exported, content, extra_files={"about.json": about})
    return content.getvalue()


def _value(node: Expression, values: Mapping[str, Tensor], like: Tensor) -> Tensor:
    match node:
        case Number(number):
            return like.new_full((), float(number))
        case Symbol(name):
            found = place(name)
            return values[found[0]][..., found[1]] if found else values[name]
        case Call("pi"):
            return like.new_full((), math.pi)
        case Call("where", (condition, then, otherwise)):
            holds = _value(condition, values, like)
            chosen = (_branch(then, holds == 1, values, like), _branch(otherwise, holds == 0, values, like))
            return torch.where(holds == 1, *chosen) + 0 * holds
    assert isinstance(node, Call)
    arguments = [_value(argument, values, like) for argument in node.arguments]
    if node.function == "lookup":
        return _entry(arguments[0], torch.stack(arguments[1:]))
    if node.function in COMPARISONS:
        undefined = arguments[0].isnan() | arguments[1].isnan()
        return torch.where(undefined, math.nan, COMPARISONS[node.function](*arguments).to(like.dtype))
    if node.function == "or":
        return torch.maximum(*arguments)
    function = FOLDED.get(node.function) or getattr(torch, node.function)
    return reduce(function, arguments) if node.function in FOLDED else function(*arguments)


def _entry(index: Tensor, table: Tensor) -> Tensor:
    known = (index >= 0) & (index < len(table)) & (index == index.round())
    return torch.where(known, table[torch.where(known, index, 0).long()], math.nan)


def _branch(node: Expression, taken: Tensor, values: Mapping[str, Tensor], like: Tensor) -> Tensor:
    """No gradient flows where a branch is not taken, since there it may be undefined."""
    cut = {name: torch.where(taken, values[name], values[name].detach()) for name in symbols(node)}
    return _value(node, cut, like)
