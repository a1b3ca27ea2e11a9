"""The --shape flag, read into what `shape=` takes."""

from collections.abc import Sequence
from typing import Any

from pellucid.errors import PellucidError

SHAPE_HELP = (
    "What you know. Of an input: increasing, decreasing, convex, concave, the target's VALUE@PLACE, or a wider "
    "LOW:HIGH. Of the target: positive, negative or LOW:HIGH. Repeat it, or use commas."
)


def read_shapes(words: Sequence[str], columns: Sequence[str]) -> dict[str, list[Any]]:
    from pellucid.data.columns import find_column

    shape: dict[str, list[Any]] = {}
    for word in words:
        name, _, facts = word.rpartition("=")
        if not (name and facts):
            raise PellucidError(f"--shape {word} lacks a name or a fact. Write it as in age=increasing.")
        shape.setdefault(find_column(name, columns), []).extend(_fact(fact.strip()) for fact in facts.split(","))
    return shape


def _fact(text: str) -> Any:
    from pellucid.formulas.constraints.statements import SIGNS, TRENDS

    if text.lower() in (*TRENDS, *SIGNS):
        return text.lower()
    try:
        if "@" in text:
            value, place = map(float, text.split("@"))
            return {place: value}
        low, high = (float(end) if end.strip() else None for end in text.split(":"))
    except ValueError as error:
        raise PellucidError(
            f"Cannot read {text!r} in --shape. Give {', '.join([*TRENDS, *SIGNS])}, LOW:HIGH or VALUE@PLACE."
        ) from error
    return low, high
