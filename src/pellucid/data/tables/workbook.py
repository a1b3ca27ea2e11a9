"""Excel and OpenDocument workbooks."""

import marshal
import subprocess
import zipfile
from collections.abc import Generator
from contextlib import closing
from pathlib import Path
from typing import Any

from pellucid.data import confined
from pellucid.data.columns import stands_for
from pellucid.data.tables.grids import Sheet, head, read_grid
from pellucid.data.tables.layout import RowPattern, own_rows, shape_of
from pellucid.data.tables.limits import LARGEST_UNPACKED, refuse_above
from pellucid.data.tables.table import Choices, Table
from pellucid.display import quoted
from pellucid.errors import PellucidError

_DAMAGED = "the workbook is damaged or cut short. Copy it again, or save the sheet as CSV."
_FAILURES = {
    "password": "the workbook has a password. Save a copy without one.",
    "damaged": _DAMAGED,
    "too large": "the workbook is damaged, or a sheet spans far more cells than it fills. "
    "Delete stray cells beyond the table, or save the sheet as CSV.",
}
_ENOUGH_ROWS = 10  # a sheet with this many rows of two numbers or more is taken without looking further


def read_workbook(path: Path, choices: Choices) -> Table:
    with closing(_ask_reader(path)) as reader:
        visible: dict[str, bool] = next(reader)
        names = (
            [name for name in visible if visible[name]] if choices.sheet is None else [_find(choices.sheet, visible)]
        )
        names = names or list(visible)
        best: tuple[str, Sheet, RowPattern] | None = None
        for name in names:
            sheet = reader.send(name)
            rows = head(sheet, choices.header or 0)
            if (shape := shape_of(own_rows(rows, choices.header))) is None:
                continue
            enough = shape.rows >= _ENOUGH_ROWS and len(shape.numeric) > 1
            if best is None or enough or shape.rows * len(shape.numeric) > best[2].rows * len(best[2].numeric):
                best = name, sheet, shape
            if enough:
                break
    if best is None:
        raise PellucidError(f"there are no rows of numbers in {quoted(names)}. Check that it is the right workbook.")
    checks = (f"Read sheet {best[0]!r}, one of {len(visible)}.",) if len(visible) > 1 else ()
    return read_grid(best[1], choices, checks)


def sheets(path: Path) -> Generator[Sheet, None, None]:
    with closing(_ask_reader(path)) as reader:
        yield from map(reader.send, next(reader))


def _ask_reader(path: Path) -> Generator[Any, str, None]:
    """First the sheets' names with whether each is visible, then the rows of each sheet whose name is sent."""
    size, script = _unpacked(path), Path(__file__).with_name("sheet_reader.py")
    command = confined.command(script, (500 << 20) + 40 * size, 10 + size // 1_000_000, path)
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as child:
        assert child.stdin is not None and child.stdout is not None
        try:
            while True:
                size = int.from_bytes(child.stdout.read(8))
                answer = marshal.loads(child.stdout.read(size)) if size else "too large"
                if isinstance(answer, str):
                    raise PellucidError(_FAILURES[answer])
                marshal.dump((yield answer), child.stdin)
                child.stdin.flush()
        finally:
            child.kill()


def _unpacked(path: Path) -> int:
    with path.open("rb") as file:
        if file.read(2) != b"PK":
            return path.stat().st_size
    try:
        with zipfile.ZipFile(path) as archive:
            members = archive.infolist()
    except (zipfile.BadZipFile, ValueError, NotImplementedError, OSError) as error:
        raise PellucidError(_DAMAGED) from error
    size = sum(member.file_size for member in members)
    refuse_above(size, LARGEST_UNPACKED, "bytes when unpacked")
    if not any("workbook." in member.filename.lower() or member.filename == "content.xml" for member in members):
        raise PellucidError("it is a zip archive but not a workbook. Unpack it, and give the table inside.")
    return size


def _find(sheet: str | int, available: dict[str, bool]) -> str:
    names = list(available)
    if isinstance(sheet, str) and (name := stands_for(sheet, names)) is not None:
        return name
    if str(sheet) in map(str, range(1, len(names) + 1)):
        return names[int(sheet) - 1]
    raise PellucidError(f"there is no sheet {sheet!r}. Choose from {quoted(names, 20)}, or count from 1.")
