"""`pellucid explain`: the whole analysis of a table, or of a network alone."""

import shlex
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from pellucid.checks import as_routine
from pellucid.cli.candidates import CandidateOptions
from pellucid.cli.compute import ComputeOptions
from pellucid.cli.constants import constants_of
from pellucid.cli.formula_options import FormulaFiles, SearchOptions
from pellucid.cli.groups import with_groups
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import OptionalTable, count_outputs
from pellucid.cli.output import OutputOptions
from pellucid.cli.training_rows import RowsKind, marked_rows, rows_argument
from pellucid.display import counted, listed

if TYPE_CHECKING:
    from pellucid.explanation.results import Explanation


@with_groups
def explain_command(
    table: OptionalTable,
    report: Annotated[Path | None, Option(metavar="FILE", help="Write an HTML report that opens offline.")] = None,
    kind: RowsKind = "auto",
    *,
    files: FormulaFiles,
    search: SearchOptions,
    choice: CandidateOptions,
    network: ModelOptions,
    output: OutputOptions,
    compute: ComputeOptions,
) -> None:
    """Find a formula for a table's target, and say how far to trust it.

    \b
    pellucid explain tests.csv --target head --report report.html
    pellucid explain tests.csv --target head --model net.onnx --export head.xlsx
    pellucid explain mixes.csv --target strength --ladder --candidate 3 --save short.json
    pellucid explain rates.csv --target rate --form 'V[state]*conc/(K + conc)' --bounds K=0:
    pellucid explain --model net.onnx --range pH=4:12 --range T=280:350
    """
    files.check([table.table, *network.files()], report)
    with output.progress():
        table, marks = marked_rows(kind, table, network)
        model, rows = search.open(table, network, other_inputs=True)

        from pellucid.explanation import explain
        from pellucid.explanation.results import Explanation

        search.check(rows)
        choice.check(count_outputs(model, rows))
        where, asked = compute.arguments(count_outputs(model, rows)), search.arguments()
        shape, seen = search.stated_shape(model, rows), rows_argument(marks, rows)
        found = explain(rows, model=model, rows=seen, units=search.units, shape=shape, **where, **asked)
        accounts = {name: choice.account(each, shape, asked["tolerance"]) for name, each in found.items()}
        explanation = Explanation(found.data, accounts)
    source, command = table.table or network.model, shlex.join(["pellucid", *sys.argv[1:]])
    output.deliver(
        _summary(explanation, choice, output, own_network=model is not None),
        explanation.to_dict(),
        *files.writers(explanation.formula),
        (report, lambda path: explanation.to_html(path, source.name if source else None, command)),
    )


def _summary(explanation: "Explanation", choice: CandidateOptions, output: OutputOptions, own_network: bool) -> str:
    parts, checks = [], explanation.checks
    for account in explanation.values():
        scores = [trial.score for trial in account.candidate_trials] if choice.ladder else []
        law = account.formula
        parts.append("\n".join([repr(account), *constants_of(law, output.verbose), *choice.listing(law, scores)]))
        if account.smoother is not None:  # of a network that only helps the search, no note on its kernels matters
            said = account.smoother.estimate.checks if own_network else account.smoother.checks
            checks = as_routine(checks, "kernels", set(said) - set(law.checks))
    parts.append(f"{counted(len(explanation.data), 'row')}. Inputs: {listed(explanation.data.inputs, 40)}")
    return output.with_checks("\n\n".join(parts), checks)
