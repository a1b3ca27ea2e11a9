"""Opening a command's model and table together, since the model decides which columns are read."""

from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument

from pellucid.cli.model_options import ModelOptions
from pellucid.cli.table_options import TableOptions
from pellucid.errors import PellucidError

if TYPE_CHECKING:
    from pellucid.data.dataset import Dataset
    from pellucid.network.model import Model


def open_both(
    table: TableOptions, network: ModelOptions, need_target: bool = True, keep_gaps: bool = False
) -> "tuple[Model | None, Dataset]":
    model = network.open()
    if model is None:
        if network.ranges:
            raise PellucidError("--range describes a model. To keep some of a table's rows, use --where.")
        return None, table.open(need_target=need_target, keep_gaps=keep_gaps)
    if model.inputs_named:
        return model, table.open(model.inputs, need_target=need_target)
    return model, table.open(model.port_names, model_width=len(model.inputs), need_target=need_target)


@dataclass(frozen=True)
class OptionalTable(TableOptions):
    table: Annotated[Path, Argument(metavar="[TABLE]", help="Not needed for a model with ranges.")] = None  # type: ignore[assignment]


def count_outputs(model: "Model | None", rows: Any) -> int:
    return len(getattr(rows, "outputs", ())) or (len(model.outputs) if model else 1)


def open_either(table: OptionalTable, network: ModelOptions) -> "tuple[Model | None, Any]":
    """The model if one is given, and the table's rows or else the model's ranges."""
    if table.table is not None:
        return open_both(table, network, need_target=network.model is None, keep_gaps=True)
    model = network.open()
    if model is None:
        raise PellucidError("Give a table and --target, or a network with --model and each input's --range.")
    if given := [name for name, value in vars(table).items() if value not in (None, [], ())]:
        raise PellucidError(f"--{given[0]} describes a table, and none was found. Give its file, or drop the flag.")
    if missing := [name for name in model.inputs if name not in model.ranges]:
        raise PellucidError(f"The model's input {missing[0]!r} has no range. Give a table, or --range NAME=LOW:HIGH.")
    return model, {name: model.ranges[name] for name in model.inputs}
