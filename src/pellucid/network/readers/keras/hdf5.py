"""HDF5 files, read without following links and without letting damage hang or crash the library."""

import io
import math
import re
import struct
from typing import Any

import h5py
import numpy as np

from pellucid.errors import PellucidError
from pellucid.network.readers import limits


def opened(content: bytes) -> h5py.File:
    entries = limits.ReadingBudget(limits.ENTRIES)
    for heap in re.finditer(b"GCOL\x01", content):
        entries.spend(1 + len(content) // 2**17)  # each heap costs a search of the file
        _require_true_lengths(content, heap.start(), _string_sizes(content, heap.start(), entries), entries)
    return h5py.File(io.BytesIO(content), "r")


def _string_sizes(content: bytes, heap: int, entries: limits.ReadingBudget) -> dict[int, int]:
    """The library never returns from a heap of strings in which a damaged entry has no size, so look first."""
    (length,), place, sizes = struct.unpack_from("<Q", content, heap + 8), heap + 16, {}
    while place + 16 <= heap + length:
        entries.spend()
        index, size = struct.unpack_from("<H6xQ", content, place)
        if size > length or (index == 0 and size == 0):
            raise ValueError("its heap of strings is broken")
        if index:
            sizes[index] = size
        place += 16 + -(-size // 8) * 8 if index else size
    return sizes


def _require_true_lengths(content: bytes, heap: int, sizes: dict[int, int], entries: limits.ReadingBudget) -> None:
    """A string is cited by its length, heap and index. The library clears that much memory before it checks."""
    shortest: dict[int, int] = {}  # of all citations, since other bytes may look like one
    for address in re.finditer(re.escape(struct.pack("<Q", heap)) + b"(?=..\0\0)", content, re.DOTALL):
        length, index = struct.unpack_from("<I8xI", content, address.start() - 4)
        if index in sizes:
            entries.spend()
            shortest[index] = min(length, shortest.get(index, length))
    if any(length > len(content) for length in shortest.values()):
        raise ValueError("it gives a string a length beyond the file's")


class Store:
    """An HDF5 file's own objects. Links and storage that lead to other files are never followed."""

    def __init__(self, file: h5py.File) -> None:
        self._file, self._numbers = file, limits.ReadingBudget(limits.NUMBERS)
        self.names: dict[str, str] = {}
        file.visit(self._note)

    def _note(self, name: str) -> None:
        self.names[name.replace("\\", "/")] = name  # Keras on Windows has joined names with backslashes
        limits.ENTRIES.check(len(self.names))
        limits.NESTING.check(name.count("/") // 3)

    def __getitem__(self, name: str) -> Any:
        if name not in self.names:
            raise ValueError(f"{name!r} is missing from it")
        return self._file[self.names[name]]

    def array(self, name: str) -> np.ndarray:
        stored = self[name]
        if stored.is_virtual or stored.external:
            raise PellucidError(f"The model asks for {name!r} from another file. Save it again with model.save.")
        self._numbers.spend(max(stored.size, math.prod(stored.chunks or ())))
        if stored.dtype.kind not in "fiu":
            raise ValueError(f"{name!r} does not hold plain numbers")
        return np.asarray(stored[()], dtype=np.float64)


def texts(group: h5py.Group, name: str) -> list[str]:
    """An attribute's strings. Its type is checked first, since h5py crashes on reading a damaged one."""
    attribute = group.attrs.get_id(name)
    limits.ENTRIES.check(count := math.prod(attribute.shape))
    if count and h5py.check_string_dtype(attribute.dtype) is None:
        raise ValueError(f"its {name} is not text")
    values: Any = np.ravel(np.asarray(group.attrs[name], dtype=object)) if count else []
    return [value.decode() if isinstance(value, bytes) else value for value in values]
