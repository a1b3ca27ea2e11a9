"""Reads a workbook in a process of its own: `sheet_reader.py PATH`.

Calamine allots memory for every cell between the first and the last, and aborts the process when it cannot. A tiny
file can ask for terabytes. So it runs here, with memory and time in proportion to the file, and imports nothing heavy.
"""

import marshal
import sys
from pathlib import Path

import python_calamine as calamine


def main(path: str) -> None:
    try:
        with Path(path).open("rb") as file:  # by content, since the extension may be wrong
            book = calamine.CalamineWorkbook.from_filelike(file)
        sheets = [sheet for sheet in book.sheets_metadata if sheet.typ == calamine.SheetTypeEnum.WorkSheet]
        _answer({sheet.name: sheet.visible == calamine.SheetVisibleEnum.Visible for sheet in sheets})
        while True:
            rows = book.get_sheet_by_name(marshal.load(sys.stdin.buffer)).to_python(skip_empty_area=False)
            _answer([[cell if type(cell) is float else _plain(cell) for cell in row] for row in rows])
    except calamine.PasswordError:
        _answer("password")
    except BaseException as error:  # a panic in Rust is not an Exception
        _answer("too large" if isinstance(error, MemoryError) or "limit exceeded" in str(error) else "damaged")


def _plain(cell: object) -> float | str:
    return float(cell) if type(cell) is int else str(cell)


def _answer(answer: dict[str, bool] | list[list[float | str]] | str) -> None:
    message = marshal.dumps(answer)
    sys.stdout.buffer.write(len(message).to_bytes(8))
    sys.stdout.buffer.write(message)
    sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(sys.argv[1])
