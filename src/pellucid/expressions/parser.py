"""Formula text to an expression tree, by precedence climbing. No text is ever run. See docs/formula-text.md."""

import difflib
import math
from collections.abc import Collection
from decimal import Decimal
from fractions import Fraction
from functools import reduce
from itertools import pairwise

from pellucid.display import counted
from pellucid.errors import PellucidError
from pellucid.expressions import spellings
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.functions import CONDITIONS, FUNCTIONS
from pellucid.expressions.tokens import Token, error_at, tokens
from pellucid.expressions.tree import ONE, PI, ZERO, Call, Expression, Number, Symbol, call, negate, symbols, walk

MAX_LENGTH = 100_000  # characters
MAX_DEPTH = 100  # brackets or operations inside one another
MAX_NODES = 200_000  # once shorthands such as `sign`, which repeat their argument, are written out
MAX_EXPONENT = 1000  # for the product of constant exponents inside one another

OR, AND, COMPARISON, SUM, PRODUCT, POWER = range(6)
BINDING = {"|": OR, "or": OR, "&": AND, "and": AND, "+": SUM, "-": SUM, "*": PRODUCT, "/": PRODUCT, "**": POWER}
BINDING |= dict.fromkeys(("<", "<=", ">", ">="), COMPARISON) | {"raised": POWER}
CLOSING = {"(": ")", "[": "]"}
UNKNOWN = ("f", "g", "h")  # when called, in a template: functions that are to be found
TOO_DEEP = f"It is nested more than {MAX_DEPTH} deep. Write it with fewer levels."


def parse(text: str, names: Collection[str] = (), max_exponent: float = MAX_EXPONENT) -> Expression:
    """The tree of `text`. A leading `name =` is passed over.

    `names` are the user's columns, which are variables however they are spelled, unless they are being called.
    Any other name but `pi` and the functions is a Symbol too, and so is `V[column]`.
    """
    return parse_equation(text, names, max_exponent)[1]


def parse_equation(
    text: str, names: Collection[str] = (), max_exponent: float = MAX_EXPONENT, template: bool = False
) -> tuple[str | None, Expression]:
    """As `parse`, with the name before the `=` if there is one. A `template` may call the UNKNOWN functions."""
    if not isinstance(text, str):
        raise PellucidError(f"A formula is text such as 'a*x + b', not {type(text).__name__}.")
    if len(text) > MAX_LENGTH:
        raise PellucidError(f"The formula has {len(text):,} characters, and the limit is {MAX_LENGTH:,}. Shorten it.")
    return _Parser(text, names, max_exponent, template).equation()


def unknown_calls(expression: Expression) -> list[Call]:
    """Each different call of an unknown function, in reading order."""
    return list(dict.fromkeys(node for node in walk(expression) if isinstance(node, Call) and node.function in UNKNOWN))


def is_template(text: str) -> bool:
    """Whether formula text calls an unknown function."""
    return any(
        name.kind == "name" and name.text in UNKNOWN and after.kind == "(" for name, after in pairwise(tokens(text))
    )


class _Parser:
    def __init__(self, text: str, names: Collection[str], max_exponent: float, template: bool) -> None:
        self.text, self.names, self.max_exponent = text, frozenset(names), max_exponent
        self.pending = tokens(text)[::-1]
        self.nesting, self.template = 0, template
        self.arities: dict[str, int] = {}  # of the unknown functions
        self.measures: dict[int, tuple[Call, int, int, float]] = {}  # by id: the node, depth, nodes, exponent

    @property
    def next(self) -> Token:
        return self.pending[-1]

    def equation(self) -> tuple[str | None, Expression]:
        target = None
        if self.next.kind in ("name", "quoted") and self.pending[-2].kind == "=":
            target = self.pending.pop().text
            self.pending.pop()
        expression = self.value(OR)
        self.expect("end")
        return target, expression

    def value(self, level: int) -> Expression:
        start = self.next
        return self.checked(_as_value(self.climb(level)), start)

    def condition(self, found: Expression, start: Token) -> Expression:
        if not _is_condition(found):
            raise self.error(start, "A condition belongs here. Write a comparison, such as x < 1.")
        return found

    def climb(self, level: int) -> Expression:
        """An operand, with all the operators after it that bind at least as tightly as `level`."""
        start = self.next
        self.nesting += 1
        if self.nesting > 2 * MAX_DEPTH:  # a bracket and the operator before it count one each
            raise self.error(start, TOO_DEEP)
        left = self.checked(self.operand(), start)
        while (binding := self.binding()) >= level:
            sign = self.next
            if binding <= AND:
                self.pending.pop()
                second = self.next
                sides = self.condition(left, start), self.condition(self.climb(binding + 1), second)
                left = call("or" if binding == OR else "and", *sides)
            elif binding == COMPARISON:
                left = self.comparisons(_as_value(left))
            elif binding == SUM:
                terms = [_as_value(left)]
                while self.binding() == SUM:
                    terms.append(negate(self.value(PRODUCT)) if self.pending.pop().kind == "-" else self.value(PRODUCT))
                left = Call("add", tuple(terms))
            elif sign.kind == "*":
                left = _as_value(left)
                factors = list(left.arguments) if isinstance(left, Call) and left.function == "mul" else [left]
                while self.take("*"):
                    factors.append(self.value(POWER))
                left = Call("mul", tuple(factors))
            elif self.take("/"):
                left = _quotient(_as_value(left), self.value(POWER))
            else:
                self.pending.pop()
                left = call("pow", _as_value(left), self.number(sign) if sign.kind == "raised" else self.value(POWER))
            self.checked(left, sign)
        self.nesting -= 1
        return left

    def binding(self) -> int:
        return BINDING.get(self.next.text if self.next.text in ("and", "or") else self.next.kind, -1)

    def comparisons(self, first: Expression) -> Expression:
        """`a < b <= c` means `a < b and b <= c`."""
        sides, signs = [first], []
        while self.binding() == COMPARISON:
            signs.append(self.pending.pop().kind)
            sides.append(self.value(SUM))
        links = (
            Call("less_equal" if "=" in sign else "less", pair if "<" in sign else pair[::-1])
            for sign, pair in zip(signs, pairwise(sides), strict=True)
        )
        return reduce(lambda earlier, link: call("and", earlier, link), links)

    def operand(self) -> Expression:
        token = self.pending.pop()
        match token.kind:
            case "number":
                return self.number(token)
            case "-":
                return negate(self.value(POWER))
            case "+":
                return self.value(POWER)
            case "(" | "[":
                inner = self.climb(OR)
                self.expect(CLOSING[token.kind])
                return inner
            case "quoted":
                return Symbol(token.text)
            case "name":
                return self.call(token) if self.next.kind in CLOSING else self.name(token)
        raise self.error(token, "A number, a name or an opening bracket belongs here.")

    def number(self, token: Token) -> Number:
        value = float(token.text)
        if math.isinf(value) or (value == 0 and token.text.lower().partition("e")[0].strip("-0.")):
            raise self.error(token, "This number is outside the range of float64. Use other units.")
        return Number(Fraction(Decimal(token.text)) if token.text.lstrip("-").isdigit() else value)

    def name(self, token: Token) -> Expression:
        if token.text not in self.names:
            if token.text in ("pi", "π"):
                return PI
            if token.text in FUNCTIONS and token.text in spellings.NAMES:
                raise self.error(token, f"{token.text} is a function. Write {token.text}(...).")
        return Symbol(token.text)

    def call(self, token: Token) -> Expression:
        if self.template and token.text in UNKNOWN and self.take("("):
            return self.unknown(token)
        name = spellings.canonical(token.text)
        if name is None and self.next.kind == "[" and self.pending[-2].kind in ("name", "quoted"):
            self.pending.pop()
            column = self.pending.pop()
            self.expect("]")
            if column.text not in self.names:
                raise self.error(column, f"There is no column {column.text[:40]!r} for {token.text} to differ by.")
            return Symbol(f"{token.text}[{column.text}]")
        if name is None:
            close = difflib.get_close_matches(token.text, spellings.NAMES, 1, 0.7)
            advice = f"Did you mean {close[0]}?" if close else f"The functions are {', '.join(spellings.NAMES)}."
            raise self.error(token, f"{token.text[:40]!r} is not a function. For a product, write * after it. {advice}")
        if token.text == "LOG":
            raise self.error(token, "LOG has base 10 in spreadsheets and base e elsewhere. Write log10 or ln.")
        closing = CLOSING[self.pending.pop().kind]
        if name == "piecewise":
            return self.piecewise(closing)
        arguments: list[Expression] = []
        while self.take(",") if arguments else self.next.kind != closing:
            start = self.next
            is_test = name == "where" and not arguments
            arguments.append(self.condition(self.climb(OR), start) if is_test else self.value(OR))
        self.expect(closing)
        result = spellings.applied(name, arguments)
        if result is None:
            raise self.error(token, f"{token.text} does not take {counted(len(arguments), 'argument')}.")
        return result

    def unknown(self, token: Token) -> Expression:
        arguments = [self.value(OR)]
        while self.take(","):
            arguments.append(self.value(OR))
        self.expect(")")
        if (before := self.arities.setdefault(token.text, len(arguments))) != len(arguments):
            said = (
                f"{token.text} has {counted(before, 'argument')} elsewhere. Give it the same number, or another name."
            )
            raise self.error(token, said)
        return Call(token.text, tuple(arguments))

    def piecewise(self, closing: str) -> Expression:
        """`(value, condition), ..., (value, True)`."""
        branches = []
        while True:
            self.expect("(")
            result = self.value(OR)
            self.expect(",")
            start = self.next
            if start.kind == "name" and start.text.lower() in ("true", "otherwise") and self.pending[-2].kind == ")":
                self.pending.pop()
                self.expect(")")
                self.expect(closing)
                break
            branches.append((self.condition(self.climb(OR), start), result))
            self.expect(")")
            if not self.take(","):
                raise self.error(self.next, "Piecewise needs a value for all other cases. End it with (value, True).")
        for condition, then in reversed(branches):
            result = call("where", condition, then, result)
        return result

    def take(self, kind: str) -> bool:
        return self.next.kind == kind and bool(self.pending.pop())

    def expect(self, kind: str) -> None:
        found = self.next
        if self.take(kind):
            return
        if found.kind in ("name", "quoted", "number", *CLOSING) and kind != "(":
            message = "An operator is missing. Write * for a product, and put a name with spaces in double quotes."
        elif found.kind in ("=", "==", "!="):
            message = "Only a single name may stand before =, and a condition compares with <, <=, > or >=."
        elif kind == "end":
            message = f"This {found.text!r} belongs to nothing. Check the brackets, and write decimals with a point."
        else:
            message = f"A {kind!r} is missing here."
        raise self.error(found, message)

    def checked(self, node: Expression, place: Token) -> Expression:
        self.measure(node, place, 0)
        return node

    def measure(self, node: Expression, place: Token, above: int) -> tuple[int, int, float]:
        """Depth, nodes and combined exponent, each within its limit."""
        if not isinstance(node, Call) or not node.arguments:
            return 0, 1, 1.0
        if id(node) not in self.measures:
            if above > MAX_DEPTH:
                raise self.error(place, TOO_DEEP)
            depths, counts, exponents = zip(*(self.measure(a, place, above + 1) for a in node.arguments), strict=True)
            depth, count, exponent = max(depths) + 1, sum(counts) + 1, max(exponents)
            if depth > MAX_DEPTH:
                raise self.error(place, TOO_DEEP)
            if count > MAX_NODES:
                raise self.error(place, f"Written out, it has more than {MAX_NODES:,} parts. Shorten it.")
            if node.function == "pow" and not (symbols(node.arguments[1]) or unknown_calls(node.arguments[1])):
                exponent = max(exponent, exponents[0] * abs(evaluate(node.arguments[1], {}, 1)[0]))
            if exponent > self.max_exponent:
                said = f"The exponent comes to more than {self.max_exponent:,.0f}. Use exp and log instead."
                raise self.error(place, said)
            self.measures[id(node)] = node, depth, count, exponent
        return self.measures[id(node)][1:]

    def error(self, token: Token, message: str) -> PellucidError:
        return error_at(self.text, token.start, message)


def _is_condition(node: Expression) -> bool:
    return isinstance(node, Call) and node.function in CONDITIONS


def _as_value(node: Expression) -> Expression:
    """A condition used as a number, as in `(x > 0)*x`, is 1 or 0."""
    return call("where", node, ONE, ZERO) if _is_condition(node) else node


def _quotient(above: Expression, below: Expression) -> Expression:
    """A ratio of whole numbers is one exact number."""
    match above, below:
        case Number(Fraction() as top), Number(Fraction() as bottom) if bottom and (
            top.denominator == bottom.denominator == 1
        ):
            return Number(top / bottom)
    return call("div", above, below)
