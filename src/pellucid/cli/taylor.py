"""`pellucid taylor`: the polynomial that a network learned."""

from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.cli.compute import ComputeOptions
from pellucid.cli.formula_options import FormulaFiles, check_source
from pellucid.cli.groups import with_groups
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import OptionalTable, count_outputs, open_either
from pellucid.cli.output import OutputOptions
from pellucid.errors import PellucidError, require_choice

if TYPE_CHECKING:
    from pellucid.formulas.taylor.polynomial import Polynomial


@with_groups
def taylor_command(
    table: OptionalTable,
    order: Annotated[int | None, Option(min=0, help="The highest total degree. By default the rows decide.")] = None,
    at: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Expand at this point. Once for each input.")
    ] = None,
    method: Annotated[str, Option(metavar="NAME", help="auto, or cascade for Li's derivative networks.")] = "auto",
    source: Annotated[str, Option(metavar="NAME", help="What the polynomial follows: data or network.")] = "auto",
    *,
    network: ModelOptions,
    files: FormulaFiles,
    output: OutputOptions,
    compute: ComputeOptions,
) -> None:
    """Find the sparsest polynomial that describes a table or a network, or its expansion at a point.

    \b
    pellucid taylor tests.csv --target head
    pellucid taylor --model net.onnx --range m=5:10 --range a=3:8 --at m=7 --at a=5 --order 2
    """
    require_choice("--method", method, ("auto", "cascade"))
    point = _point(at or [])
    files.check([table.table, *network.files()])
    with output.progress():
        model, rows = open_either(table, network)

        from pellucid.formulas.formula import Formulas
        from pellucid.formulas.taylor import taylor
        from pellucid.network.fitting import fit

        check_source(source)
        centre = _in_order(point, list(rows if isinstance(rows, dict) else rows.inputs)) if point else None
        where = compute.arguments(count_outputs(model, rows))
        model = fit(rows, None, **where) if model is None else model
        found = taylor(model, rows, None, order, centre, method, source=source, seed=compute.seed)
    polynomials: list[Any] = list(found.values()) if isinstance(found, Formulas) else [found]
    first = polynomials[0]
    record = {"format": 1, "rows": len(first.task.x), "inputs": first.inputs, "outputs": [*map(_record, polynomials)]}
    summary = "\n\n".join(output.with_checks(_summary(each), each.checks) for each in polynomials)
    output.deliver(summary, record, *files.writers(found))


def _point(words: list[str]) -> dict[str, float]:
    point = {}
    for word in words:
        name, _, number = word.rpartition("=")
        try:
            point[name] = float(number if name else "")
        except ValueError:
            raise PellucidError(f"Cannot read --at {word!r}. Write NAME=VALUE, as in m=7.5.") from None
    if len(point) < len(words):
        raise PellucidError("--at names an input twice. Give each once.")
    return point


def _in_order(point: dict[str, float], inputs: list[str]) -> dict[str, float]:
    from pellucid.data.columns import find_column
    from pellucid.display import quoted

    given = {find_column(name, inputs): value for name, value in point.items()}
    if missing := [name for name in inputs if name not in given]:
        raise PellucidError(f"--at has no value for {quoted(missing)}. Give it once for each input.")
    return {name: given[name] for name in inputs}


def _summary(found: "Polynomial") -> str:
    from pellucid.display import listed, with_error
    from pellucid.expressions.printing import text
    from pellucid.formulas.taylor.cascade import Cascaded

    lines = [found.with_legend()]
    if found.expansion.region is None:
        lines.append(f"  {found.score} against the {found.source}, on the rows it was fitted to")
    if found.order:
        each = listed((f"{power} in {name}" for name, power in found.orders.items() if power), 20)
        lines.append(f"  Order {found.order}: {each}")
    if found.expansion.refit and found.task.data.measured:
        lines += ["", f"Constants of {text(found.shortened(found.expression))}, given that form:"]
        lines += [f"  {name} = {with_error(row['value'], row['stderr'])}" for name, row in found.constants.iterrows()]
    if isinstance(found.expansion, Cascaded):
        table = found.derivatives.rename(index=lambda place: float(f"{place:.6g}"))
        lines += ["", "Learned derivatives at each centre:", table.to_string(float_format="{:.4g}".format)]
    if found.expansion.region is None:
        lines += ["", "Absolute errors:", found.error_split().to_string(float_format="{:.3g}".format)]
    return "\n".join(lines)


def _record(found: "Polynomial") -> dict[str, Any]:
    from pellucid.expressions.printing import text
    from pellucid.formulas.taylor.cascade import Cascaded

    record = {
        "target": found.target,
        "source": found.source,
        "formula": text(found.printed),
        "form": text(found.expression),
        "constants": found.constants.to_dict("index"),
        "order": found.order,
        "orders": found.orders,
        "ended": found.ended,
        "ranges": found.ranges,
        "fitted_r2": found.score.r2,
        "errors": found.error_split().to_dict("index"),
        "checks": found.checks,
    }
    if isinstance(found.expansion, Cascaded):
        record |= {
            "centres": found.expansion.cascade.centres.tolist(),
            "derivatives": found.derivatives.to_dict("records"),
        }
    return record
