"""Table files as people save them: text, spreadsheets, Parquet and MATLAB's."""

import codecs
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

from pellucid.data.matlab import is_mat_file
from pellucid.data.tables.limits import LARGEST_FILE, refuse_above
from pellucid.data.tables.mat_file import read_mat_file
from pellucid.data.tables.parquet import read_parquet
from pellucid.data.tables.table import Choices, Table
from pellucid.data.tables.text import read_text
from pellucid.data.tables.workbook import read_workbook
from pellucid.display import counted
from pellucid.errors import PellucidError, require_choice, require_flag
from pellucid.files import PathLike, as_path

__all__ = ["Table", "read_table"]

_OTHER_FORMATS = {
    (b"\x1f\x8b", b"BZh9", b"\xfd7zXZ", b"\x28\xb5\x2f\xfd", b"7z\xbc\xaf", b"Rar!"): "compressed. Unpack it first",
    (b"%PDF", b"\x89PNG", b"\xff\xd8\xff"): "a document or a picture. Save its numbers as CSV",
    (b"\x89HDF",): "HDF5, which is not read. Save the table as CSV or Parquet",
    (b"\x93NUMPY",): "a NumPy array. Pass np.load(path) in Python, or write it out with np.savetxt",
    (b"SQLite format",): "an SQLite database. Export its table as CSV",
    (b"ARROW1",): "in Arrow's Feather format. Save the table as Parquet",
    (b"# Created by Octave",): "in Octave's text format. Save it with save -v7",
}


def read_table(
    path: PathLike,
    *,
    sheet: str | int | None = None,
    separator: str | None = None,
    decimal: str | None = None,
    header: int | bool | None = None,
    names: Sequence[str] | None = None,
    encoding: str | None = None,
    transpose: bool | None = None,
) -> Table:
    """Read a text, Excel, OpenDocument, Parquet or .mat file. Options left out are worked out; `.checks` says how.

    sheet:     a name, or a position counted from 1. In a .mat file, variables with commas between them.
    separator: one character, or "tab" or "space". "space" takes any run of spaces and tabs as one.
    decimal:   "." or ",".
    header:    the line or row that holds the names, counted from 1. 0 or False if there is none.
    names:     a name for each column, in place of those in the file.
    encoding:  of a text file, such as "cp1251".
    transpose: whether the file has a row for each variable and a column for each sample.
    """
    if decimal is not None:
        require_choice("decimal", decimal, (".", ","))
    if transpose is not None:
        require_flag("transpose", transpose)
    if header is not None and (not isinstance(header, int) or header < 0):
        raise PellucidError(f"header={header!r} is not a line. Count from 1, or give 0 if there is no header.")
    for option, value in (("separator", separator), ("encoding", encoding)):
        if not isinstance(value, str | None):
            raise PellucidError(f"{option}={value!r} is not text. Give it in quotes, or leave it out.")
    if names is not None:
        names = (
            [str(name) for name in names]
            if isinstance(names, Iterable) and not isinstance(names, str)
            else [str(names)]
        )
    file = as_path(path)
    choices = Choices(sheet, separator, decimal, None if header is None else int(header), encoding, transpose)
    try:
        table = _read(file, choices)
    except PellucidError as error:
        raise PellucidError(f"Cannot read {str(path)!r}: {error}") from error.__cause__
    except OSError as error:
        raise PellucidError(f"Cannot read {str(path)!r}: {error.strerror}. Check the path.") from error
    except MemoryError as error:
        raise PellucidError(f"{str(path)!r} does not fit in memory. Save fewer rows or columns.") from error
    if names is None:
        return table
    if not len(set(names)) == len(names) == table.frame.shape[1]:
        raise PellucidError(f"The table has {counted(table.frame.shape[1], 'column')}. Give a different name for each.")
    units = {new: table.units[old] for old, new in zip(table.frame, names, strict=True) if old in table.units}
    cells = dict(zip(names, table.cells.values(), strict=False))
    return replace(table, frame=table.frame.set_axis(list(names), axis=1), named=True, units=units, cells=cells)


def _read(path: Path, choices: Choices) -> Table:
    size = path.stat().st_size
    if not path.is_file():
        raise PellucidError("it is a folder, a pipe or a device. Give the path of a table file.")
    refuse_above(size, LARGEST_FILE, "bytes")
    with path.open("rb") as file:
        start = file.read(32)
    if start in (b"", codecs.BOM_UTF8, codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
        raise PellucidError("the file is empty. Export the table again.")
    for signatures, problem in _OTHER_FORMATS.items():
        if start.startswith(signatures):
            raise PellucidError(f"the file is {problem}.")
    if start.startswith((b"PK\x03\x04", b"\xd0\xcf\x11\xe0")):
        return read_workbook(path, choices)
    if is_mat_file(path, start):
        return read_mat_file(path, choices)
    if choices.sheet is not None:
        raise PellucidError("it is not a workbook, so it has no sheets. Leave out --sheet.")
    if not start.startswith(b"PAR1\x15"):
        return read_text(path, choices)
    if choices.transpose:
        raise PellucidError("a Parquet file always has a column for each variable. Leave out --transpose.")
    return read_parquet(path)
