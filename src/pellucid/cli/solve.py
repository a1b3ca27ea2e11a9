"""`pellucid solve`: the input that gives a reading, by a saved formula."""

from pathlib import Path
from typing import Annotated

from typer import Option

from pellucid.cli.groups import with_groups
from pellucid.cli.output import OutputOptions, check_destinations
from pellucid.cli.saved_formula import (
    At,
    CsvFile,
    FormulaFile,
    Level,
    Target,
    concerns,
    deliver_table,
    named_values,
    of_file,
    open_formula,
)
from pellucid.cli.sheets import beside, check_csv_name, with_every_line
from pellucid.cli.table_options import TableOptions
from pellucid.errors import PellucidError


@with_groups
def solve_command(
    source: FormulaFile,
    name: Annotated[
        str | None, Option("--for", metavar="NAME", help="The input to find, if there are several.")
    ] = None,
    reading: Annotated[
        list[float] | None, Option(metavar="NUMBER", help="A value of the target. Once for each.")
    ] = None,
    new: Annotated[Path | None, Option(metavar="FILE", help="A table of readings, and of any other inputs.")] = None,
    at: At = None,
    target: Target = None,
    level: Level = 0.95,
    kind: Annotated[
        str, Option(metavar="NAME", help="What a reading is: a noisy measurement, or a level of the mean.")
    ] = "measurement",
    file: CsvFile = None,
    *,
    output: OutputOptions,
) -> None:
    """Find the values of an input that give a reading, with intervals, as CSV.

    \b
    pellucid solve assay.json --for dose --reading 1.03 --at plate=B
    pellucid solve assay.json --for dose --new samples.csv --output doses.csv
    """
    check_csv_name(file)
    check_destinations([file], [source, new])
    if (new is None) == (not reading):
        raise PellucidError("Give the readings in one way: with --reading NUMBER, or as a table with --new FILE.")

    import pandas as pd

    from pellucid.data.columns import find_column, stands_for
    from pellucid.data.kinds import required_numbers
    from pellucid.display import quoted
    from pellucid.formulas.decisions.feasible import by_column, columns_of

    law = open_formula(source, target)
    given, used = by_column(law, named_values("--at", at)), columns_of(law.used_inputs)
    if new is None:
        frame, checks = pd.DataFrame({law.target: reading}, range(1, len(reading or ()) + 1)), []
    else:
        table = TableOptions(new).read()
        frame, checks = with_every_line(table.frame), of_file(new, table.checks)
    columns = {column: found for column in used if (found := stands_for(column, list(frame.columns)))}
    if name is None:
        if len(free := [column for column in used if column not in {*given, *columns}] or used) != 1:
            raise PellucidError(f"Say which input to find with --for. The formula has {quoted(used) or 'none'}.")
        name = free[0]
    name = find_column(name, columns_of(law.inputs))
    readings, stray = required_numbers(frame[find_column(law.target, list(frame.columns))], "reading")
    others = {column: frame[found] for column, found in columns.items() if column != name}
    with concerns() as warned:
        found = law.solve(name, pd.Series(readings, frame.index), others | given, level, kind)
    result = beside(frame, found.set_axis([name, f"{name} lower", f"{name} upper"], axis=1))
    if found.index.has_duplicates:
        checks.append("A reading that has several solutions has a line for each.")
    deliver_table(output, result, file, [*checks, *stray, *warned], level=level, kind=kind)
