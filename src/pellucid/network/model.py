"""A trained regression model with its names, whichever framework it came from."""

from collections.abc import Callable, Mapping
from dataclasses import asdict, dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self, cast

import numpy as np
import pandas as pd
import torch
from torch import Tensor

from pellucid.attached import JOBS
from pellucid.checks import Checks, checks_to_json
from pellucid.data.categories import described
from pellucid.data.columns import Array, Mask, default_names, query_points
from pellucid.data.dataset import Dataset
from pellucid.data.labels import with_numbered_labels
from pellucid.display import Displayed, counted, listed
from pellucid.errors import PellucidError, require_choice
from pellucid.files import PathLike, write_atomically
from pellucid.network.graph import Graph, GraphBuilder
from pellucid.network.links import IDENTITY, Link
from pellucid.network.network import Network
from pellucid.network.operations import Activation, Concatenate, Dense, Select, restore
from pellucid.numerics.blocks import row_blocks, tensor
from pellucid.numerics.torch_state import in_default_state

if TYPE_CHECKING:
    from onnx import ModelProto


@dataclass(frozen=True)
class Holdout:
    """How large a network's errors were on rows hidden from it, in its own units."""

    quantiles: tuple[float, ...]  # evenly spaced, of the weighted absolute errors
    grouped: bool  # whether whole groups were hidden

    @classmethod
    def of(cls, errors: Array, grouped: bool) -> Self | None:
        count = min(len(errors), 100)
        levels = (np.arange(count) + 0.5) / max(count, 1)
        return cls(tuple(np.quantile(np.abs(errors), levels, method="hazen").tolist()), grouped) if count else None


@dataclass(frozen=True, eq=False)
class Member:
    """One network of a Model, and the cost that trained it, where that is known.

    The cost is `Σ sample_weight (residual / network.output_units)² + Σ decay weight²`.
    """

    network: Network
    outputs: tuple[int, ...]  # the Model's output that each of the network's columns predicts
    decay: Tensor | None = None  # (weights,)
    holdout: Holdout | None = None
    slips: tuple[int, ...] = ()  # the rows that the cost left out, by `Dataset.marks`

    def to(self, device: torch.device) -> Self:
        return replace(
            self, network=self.network.to(device), decay=None if self.decay is None else self.decay.to(device)
        )

    def about(self) -> dict[str, Any]:
        """All but its network, as JSON."""
        return {
            "outputs": self.outputs,
            "decay": None if self.decay is None else self.decay.tolist(),
            "holdout": self.holdout and asdict(self.holdout),
            "slips": self.slips,
        }

    def decay_at(self, level: float) -> Tensor:
        """One decay for every weight, except any that this member's own training left free."""
        own = self.decay
        return level * (torch.ones_like(self.network.weights) if own is None or not own.any() else (own > 0).double())


@in_default_state
@dataclass(frozen=True, eq=False, repr=False)
class Model(Displayed):
    """Each output is the mean of the members that predict it, mapped back through its link."""

    members: tuple[Member, ...]
    inputs: tuple[str, ...]  # names, in the order that an array's columns must have
    outputs: tuple[str, ...]
    links: tuple[Link, ...]
    inputs_named: bool = False  # False where the names are x0, x1, ..., and columns go by position
    outputs_named: bool = False
    ranges: Mapping[str, tuple[float, float]] = field(default_factory=dict)  # of the training rows, where known
    fingerprint: str | None = None  # of the training rows, where known
    checks: Checks = ()
    training_mask: tuple[bool, ...] | None = None  # for each row of its own table: did that row train it?

    @classmethod
    def of(cls, network: Network, **fields: Any) -> Self:
        """A Model of one network, with default names unless `fields` gives them."""
        count = len(network.output_units)
        defaults: dict[str, Any] = {
            "inputs": default_names("x", network.input_width),
            "outputs": default_names("y", count),
            "links": (IDENTITY,) * count,
            "inputs_named": "inputs" in fields,
            "outputs_named": "outputs" in fields,
        }
        return cls((Member(network, tuple(range(count))),), **defaults | fields)

    @property
    def port_names(self) -> tuple[str, ...] | None:
        """Names that its file gave its inputs, which may or may not be those of a table."""
        return None if self.inputs == default_names("x", len(self.inputs)) else self.inputs

    def predict(self, X: Any) -> Array:
        """Shape (rows,) for one output, (rows, outputs) for more."""
        return self._squeezed(self.evaluate(self._points(X)))

    def _points(self, X: Any) -> Array:
        """One that was made from a formula may number a column's labels."""
        if self.inputs_named and isinstance(X, pd.DataFrame | dict):
            X = with_numbered_labels(X, self.inputs, ())
        return query_points(X, self.inputs, self.inputs_named)

    def slopes(self, X: Any) -> Array:
        """The slope of the prediction in each input: (rows, inputs), with a last axis for several outputs."""
        x = self._points(X)
        slopes = self._mean_of_members(x, lambda network, rows: network.slopes(rows))
        for index, link in enumerate(self.links):
            if link.log_base is not None:
                slopes[..., index] *= link.slope(self.evaluate(x)[:, index, None])
        return self._squeezed(slopes)

    def evaluate(self, x: Array) -> Array:
        """`predict` on a plain matrix, always with shape (rows, outputs)."""
        linked = self._mean_of_members(x, lambda network, rows: network(rows))
        return np.column_stack([link.undo(column) for link, column in zip(self.links, linked.T, strict=True)])

    def left_out(self, data: Dataset, output: int) -> Mask:
        """The rows that were slips to `fit`, for one of the data's outputs."""
        marks = [mark for member in self.output(data.outputs[output]).members[:1] for mark in member.slips]
        return np.isin(data.marks(output), np.array(marks, np.uint64)) if marks else np.zeros(len(data), bool)

    def output(self, name: str) -> "Model":
        """The part of this Model that predicts one output. Members that it shares keep their other columns' weights."""
        require_choice("name", name, self.outputs)
        index = self.outputs.index(name)
        if len(self.outputs) == 1:
            return self
        members = tuple(
            replace(member, network=member.network.column(member.outputs.index(index)), outputs=(0,))
            for member in self.members
            if index in member.outputs
        )
        return Model(
            members, self.inputs, (name,), (self.links[index],), self.inputs_named, self.outputs_named, self.ranges,
            self.fingerprint, self.checks, self.training_mask,
        )  # fmt: skip

    def save(self, path: PathLike) -> None:
        """Write an ONNX file that any runtime can run, and from which `load` restores this Model whole."""
        write_atomically(path, self.recorded().SerializeToString())

    def recorded(self) -> "ModelProto":
        """What `save` writes. docs/formats.md describes the record."""
        from pellucid.network.saving import recorded

        about = {
            "inputs": self.inputs,
            "indicators": described(self.inputs),
            "outputs": self.outputs,
            "links": [link.name for link in self.links],
            "inputs_named": self.inputs_named,
            "outputs_named": self.outputs_named,
            "ranges": dict(self.ranges),
            "fingerprint": self.fingerprint,
            "training_mask": self.training_mask and "".join("1" if flag else "0" for flag in self.training_mask),
            "checks": checks_to_json(self.checks),
        }
        return recorded(self.graph(), about, [(cast(Graph, each.network), each.about()) for each in self.members])

    def export(self, format: Any = None, path: PathLike | None = None, **options: Any) -> Any:
        """The exact equation of the whole network with its scalers, in any format that a Formula exports to."""
        return JOBS["export"](self, format, path, **options)

    def graph(self) -> Graph:
        """The whole Model as one graph: members, their mean and the links."""
        builder = GraphBuilder(len(self.inputs))
        ends = []
        for member in self.members:
            if not isinstance(member.network, Graph):
                raise PellucidError(
                    "This PyTorch module uses operations that pellucid can run but not write out. "
                    "Save the module with PyTorch instead."
                )
            ends.append(builder.inline(member.network, 0))
        end = _joined(builder, ends)
        shares = self._shares()
        if not torch.equal(shares, torch.eye(len(shares), dtype=torch.float64)):
            end = builder.add(Dense(shares, trained=False), end)
        if any(link != IDENTITY for link in self.links):
            columns = [builder.add(Select((index,)), end) for index in range(len(self.links))]
            for index, link in enumerate(self.links):
                if link.log_base is not None:
                    natural = restore(tensor([0.0]), tensor([link.log_base]))
                    columns[index] = builder.chain(columns[index], natural, Activation("exp"))
                if link.shift:
                    columns[index] = builder.add(restore(tensor([-link.shift]), tensor([1.0])), columns[index])
            end = _joined(builder, columns)
        return builder.finish(end)

    def __repr__(self) -> str:
        weights = sum(len(member.network.weights) for member in self.members)
        return (
            f"{type(self).__name__}: {listed(self.outputs)} from {listed(self.inputs)}\n"
            f"  {counted(len(self.members), 'network')}, {counted(weights, 'weight')}"
        )

    def _predicted_outputs(self) -> Tensor:
        return torch.tensor([output for member in self.members for output in member.outputs])

    def _shares(self) -> Tensor:
        """The matrix that takes the members' columns, side by side, to the mean for each output."""
        counts = (torch.arange(len(self.outputs))[:, None] == self._predicted_outputs()).double()
        return counts / counts.sum(1, keepdim=True)

    def _mean_of_members(self, x: Array, compute: Callable[[Network, Tensor], Tensor]) -> Array:
        predicted, parts = self._predicted_outputs(), []
        with torch.no_grad():
            for rows in row_blocks(len(x), max(member.network.row_size for member in self.members)):
                block = tensor(x[rows])
                columns = torch.cat([compute(member.network, block) for member in self.members], -1)
                parts.append(
                    columns.new_zeros(*columns.shape[:-1], len(self.outputs)).index_add_(-1, predicted, columns)
                )
        return (torch.cat(parts) / torch.bincount(predicted)).numpy()

    def _squeezed(self, values: Array) -> Array:
        return values[..., 0] if len(self.outputs) == 1 else values


def _joined(builder: GraphBuilder, values: list[int]) -> int:
    return values[0] if len(values) == 1 else builder.add(Concatenate(), *values)
