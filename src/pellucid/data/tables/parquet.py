"""Parquet files, whose columns come with names and types."""

from pathlib import Path

import pandas as pd
import pyarrow as pa

from pellucid.data.cells import tidy
from pellucid.data.tables.layout import distinct_names
from pellucid.data.tables.limits import LARGEST_UNPACKED, refuse_above, refuse_shape
from pellucid.data.tables.table import Table
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError


def read_parquet(path: Path) -> Table:
    try:
        columns, nested = _columns(path)
    except (PellucidError, MemoryError):
        raise
    except (pa.ArrowException, OSError, ValueError, OverflowError) as error:
        raise PellucidError("the Parquet file is damaged or cut short. Copy or export it again.") from error
    names, checks = distinct_names([tidy(name) or "unnamed" for name, _ in columns])
    frame = pd.DataFrame({name: column for name, (_, column) in zip(names, columns, strict=True)})
    if frame.empty:
        raise PellucidError("it has no rows, or only nested columns. Export the table again.")
    if nested:
        checks += (f"Skipped {counted(len(nested), 'nested column')}: {quoted(nested)}.",)
    return Table(frame.set_axis(pd.RangeIndex(1, len(frame) + 1, name="row")), checks)


def _columns(path: Path) -> tuple[list[tuple[str, pd.Series]], list[str]]:
    """The flat columns with their names, and the names of the nested ones."""
    from pyarrow import parquet

    metadata = parquet.read_metadata(path)
    groups = [metadata.row_group(index) for index in range(metadata.num_row_groups)]
    refuse_shape(max(metadata.num_rows, sum(group.num_rows for group in groups)), metadata.num_columns)
    # Not by column: asking Arrow for a damaged column's metadata aborts the process.
    refuse_above(sum(group.total_byte_size for group in groups), LARGEST_UNPACKED, "bytes when unpacked")

    schema = metadata.schema.to_arrow_schema()
    nested = [field.name for field in schema if pa.types.is_nested(field.type)]
    flat = [name for name in dict.fromkeys(schema.names) if name not in nested and not name.startswith("__index_level")]
    # Text stays coded, because one long string repeated in every row could otherwise fill the memory.
    with parquet.ParquetFile(path, metadata=metadata, read_dictionary=flat, page_checksum_verification=True) as file:
        table = file.read(flat, use_pandas_metadata=False)
    table.validate(full=True)
    return [(name, _series(column)) for name, column in zip(table.column_names, table.columns, strict=True)], nested


def _series(column: pa.ChunkedArray) -> pd.Series:
    kind = column.type
    if pa.types.is_decimal(kind):
        column = column.cast(pa.string())  # the direct cast does not round correctly
    elif pa.types.is_dictionary(kind):
        coded = column.to_pandas()
        return coded.cat.rename_categories(coded.cat.categories.astype(object))  # so that rows share their text
    elif pa.types.is_time(kind):  # pandas holds clock times to the microsecond
        return column.cast(pa.time64("us"), safe=False).to_pandas()
    elif not (pa.types.is_integer(kind) or pa.types.is_floating(kind) or pa.types.is_boolean(kind)):
        return column.to_pandas()
    return pd.Series(column.cast(pa.float64(), safe=False).to_numpy())
