"""`pellucid export`: a saved formula or a network, for Excel, another language or an optimiser."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

from pellucid.cli.groups import with_groups
from pellucid.cli.model_options import ModelOptions
from pellucid.cli.output import OutputOptions, check_destinations
from pellucid.cli.saved_formula import is_formula, open_formulas
from pellucid.errors import PellucidError
from pellucid.exports import FORMATS, choose_format, export


@with_groups
def export_command(
    source: Annotated[Path | None, Argument(metavar="FILE", help="A saved formula (.json), or a network.")] = None,
    to: Annotated[str | None, Option(metavar="FORMAT", help=f"{', '.join(FORMATS)}. By default from --output.")] = None,
    file: Annotated[Path | None, Option("--output", "-o", metavar="FILE", help="Without it, text is printed.")] = None,
    name: Annotated[str | None, Option(metavar="WORD", help="The function's name in Python, C or MATLAB.")] = None,
    cells: Annotated[
        list[str] | None, Option("--cell", metavar="NAME=CELL", help="For excel: where an input is. Once for each.")
    ] = None,
    rows: Annotated[Path | None, Option(metavar="TABLE", help="For xlsx: rows of inputs to fill in.")] = None,
    rounded: Annotated[
        bool | None, Option("--rounded/--full-precision", help="A formula's constants. Only latex rounds by default.")
    ] = None,
    document: Annotated[bool, Option("--document", help="For latex: a whole document, not a part of one.")] = False,
    *,
    network: ModelOptions,
    output: OutputOptions,
) -> None:
    """Export a formula, or the exact equation of a network.

    \b
    pellucid export law.json --output law.xlsx
    pellucid export net.onnx --to c --output net.c
    """
    if (source is None) == (network.model is None):
        raise PellucidError("Give one file to export: a saved formula or a network, as in pellucid export law.json.")
    chosen = choose_format(to, file)
    if file is None and not FORMATS[chosen].is_text:
        raise PellucidError(f"The format {chosen} needs a file. Add --output FILE{FORMATS[chosen].suffixes[0]}.")
    thing = _open(source, network, file, rows)
    placed = {key: cell for key, _, cell in (word.rpartition("=") for word in cells)} if cells else None
    table = None if rows is None else _read(rows)
    result = export(
        thing, chosen, file, name=name, cells=placed, rows=table, rounded=rounded, document=document or None
    )
    text = result if FORMATS[chosen].is_text else None
    record = {"format": 1, "to": chosen, "file": file, "text": text, "checks": thing.checks}
    output.deliver("", record, product=str(text) if file is None else None)
    if file is not None:
        output.note(f"Wrote {file}.")


def _open(source: Path | None, network: ModelOptions, file: Path | None, rows: Path | None) -> Any:
    if source is None and is_formula(network.model):
        source = network.model
    if source is None or not is_formula(source):
        network = replace(network, model=source or network.model)
        check_destinations([file], [rows, *network.files()])
        return network.open()
    check_destinations([file], [rows, source])
    return open_formulas(source, network)


def _read(table: Path) -> Any:
    from pellucid.data.tables import read_table

    return read_table(table).frame
