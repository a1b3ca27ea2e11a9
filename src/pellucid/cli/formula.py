"""`pellucid formula`: the closed-form law of a table or of a network."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.cli.candidates import CandidateOptions
from pellucid.cli.compute import ComputeOptions
from pellucid.cli.constants import constants_of
from pellucid.cli.formula_options import FormulaFiles, SearchOptions, check_source
from pellucid.cli.groups import with_groups
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import OptionalTable, count_outputs
from pellucid.cli.output import OutputOptions

if TYPE_CHECKING:
    from pellucid.formulas.formula import Formula


@with_groups
def formula_command(
    table: OptionalTable,
    source: Annotated[str, Option(metavar="NAME", help="What the formula follows: data or network.")] = "auto",
    *,
    files: FormulaFiles,
    search: SearchOptions,
    choice: CandidateOptions,
    network: ModelOptions,
    output: OutputOptions,
    compute: ComputeOptions,
) -> None:
    """Find the law behind a table or a network, or else an approximation. Ctrl-C prints the best formula so far.

    \b
    pellucid formula tests.csv --target head
    pellucid formula mixes.csv --target strength --shape age=increasing --ladder
    pellucid formula rates.csv --target rate --form 'V[state]*conc/(K + conc)' --bounds K=0:
    pellucid formula --model net.onnx --range pH=4:12 --range T=280:350
    """
    files.check([table.table, *network.files()])
    with output.progress():
        model, rows = search.open(table, network, other_inputs=False)

        from pellucid.formulas.discovery import formula
        from pellucid.formulas.formula import Formula

        check_source(source)
        choice.check(count_outputs(model, rows))
        where, shape = compute.arguments(count_outputs(model, rows)), search.stated_shape(model, rows)
        asked = search.arguments()
        found = formula(model, rows, source=source, units=search.units, shape=shape, **where, **asked)
    found = choice.formula(found, shape, asked["tolerance"]) if isinstance(found, Formula) else found
    laws = [found] if isinstance(found, Formula) else list(found.values())
    record = {"format": 1, "rows": len(laws[0].task.x), "inputs": laws[0].inputs, "outputs": list(map(_record, laws))}
    summary = output.with_checks("\n\n".join(_summary(law, choice, output.verbose) for law in laws), found.checks)
    output.deliver(summary, record | {"checks": found.checks}, *files.writers(found))


def _summary(law: "Formula", choice: CandidateOptions, verbose: bool) -> str:
    from pellucid.display import counted, number

    rows = (
        f"on the {counted(law.score.rows, 'row')} it was fitted to" if law.source == "data" else "against the network"
    )
    fit = f"  {law.score} and worst error {number(law.score.worst)}, {rows}"
    return "\n".join([law.with_legend(), "", fit, *constants_of(law, verbose), *choice.listing(law)])


def _record(law: "Formula") -> dict[str, Any]:
    from pellucid.expressions.printing import text

    return {
        "target": law.target,
        "source": law.source,
        "formula": text(law.printed),
        "form": text(law.expression),
        "approximate": law.approximate,
        "fitted_r2": law.score.r2,
        "constants": law.constants.to_dict("index"),
        "label_tests": list(map(vars, law.evidence.label_tests)) if law.form.labelled else [],
        "candidates": [
            {"formula": text(other.printed), "constants": len(other.form.constants), "chosen": other is law}
            | {"fitted_r2": other.score.r2}
            for other in law.candidates
        ],
        "checks": law.checks,
    }
