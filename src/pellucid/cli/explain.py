"""`pellucid explain`: the whole analysis of a table, or of a network alone."""

import shlex
import sys
from pathlib import Path
from typing import Annotated

from typer import Option

from pellucid.cli.compute import ComputeOptions
from pellucid.cli.formula_options import FormulaFiles, SearchOptions
from pellucid.cli.groups import with_groups
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import OptionalTable, count_outputs
from pellucid.cli.output import OutputOptions
from pellucid.cli.training_rows import RowsKind, marked_rows, rows_argument


@with_groups
def explain_command(
    table: OptionalTable,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report that opens offline.")] = None,
    kind: RowsKind = "auto",
    *,
    files: FormulaFiles,
    search: SearchOptions,
    network: ModelOptions,
    output: OutputOptions,
    compute: ComputeOptions,
) -> None:
    """Find a formula for a table's target, and say how far to trust it.

    \b
    pellucid explain tests.csv --target head --report report.html
    pellucid explain tests.csv --target head --model net.onnx --export head.xlsx
    pellucid explain rates.csv --target rate --form 'V[state]*conc/(K + conc)' --bounds K=0:
    pellucid explain --model net.onnx --range pH=4:12 --range T=280:350
    """
    files.check([table.table, *network.files()], report)
    with output.progress():
        table, marks = marked_rows(kind, table, network)
        model, rows = search.open(table, network, other_inputs=True)

        from pellucid.explanation import explain

        search.check(rows)
        where = compute.arguments(count_outputs(model, rows))
        explanation = explain(
            rows, model=model, rows=rows_argument(marks, rows), units=search.units, **where, **search.arguments()
        )
    source, command = table.table or network.model, shlex.join(["pellucid", *sys.argv[1:]])
    output.deliver(
        str(explanation),
        explanation.to_dict(),
        *files.writers(explanation.formula),
        (report, lambda path: explanation.to_html(path, source.name if source else None, command)),
    )
