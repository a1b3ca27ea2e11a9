"""The variables of a MATLAB .mat file, of any version.

A number or a matrix is a float64 array, and text is a str. A cell array, an array of structs or several lines of text
is an array of objects. A struct or an object is a Struct, and a table is a DataFrame.
"""

import marshal
import os
import subprocess
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data import confined
from pellucid.errors import PellucidError

MEMORY = 2**30  # for the reader's own libraries


class Struct(dict[str, Any]):
    """`kind` is its class. An object of a class whose insides are not read has no fields."""

    kind = "struct"


class Unreadable(PellucidError):
    """`cause` is "bytes", "nesting", "elsewhere" for data in another file, or "damaged"."""

    def __init__(self, cause: str) -> None:
        super().__init__(cause)
        self.cause = cause


def is_mat_file(path: Path, start: bytes) -> bool:
    """Version 4 has no signature, but starts with a small whole number."""
    return (start.startswith(b"MATLAB") and b" MAT-file" in start) or (path.suffix == ".mat" and b"\0\0" in start[:4])


def read_variables(path: Path, most_bytes: int, most_depth: int) -> Struct:
    script, seconds = Path(__file__).with_name("reader.py"), 30 + path.stat().st_size // 1_000_000
    command = confined.command(script, MEMORY + 4 * most_bytes, seconds, path, most_bytes, most_depth)
    environment = os.environ | {"OPENBLAS_NUM_THREADS": "1"}  # each of its threads would reserve memory
    try:
        done = subprocess.run(
            command, stdin=subprocess.DEVNULL, capture_output=True, env=environment, timeout=10 * seconds
        )
    except subprocess.TimeoutExpired as error:
        raise Unreadable("damaged") from error
    if done.returncode == 1:  # not a crash, but an error before the file was opened
        cause = done.stderr.decode(errors="replace").strip().rpartition("\n")[2]
        raise PellucidError(f"The reader of .mat files did not start ({cause}). Install pellucid again.")
    answer = "damaged" if done.returncode else marshal.loads(done.stdout)
    if isinstance(answer, str):
        raise Unreadable(answer)
    return _decoded(answer)


def column_names(variable: str, count: int) -> list[str]:
    """`x` for a vector, and `x1`, `x2`, ... for a matrix."""
    gap = "_" if variable[-1:].isdigit() else ""
    return [variable] if count == 1 else [f"{variable}{gap}{number + 1}" for number in range(count)]


def _decoded(value: Any) -> Any:
    match value:
        case "numbers", shape, content:
            return np.frombuffer(content).reshape(shape).copy()
        case "cells", shape, items:
            return np.fromiter(map(_decoded, items), object, len(items)).reshape(shape)
        case "struct", kind, fields:
            struct = Struct({name: _decoded(field) for name, field in fields.items()})
            struct.kind = kind
            return struct
        case "table", units, columns:
            table = pd.DataFrame({name: _decoded(column) for name, column in columns.items()}).infer_objects()
            table.attrs["units"] = units
            return table
    return value
