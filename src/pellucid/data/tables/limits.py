"""The largest table files that are read."""

from pellucid.errors import PellucidError

LARGEST_FILE = 2_000_000_000  # bytes
LARGEST_UNPACKED = 2_000_000_000  # bytes inside a workbook, a Parquet file or a .mat file
DEEPEST = 32  # levels of nesting in a .mat file
MOST_COLUMNS = 16_384  # as in Excel
MOST_CELLS = 200_000_000
LONGEST_LINE = 1_000_000  # bytes


def refuse_above(found: int, limit: int, what: str) -> None:
    if found > limit:
        raise PellucidError(
            f"it has {found:,} {what}, and the limit is {limit:,}. Save only the rows and columns that you need."
        )


def refuse_shape(rows: int, columns: int) -> None:
    refuse_above(columns, MOST_COLUMNS, "columns")
    refuse_above(rows * columns, MOST_CELLS, "cells")
