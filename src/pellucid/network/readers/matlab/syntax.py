"""The part of MATLAB's language that genFunction writes, parsed into trees. Nothing here runs it."""

import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from pellucid.network.readers import limits
from pellucid.network.readers.tracing import Unsupported

Node = tuple[Any, ...]  # its kind, then its parts
_TOKEN = re.compile(
    r"""(?P<skip>[ \t]++|%[^\n]*+|\.\.\.[^\n]*+\n)
    |(?P<matrix>\[(?:[-+\d.eE,;\s]++|Inf|NaN)*+\])
    |(?P<number>(?:\d++(?:\.(?![*/^'])\d*+)?|\.\d++)(?:[eE][-+]?\d++)?)
    |(?P<name>[A-Za-z]\w*+)
    |(?P<text>(?<![\w)\]}'.])'[^'\n]*+')
    |(?P<sign>\.[*/^']|[=~<>]=|&&|\|\||.|\n)""",
    re.VERBOSE | re.ASCII,
)
_BINARY = {":": 1, "+": 2, "-": 2, "*": 3, "/": 3, ".*": 3, "./": 3}  # by how tightly each binds
_UNARY = 4


class MatlabToken(NamedTuple):
    kind: str
    text: str
    line: int


@dataclass(frozen=True)
class MatlabFunction:
    name: str
    results: list[str]
    parameters: list[str]
    tokens: list[MatlabToken]

    @cached_property
    def body(self) -> list[Node]:
        """Parsed only if it is called."""
        return _MatlabParser(self.tokens).block()


def functions_in(text: str) -> list[MatlabFunction]:
    tokens = list(_tokens(text))
    starts = [at for at, token in enumerate(tokens) if token[:2] == ("name", "function")]
    return [
        _MatlabParser(tokens[start + 1 : end]).function()
        for start, end in zip(starts, [*starts[1:], None], strict=False)
    ]


def _tokens(text: str) -> Iterator[MatlabToken]:
    lines, commented = text.splitlines(), 0
    for at, line in enumerate(lines):  # %{ and %} enclose a comment
        commented += line.strip() == "%{"
        lines[at] = "" if commented else line
        commented -= bool(commented) and line.strip() == "%}"
    number, count = 1, limits.ReadingBudget(limits.ENTRIES)
    for found in _TOKEN.finditer("\n".join(lines)):
        count.spend()
        if found.lastgroup != "skip":
            yield MatlabToken(str(found.lastgroup), found[0], number)
        number += found[0].count("\n")


def _matrix(text: str) -> np.ndarray:
    limits.NUMBERS.check(len(text) // 4)
    rows = (row.replace(",", " ").split() for row in re.split(r"[;\n]", re.sub(r"\.\.\.[ \t]*\n", " ", text[1:-1])))
    return np.array([row for row in rows if row] or [[]], dtype=np.float64)


class _MatlabParser:
    def __init__(self, tokens: list[MatlabToken]) -> None:
        self.tokens, self.place, self.depth = [*tokens, MatlabToken("stop", "", tokens[-1].line if tokens else 1)], 0, 0

    def function(self) -> MatlabFunction:
        head = self.tokens[: next(at for at, token in enumerate(self.tokens) if token.text in ("\n", ""))]
        equals = next((at for at, token in enumerate(head) if token.text == "="), 0)
        results, (name, *parameters) = (
            [token.text for token in part if token.kind == "name" or token.text == "~"]
            for part in (head[:equals], head[equals:])
        )
        return MatlabFunction(name, results, parameters, self.tokens[len(head) : -1])

    def block(self) -> list[Node]:
        self._descend(1)
        statements = []
        while self._next.text not in ("end", "else", ""):
            if not self._take("\n", ";", ","):
                statements.append((self._next.line, *self._statement()))
        self._descend(-1)
        return statements

    @property
    def _next(self) -> MatlabToken:
        return self.tokens[self.place]

    def _descend(self, levels: int) -> None:
        self.depth += levels
        limits.NESTING.check(self.depth)

    def _take(self, *texts: str) -> str:
        found = self._next.text if self._next.text in texts else ""
        self.place += bool(found)
        return found

    def _expect(self, *texts: str) -> None:
        if not self._take(*texts):
            raise self._unexpected()

    def _unexpected(self) -> Unsupported:
        what = repr(self._next.text[:20]) if self._next.text.strip() else "an early end"
        return Unsupported(f"line {self._next.line} has {what}, which genFunction does not write there")

    def _statement(self) -> Node:
        if self._take("if"):
            condition, chosen = self._expression(), self.block()
            otherwise = self.block() if self._take("else") else []
            self._expect("end")
            return "if", condition, chosen, otherwise
        loop, target = self._take("for"), self._postfix()
        self._expect("=")
        value = self._expression()
        if not loop:
            self._expect(";", "\n", ",")
            return "set", target, value
        body = self.block()
        self._expect("end")
        return "for", target, value, body

    def _expression(self, least: int = 0) -> Node:
        self._descend(1)
        left = ("unary", sign, self._expression(_UNARY)) if (sign := self._take("-", "+", "~")) else self._power()
        while _BINARY.get(self._next.text, 0) > least:
            sign = self._take(*_BINARY)
            left = "binary", sign, left, self._expression(_BINARY[sign])
        self._descend(-1)
        return left

    def _power(self) -> Node:
        value = self._postfix()
        while sign := self._take("^", ".^", "'", ".'"):
            if sign.endswith("'"):
                value = "unary", "'", value
            else:
                value = "binary", sign, value, ("unary", self._take("-", "+") or "+", self._postfix())
        return value

    def _postfix(self) -> Node:
        value = self._atom()
        while value[0] != "constant" and (sign := self._take("(", "{", ".")):
            if sign == ".":
                value = "field", value, self._name()
            else:
                value = "call" if sign == "(" else "cell", value, self._list(")" if sign == "(" else "}")
        return value

    def _name(self) -> str:
        if self._next.kind != "name":
            raise self._unexpected()
        return self._take(self._next.text)

    def _list(self, close: str) -> list[Node]:
        items: list[Node] = []
        while not self._take(close):
            if items:
                self._expect(",")
            items.append(("constant", slice(None)) if self._take(":") else self._expression())
        return items

    def _atom(self) -> Node:
        kind, text, _ = self._next
        if kind in ("sign", "stop") and text not in ("(", "[", "{", "@"):
            raise self._unexpected()
        self.place += 1
        if kind == "name":
            return "name", text
        if kind in ("number", "matrix"):
            try:
                return "constant", _matrix(text if kind == "matrix" else f"[{text}]")
            except limits.TooLarge:
                raise
            except ValueError as error:
                raise Unsupported(f"the matrix in line {self._next.line} is not rows of plain numbers") from error
        if kind == "text":
            return "constant", text[1:-1]
        if text == "@":
            return "constant", self._name()
        if text == "{":
            return "cells", self._list("}")
        parts = [self._expression()]
        sign = self._next.text if text == "[" and self._next.text in (",", ";") else ""
        while self._take(sign):
            parts.append(self._expression())
        self._expect(")" if text == "(" else "]")
        return ("join", int(sign == ","), parts) if sign else parts[0]
