"""What the subcommands that work from a saved formula share: its file, and the flag that fixes or limits inputs."""

import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

from typer import Argument, Option

from pellucid.checks import Checks, Concern, Note
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.output import OutputOptions
from pellucid.cli.sheets import as_csv, write_csv
from pellucid.display import quoted
from pellucid.errors import PellucidError, RangeWarning

if TYPE_CHECKING:
    import pandas as pd

    from pellucid.formulas.formula import Formula, Formulas

FormulaFile = Annotated[Path, Argument(metavar="FORMULA", help="A formula saved with --save (.json).")]
Target = Annotated[str | None, Option(metavar="NAME", help="Which output, if the file has several.")]
At = Annotated[
    list[str] | None,
    Option(
        metavar="NAME=VALUE", help="Fix an input, or limit it with NAME=LOW:HIGH. Once for each.", show_default=False
    ),
]
Level = Annotated[float, Option(help="The probability that an interval should have.")]
CsvFile = Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Write the CSV here.")]


def is_formula(path: Path | None) -> bool:
    return path is not None and path.suffix.lower() == ".json"


def open_formulas(path: Path, network: ModelOptions | None = None) -> "Formula | Formulas":
    if network is not None and any(value for name, value in vars(network).items() if name != "model"):
        raise PellucidError(f"{path.name} is a formula, which keeps its own names and ranges. Drop the model's flags.")

    from pellucid.formulas.storage import load_formula

    return load_formula(path)


def chosen(found: "Formula | Formulas", targets: Sequence[str] | None) -> "list[Formula]":
    """The outputs that are named, or all."""
    from pellucid.data.columns import find_column
    from pellucid.formulas.formula import Formula

    laws = {found.target: found} if isinstance(found, Formula) else dict(found)
    return [laws[find_column(name, list(laws))] for name in targets or laws]


def open_formula(path: Path, target: str | None, network: ModelOptions | None = None) -> "Formula":
    laws = chosen(open_formulas(path, network), target and [target])
    if len(laws) > 1:
        raise PellucidError(
            f"{path.name} has the outputs {quoted(law.target for law in laws)}. Name one with --target."
        )
    return laws[0]


def named_values(flag: str, words: Sequence[str] | None) -> dict[str, Any]:
    """For each NAME=, a pair for LOW:HIGH with None for an empty end, or else the text."""
    found: dict[str, Any] = {}
    for word in words or ():
        name, _, text = word.rpartition("=")
        if not (name and text) or name in found:
            raise PellucidError(
                f"{flag} {word} lacks a name or a value, or repeats one. Write NAME=VALUE once for each."
            )
        try:
            low, high = (float(end) if end.strip() else None for end in text.split(":"))
            found[name] = low, high
        except ValueError:
            found[name] = text
    return found


@contextmanager
def concerns() -> Iterator[list[str]]:
    """Range warnings, as checks. The list is filled when the block ends."""
    checks: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", RangeWarning)
        yield checks
    said = (str(each.message) for each in caught if each.category is RangeWarning)
    checks += dict.fromkeys(Concern(text.replace("in `at`", "with --at")) for text in said)


def of_file(path: Path, checks: Checks) -> list[str]:
    """How a second file was read."""
    notes = (each if isinstance(each, Note) else Note(each) for each in checks)
    return [type(note)(f"In {path.name}: {note}", note.code) for note in notes]


def deliver_table(
    output: OutputOptions, table: "pd.DataFrame", file: Path | None, checks: Sequence[str], **facts: Any
) -> None:
    """As CSV on stdout or in the file, with the checks on stderr; or all of it as JSON."""
    record = {"format": 1, **facts, "rows": table.index, "checks": checks}
    record |= {"columns": table.to_dict("list")} if output.as_json else {}
    printed = as_csv(table) if file is None and not output.as_json else None
    output.deliver("", record, (file, partial(write_csv, table)), product=printed)
    if not output.as_json and (said := output.with_checks("", tuple(checks)).lstrip()):
        output.note(said)
