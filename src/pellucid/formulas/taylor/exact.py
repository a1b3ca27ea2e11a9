"""`interpolate`: the exact polynomial through a finite table of questions and answers (Li 2020, section 3.6)."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from itertools import accumulate
from numbers import Rational, Real
from typing import TYPE_CHECKING, Any, Self

from pellucid.checks import Checks
from pellucid.errors import PellucidError
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Expression, Number, Symbol, add, multiply, power

if TYPE_CHECKING:
    import sympy

MOST_PAIRS = 500
MOST_BITS = 13_000  # Python refuses to print a whole number much longer than this


@dataclass(frozen=True, eq=False)
class Numbering:
    """Numbers stand for themselves. If any value is something else, all are numbered from 0 as they first appear."""

    labels: tuple[Any, ...] | None

    @classmethod
    def of(cls, values: Sequence[Any]) -> Self:
        if all(_exact(value) is not None for value in values):
            return cls(None)
        return cls(tuple(value for index, value in enumerate(values) if _place(value, values) == index))

    def encode(self, value: Any) -> Fraction:
        number = _exact(value) if self.labels is None else _place(value, self.labels)
        if number is None:
            raise PellucidError(f"{value!r:.60} is not in the table, so no number stands for it. Ask for one that is.")
        return Fraction(number)

    def decode(self, number: Fraction) -> Any:
        if self.labels is None:
            return number
        if number.denominator != 1 or not 0 <= number < len(self.labels):
            raise PellucidError("The polynomial's value here stands for none of the answers. Ask a listed question.")
        return self.labels[int(number)]


@dataclass(frozen=True, eq=False, repr=False)
class Interpolant:
    """Calling it encodes a question, evaluates the polynomial exactly and decodes the answer."""

    coefficients: tuple[Fraction, ...]  # of q**0, q**1, ...
    questions: Numbering
    answers: Numbering
    checks: Checks = ("It passes through every pair exactly, and says nothing of what lies between them.",)

    @property
    def order(self) -> int:
        """The polynomial's degree."""
        return len(self.coefficients) - 1

    @property
    def expression(self) -> Expression:
        terms = [multiply([Number(value), power(Symbol("q"), k)]) for k, value in enumerate(self.coefficients)]
        return add(reversed(terms))

    def value(self, q: Fraction | int) -> Fraction:
        return reduce(lambda total, coefficient: total * q + coefficient, reversed(self.coefficients))

    def __call__(self, question: Any) -> Any:
        return self.answers.decode(self.value(self.questions.encode(question)))

    def sympy(self) -> "sympy.Expr":
        """The polynomial, with exact coefficients."""
        from pellucid.expressions.symbolic import to_sympy

        return to_sympy(self.expression)

    def __repr__(self) -> str:
        return f"a = {text(self.expression)}"


def interpolate(table: Mapping[Any, Any] | Iterable[tuple[Any, Any]]) -> Interpolant:
    """The one polynomial of the lowest order through a dict, or (question, answer) pairs, in rational arithmetic.

    Questions and answers may be of any type. A float counts as the decimal that it prints as.
    """
    try:
        pairs = [(question, answer) for question, answer in (table.items() if hasattr(table, "items") else table)]
    except (TypeError, ValueError) as error:
        raise PellucidError("The table is not made of pairs. Give a dict, or (question, answer) pairs.") from error
    if not 0 < len(pairs) <= MOST_PAIRS:
        raise PellucidError(f"The table has {len(pairs):,} pairs. Give from 1 to {MOST_PAIRS}, or fit it with taylor.")
    questions, answers = (Numbering.of(column) for column in zip(*pairs, strict=True))
    points: dict[Fraction, Fraction] = {}
    for question, answer in pairs:
        if points.setdefault(questions.encode(question), answers.encode(answer)) != answers.encode(answer):
            raise PellucidError(f"The question {question!r:.60} has two different answers. Keep one.")
    coefficients = _through(points)
    while len(coefficients) > 1 and not coefficients[-1]:
        coefficients.pop()
    return Interpolant(tuple(coefficients), questions, answers)


def _through(points: dict[Fraction, Fraction]) -> list[Fraction]:
    """Lagrange's form, in whole numbers over one denominator, which saves a greatest common divisor at every step."""
    stretch = _bounded(math.lcm(*(q.denominator for q in points)))
    nodes = [_bounded(int(q * stretch)) for q in points]
    _bounded(1 << sum(node.bit_length() for node in nodes) // 2)
    weights = [
        answer / math.prod(node - other for other in nodes if other != node)
        for node, answer in zip(nodes, points.values(), strict=True)
    ]
    common = reduce(lambda so_far, weight: _bounded(math.lcm(so_far, weight.denominator)), weights, 1)
    whole = [1]  # Π (t - node), highest power first
    for node in nodes:
        whole = [high - node * low for high, low in zip([*whole, 0], [0, *whole], strict=True)]
    sums = [0] * len(nodes)
    for node, weight in zip(nodes, weights, strict=True):
        factor = int(weight * common)
        quotient = accumulate((factor * part for part in whole[:-1]), lambda carry, part, t=node: carry * t + part)  # type: ignore[misc]
        sums = [total + part for total, part in zip(sums, quotient, strict=True)]
    coefficients = [Fraction(total * stretch**k, common) for k, total in enumerate(reversed(sums))]
    _bounded(max(abs(coefficient.numerator) for coefficient in coefficients))
    return coefficients


def _bounded(number: int) -> int:
    if number.bit_length() > MOST_BITS:
        raise PellucidError(
            f"The exact coefficients need over {MOST_BITS * 3 // 10:,} digits. "
            "Give fewer pairs, round the numbers, or give them as text so that they are numbered."
        )
    return number


def _exact(value: Any) -> Fraction | None:
    if isinstance(value, bool):
        return None
    if isinstance(value, Rational):
        return Fraction(int(value.numerator), int(value.denominator))
    return Fraction(str(value)) if isinstance(value, Real | Decimal) and math.isfinite(value) else None


def _place(value: Any, labels: Sequence[Any]) -> int | None:
    """By equality, since lists and arrays cannot be hashed."""

    def plain(item: Any) -> Any:
        return item.tolist() if hasattr(item, "tolist") else item

    return next((i for i, label in enumerate(labels) if label is value or plain(label) == plain(value)), None)
