"""`pellucid fit`: a network from a table, saved for the other commands."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pellucid.cli.compute import ComputeOptions
from pellucid.cli.groups import with_groups
from pellucid.cli.output import OutputOptions, check_destinations
from pellucid.cli.table_options import NAMES, TableOptions
from pellucid.errors import PellucidError


@with_groups
def fit_command(
    table: TableOptions,
    file: Annotated[Path, Option("--output", "-o", metavar="FILE", help="The ONNX file to write.")],
    hidden: Annotated[list[str] | None, Option(metavar=NAMES, help="Units in each layer, for one network.")] = None,
    activation: Annotated[str, Option(metavar="NAME", help="tanh, sigmoid or relu.")] = "tanh",
    weight_decay: Annotated[float | None, Option(help="By default the evidence sets it.")] = None,
    *,
    output: OutputOptions,
    compute: ComputeOptions,
) -> None:
    """Fit a network to a table, and save it as ONNX.

    \b
    pellucid fit tests.csv --target head --output net.onnx
    """
    check_destinations([file], [table.table])
    if hidden and not all(units.isdecimal() for units in hidden):
        raise PellucidError(
            f"--hidden {' '.join(hidden)} is not a list of layer widths. Write it as in --hidden 16 12."
        )
    with output.progress():
        data = table.open()

        from pellucid.network.fitting import fit

        layers = list(map(int, hidden)) if hidden else None
        model = fit(data, None, layers, activation, weight_decay, **compute.arguments(len(data.outputs)))
    record = {"format": 1, "rows": len(data), "inputs": model.inputs, "targets": model.outputs, "checks": model.checks}
    output.deliver(output.with_checks(repr(model), model.checks), record, (file, model.save))
