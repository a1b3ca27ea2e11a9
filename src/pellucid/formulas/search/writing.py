"""A formula of the search as an expression tree, laid out the way a person would write it."""

from collections.abc import Collection, Iterator, Sequence
from fractions import Fraction

from pellucid.expressions.tree import PI, Expression, Number, Symbol, add, call, multiply, power
from pellucid.formulas.form import Form, constant_names
from pellucid.formulas.search.numbers import exact_number
from pellucid.formulas.search.trees import Application, Base, Factor, Fitted, Input, Sum, Term, scaled, total, without
from pellucid.formulas.search.tuning import BRACKET


def to_form(terms: Sum, inputs: Sequence[Expression], taken: Collection[str]) -> Form:
    """Fitted constants become symbols, numbered in reading order, whose names avoid those `taken`."""
    writer = _Writer(inputs, constant_names(taken))
    return Form(writer.sum(terms), writer.constants)


def exact_expression(value: float) -> Expression:
    return to_form((Term(float(value)),), (), ()).expression


class _Writer:
    def __init__(self, inputs: Sequence[Expression], names: Iterator[str]) -> None:
        self._inputs, self._names = inputs, names
        self.constants: dict[str, float] = {}

    def sum(self, terms: Sum) -> Expression:
        """A positive term leads."""
        ordered = sorted(map(_upright, terms), key=_term_order)
        lead = next((index for index, term in enumerate(ordered) if term.scale > 0), 0)
        return add([self._term(term) for term in [*ordered[lead : lead + 1], *ordered[:lead], *ordered[lead + 1 :]]])

    def _term(self, term: Term) -> Expression:
        above, below = self._scale(term.scale)
        factors = sorted(_under_one_root(term.factors), key=lambda factor: _reading_order(factor[0]))
        downstairs = [type(exponent) is not Fitted and exponent < 0 for _, exponent in factors]
        above += [self._power(*factor) for factor, down in zip(factors, downstairs, strict=True) if not down]
        below += [
            self._power(base, -exponent) for (base, exponent), down in zip(factors, downstairs, strict=True) if down
        ]
        size = call("div", multiply(above), multiply(below)) if below else multiply(above)
        return call("neg", size) if term.scale < 0 and type(term.scale) is not Fitted else size

    def _scale(self, scale: float) -> tuple[list[Expression], list[Expression]]:
        """Factors above and below the line. An exact scale leaves its sign to the caller."""
        if type(scale) is Fitted:
            return [self._constant(scale)], []
        number = exact_number(abs(scale))
        if number is None:
            return [_number(abs(scale))], []
        above, below = (
            [multiply([Number(Fraction(whole)), power(PI, max(0, sign * number.pi))])]
            for whole, sign in zip(number.ratio.as_integer_ratio(), (1, -1), strict=True)
        )
        above, below = ([part for part in side if part != multiply([])] for side in (above, below))
        if number.rooted:
            return [call("sqrt", part) for part in above], [call("sqrt", part) for part in below]
        return above, below

    def _power(self, base: Base, exponent: float) -> Expression:
        if isinstance(base, Input):
            inner = self._inputs[base.column]
        elif raised := _as_power(base):
            inner = call("pow", self.sum(raised[0]), self.sum(raised[1]))
        else:
            inner = self.sum(base.terms) if base.function == BRACKET else call(base.function, self.sum(base.terms))
        if type(exponent) is Fitted:
            return call("pow", inner, self._constant(exponent))
        return (
            inner
            if exponent == 1
            else call("sqrt", inner)
            if exponent == 0.5
            else call("pow", inner, _number(exponent))
        )

    def _constant(self, value: float) -> Symbol:
        name = next(self._names)
        self.constants[name] = float(value)
        return Symbol(name)


def _under_one_root(factors: tuple[Factor, ...]) -> tuple[Factor, ...]:
    """sqrt(L)/sqrt(g) as sqrt(L/g)."""
    roots = [
        (base, exponent)
        for base, exponent in factors
        if isinstance(base, Input) and base.positive and type(exponent) is not Fitted and abs(exponent) == 0.5
    ]
    if len(roots) < 2:
        return factors
    outer = max(exponent for _, exponent in roots)
    inside = Term(1.0, tuple((base, exponent / outer) for base, exponent in roots))
    return (*(each for each in factors if each not in roots), (Application(BRACKET, (inside,)), outer))


def _number(value: float) -> Number:
    ratio = Fraction(value).limit_denominator(1000)
    return Number(ratio if abs(ratio - value) <= 1e-14 * abs(value) else value)


def _as_power(base: Application) -> tuple[Sum, Sum] | None:
    """exp(u*log(x)) as x and u."""
    if base.function == "exp" and len(base.terms) == 1:
        term = base.terms[0]
        for place, (inner, exponent) in enumerate(term.factors):
            if isinstance(inner, Application) and inner.function == "log" and exponent == 1:
                return inner.terms, total([Term(term.scale, without(term.factors, place))])
    return None


def _term_order(term: Term) -> tuple[float, ...]:
    """An exact constant comes first, as in `1 + x`, and a fitted one last. Between them, higher powers come first."""
    if not term.factors:
        return (2 if type(term.scale) is Fitted else 0,)
    kinds, columns = zip(*(_reading_order(base) for base, _ in term.factors), strict=True)
    return 1, max(kinds), min(columns), -sum(exponent for _, exponent in term.factors)


def _reading_order(base: Base) -> tuple[int, int]:
    return (0, base.column) if isinstance(base, Input) else (1 if base.function == BRACKET else 2, 0)


def _upright(term: Term) -> Term:
    """-x*(a - b) as x*(b - a)."""
    if term.scale < 0:
        for place, (base, exponent) in enumerate(term.factors):
            is_odd_bracket = isinstance(base, Application) and base.function == BRACKET and exponent % 2 == 1
            if is_odd_bracket and isinstance(base, Application) and any(part.scale < 0 for part in base.terms):
                flipped = Application(BRACKET, scaled(base.terms, -1.0)), exponent
                return Term(type(term.scale)(-term.scale), (*term.factors[:place], flipped, *term.factors[place + 1 :]))
    return term
