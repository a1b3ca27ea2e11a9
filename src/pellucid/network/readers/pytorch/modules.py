"""Any `nn.Module` as a Network: a Graph where it can be traced into one, and otherwise a copy run by `torch.func`."""

import copy
import inspect
import math
from collections.abc import Sequence
from contextlib import suppress
from itertools import chain
from typing import Any

import torch
from torch import Tensor, nn
from torch.utils._pytree import tree_leaves

from pellucid.errors import PellucidError
from pellucid.network.graph import Graph
from pellucid.network.module import InFloat64, Module
from pellucid.network.network import Network
from pellucid.network.readers import limits
from pellucid.network.readers.comparison import predictor, probes, require_agreement
from pellucid.network.readers.pytorch.recording import record
from pellucid.network.readers.pytorch.stack import frozen_whole, read_stack
from pellucid.network.readers.tracing import Unsupported

ROWS = 7
WIDEST_GUESS = 128
KINKS = {"relu", "leaky_relu", "_prelu_kernel", "rrelu_with_noise", "threshold", "hardtanh", "hardsigmoid", "hardswish"}
KINKS |= {"abs", "sign", "clamp", "clamp_min", "clamp_max", "maximum", "minimum", "max", "min", "amax", "amin", "where"}
KINKS |= {"softshrink", "hardshrink", "max_pool2d_with_indices", "sort", "gt", "ge", "lt", "le"}


class Tabular(nn.Module):
    """Gives a module the columns of a table in the shapes that it takes, and puts its outputs side by side."""

    def __init__(self, module: nn.Module, shapes: Sequence[Sequence[int]] = ()) -> None:
        super().__init__()
        self.module, self.shapes = module, shapes  # of one row of each argument; none for the table as it is

    def forward(self, x: Tensor) -> Tensor:
        rows, arguments = len(x), [x]
        if self.shapes:
            parts = x.split([math.prod(shape) for shape in self.shapes], 1)
            arguments = [part.reshape(rows, *shape) for part, shape in zip(parts, self.shapes, strict=True)]
        outputs = [leaf for leaf in tree_leaves(self.module(*arguments)) if isinstance(leaf, Tensor)]
        if not outputs or (rows > 1 and any(output.shape[:1] != (rows,) for output in outputs)):
            raise ValueError("it does not return a tensor with one row for each row of its input")
        return torch.cat([output.reshape(rows, -1) for output in outputs], 1)


def read_module(module: nn.Module, columns: int | None = None) -> Network:
    """`columns` is how many the user has, which settles the width of a module that would accept several."""
    tensors = [*module.parameters(), *module.buffers()]
    if any(nn.parameter.is_lazy(part) or part.is_meta for part in tensors):
        raise PellucidError(f"This {type(module).__name__} has no weights yet. Train it, or load its state dict.")
    limits.NUMBERS.check(sum(part.numel() for part in tensors))
    module = getattr(module, "_orig_mod", module)  # torch.compile
    module = module.module if isinstance(module, nn.DataParallel) else module
    count = _argument_count(module)
    shapes = [(1,)] * count if count > 1 else []
    with torch.random.fork_rng([]), torch.no_grad():
        network: Network | None = read_stack(module)
        if network is None:
            table = Tabular(private_copy(module).eval(), shapes)
            network = _network(table, _input_width(table, [count] if shapes else _likely_widths(module), columns))
        _compare_in_own_precision(network, module, shapes)
    return network


def _compare_in_own_precision(network: Network, module: nn.Module, shapes: Sequence[Sequence[int]]) -> None:
    """A match in float64 is not enough, since what a module computes may depend on its dtype."""
    if any(part.dtype == torch.float32 for part in module.parameters()):
        own = Tabular(private_copy(module, torch.float32).eval(), shapes)
        try:
            require_agreement(predictor(network), lambda x: own(torch.from_numpy(x).float()), probes(network))
        except Unsupported as error:
            raise PellucidError(
                f"This {type(module).__name__} cannot be read in float64: {error}. Write out any epsilon that it takes "
                "from its dtype and remove any global hook, or export it to ONNX."
            ) from error


def read_exported(program: torch.export.ExportedProgram) -> Network:
    """Such a program knows the shapes of its inputs, and may accept only one number of rows."""
    inputs = set(program.graph_signature.user_inputs)
    shapes = [node.meta["val"].shape for node in program.graph.nodes if node.name in inputs]
    table = Tabular(private_copy(program.module()), [[int(size) for size in shape[1:]] for shape in shapes])
    width = sum(map(math.prod, table.shapes))
    with torch.random.fork_rng([]), torch.no_grad():
        if not isinstance(shapes[0][0], int):
            return _network(table, width)
        try:
            return _traced(table, width, shapes[0][0], shapes[0][0])
        except Unsupported as error:
            raise PellucidError(
                f"This exported program takes a fixed number of rows, and cannot be read as a graph: {error}. "
                "Pass the module itself, or call eval() and export it with a dynamic first dimension."
            ) from error


def private_copy(module: nn.Module, dtype: torch.dtype = torch.float64) -> nn.Module:
    """On the CPU, with the tensors that are plain attributes too. Trained weights require gradients."""
    with torch.no_grad():
        copies: dict[int, Any] = {
            id(value): value.detach().to("cpu", dtype if value.is_floating_point() else None, copy=True)
            for value in _plain_tensors(module)
        }
        try:
            own = copy.deepcopy(module, copies).to("cpu", dtype)
        except Exception as error:
            raise PellucidError(
                f"This {type(module).__name__} cannot be copied ({error}), and pellucid never works on your own. "
                "Pass the part of it that holds the network, or export it to ONNX."
            ) from error
    trained_in = next((weight.dtype for weight in module.parameters() if weight.is_floating_point()), dtype)
    for part in own.modules():
        if isinstance(part, nn.RMSNorm) and part.eps is None:  # the default is that of the dtype it computes in
            part.eps = torch.finfo(torch.promote_types(trained_in, torch.float32)).eps
    if frozen_whole(own.parameters()):
        for weight in own.parameters():
            weight.requires_grad = weight.is_floating_point()
    return own


def _network(table: Tabular, width: int) -> Network:
    with suppress(Unsupported):
        return _traced(table, width, 3, ROWS)
    x, name = _probe(ROWS, width), type(table.module).__name__
    with InFloat64() as mode:
        together = table(x.clone())
    if not _agree(together, _output(table, x)):
        raise PellucidError(f"This {name} gives random predictions even after eval(). Turn off its dropout or noise.")
    if not all(_agree(together[rows], _output(table, x[rows])) for rows in (slice(0, 1), slice(3, ROWS))):
        raise PellucidError(
            f"This {name} makes each row's prediction depend on the other rows, or fails on a single row. "
            "Give a module that treats each row by itself, such as one with running statistics in its normalisation."
        )
    at_rest = {id(p) for part in table.modules() if hasattr(part, "running_mean") for p in part.parameters(False)}
    trained = {key: p.detach() for key, p in table.named_parameters() if p.requires_grad and id(p) not in at_rest}
    table.requires_grad_(False)
    network = Module(table, trained, Graph(width, ()), Graph(together.shape[1], ()), bool(mode.seen & KINKS), width)
    if not _differentiable(network, x):
        raise PellucidError(
            f"This {name} computes outside PyTorch's autograd, as with numpy(), detach() or no_grad, so its slopes "
            "would be wrong. Write its forward with tensor operations alone."
        )
    return network


def _differentiable(network: Module, x: Tensor) -> bool:
    """Whether autograd's slope along one direction is the one that finite differences find, in most rows."""
    step = 1e-6 * _probe(len(x), x.shape[1], seed=2)
    middle, change = network(x).nan_to_num(), (network(x + step) - network(x - step)).nan_to_num() / 2
    try:
        claimed = (network.slopes(x) * step[..., None]).sum(1).nan_to_num()
    except RuntimeError:
        return False
    close = (claimed - change).abs() <= 1e-3 * change.abs().amax(0) + 1e-12 * middle.abs().amax(0)
    return bool(close.double().mean(0).min() > 0.5)


def _traced(table: Tabular, width: int, rows: int, test_rows: int) -> Graph:
    """The recorded graph, once it has matched the module on other rows of several sizes."""
    try:
        graph = record(table, _probe(rows, width))
    except RuntimeError as error:  # TorchScript wraps what the recorder raises
        raise Unsupported(str(error).strip().rpartition("\n")[2]) from error
    probe = _probe(test_rows, width, seed=1)
    if not all(_agree(graph(x), _output(table, x)) for x in (probe, 8 * probe - 5, 300 * probe)):
        raise Unsupported("it computes outside PyTorch's operators, or at random")
    return graph


def _argument_count(module: nn.Module) -> int:
    if schema := getattr(module.forward, "schema", None):  # TorchScript
        return sum(not argument.has_default_value() for argument in schema.arguments) - 1
    parameters = inspect.signature(module.forward).parameters.values()
    return sum(p.default is p.empty and p.kind in (p.POSITIONAL_ONLY, p.POSITIONAL_OR_KEYWORD) for p in parameters)


def _likely_widths(module: nn.Module) -> list[int]:
    """1 comes after the sizes of the module's own tensors, since one column broadcasts against any scaler."""
    tensors = chain(module.parameters(), module.buffers(), _plain_tensors(module))
    sizes = [part.shape[-1] for part in tensors if part.ndim and part.shape[-1] > 1]
    return list(dict.fromkeys([*sizes, 2, 3, 4, 1, *range(5, WIDEST_GUESS + 1)]))


def _plain_tensors(module: nn.Module) -> list[Tensor]:
    """Attributes that were never registered, which `to` does not reach."""
    return [value for part in module.modules() for value in vars(part).values() if isinstance(value, Tensor)]


def _input_width(table: Tabular, guesses: list[int], columns: int | None) -> int:
    """A module does not say how many columns it takes, so find the fewest with which it gives its answer."""
    for width in [*guesses, *filter(None, [columns])]:
        x = _probe(ROWS, max(width, columns or 0))
        if (expected := _output(table, x[:, :width])) is not None:
            break
    else:
        try:
            with InFloat64():
                table(_probe(ROWS, columns or guesses[0]))
        except Exception as error:
            raise PellucidError(
                f"This {type(table.module).__name__} does not run on a table of numbers: {error}. Wrap it in a module "
                "whose forward takes one tensor of shape (rows, inputs), and name those inputs with inputs=."
            ) from error
    if columns and columns != width and _output(table, x[:, :columns]) is not None:
        return columns
    while width > 1 and width != columns and _agree(expected, _output(table, x[:, : width - 1])):
        width -= 1
    return width


def _probe(rows: int, width: int, seed: int = 0) -> Tensor:
    """Positive, so that a logarithm of the inputs is defined."""
    limits.NUMBERS.check(rows * width)
    return 0.25 + torch.rand(rows, width, dtype=torch.float64, generator=torch.Generator().manual_seed(seed))


def _output(table: Tabular, x: Tensor) -> Tensor | None:
    try:
        with InFloat64():
            return table(x.contiguous().clone())
    except Exception:
        return None


def _agree(found: Tensor | None, expected: Tensor | None) -> bool:
    if found is None or expected is None or found.shape != expected.shape:
        return False
    size = expected.nan_to_num(0, 0, 0).abs().amax(0)
    return bool(
        (torch.isclose(found, expected, 0, 0, equal_nan=True) | ((found - expected).abs() <= 1e-8 * size)).all()
    )
