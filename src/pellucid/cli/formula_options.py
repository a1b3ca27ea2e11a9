"""The flags that say what is asked of a formula, and where it goes."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.cli.model_options import ModelOptions
from pellucid.cli.opening import OptionalTable, open_either
from pellucid.cli.output import Writer, check_destinations
from pellucid.cli.saved_formula import named_values
from pellucid.cli.shapes import SHAPE_HELP, read_shapes
from pellucid.cli.table_options import NAMES
from pellucid.errors import PellucidError, require_choice

if TYPE_CHECKING:
    from pellucid.data.tables import Table
    from pellucid.formulas.formula import Formula, Formulas
    from pellucid.network.model import Model


@dataclass(frozen=True)
class SearchOptions:
    form: Annotated[
        str | None, Option(metavar="TEXT", help="Your own form, such as 'V[state]*x/(K + x)' or 'x*f(z)'.")
    ] = None
    start: Annotated[
        list[str] | None, Option(metavar="NAME=VALUE", help="Where a constant of that form starts. Once for each.")
    ] = None
    bounds: Annotated[
        list[str] | None, Option(metavar="NAME=LOW:HIGH", help="Its bounds. An end may be empty. Once for each.")
    ] = None
    unit: Annotated[
        list[str] | None,
        Option("--units", "--unit", metavar="NAME=UNIT", help="A column's unit, as in v=m/s, or none. Once for each."),
    ] = None
    shape: Annotated[list[str] | None, Option(metavar="NAME=FACT", help=SHAPE_HELP)] = None
    tolerance: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]SIZE", help="The worst error allowed: a number, 1% or '1% of range'. For all, or by name."
        ),
    ] = None
    functions: Annotated[
        list[str] | None, Option(metavar=NAMES, help="The functions allowed, such as exp log; or none.")
    ] = None
    max_size: Annotated[int | None, Option(help="The most symbols and operations that the formula may have.")] = None
    smooth: Annotated[bool, Option("--smooth", help="Use no function with a kink.")] = False
    effort: Annotated[float, Option(help="Multiplies the work done before giving up on a law.")] = 1.0

    def arguments(self) -> dict[str, Any]:
        words = [word.rpartition("=") for word in self.tolerance or ()]
        if len(words) > 1 and not all(name for name, _, _ in words):
            raise PellucidError("--tolerance is repeated without names. Give it once, or as NAME=SIZE for each target.")
        tolerance = None if not words else {name: size for name, _, size in words} if words[0][0] else words[0][2]
        try:
            start = {name: float(value) for name, value in named_values("--start", self.start).items()}
        except (TypeError, ValueError) as error:
            raise PellucidError("--start has something other than a number. Write it as in K=0.5.") from error
        bounds = named_values("--bounds", self.bounds)
        if not all(isinstance(ends, tuple) for ends in bounds.values()):
            raise PellucidError("--bounds has something other than two ends. Write it as in K=0:10, or K=0: for one.")
        own = {"form": self.form, "start": start or None, "bounds": bounds or None}
        functions = [name for name in self.functions if name != "none"] if self.functions else None
        limits = {"tolerance": tolerance, "functions": functions, "max_size": self.max_size}
        return own | limits | {"smooth": self.smooth, "effort": self.effort}

    def stated_shape(self, model: "Model | None", rows: Any) -> dict[str, list[Any]] | None:
        """As `shape=` takes it. `rows` are a Dataset or ranges."""
        outputs = getattr(rows, "outputs", ()) or (model.outputs if model else ())
        return read_shapes(self.shape, [*getattr(rows, "inputs", rows), *outputs]) if self.shape else None

    @property
    def units(self) -> dict[str, Any]:
        words = [word.rpartition("=") for word in self.unit or ()]
        if not all(name for name, _, _ in words):
            raise PellucidError("--unit has no column's name. Write it as in v=m/s.")
        return {name: None if unit.strip().lower() == "none" else unit for name, _, unit in words}

    def open(self, table: OptionalTable, network: ModelOptions, other_inputs: bool) -> "tuple[Model | None, Any]":
        """As `open_either`, with every column that the user's own form names, and only those or the others too."""
        from pellucid.formulas.request import Request

        if (form := Request(**self.arguments()).form) is None or table.table is None:
            return open_either(table, network)

        from pellucid.data.columns import find_column
        from pellucid.data.filters import filtered
        from pellucid.data.labels import with_labels
        from pellucid.formulas.written.rows import label_columns, rows_for, source_of

        once = _ReadOnce(**vars(table), content=table.read())
        frame = filtered(once.read().frame, table.where or ())[0]
        frame = frame.drop(columns=[find_column(name, list(frame.columns)) for name in table.target or ()])
        if network.model is not None:
            model, data = open_either(once, network)
            labels = label_columns(form, frame, None, data)
            return model, with_labels(frame[labels], labels, lambda _: data, True) if labels else data
        label_columns(form, frame, None)

        def exactly(inputs: list[str]) -> Any:
            chosen = replace(once, inputs=list(dict.fromkeys(map(source_of, inputs))))
            return chosen.open(inputs or None)

        def all_but(columns: list[str]) -> Any:
            return open_either(replace(once, ignore=[*(table.ignore or ()), *columns]), network)[1]

        return None, rows_for(form, frame, exactly, all_but if other_inputs else None)

    def check(self, rows: Any) -> None:
        """What the search would refuse, before a network is fitted for it. `rows` are a Dataset or ranges."""
        from pellucid.formulas.request import Request

        request = Request(**self.arguments())
        if getattr(rows, "measured", False):
            request.check(rows, rows.outputs)


@dataclass(frozen=True)
class _ReadOnce(OptionalTable):
    content: Any = None

    def read(self) -> "Table":
        return self.content


def check_source(source: str) -> None:
    from pellucid.formulas.request import SOURCES

    require_choice("--source", source, SOURCES)


@dataclass(frozen=True)
class FormulaFiles:
    save: Annotated[Path | None, Option(metavar="FILE", help="Save the formula as JSON, for export and compile.")] = (
        None
    )
    export: Annotated[Path | None, Option(metavar="FILE", help="Export it: .xlsx, .py, .c, .m, .tex or .onnx.")] = None

    def check(self, inputs: Sequence[Path | None], *others: Path | None) -> None:
        """Before the work is done. `others` are the command's further outputs."""
        if self.export is not None:
            from pellucid.exports import choose_format, function_name

            if (chosen := choose_format(None, self.export)) == "matlab":
                function_name(chosen, self.export, None)
        check_destinations([self.save, self.export, *others], inputs)

    def writers(self, formula: "Formula | Formulas") -> list[Writer]:
        return [(self.save, formula.save), (self.export, lambda path: formula.export(path=path))]
