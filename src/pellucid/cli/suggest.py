"""`pellucid suggest`: the next runs to make, for a saved formula or for a network."""

from typing import Annotated, Any

from typer import Option

from pellucid.cli.groups import with_groups
from pellucid.cli.kernels import KernelOptions, checks_of
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import OptionalTable, open_both
from pellucid.cli.output import OutputOptions, check_destinations
from pellucid.cli.saved_formula import At, CsvFile, deliver_table, is_formula, named_values, open_formula
from pellucid.cli.sheets import check_csv_name
from pellucid.cli.training_rows import marked_rows, rows_argument
from pellucid.errors import PellucidError


@with_groups
def suggest_command(
    table: OptionalTable,
    runs: Annotated[int, Option(min=1, max=1000, help="How many runs to plan.")] = 6,
    at: At = None,
    file: CsvFile = None,
    *,
    kernels: KernelOptions,
    network: ModelOptions,
    output: OutputOptions,
) -> None:
    """Plan the runs that would teach the most, as CSV. TABLE is a saved formula, or the rows of a network.

    \b
    pellucid suggest law.json --runs 6 --at T=300:350
    pellucid suggest tests.csv --target head --model net.onnx --runs 4
    """
    check_csv_name(file)
    saved = next(filter(is_formula, (network.model, table.table)), None)
    check_destinations([file], [table.table, *([saved] if saved else network.files())])
    limits = named_values("--at", at)
    if saved is not None:
        if len(table.target or ()) > 1 or (saved != network.model and network.model):
            raise PellucidError("Runs are planned for one formula at a time. Give one file, and at most one --target.")
        law = open_formula(saved, table.target[0] if table.target else None, network)
        planned, checks = law.suggest(runs, limits, kernels.seed), []
    elif table.table is None:
        raise PellucidError("Give a saved formula, or a table and --target.")
    else:
        from pellucid.kernels.results import Smoothers

        table, marks = marked_rows(kernels.rows, table, network)
        model, data = open_both(table, network)
        with output.progress():
            smoothers = kernels.smoothers(model, data, rows_argument(marks, data))
            found: Any = Smoothers.or_only({each.data.outputs[0]: each for each in smoothers})
            planned, checks = found.suggest(runs, _open_ended(limits), kernels.seed), list(checks_of(smoothers))
    deliver_table(output, planned, file, checks)


def _open_ended(limits: dict[str, Any]) -> dict[str, Any]:
    def closed(low: float | None, high: float | None) -> tuple[float, float]:
        return float("-inf") if low is None else low, float("inf") if high is None else high

    return {name: closed(*given) if isinstance(given, tuple) else given for name, given in limits.items()}
