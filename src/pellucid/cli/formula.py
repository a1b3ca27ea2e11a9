"""`pellucid formula`: the closed-form law of a table or of a network."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.cli.compute import ComputeOptions
from pellucid.cli.formula_options import FormulaFiles, SearchOptions, check_source
from pellucid.cli.groups import with_groups
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import OptionalTable, count_outputs
from pellucid.cli.output import OutputOptions
from pellucid.cli.table_options import NAMES

if TYPE_CHECKING:
    from pellucid.formulas.formula import Formula


@with_groups
def formula_command(
    table: OptionalTable,
    source: Annotated[str, Option(metavar="NAME", help="What the formula follows: data or network.")] = "auto",
    functions: Annotated[
        list[str] | None, Option(metavar=NAMES, help="The functions allowed, such as exp log; or none.")
    ] = None,
    max_size: Annotated[int | None, Option(help="The most nodes that the formula may have.")] = None,
    *,
    files: FormulaFiles,
    search: SearchOptions,
    network: ModelOptions,
    output: OutputOptions,
    compute: ComputeOptions,
) -> None:
    """Search for the law behind a table or a network. Ctrl-C prints the best formula so far.

    \b
    pellucid formula tests.csv --target head
    pellucid formula rates.csv --target rate --form 'V[state]*conc/(K + conc)' --bounds K=0:
    pellucid formula --model net.onnx --range pH=4:12 --range T=280:350
    """
    files.check([table.table, *network.files()])
    with output.progress():
        model, rows = search.open(table, network, other_inputs=False)

        from pellucid.display import with_checks
        from pellucid.formulas.discovery import formula
        from pellucid.formulas.formula import Formula

        allowed = [name for name in functions if name != "none"] if functions else None
        check_source(source)
        where = compute.arguments(count_outputs(model, rows))
        found = formula(
            model,
            rows,
            source=source,
            functions=allowed,
            max_size=max_size,
            **where,
            units=search.units,
            **search.arguments(),
        )
    laws = [found] if isinstance(found, Formula) else list(found.values())
    record = {"format": 1, "rows": len(laws[0].task.x), "inputs": laws[0].inputs, "outputs": list(map(_record, laws))}
    summary = with_checks(
        "\n\n".join(_summary(law, bool(search.form) and len(law.candidates) == 1) for law in laws), found.checks
    )
    output.deliver(summary, record | {"checks": found.checks}, *files.writers(found))


def _summary(law: "Formula", own: bool) -> str:
    from pellucid.display import with_error, with_interval
    from pellucid.expressions.printing import text
    from pellucid.numerics.scores import r2_text

    lines = [
        law.with_legend(),
        f"  {law.score} and worst error {law.score.worst:.3g}, on the rows, against the {law.source}",
    ]
    shared = [name for name in law.form.symbols if name not in law.form.labelled]  # the others are in the table above
    if law.task.data.measured and shared:
        lines += ["", f"Constants of {text(law.shortened(law.expression))}, given that form:"]
        for name, row in law.constants.loc[shared].iterrows():
            ends = with_interval(row["value"], row["lower"], row["upper"]).partition(" (")[2].removesuffix(")")
            lines.append(f"  {name} = {with_error(row['value'], row['stderr'])}" + (f", 95%: {ends}" if ends else ""))
    if law.form.labelled and law.evidence.label_tests:
        lines += ["", "Does each constant differ between the labels?"]
        for name, test in law.test_labels().iterrows():
            answer = "yes" if test["differs"] else "not clearly"
            lines.append(f"  {name} by {test['column']}: {answer}, p = {test['p_value']:.2g}")
    lines += [] if own else ["", "Candidates, simplest first:"]
    for other in () if own else law.candidates:
        lines.append(f"{'>' if other is law else ' '} R² {r2_text(other.score.r2):8}  {text(other.symbolic)}")
    return "\n".join(lines)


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
        "candidates": [{"formula": text(other.printed), "fitted_r2": other.score.r2} for other in law.candidates],
        "checks": law.checks,
    }
