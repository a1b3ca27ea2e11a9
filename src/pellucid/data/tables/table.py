"""What reading a table takes and gives."""

import json
from dataclasses import dataclass, field

import pandas as pd

from pellucid.checks import Checks
from pellucid.display import counted, listed


@dataclass(frozen=True)
class Choices:
    """What the user has settled. None leaves the choice to the reader."""

    sheet: str | int | None = None
    separator: str | None = None
    decimal: str | None = None
    header: int | None = None
    encoding: str | None = None
    transpose: bool | None = None


@dataclass(frozen=True, eq=False, repr=False)
class Table:
    """A file's rows, and the choices made in reading them.

    The frame's index is each row's line or spreadsheet row, counted from 1. Columns of numbers are float64, with NaN
    where a value is missing. Stray text among numbers is kept as it stands.
    """

    frame: pd.DataFrame
    checks: Checks = ()
    named: bool = True  # False where the file has no header, and the names are col1, col2, ...
    units: dict[str, str] = field(default_factory=dict)  # by column, from a row of units or from its cells
    cells: dict[str, str] = field(default_factory=dict)  # by column, where a spreadsheet shows its first row: "C2"

    def __post_init__(self) -> None:
        self.frame.attrs["units"] = dict(self.units)  # so that they travel with the frame
        self.frame.attrs["cells"] = json.dumps(self.cells)  # as text, since pandas copies attrs at every step

    def __repr__(self) -> str:
        title = f"Table: {counted(len(self.frame), 'row')} of {listed(self.frame.columns)}"
        return "\n  ".join([title, *self.checks])
