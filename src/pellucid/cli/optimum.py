"""`pellucid optimum`: the best setting of the inputs, by a saved formula."""

from typing import Annotated, Any

from typer import Option

from pellucid.cli.groups import with_groups
from pellucid.cli.output import OutputOptions
from pellucid.cli.saved_formula import At, FormulaFile, Level, Target, concerns, named_values, open_formula
from pellucid.display import with_checks, with_interval


@with_groups
def optimum_command(
    source: FormulaFile,
    goal: Annotated[str, Option(metavar="NAME", help="max or min.")] = "max",
    at: At = None,
    target: Target = None,
    level: Level = 0.95,
    *,
    output: OutputOptions,
) -> None:
    """Find the setting with the highest or lowest target, among combinations like the rows'.

    \b
    pellucid optimum yield.json --at Block=B1 --at Temp=:176
    pellucid optimum cost.json --goal min
    """
    law = open_formula(source, target)
    with concerns() as checks:
        best = law.optimum(goal, named_values("--at", at), level)
    width = max(map(len, best.index))
    lines = [f"The {'highest' if goal == 'max' else 'lowest'} {law.target}, with {100 * level:g}% intervals:"]
    lines += [f"  {name:{width}}  {_described(row)}" for name, row in best.iterrows()]
    record = {"format": 1, "goal": goal, "level": level, "optimum": best.to_dict("index"), "checks": checks}
    output.deliver(with_checks("\n".join(lines), tuple(checks)), record)


def _described(row: Any) -> str:
    if isinstance(row["value"], str):
        return row["value"]
    return with_interval(row["value"], row["lower"], row["upper"]) + (", on an edge" if row["edge"] else "")
