"""`pellucid predict`: predictions for new rows, with intervals and a flag for rows outside the data."""

from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.cli.groups import with_groups
from pellucid.cli.kernels import KernelOptions, checks_of
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import OptionalTable, open_both
from pellucid.cli.output import OutputOptions, check_destinations
from pellucid.cli.saved_formula import CsvFile, chosen, concerns, deliver_table, is_formula, of_file, open_formulas
from pellucid.cli.sheets import beside, check_csv_name, with_every_line
from pellucid.cli.table_options import TableOptions
from pellucid.cli.training_rows import marked_rows, rows_argument
from pellucid.errors import PellucidError

if TYPE_CHECKING:
    import pandas as pd
    from numpy import ndarray

    from pellucid.data.columns import Array
    from pellucid.data.dataset import Dataset
    from pellucid.data.tables import Table
    from pellucid.formulas.formula import Formula


Predicted = tuple["Table", dict[str, tuple["Array", ...]], "ndarray", list[str]]  # rows, by output, outside, checks


@with_groups
def predict_command(
    table: OptionalTable,
    new: Annotated[Path | None, Option(metavar="FILE", help="The rows to predict, with the inputs' names.")] = None,
    file: CsvFile = None,
    level: Annotated[float, Option(help="The share of new measurements that an interval should hold.")] = 0.9,
    kind: Annotated[
        str, Option(metavar="NAME", help="An interval for a new measurement, or for the mean.")
    ] = "measurement",
    *,
    kernels: KernelOptions,
    network: ModelOptions,
    output: OutputOptions,
) -> None:
    """Predict new rows, as CSV. A network's intervals come from the measured rows in TABLE. A formula has its own.

    \b
    pellucid predict tests.csv --target head --model net.onnx --new planned.csv
    pellucid predict --model law.json --new planned.csv
    """
    saved = next(filter(is_formula, (network.model, table.table)), None)
    if saved is not None and new is None and table.table != saved:
        new = table.table  # a formula needs no measured rows, so a lone table holds the new ones
    if new is None or (saved is None and table.table is None):
        raise PellucidError("Give the rows to predict with --new, and a table or a saved formula to predict them from.")
    check_csv_name(file)
    check_destinations([file], [table.table, new, *([saved] if saved else network.files())])

    import pandas as pd

    from pellucid.checks import Concern
    from pellucid.display import counted, listed
    from pellucid.numerics.noise import check_interval

    check_interval(level, kind)
    if saved is not None:
        laws = chosen(open_formulas(saved, network), table.target)
        rows, values, outside, remarks = _by_formulas(laws, new, table, level, kind)
    else:
        table, marks = marked_rows(kernels.rows, table, network)
        model, data = open_both(table, network)
        rows, inputs = _new_rows(new, table, partial(_network_inputs, data))
        with output.progress():
            smoothers = kernels.smoothers(model, data, rows_argument(marks, data))
            x = smoothers[0].points(inputs)
            values = {each.data.outputs[0]: (each.predict(x), *each.interval(x, level, kind)) for each in smoothers}
            outside = smoothers[0].outside(x)
        remarks = list(checks_of(smoothers))
    columns = {
        name + suffix: column
        for name, each in values.items()
        for suffix, column in zip(("", " lower", " upper"), each, strict=False)
    }
    result = beside(rows.frame, pd.DataFrame(columns | {"out of range": outside}, rows.frame.index))

    meaning = "a new measurement" if kind == "measurement" else "the true mean"
    checks = [f"Each interval holds {meaning} with {100 * level:g}% probability."] * (len(columns) > len(values))
    checks += [*of_file(new, rows.checks), *dict.fromkeys(remarks)]
    if outside.any():
        away = f"{counted(int(outside.sum()), 'row')} of {new.name}"
        checks.append(Concern(f"The measured rows do not cover {away}: {listed(result.index[outside])}."))
    deliver_table(output, result, file, checks, level=level, kind=kind)


def _by_formulas(laws: "list[Formula]", new: Path, table: TableOptions, level: float, kind: str) -> Predicted:
    import numpy as np

    from pellucid.formulas.decisions.feasible import band_of

    rows, inputs = _new_rows(new, table, partial(_formula_inputs, laws))
    with concerns():  # the flag on each row says more
        values = {
            law.target: (law.predict(inputs), *(law.interval(inputs, level, kind) if band_of(law) else ()))
            for law in laws
        }
    outside = np.any([law.outside(inputs) | ~np.isfinite(values[law.target][0]) for law in laws], axis=0)
    bare = (
        f"The formula for {name!r} has no error bars, and so no intervals." for name in values if len(values[name]) == 1
    )
    return rows, values, outside, list(bare)


def _new_rows(path: Path, table: TableOptions, inputs_of: Callable[..., Any]) -> "tuple[Table, Any]":
    """The file, and its values of the inputs. The flags for reading TABLE apply to it only if it needs them."""

    def read(file: TableOptions) -> "tuple[Table, Any]":
        rows = file.read()
        frame = with_every_line(rows.frame)
        try:
            return replace(rows, frame=frame), inputs_of(frame, file.inputs or ())
        except PellucidError as error:
            raise PellucidError(f"In {str(file.table)!r}: {error}") from error

    try:
        return read(TableOptions(path, inputs=table.inputs))
    except PellucidError:
        for flags in (replace(table, table=path), replace(table, table=path, sheet=None, header=None, names=None)):
            with suppress(PellucidError):
                return read(flags)
        raise


def _network_inputs(data: "Dataset", frame: "pd.DataFrame", named: Sequence[str]) -> "pd.DataFrame":
    import pandas as pd

    from pellucid.data.columns import query_points
    from pellucid.data.selection import under_names

    x = query_points(under_names(frame, data.inputs, named), data.inputs, True)
    return pd.DataFrame(x, columns=list(data.inputs))


def _formula_inputs(laws: "list[Formula]", frame: "pd.DataFrame", named: Sequence[str]) -> "pd.DataFrame":
    from pellucid.data.selection import under_names

    inputs = under_names(frame, laws[0].inputs, named)
    for law in laws:
        law.outside(inputs)  # which refuses a table that lacks an input
    return inputs
