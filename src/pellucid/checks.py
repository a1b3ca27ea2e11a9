"""The plain sentences that every result carries in `.checks`."""

from collections.abc import Container, Iterable
from typing import Any, Self

Checks = tuple[str, ...]

# The codes of notes that only record what was done, and would not change what a user does next.
ROUTINE = frozenset({"reading", "units", "law", "worst error", "logarithm", "heavy tails", "blocks", "kernels"})


class Note(str):
    """A check that says what was done. Programs tell checks apart by `code`, never by their words."""

    code: str
    severity = "note"

    def __new__(cls, text: str, code: str = "") -> Self:
        check = super().__new__(cls, text)
        check.code = code
        return check


class Concern(Note):
    """A check that the user should act on."""

    severity = "concern"


def has(checks: Checks, code: str) -> bool:
    return any(isinstance(check, Note) and check.code == code for check in checks)


def as_routine(checks: Iterable[str], code: str, among: Container[str] | None = None) -> Checks:
    """With that code on each plain sentence, or only on those `among` some."""
    return tuple(
        check if isinstance(check, Note) or (among is not None and check not in among) else Note(check, code)
        for check in checks
    )


def is_routine(check: str) -> bool:
    return isinstance(check, Note) and check.severity == "note" and check.code in ROUTINE


def checks_to_json(checks: Checks) -> list[dict[str, Any]]:
    return [
        {"text": check, "concern": isinstance(check, Concern)}
        | ({"code": check.code} if isinstance(check, Note) and check.code else {})
        for check in checks
    ]


def checks_from_json(records: list[dict[str, Any]]) -> Checks:
    return tuple(
        (Concern if record["concern"] else Note)(str(record["text"]), str(record.get("code", "")))
        if record["concern"] or "code" in record
        else str(record["text"])
        for record in records
    )
