"""Tables that a command writes for a spreadsheet to open."""

from pathlib import Path
from typing import TYPE_CHECKING

from pellucid.errors import PellucidError
from pellucid.files import write_atomically

if TYPE_CHECKING:
    import pandas as pd

NOT_CSV = (".xlsx", ".xlsm", ".xlsb", ".xls", ".ods", ".parquet", ".json", ".html")


def check_csv_name(path: Path | None) -> None:
    if path is not None and path.suffix.lower() in NOT_CSV:
        raise PellucidError(f"This command writes CSV, which would not open as {path.name!r}. End the name in .csv.")


def with_every_line(frame: "pd.DataFrame") -> "pd.DataFrame":
    """A line that holds no number keeps its place, so that results line up when pasted beside the file."""
    return frame.reindex(range(frame.index[0], frame.index[-1] + 1))


def beside(frame: "pd.DataFrame", results: "pd.DataFrame") -> "pd.DataFrame":
    """Each of the user's rows, with its results if it has any."""
    return frame.rename(columns={name: f"{name} given" for name in results}).join(results)


def write_csv(frame: "pd.DataFrame", path: Path) -> None:
    write_atomically(path, as_csv(frame).encode())


def as_csv(frame: "pd.DataFrame") -> str:
    return frame.rename(columns=_as_text).apply(_as_cells).to_csv(index_label="row", lineterminator="\n")


def _as_cells(column: "pd.Series") -> "pd.Series":
    if column.dtype.kind == "f" and (column.isna() | ((column == column.round()) & (column.abs() < 1e15))).all():
        return column.astype("Int64")  # run 17 stays 17, not 17.0
    return column.map(_as_text) if column.dtype.kind == "O" else column


def _as_text(cell: object) -> object:
    """Text that a spreadsheet would run as a formula gets an apostrophe."""
    return f"'{cell}" if isinstance(cell, str) and cell.lstrip().startswith(tuple("=+-@")) else cell
