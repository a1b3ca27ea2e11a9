"""`pellucid predict`: predictions for new rows, with intervals and a flag for rows outside the data."""

from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pellucid.cli.groups import with_groups
from pellucid.cli.kernels import KernelOptions
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import open_both
from pellucid.cli.output import OutputOptions, check_destinations
from pellucid.cli.sheets import as_csv, check_csv_name, write_csv
from pellucid.cli.table_options import TableOptions
from pellucid.cli.training_rows import marked_rows, rows_argument
from pellucid.errors import PellucidError

if TYPE_CHECKING:
    import pandas as pd

    from pellucid.data.dataset import Dataset
    from pellucid.data.tables import Table


@with_groups
def predict_command(
    table: TableOptions,
    new: Annotated[Path, Option(metavar="FILE", help="The rows to predict, with the same input names as TABLE.")],
    file: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the CSV here.")] = None,
    level: Annotated[float, Option(help="The share of new measurements that an interval should hold.")] = 0.9,
    kind: Annotated[
        str, Option(metavar="NAME", help="An interval for a new measurement, or for the mean.")
    ] = "measurement",
    *,
    kernels: KernelOptions,
    network: ModelOptions,
    output: OutputOptions,
) -> None:
    """Predict new rows, as CSV. TABLE holds the measured rows, from which the intervals come.

    \b
    pellucid predict tests.csv --target head --model net.onnx --new planned.csv
    """
    check_csv_name(file)
    check_destinations([file], [table.table, new, *network.files()])

    import pandas as pd

    from pellucid.checks import Concern
    from pellucid.display import counted, listed, with_checks
    from pellucid.numerics.noise import check_interval

    check_interval(level, kind)
    table, marks = marked_rows(kernels.rows, table, network)
    model, data = open_both(table, network)
    rows, inputs = _new_rows(new, table, data)
    frame = rows.frame
    with output.progress():
        smoothers = kernels.smoothers(model, data, rows_argument(marks, data))
        x = smoothers[0].points(inputs)
        parts = []
        for each in smoothers:
            name, values = each.data.outputs[0], (each.predict(x), *each.interval(x, level, kind))
            parts.append(pd.DataFrame(dict(zip([name, f"{name} lower", f"{name} upper"], values, strict=True))))
        outside = smoothers[0].outside(x)
    result = pd.concat([*parts, pd.Series(outside, name="out of range")], axis=1).set_axis(frame.index)
    result = pd.concat([frame.rename(columns={name: f"{name} given" for name in result}), result], axis=1)

    meaning = "a new measurement" if kind == "measurement" else "the true mean"
    checks = [f"Each interval holds {meaning} with {100 * level:g}% probability."]
    checks += [f"In {new.name}: {check}" for check in rows.checks]
    checks += dict.fromkeys(check for each in smoothers for check in each.checks)
    if outside.any():
        away = f"{counted(int(outside.sum()), 'row')} of {new.name}"
        checks.append(Concern(f"The measured rows do not cover {away}: {listed(result.index[outside])}."))
    record = {"format": 1, "level": level, "kind": kind, "rows": result.index, "checks": checks}
    record |= {"columns": result.to_dict("list")} if output.as_json else {}
    printed = as_csv(result) if file is None and not output.as_json else None
    output.deliver("", record, (file, partial(write_csv, result)), product=printed)
    if not output.as_json:
        output.note(with_checks("", tuple(checks)).lstrip())


def _new_rows(path: Path, table: TableOptions, data: "Dataset") -> "tuple[Table, pd.DataFrame]":
    """The file, and its values of the inputs. The flags for reading TABLE apply to it only if it needs them."""
    try:
        return _with_inputs(TableOptions(path, inputs=table.inputs), data)
    except PellucidError:
        for flags in (replace(table, table=path), replace(table, table=path, sheet=None, header=None, names=None)):
            with suppress(PellucidError):
                return _with_inputs(flags, data)
        raise


def _with_inputs(file: TableOptions, data: "Dataset") -> "tuple[Table, pd.DataFrame]":
    import pandas as pd

    from pellucid.data.columns import query_points
    from pellucid.data.selection import under_names

    rows = file.read()
    # A line that holds no number keeps its place, so that results line up when pasted beside the file.
    frame = rows.frame.reindex(range(rows.frame.index[0], rows.frame.index[-1] + 1))
    try:
        x = query_points(under_names(frame, data.inputs, file.inputs or ()), data.inputs, True)
    except PellucidError as error:
        raise PellucidError(f"In {str(file.table)!r}: {error}") from error
    return replace(rows, frame=frame), pd.DataFrame(x, columns=list(data.inputs))
