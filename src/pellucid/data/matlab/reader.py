"""Reads a .mat file in a process of its own: `reader.py PATH MOST_BYTES MOST_DEPTH`.

The compiled parsers trust the sizes in a file, so a damaged one can crash or hang them. The answer is plain data.
"""

import marshal
import struct
import sys
import zlib
from pathlib import Path
from typing import Any

import h5py
import matio
import numpy as np
import pandas as pd

COMPRESSED = 15  # the type of a variable in version 7
BLOCK = 2**14


class Refusal(Exception):
    """Its argument is the cause."""


def main(path: Path, most_bytes: int, most_depth: int) -> None:
    answer: Any
    try:
        if (_stored_size(path) if h5py.is_hdf5(path) else _unpacked_size(path, most_bytes)) > most_bytes:
            raise Refusal("bytes")
        variables = matio.load_from_mat(path, add_table_attrs=True, spmatrix=False)
        fields = {name: _plain(value, most_depth) for name, value in variables.items() if not name.startswith("__")}
        answer = "struct", "struct", fields
    except Refusal as refusal:
        answer = str(refusal)
    except (RecursionError, MemoryError) as error:
        answer = "nesting" if isinstance(error, RecursionError) else "bytes"
    except Exception:
        answer = "damaged"
    sys.stdout.buffer.write(marshal.dumps(answer))


def _unpacked_size(path: Path, most: int) -> int:
    """Counted, up to `most`, since a small variable can unpack to any size."""
    with path.open("rb") as file:
        header, size = file.read(128), 0
        while header.startswith(b"MATLAB") and size <= most and (tag := file.read(8)):
            kind, length = struct.unpack("<II" if header.endswith(b"IM") else ">II", tag)
            content, stream = file.read(min(length, path.stat().st_size)), zlib.decompressobj()
            if len(content) < length:
                raise Refusal("damaged")
            for start in range(0, length, BLOCK):
                block = content[start : start + BLOCK]
                size += len(stream.decompress(block) if kind == COMPRESSED and size <= most else block)
    return size


def _stored_size(path: Path) -> int:
    """Of version 7.3, which is HDF5 and could name other files."""
    sizes: list[int] = []

    def visit(name: str, link: Any) -> None:
        if not isinstance(link, h5py.HardLink):
            raise Refusal("elsewhere")
        if isinstance(stored := file[name], h5py.Dataset):
            if stored.is_virtual or stored.external:
                raise Refusal("elsewhere")
            sizes.append(stored.nbytes)

    with h5py.File(path, "r") as file:
        links: list[tuple[str, Any]] = []
        file.visititems_links(lambda *pair: links.append(pair))
        for pair in links:
            visit(*pair)
    return sum(sizes)


def _plain(value: Any, depth: int) -> Any:
    if depth < 0:
        raise Refusal("nesting")
    kind = str(getattr(value, "classname", None) or "struct")
    if isinstance(value, str):
        return str(value)
    if isinstance(value, pd.DataFrame):
        units = value.attrs.get("VariableUnits", value.attrs.get("varUnits", []))
        written = zip(map(str, value), map(str, units), strict=True) if len(units) == value.shape[1] else ()
        return "table", {name: unit for name, unit in written if unit}, {str(n): _column(c) for n, c in value.items()}
    if isinstance(value, pd.Categorical):
        return _column(pd.Series(np.asarray(value).ravel()))
    if not isinstance(value, np.ndarray) or value.dtype.kind not in "fiubUTOV":
        return "struct", kind if kind != "struct" else type(value).__name__, {}
    if value.dtype.kind in "fiub":
        return "numbers", value.shape, np.asarray(value, dtype=np.float64).tobytes()
    if value.dtype.names:
        items: list[Any] = [
            ("struct", kind, {name: _plain(item[name], depth - 1) for name in value.dtype.names})
            for item in np.asarray(value).ravel()
        ]
    else:
        items = [_plain(item, depth - 1) for item in value.ravel().tolist()]
    if value.dtype.kind in "UT" and value.size < 2:
        return "".join(items)
    return items[0] if value.dtype.names and len(items) == 1 else ("cells", value.shape, items)


def _column(column: pd.Series) -> Any:
    if column.dtype.kind in "fiub":
        return _plain(column.to_numpy(), 0)
    cells = (cell.item() if isinstance(cell, np.ndarray) and cell.size == 1 else cell for cell in column)
    return (
        "cells",
        (len(column),),
        [str(cell) if pd.api.types.is_scalar(cell) and pd.notna(cell) else None for cell in cells],
    )


if __name__ == "__main__":
    main(Path(sys.argv[1]), int(sys.argv[2]), int(sys.argv[3]))
