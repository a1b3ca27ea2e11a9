"""`pellucid kernels`: a network's degrees of freedom, left-out error and influential rows."""

from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.checks import Checks, as_routine
from pellucid.cli.compute import ComputeOptions
from pellucid.cli.groups import with_groups
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import open_both
from pellucid.cli.output import OutputOptions, check_destinations
from pellucid.cli.sheets import check_csv_name, write_csv
from pellucid.cli.table_options import TableOptions
from pellucid.cli.training_rows import RowsKind, marked_rows, rows_argument
from pellucid.display import number
from pellucid.errors import PellucidError

if TYPE_CHECKING:
    from pellucid.data.dataset import Dataset
    from pellucid.kernels.results import Smoother
    from pellucid.network.model import Model


@dataclass(frozen=True)
class KernelOptions(ComputeOptions):
    method: Annotated[str, Option(metavar="NAME", help="auto, hessian, linearised, perturb or frozen.")] = "auto"
    rows: RowsKind = "auto"
    weight_decay: Annotated[float | None, Option(help="The decay that trained it. By default it is inferred.")] = None

    def smoothers(self, model: "Model | None", data: "Dataset", rows: Any) -> "list[Smoother]":
        """Of the model on the table, or of a network fitted to it if there is no model."""
        from pellucid.kernels import Smoothers, smoother
        from pellucid.kernels.settings import SmootherOptions
        from pellucid.network.fitting import fit

        SmootherOptions(self.method, rows, self.weight_decay)  # refuses a bad value before the fit
        where = self.arguments(len(data.outputs))
        if model is None:
            model = fit(data, None, weight_decay=self.weight_decay, **where)
        found = smoother(model, data, None, self.weight_decay, rows, None, self.method, **where)
        return list(found.values()) if isinstance(found, Smoothers) else [found]


@with_groups
def kernels_command(
    table: TableOptions,
    file: Annotated[
        Path | None, Option("--output", "-o", metavar="FILE", help="Write each row's influence as CSV.")
    ] = None,
    *,
    kernels: KernelOptions,
    network: ModelOptions,
    output: OutputOptions,
) -> None:
    """Show how wrong a network will be on a new row, how flexible it is, and the rows that it leans on.

    \b
    pellucid kernels tests.csv --target head --model net.onnx
    pellucid kernels tests.csv --target head --output influence.csv
    """
    check_csv_name(file)
    check_destinations([file], [table.table, *network.files()])
    if file is not None and kernels.rows == "held-out":
        raise PellucidError("Held-out rows have no influence to write. Give the training rows, or leave out --output.")
    with output.progress():
        table, marks = marked_rows(kernels.rows, table, network)
        model, data = open_both(table, network)
        smoothers = kernels.smoothers(model, data, rows_argument(marks, data))
        described = [_described(each, output.verbose) for each in smoothers]

    checks = checks_of(smoothers)
    data, (texts, records) = smoothers[0].data, zip(*described, strict=True)
    record = {"format": 1, "rows": len(data), "inputs": data.inputs, "outputs": records, "checks": checks}
    output.deliver(output.with_checks("\n\n".join(texts), checks), record, (file, partial(_write_influence, smoothers)))


def checks_of(smoothers: "list[Smoother]") -> Checks:
    """Notes on how the kernels were found count as routine."""
    checks = (check for each in smoothers for check in as_routine(each.checks, "kernels", each.estimate.checks))
    return tuple(dict.fromkeys(checks))


def _write_influence(smoothers: "list[Smoother]", file: Path) -> None:
    import pandas as pd

    write_csv(pd.concat([each.influence().add_prefix(f"{each.data.outputs[0]} ") for each in smoothers], axis=1), file)


def _described(smoother: "Smoother", verbose: bool) -> tuple[str, dict[str, Any]]:
    from pellucid.numerics.scores import r2_text

    scale = "" if smoother.link.name == "identity" else f"the {smoother.link.name} of "
    error, heading = smoother.loo, smoother.heading.splitlines()
    lines = [
        f"On a new row, the network typically misses {scale}{smoother.data.outputs[0]} by {number(error.rmse)} "
        f"(R² {r2_text(error.r2)}).",
        f"  {heading[0].rpartition(': ')[2]}",
        *(heading[1:] if verbose else ()),
    ]
    record: dict[str, Any] = {
        "target": smoother.data.outputs[0], "method": smoother.method, "rows": smoother.rows, "dof": smoother.dof,
        "loo_rmse": smoother.loo.rmse, "loo_r2": smoother.loo.r2,
    }  # fmt: skip
    if smoother.rests_on_rows:
        influence = smoother.influence()
        top = influence.nlargest(10, "cook").rename_axis("row").reset_index()
        lines += [f"  the kernels rebuild the network with correlation {smoother.reconstruction:.4f}"] * verbose
        shown = top if verbose else top[["row", "residual", "leverage", "outlier"]].head(5)
        lines += ["", "The rows that it leans on most:", shown.to_string(index=False, float_format=number)]
        record |= {
            "reconstruction": smoother.reconstruction, "influential": top.to_dict("records"),
            "outliers": influence.index[influence["outlier"]],
        }  # fmt: skip
    return "\n".join(lines), record
