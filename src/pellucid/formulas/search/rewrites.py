"""Formulas near a given one that are no larger: the same one written another way, or with a part cut or changed."""

from collections.abc import Iterator
from functools import partial

from pellucid.expressions.functions import FUNCTIONS
from pellucid.formulas.search.grammar import size_of
from pellucid.formulas.search.trees import (
    ONE,
    Application,
    Base,
    Factor,
    Fitted,
    Input,
    Sum,
    Term,
    applied,
    bracket,
    cost_of,
    count_fitted,
    is_whole,
    product,
    raised,
    replaced,
    scaled,
    times,
    total,
    walk,
    without,
)  # fmt: skip
from pellucid.formulas.search.tuning import BRACKET

_TINY = 0.12


def shortest(terms: Sum) -> Sum:
    """The same formula with factors moved into and out of brackets wherever that shortens it."""
    terms = total([_shortest_term(term) for term in terms])
    if len(terms) > 1 and any(_is_shared(factor, terms) for factor in terms[0].factors):
        factored = total([_shortest_term(Term(1.0, (bracket(terms),)))])
        return min(terms, factored, key=cost_of)
    return terms


def unnested(terms: Sum) -> Sum:
    """4/(1 + 0.5/x) as 4*x/(x + 0.5): longer to describe, but what a person would write."""
    return total(map(_unnested, terms))


def _unnested(term: Term) -> Term:
    while _clutter(plainer := min(_unnestings(term), key=_clutter)) < _clutter(term):
        term = plainer
    return term


def _clutter(term: Term) -> int:
    """Its nodes, and more for each reciprocal or fraction under its line."""
    below = (base for base, exponent in term.factors if exponent < 0 and isinstance(base, Application))
    parts = [part for base in below if base.function == BRACKET for part in base.terms]
    reciprocals = sum(bool(part.factors) and all(power < 0 for _, power in part.factors) for part in parts)
    return size_of((term,)) + 5 * reciprocals + 3 * sum(type(p.scale) is not Fitted and abs(p.scale) < 1 for p in parts)


def _unnestings(term: Term) -> Iterator[Term]:
    for moved in (term, *_moved_factors(term)):
        yield moved
        for place in range(len(moved.factors)):
            yield from (
                _with_other_leaders(moved, place) if type(moved.scale) is Fitted else _without_fractions(moved, place)
            )


def _without_fractions(term: Term, place: int) -> Iterator[Term]:
    """1/(1 + x/2) as 2/(2 + x)."""
    base, exponent = term.factors[place]
    if isinstance(base, Application) and base.function == BRACKET and is_whole(exponent):
        for size in {
            1 / abs(part.scale) for part in base.terms if type(part.scale) is not Fitted and 0 < abs(part.scale) < 1
        }:
            factors = (*term.factors[:place], bracket(scaled(base.terms, size), exponent), *term.factors[place + 1 :])
            yield Term(term.scale * size**-exponent, factors)


def _with_other_leaders(term: Term, place: int) -> Iterator[Term]:
    """Where the factor at `place` is a bracket: the term with the scale of each of its terms taken out in turn."""
    base, exponent = term.factors[place]
    if isinstance(base, Application) and base.function == BRACKET:
        for scale, inner in _led_by_each(base.terms):
            if scale > 0 or is_whole(exponent):
                factors = [*without(term.factors, place), bracket(inner, exponent)]
                yield product(times(term.scale, raised(scale, exponent)), factors)


def restatements(terms: Sum) -> Iterator[Sum]:
    """Equal formulas, in which a fit may find other constants to round."""
    if len(terms) > 1:
        yield from ((Term(scale, (bracket(inner),)),) for scale, inner in _led_by_each(terms))
        yield from _gathered(terms)
    for path, term in walk(terms):
        put = partial(replaced, terms, path)
        for place, (base, exponent) in enumerate(term.factors):
            if not isinstance(base, Application):
                continue
            rest = without(term.factors, place)
            for inner in _gathered(base.terms):
                yield put([product(term.scale, [*rest, (Application(base.function, inner), exponent)])])
            yield from (put([other]) for other in _with_other_leaders(term, place))
            if base.function == BRACKET and exponent == 1:
                yield put([product(times(term.scale, part.scale), rest + part.factors) for part in base.terms])


def prunings(terms: Sum) -> Iterator[Sum]:
    for path, term in walk(terms):
        put = partial(replaced, terms, path)
        yield put([])
        yield from map(put, _logarithms(term))
        for place, (base, exponent) in enumerate(term.factors):
            rest = without(term.factors, place)
            yield put([Term(term.scale, rest)])
            if isinstance(base, Application) and base.function != BRACKET:
                yield put([product(term.scale, [*rest, bracket(_near_zero(base), exponent)])])


def _logarithms(term: Term) -> Iterator[list[Term]]:
    """x**0.003 is 1 + 0.003*log(x): tiny exponents are the mark of a logarithm."""
    tiny = [(base, power) for base, power in term.factors if type(power) is Fitted and 0 < abs(power) < _TINY]
    if tiny:
        rest = [factor for factor in term.factors if factor not in tiny]
        unit = tiny[0][1]
        inner = product(1.0, [(base, float(round(power / unit))) for base, power in tiny])
        logarithm = bracket(applied("log", total([inner])))
        yield [product(term.scale, rest), product(Fitted(term.scale * unit), [*rest, logarithm])]


def _near_zero(call: Application) -> Sum:
    """What a function comes to for a small argument, or else just that argument."""
    if call.function in ("cos", "cosh"):
        return total([ONE, product(-0.5 if call.function == "cos" else 0.5, [bracket(call.terms, 2.0)])])
    if call.function == "acos":
        match call.terms:
            case [Term(factors=[(Application(function="cos") as inner, 1.0)])]:
                return applied("abs", inner.terms)
    return total([ONE, *call.terms]) if call.function == "exp" else call.terms


def variations(terms: Sum, functions: tuple[str, ...]) -> Iterator[Sum]:
    """Another exponent, another function, a function around it, or a constant added."""
    yield total([*terms, Term(Fitted(0.0))])
    if len(terms) == 1 and all(isinstance(base, Input) for base, _ in terms[0].factors):
        yield from (applied(name, terms) for name in functions if FUNCTIONS[name].parity < 0)  # u is their first term
    if len(terms) > 1:
        yield (product(1.0, [bracket(terms, Fitted(1.0))]),)
        yield (product(-1.0, [bracket(scaled(terms, -1.0), Fitted(1.0))]),)
    for path, term in walk(terms):
        for place, factor in enumerate(term.factors):
            for new in _varied(factor, functions):
                yield replaced(terms, path, [product(term.scale, [*without(term.factors, place), new])])


def _varied(factor: Factor, functions: tuple[str, ...]) -> Iterator[Factor]:
    base, exponent = factor
    if isinstance(base, Input):
        if base.signed:
            yield base, exponent + 1
            if "abs" in functions:
                yield bracket(applied("abs", base.alone), Fitted(exponent))
        return
    if base.terms[0].factors and base.function != "exp":
        yield Application(base.function, (Term(Fitted(0.0)), *base.terms)), exponent
    if base.function == "exp":
        for one in (0.1, -0.1):
            for power in (1.0, -1.0):
                yield bracket(total([Term(Fitted(one)), *applied("exp", scaled(base.terms, power))]), power)
    else:
        if type(exponent) is not Fitted:
            yield base, Fitted(exponent)
        yield from ((base, other) for other in (2.0 * exponent, exponent / 2) if abs(other) in (0.5, 1, 2))
        yield bracket(total([Term(Fitted(0.0)), *applied(base.function, base.terms)]), exponent)
    if base.function == BRACKET and "exp" in functions and not base.terms[0].factors:
        yield Application("exp", scaled(base.terms[1:], Fitted(exponent * raised(base.terms[0].scale, -1.0)))), 1.0
    looks = set() if base.function == BRACKET else set(FUNCTIONS[base.function].looks.split())
    for name in functions:
        if name != base.function and looks.intersection(FUNCTIONS[name].looks.split()):
            yield Application(name, base.terms), exponent


def _led_by_each(terms: Sum) -> Iterator[tuple[float, Sum]]:
    """A sum as the scale of one of its terms, times the rest."""
    for index, lead in enumerate(terms):
        if type(lead.scale) is Fitted and lead.scale:
            inner = scaled(terms, Fitted(1 / lead.scale))
            yield lead.scale, (*inner[:index], Term(1.0, lead.factors), *inner[index + 1 :])


def _gathered(terms: Sum) -> Iterator[Sum]:
    """Some of the terms in a bracket: those that share a base, or whose scales are of one size."""
    if len(terms) < 3:
        return
    bases = dict.fromkeys(base.key for term in terms for base, _ in term.factors)
    subsets = [tuple(any(base.key == key for base, _ in term.factors) for term in terms) for key in bases]
    subsets += [
        tuple(abs(abs(term.scale) - abs(lead.scale)) < 0.05 * abs(lead.scale) for term in terms) for lead in terms
    ]
    for subset in dict.fromkeys(subsets):
        if 1 < sum(subset) < len(terms):
            inside = tuple(term for term, chosen in zip(terms, subset, strict=True) if chosen)
            outside = [term for term, chosen in zip(terms, subset, strict=True) if not chosen]
            gathered = _shortest_term(product(1.0, [bracket(inside)]))
            yield tuple(sorted([*outside, gathered], key=lambda term: term.shape))


def _shortest_term(term: Term) -> Term:
    if all(isinstance(base, Input) for base, _ in term.factors):
        return term
    factors = [(_shortest_inside(base), exponent) for base, exponent in term.factors]
    term = product(term.scale, factors)
    while (shorter := min(_moved_factors(term), key=lambda other: other.cost, default=term)).cost < term.cost - 1e-9:
        term = shorter
    return term


def _shortest_inside(base: Base) -> Base:
    if isinstance(base, Input):
        return base
    if base.function == BRACKET:
        return Application(BRACKET, total([_shortest_term(term) for term in base.terms]))
    return Application(base.function, shortest(base.terms))


def _moved_factors(term: Term) -> Iterator[Term]:
    """The term with one power of a base taken out of all the terms of one bracket."""
    for place, (outer, exponent) in enumerate(term.factors):
        if isinstance(outer, Input) or outer.function != BRACKET:
            continue
        found = {(base.key, power): (base, power) for part in outer.terms for base, power in part.factors}
        for base, power in found.values():
            is_positive = isinstance(base, Input) and base.positive
            everywhere = _is_shared((base, power), outer.terms) and is_whole(exponent)
            is_divisor = power < 0 and is_whole(power) and is_whole(exponent)
            if (
                type(power) is Fitted
                or count_fitted((Term(1.0, ((base, 1.0),)),))
                or not (is_positive or everywhere or is_divisor)
            ):
                continue
            inner = total([product(part.scale, [*part.factors, (base, -power)]) for part in outer.terms])
            rest = without(term.factors, place)
            yield product(term.scale, [*rest, bracket(inner, exponent), (base, times(power, exponent))])


def _is_shared(factor: Factor, terms: Sum) -> bool:
    key, power = factor[0].key, factor[1]
    return (
        all(any(base.key == key and other / power >= 1 for base, other in term.factors) for term in terms)
        if power
        else False
    )
