"""A formula's constants, as the terminal shows them."""

from typing import TYPE_CHECKING

from pellucid.display import with_error, with_interval, with_unit

if TYPE_CHECKING:
    from pellucid.formulas.formula import Formula


def constants_of(law: "Formula", verbose: bool) -> list[str]:
    """Those of an approximation mean little one by one, so they are shown only on request."""
    from pellucid.expressions.printing import text

    if not law.task.data.measured or (law.approximate and not verbose):
        return []
    lines = []
    if shared := [name for name in law.form.symbols if name not in law.form.labelled]:  # the others are in its table
        lines += ["", f"Constants of {text(law.shortened(law.expression))}, given that form:"]
        for name, row in law.constants.loc[shared].iterrows():
            ends = with_interval(row["value"], row["lower"], row["upper"]).partition(" (")[2].removesuffix(")")
            value = f"{with_unit(str(name), row.get('unit'))} = {with_error(row['value'], row['stderr'])}"
            lines.append(f"  {value}" + (f", 95%: {ends}" if ends else ""))
    if law.form.labelled and law.evidence.label_tests:
        lines += ["", "Does each constant differ between the labels?"]
        for name, test in law.test_labels().iterrows():
            answer = "yes" if test["differs"] else "not clearly"
            lines.append(f"  {name} by {test['column']}: {answer}, p = {test['p_value']:.2g}")
    return lines
