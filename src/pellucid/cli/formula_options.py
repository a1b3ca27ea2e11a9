"""The flags that say what is asked of a formula, and where it goes."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.cli.output import Writer, check_destinations
from pellucid.errors import PellucidError, require_choice

if TYPE_CHECKING:
    from pellucid.formulas.formula import Formula, Formulas


@dataclass(frozen=True)
class SearchOptions:
    tolerance: Annotated[
        list[str] | None,
        Option(
            metavar="[NAME=]SIZE", help="The worst error allowed: a number, 1% or '1% of range'. For all, or by name."
        ),
    ] = None
    smooth: Annotated[bool, Option("--smooth", help="Use no function with a kink.")] = False
    effort: Annotated[float, Option(help="Multiplies the work done before giving up on a law.")] = 1.0

    def arguments(self) -> dict[str, Any]:
        words = [word.rpartition("=") for word in self.tolerance or ()]
        if len(words) > 1 and not all(name for name, _, _ in words):
            raise PellucidError("--tolerance is repeated without names. Give it once, or as NAME=SIZE for each target.")
        tolerance = None if not words else {name: size for name, _, size in words} if words[0][0] else words[0][2]
        return {"tolerance": tolerance, "smooth": self.smooth, "effort": self.effort}

    def check(self, rows: Any) -> None:
        """What the search would refuse, before a network is fitted for it. `rows` are a Dataset or ranges."""
        from pellucid.formulas.request import Request

        request = Request(**self.arguments())
        if getattr(rows, "measured", False):
            request.check(rows, rows.outputs)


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
