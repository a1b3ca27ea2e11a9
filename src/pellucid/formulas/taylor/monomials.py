"""Monomials as tuples of powers, one for each input."""

from collections.abc import Iterable, Sequence
from itertools import combinations_with_replacement, compress, product
from math import comb

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.tree import Symbol, add, multiply, power, shifted
from pellucid.formulas.form import Form, constant_names

Powers = tuple[int, ...]


def in_print_order(monomials: Iterable[Powers]) -> list[Powers]:
    """Highest degree first, then by the order of the inputs."""
    return sorted(monomials, key=lambda powers: (sum(powers), powers), reverse=True)


def up_to(degree: int, among: Sequence[int], inputs: int) -> list[Powers]:
    """Every monomial of at most this degree in the inputs `among`, lowest first."""
    return [
        tuple(map(factors.count, range(inputs)))
        for total in range(degree + 1)
        for factors in combinations_with_replacement(among, total)
    ]


def count_up_to(degree: int, inputs: int) -> int:
    return comb(degree + inputs, degree)


def divisors(powers: Powers) -> set[Powers]:
    """What the monomial expands into when its inputs are shifted."""
    return set(product(*(range(exponent + 1) for exponent in powers)))


def raised(powers: Powers, index: int, by: int = 1) -> Powers:
    return (*powers[:index], powers[index] + by, *powers[index + 1 :])


def columns(monomials: Sequence[Powers], tables: Sequence[Array]) -> Array:
    """Products of one basis function for each input, shape (rows, monomials). `tables[input]` is (degrees, rows)."""
    built = np.ones((len(monomials), tables[0].shape[1]))
    for column, powers in zip(built, monomials, strict=True):
        for index in compress(range(len(tables)), powers):
            column *= tables[index][powers[index]]
    return built.T


def power_tables(centred: Array, monomials: Sequence[Powers]) -> list[Array]:
    """For `columns`: the plain powers of each column of `centred` that the monomials need."""
    highest = np.max([(0,) * centred.shape[1], *monomials], axis=0)
    return [np.vander(z, top + 1, increasing=True).T.copy() for z, top in zip(centred.T, highest, strict=True)]


def scaled_columns(monomials: Sequence[Powers], centred: Array) -> Array:
    """The monomials up to a factor each, safe from overflow."""
    sizes = np.abs(centred).max(0)
    return columns(monomials, power_tables(centred / np.where(sizes > 0, sizes, 1), monomials))


def polynomial(coefficients: dict[Powers, float], inputs: Sequence[str], centres: Sequence[float]) -> Form:
    """`Σ coefficient Π (input - centre)**power`, in which only the coefficients are constants."""
    bases = [shifted(Symbol(name), centre) for name, centre in zip(inputs, centres, strict=True)]
    named = dict(zip(constant_names(inputs), in_print_order(coefficients), strict=False))
    terms = (multiply([Symbol(name), *map(power, bases, powers)]) for name, powers in named.items())
    return Form(add(terms), {name: float(coefficients[powers]) for name, powers in named.items()})
