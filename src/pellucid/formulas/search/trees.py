"""The search's own formulas: sums of terms, each a scale times powers of inputs and of functions of sums.

The constructors `product`, `total` and `applied` put a formula in a normal form, so that most equal formulas have
equal keys. A key leaves out the values of fitted constants.
"""

import math
from collections.abc import Iterable, Iterator, Sequence
from operator import attrgetter

from pellucid.expressions.functions import FUNCTIONS
from pellucid.formulas.search import tuning
from pellucid.formulas.search.tuning import BRACKET

_UNKNOWN = "?"


class Fitted(float):
    """A constant that the data set. A plain float is exact, as the 2 in `x**2`."""


class Input:
    __slots__ = ("bendable", "column", "key", "positive", "signed")
    cost = tuning.INPUT

    def __init__(self, column: int, lowest: float, binary: bool = False) -> None:
        self.column, self.key = column, f"x{column}"
        self.positive, self.signed = lowest > 0, lowest < 0
        self.bendable = not (self.signed or binary)  # whether its exponent can be fitted

    @property
    def alone(self) -> "Sum":
        return (Term(1.0, ((self, 1.0),)),)


class Application:
    __slots__ = ("cost", "function", "key", "terms")

    def __init__(self, function: str, terms: "Sum") -> None:
        self.function, self.terms = function, terms
        self.key = f"{function}({key_of(terms)})"
        self.cost = tuning.FUNCTIONS[function] + cost_of(terms)


class Term:
    __slots__ = ("cost", "factors", "key", "scale", "shape")

    def __init__(self, scale: float, factors: tuple["Factor", ...] = ()) -> None:
        self.scale, self.factors = scale, factors
        shape, cost = "", tuning.TERM
        for base, exponent in factors:
            shape += f"*{base.key}^{_UNKNOWN if type(exponent) is Fitted else exponent}"
            cost += base.cost + exponent_cost(exponent)
        self.shape = shape
        if type(scale) is Fitted:
            self.key, self.cost = _UNKNOWN + shape, cost + tuning.FITTED_SCALE
        else:
            self.key, self.cost = f"{scale}{shape}", cost + tuning.SCALES.get(scale, tuning.RARE_NUMBER)


Base = Input | Application
Factor = tuple[Base, float]
Sum = tuple[Term, ...]
Path = tuple[int, ...]  # to a term: its index, after those of the term and the factor at each level above
ONE = Term(1.0)


def key_of(terms: Sum) -> str:
    return "+".join([term.key for term in terms])


def cost_of(terms: Sum) -> float:
    return sum([term.cost for term in terms]) - tuning.TERM


def surcharge(terms: Sum) -> float:
    """For the parts that can mimic any curve: a stretch of a wave, and a steep power. A power law gets a refund."""
    factors = [factor for _, term in walk(terms) for factor in term.factors]
    calls = (
        FUNCTIONS[base.function] for base, _ in factors if isinstance(base, Application) and base.function != BRACKET
    )
    steepness = sum(math.log(max(abs(exponent) / tuning.STEEPEST, 1)) for _, exponent in factors)
    waves = sum(function.period is not None for function in calls)
    is_power_law = len(terms) == 1 and all(isinstance(base, Input) for base, _ in factors)
    exponents = sum(type(exponent) is Fitted for _, exponent in factors)
    return tuning.WAVE * waves + tuning.STEEP * steepness - tuning.POWER_LAW * exponents * is_power_law


def count_fitted(terms: Sum) -> int:
    numbers = (number for _, term in walk(terms) for number in (term.scale, *(power for _, power in term.factors)))
    return sum(type(number) is Fitted for number in numbers)


def exponent_cost(exponent: float) -> float:
    return (
        tuning.FITTED_EXPONENT if type(exponent) is Fitted else tuning.EXPONENTS.get(exponent, tuning.FITTED_EXPONENT)
    )


def is_whole(value: float) -> bool:
    return type(value) is not Fitted and value.is_integer()


def times(a: float, b: float) -> float:
    return Fitted(a * b) if type(a) is Fitted or type(b) is Fitted else a * b


def plus(a: float, b: float) -> float:
    return Fitted(a + b) if type(a) is Fitted or type(b) is Fitted else a + b


def raised(value: float, exponent: float) -> float:
    """A power of a scale. It is NaN where it would be complex or overflow, which no fit survives."""
    if value == 1 and type(value) is not Fitted:
        return 1.0
    try:
        result = math.pow(value, exponent)
    except (ValueError, OverflowError):
        return Fitted(math.nan)
    return result if type(value) is not Fitted and is_whole(exponent) else Fitted(result)


def scaled(terms: Sum, scale: float) -> Sum:
    return tuple([Term(times(term.scale, scale), term.factors) for term in terms])


def bracket(terms: Sum, exponent: float = 1.0) -> Factor:
    return Application(BRACKET, terms), exponent


def applied(function: str, terms: Sum) -> Sum:
    return total([product(1.0, [(Application(function, terms), 1.0)])])


def composed(terms: Sum, columns: Sequence[Sum]) -> Sum:
    """With a formula in place of each input."""

    def factor(base: Base, exponent: float) -> Factor:
        if isinstance(base, Input):
            return bracket(columns[base.column], exponent)
        return Application(base.function, composed(base.terms, columns)), exponent

    return total([product(term.scale, [factor(*each) for each in term.factors]) for term in terms])


def product(scale: float, factors: Iterable[Factor]) -> Term:
    """A term with equal bases merged, all exponentials as one, and every bracket led by a term of scale ±1."""
    kept: list[Factor] = []
    places: dict[str, int] = {}
    growth: list[Term] = []
    pending = list(factors)
    while pending:
        base, exponent = pending.pop()
        if exponent == 0 and type(exponent) is not Fitted:
            continue
        if isinstance(base, Application):
            if base.function == "exp":
                growth += base.terms if exponent == 1 else scaled(base.terms, exponent)
                continue
            if base.function == "abs" and is_whole(exponent) and exponent % 2 == 0:
                base = Application(BRACKET, base.terms)
            if not any(term.factors for term in base.terms):
                scale = times(scale, raised(_constant_value(base), exponent))
                continue
            if base.function == BRACKET and len(base.terms) == 1:
                scale = times(scale, raised(base.terms[0].scale, exponent))
                pending += [_power_of_power(factor, exponent) for factor in base.terms[0].factors]
                continue
            pulled, base = _normal_call(base, is_whole(exponent))
            scale = times(scale, raised(pulled, exponent))
        if base.key in places and _UNKNOWN not in base.key:
            kept[places[base.key]] = base, plus(kept[places[base.key]][1], exponent)
        else:
            places[base.key] = len(kept)
            kept.append((base, exponent))
    if growth and (terms := total(growth)):
        if not terms[0].factors:
            scale, terms = times(scale, raised(Fitted(math.e), terms[0].scale)), terms[1:]
        if terms:
            kept.append((Application("exp", terms), 1.0))
    kept = [factor for factor in kept if factor[1] != 0 or type(factor[1]) is Fitted]
    kept.sort(key=lambda factor: factor[0].key)
    return Term(scale, tuple(kept))


def total(terms: Iterable[Term]) -> Sum:
    """A sum with like terms merged and needless brackets opened. A constant comes first."""
    kept: list[Term] = []
    places: dict[str, int] = {}
    pending = list(terms)
    while pending:
        term = pending.pop()
        if term.scale == 0 and type(term.scale) is not Fitted:
            continue
        if inner := _needless_bracket(term):
            pending += scaled(inner, term.scale)
        elif term.shape in places and _UNKNOWN not in term.shape:
            place = places[term.shape]
            kept[place] = Term(plus(kept[place].scale, term.scale), term.factors)
        else:
            places[term.shape] = len(kept)
            kept.append(term)
    kept = [term for term in kept if term.scale != 0 or type(term.scale) is Fitted]
    return tuple(sorted(kept, key=attrgetter("shape")))


def replaced(terms: Sum, path: Path, new: Iterable[Term]) -> Sum:
    """The formula with `new` in place of the term at `path`."""
    index = path[0]
    if len(path) > 1:
        term, place = terms[index], path[1]
        base, exponent = term.factors[place]
        assert isinstance(base, Application)
        inner = Application(base.function, replaced(base.terms, path[2:], new))
        new = [product(term.scale, [*without(term.factors, place), (inner, exponent)])]
    return total([*terms[:index], *new, *terms[index + 1 :]])


def without(factors: tuple[Factor, ...], place: int) -> tuple[Factor, ...]:
    return factors[:place] + factors[place + 1 :]


def walk(terms: Sum, above: Path = ()) -> Iterator[tuple[Path, Term]]:
    """Every term at every depth, with its path."""
    for index, term in enumerate(terms):
        yield (*above, index), term
        for place, (base, _) in enumerate(term.factors):
            if isinstance(base, Application):
                yield from walk(base.terms, (*above, index, place))


def leader(terms: Sum) -> int:
    """Which term of a bracket has its scale fixed, because the scale outside the bracket does the same job."""
    return next((index for index, term in enumerate(terms) if _is_unit(term.scale)), 0)


def is_plain_logarithm(call: Application) -> bool:
    """The logarithm of a product of inputs, whose first exponent is fixed at ±1 for the same reason as a leader."""
    factors = call.terms[0].factors if call.function == "log" and len(call.terms) == 1 else ()
    return bool(factors) and all(isinstance(base, Input) and base.positive for base, _ in factors)


def _power_of_power(factor: Factor, exponent: float) -> Factor:
    """The root of u**2 is |u|."""
    base, power = factor
    if is_whole(power) and power % 2 == 0 and not is_whole(exponent) and _may_be_negative(base):
        inner = (
            base.terms if isinstance(base, Application) and base.function == BRACKET else (Term(1.0, ((base, 1.0),)),)
        )
        base = base if is_whole(times(power / 2, exponent)) else Application("abs", inner)
    return base, times(power, exponent)


def _may_be_negative(base: Base) -> bool:
    if isinstance(base, Input):
        return base.signed
    if base.function != BRACKET:
        return FUNCTIONS[base.function].image[0] < 0
    return any(
        term.scale < 0 or any(power % 2 and _may_be_negative(inner) for inner, power in term.factors)
        for term in base.terms
    )


def _is_unit(scale: float) -> bool:
    return type(scale) is not Fitted and abs(scale) == 1


def _needless_bracket(term: Term) -> Sum:
    """The terms of a lone bracket, unless it spares them from repeating a scale."""
    if len(term.factors) != 1:
        return ()
    base, exponent = term.factors[0]
    if not isinstance(base, Application) or base.function != BRACKET or exponent != 1 or type(exponent) is Fitted:
        return ()
    shared = not _is_unit(term.scale) and sum(type(inner.scale) is not Fitted for inner in base.terms) > 1
    return () if shared else base.terms


def _constant_value(call: Application) -> float:
    value = call.terms[0].scale if call.terms else 0.0
    if call.function == BRACKET:
        return value
    result = Fitted(FUNCTIONS[call.function].value(value))
    return result if math.isfinite(result) else Fitted(math.nan)


def _normal_call(call: Application, may_flip: bool) -> tuple[float, Application]:
    """A scale and a call in normal form, whose product is `call`. The scale is positive unless `may_flip`."""
    function, terms = call.function, call.terms
    if function in (BRACKET, "abs"):
        index = leader(terms)
        lead = terms[index].scale
        sign = -1.0 if lead < 0 and (may_flip or function == "abs") else 1.0
        if (_is_unit(lead) and sign > 0) or not 0 < abs(lead) < math.inf:
            return 1.0, call
        size = type(lead)(abs(lead))
        rest = scaled(terms, times(sign, raised(size, -1.0)))
        unit = Term(math.copysign(1.0, lead) * sign, terms[index].factors)
        pulled = size if function == "abs" else times(size, sign)
        return pulled, Application(function, (*rest[:index], unit, *rest[index + 1 :]))
    if is_plain_logarithm(call) and not _is_unit(lead := terms[0].factors[0][1]) and 0 < abs(lead) < math.inf:
        size, (first, *others) = type(lead)(abs(lead)), terms[0].factors
        root = raised(size, -1.0)
        factors = ((first[0], math.copysign(1.0, lead)), *((base, times(power, root)) for base, power in others))
        return size, Application("log", (Term(raised(terms[0].scale, root), factors),))
    sign, parity = 1.0, FUNCTIONS[function].parity
    if terms[-1].scale < 0 and (parity > 0 or (may_flip and parity < 0)):
        sign, terms = float(parity), scaled(terms, -1.0)
    if may_flip and function in ("sin", "cos") and not terms[0].factors and math.pi / 4 < abs(terms[0].scale) < 1e6:
        quarters = round(terms[0].scale / (math.pi / 2))
        terms = (Term(Fitted(terms[0].scale - quarters * math.pi / 2)), *terms[1:])
        quarters += function == "cos"
        function, sign = "cos" if quarters % 2 else "sin", -sign if quarters % 4 > 1 else sign
    return sign, call if terms is call.terms else Application(function, terms)
