"""`export`: a formula, several, or a whole network, in a form that another program can use. See docs/export.md."""

import os
from dataclasses import dataclass
from importlib import import_module
from pathlib import Path
from typing import Any

from pellucid.errors import PellucidError, require_choice
from pellucid.files import PathLike, as_path, write_atomically


@dataclass(frozen=True)
class Format:
    module: str  # whose `write` takes a Program and the options
    suffixes: tuple[str, ...]
    options: tuple[str, ...] = ()
    is_text: bool = True
    encoder: str | None = None  # the module's function from a Program and an object to the bytes of a file


FORMATS = {
    "excel": Format("excel", (), ("cells", "rounded")),
    "xlsx": Format("workbook", (".xlsx",), ("rows",), is_text=False),
    "python": Format("python", (".py",), ("name", "rounded")),
    "c": Format("c", (".c", ".h", ".cpp"), ("name", "rounded")),
    "matlab": Format("matlab", (".m",), ("name", "rounded")),
    "latex": Format("latex", (".tex",), ("document", "rounded")),
    "sympy": Format("symbolic", (".py",), ("rounded",), is_text=False, encoder="script"),
    "torch": Format("pytorch", (".pt2",), is_text=False, encoder="archive"),
    "onnx": Format("onnx_model", (".onnx",), is_text=False, encoder="serialised"),
}
ALIASES = {
    "octave": "matlab",
    "pytorch": "torch",
    "tex": "latex",
    "numpy": "python",
    "pyomo": "python",
    "casadi": "python",
}


def export(
    thing: Any,
    format: str | PathLike | None = None,
    path: PathLike | None = None,
    *,
    name: str | None = None,
    cells: Any = None,
    rows: Any = None,
    rounded: bool | None = None,
    document: bool | None = None,
) -> Any:
    """Write a Formula, Formulas or Model for another program, with the ranges in which it is valid.

    format:   "excel", "python", "c", "matlab" and "latex" give text; "sympy", "torch" and "onnx" give objects; "xlsx"
              gives a workbook's bytes, or nothing with a path. A file's name may stand here: `export(law, "law.xlsx")`.
    path:     A file to write. Its suffix gives the format, if none is named.
    name:     Of the function in Python, C or MATLAB: "predict", or in C and MATLAB the name of the file.
    cells:    For "excel": the cell of each input, such as `{"T": "B2"}`. By default its cell in the first row of the
              file that was read, and for rows from elsewhere A2, B2, ... in order.
    rows:     For "xlsx": rows of inputs to fill in.
    rounded:  Use the constants as the formula prints them, not at full precision. The default only for "latex".
    document: For "latex": a whole document, not a part of one.
    """
    if path is None and (isinstance(format, os.PathLike) or (isinstance(format, str) and Path(format).suffix)):
        format, path = None, format
    chosen = choose_format(format, path)
    spec = FORMATS[chosen]
    given = {"name": name, "cells": cells, "rows": rows, "rounded": rounded, "document": document}
    options = {key: value for key, value in given.items() if value is not None}
    for option in options.keys() - spec.options:
        takers = ", ".join(key for key, other in FORMATS.items() if option in other.options)
        raise PellucidError(f"The option {option!r} has no meaning for {chosen!r}. Use it only with: {takers}.")
    if path is not None and chosen in ("c", "matlab"):
        options["name"] = function_name(chosen, Path(path), name)
        options |= {"header": True} if Path(path).suffix.lower() == ".h" else {}

    from pellucid.exports.lowering import lower

    program = lower(thing, options.pop("rounded", chosen == "latex"))
    module = import_module(f"pellucid.exports.{spec.module}")
    result = module.write(program, **options)
    if path is None:
        return result
    if spec.is_text:
        content = (result.rstrip("\n") + "\n").encode()
    else:
        content = getattr(module, spec.encoder)(program, result) if spec.encoder else result
    write_atomically(path, content)
    return None if isinstance(result, bytes) else result


def choose_format(format: object, path: PathLike | None) -> str:
    """The key in FORMATS, from its name or the file's suffix. The two must not contradict each other."""
    suffix = "" if path is None else as_path(path).suffix.lower()
    owners = [key for key, spec in FORMATS.items() if suffix in spec.suffixes]
    if format is None:
        if not owners:
            suffixes = ", ".join(dict.fromkeys(each for spec in FORMATS.values() for each in spec.suffixes))
            raise PellucidError(
                f"No format is named. Give one of {', '.join(FORMATS)}, or a file ending in {suffixes}."
            )
        return owners[0]
    chosen = ALIASES.get(str(format).lower(), str(format).lower())
    require_choice("format", chosen, FORMATS)
    if chosen == "excel" and suffix.startswith(".xls"):
        chosen = "xlsx"
    if path is not None and chosen not in owners and (owners or not FORMATS[chosen].is_text):
        ending = (*FORMATS[chosen].suffixes, ".txt")[0]
        raise PellucidError(f"{Path(path).name!r} is no name for a file in the format {chosen!r}. End it in {ending}.")
    return chosen


def function_name(format: str, path: Path, name: str | None) -> str:
    from pellucid.exports.code import identifier

    if format == "c" or path.suffix.lower() != ".m":
        return identifier(path.stem) if name is None else name
    if name not in (None, path.stem) or not (path.stem.isascii() and path.stem.isidentifier()):
        raise PellucidError(
            f"MATLAB calls a function by the name of its file. Name the file {name or identifier(path.stem)}.m."
        )
    return path.stem
