"""What a network's slopes tell of a formula: which inputs count, and which act only together."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import combinations

import numpy as np

from pellucid.data.columns import Array
from pellucid.formulas.search import tuning
from pellucid.formulas.search.trees import ONE, Fitted, Input, Sum, Term, bracket, key_of, product, total

_IDLE = 3e-4  # an input whose effect is below this share of the largest is hardly used
_UNUSED = 2.5  # nats of surcharge from which an input is no longer tried in every term
_STEADY = 0.1  # how much an input's exponent may vary over the rows, as a share, and still count as constant
_PARALLEL = 0.15  # the sine of the angle within which two columns of slopes count as proportional
_GROUP = 2.6  # nats: a group is nearly as cheap as an input
_MOST_GROUPS = 4  # of each kind
_MOST_INPUTS, _MOST_USED = 10, 16  # searched for groups, and tried in every term


@dataclass(frozen=True, eq=False)
class Guide:
    """A network's view of the rows."""

    values: Array  # (rows,)
    slopes: Array  # (rows, inputs)


@dataclass(frozen=True)
class Structure:
    prices: dict[Input, float]  # nats: an input that the network hardly uses costs more
    groups: tuple[Sum, ...] = ()  # of inputs that act only together
    prefactor: Term = ONE  # powers of inputs that multiply everything else
    outside: tuple[Input, ...] = ()  # the inputs that almost surely appear nowhere else

    @property
    def used(self) -> tuple[Input, ...]:
        """Those worth trying in every term. None if they are so many that a fit could not tell which belong."""
        used = tuple(base for base, price in self.prices.items() if price < tuning.INPUT + _UNUSED)
        return used if len(used) <= _MOST_USED else ()

    @property
    def atoms(self) -> list[tuple[Sum, float]]:
        """What blocks are built from, with costs."""
        return [(base.alone, price) for base, price in self.prices.items()] + [(tree, _GROUP) for tree in self.groups]

    @property
    def likeliest(self) -> tuple[Input, ...]:
        """Those that every product of powers starts with: all, unless they are many and some are preferred."""
        return self.used if len(self.prices) > _MOST_USED and self.used else tuple(self.prices)

    def inside(self) -> "Structure":
        """The structure of what is left after dividing by the prefactor."""
        prices = {base: price + 2 * _UNUSED * (base in self.outside) for base, price in self.prices.items()}
        return Structure(prices, self.groups)


def no_structure(inputs: tuple[Input, ...]) -> Structure:
    return Structure(dict.fromkeys(inputs, tuning.INPUT))


def read_structure(x: Array, inputs: tuple[Input, ...], guide: Guide, weights: Array) -> Structure:
    """`weights` are small where the network is least sure of its slopes."""
    unit = np.abs(guide.values * weights).max()
    values, slopes = guide.values * weights / unit, guide.slopes * weights[:, None] / unit
    effects = np.square(slopes * np.ptp(x, axis=0)).sum(0)
    if not 0 < effects.max() < np.inf:
        return no_structure(inputs)
    shares = effects / effects.max()
    prices = tuning.INPUT + 0.5 * np.log(_IDLE / np.clip(shares, 1e-9, _IDLE))
    ranked = np.argsort(-shares, kind="stable")
    prices[ranked[_MOST_USED:]] += _UNUSED  # among many inputs, a network leans a little on every one
    columns = np.sort(ranked[: min(_MOST_INPUTS, (shares > _IDLE / 10).sum())])
    main = [inputs[column] for column in columns]

    elasticities = (slopes * x)[:, columns]  # x * df/dx, which is p * f for a factor x**p
    exponents = values @ elasticities / (values @ values)
    varying = elasticities - np.outer(values, exponents)
    wobbles = np.linalg.norm(varying, axis=0) / np.linalg.norm(elasticities, axis=0)
    steady = [
        (base, half, wobble)
        for base, exponent, wobble in zip(main, exponents.tolist(), wobbles, strict=True)
        if wobble < _STEADY
        and abs(exponent) < tuning.STEEPEST
        and abs((half := round(2 * exponent) / 2) - exponent) < 0.1
        and (base.positive or (half == 1 and x[:, base.column].all()))
    ]
    merged = list(_merged([_Variable(base.alone, x[:, base.column], slopes[:, base.column]) for base in main]))
    return Structure(
        dict(zip(inputs, prices.tolist(), strict=True)),
        (*merged[: 2 * _MOST_GROUPS], *_inner_monomials(main, varying, float(np.linalg.norm(values)))),
        product(1.0, [(base, half) for base, half, _ in steady]),
        tuple(base for base, _, wobble in steady if wobble < _STEADY / 4),
    )


@dataclass(frozen=True, eq=False)
class _Variable:
    tree: Sum
    values: Array
    slopes: Array  # of the network in this variable


def _merged(variables: list[_Variable]) -> Iterator[Sum]:
    """Joins the two variables that best act as one, again and again, and yields each sum that it makes.

    f depends on u and v only through u**p + c*v**p when f_u/u**(p-1) is proportional to f_v/v**(p-1).
    p = 0 stands for the product u * v**c.
    """
    while len(variables) > 1:
        options = [
            (*join, u, v) for u, v in combinations(variables, 2) for p in (1, 0, 2, -1) if (join := _join(u, v, p))
        ]
        if not options:
            return
        _, new, u, v = min(options, key=lambda option: option[0])
        variables = [variable for variable in variables if variable is not u and variable is not v] + [new]
        if len(new.tree) > 1:
            yield new.tree


def _join(u: _Variable, v: _Variable, power: int) -> tuple[float, _Variable] | None:
    """How badly the slopes miss this way of acting as one, and the variable that they would make."""
    first, second = u.slopes * u.values ** (1 - power), v.slopes * v.values ** (1 - power)
    if power == 2:
        first, second = u.slopes * v.values, v.slopes * u.values
    cosine = first @ second / np.linalg.norm(first) / np.linalg.norm(second)
    miss = np.sqrt(max(0.0, 1 - cosine**2))
    if not miss < _PARALLEL or not np.isfinite(cosine):
        return None
    ratio = float(np.sign(cosine) * np.linalg.norm(second) / np.linalg.norm(first))
    if power == 0:
        a, b = (1.0, round(2 * ratio) / 2) if abs(ratio) >= 1 else (round(2 / ratio) / 2, 1.0)
        values = u.values**a * v.values**b
        if not (abs(np.log(ratio * a / b)) < 0.15 and np.isfinite(values).all() and values.all()):
            return None
        tree = total([product(1.0, [bracket(u.tree, a), bracket(v.tree, b)])])
        return miss, _Variable(tree, values, first / (a * values))
    scale = float(np.sign(ratio)) if abs(abs(ratio) - 1) < 0.05 + miss else Fitted(ratio)
    tree = total([product(1.0, [bracket(u.tree, float(power))]), product(scale, [bracket(v.tree, float(power))])])
    slopes = (
        first / power
        if power != 2
        else (u.slopes * u.values + scale * v.slopes * v.values) / (2 * (u.values**2 + (scale * v.values) ** 2))
    )
    return miss * (1 if power == 1 else 1.3), _Variable(tree, u.values**power + scale * v.values**power, slopes)


def _inner_monomials(inputs: list[Input], varying: Array, scale: float) -> list[Sum]:
    """The monomials m1, m2, ... in f = m0 * g(m1, m2, ...), as dimensional analysis would give them.

    `varying` is x * df/dx less its part along f. Its rows are combinations of the exponents of m1, m2, ..., so those
    are the simplest whole vectors in the span of its leading singular vectors.
    """
    if len(inputs) < 2 or not np.isfinite(varying).all():
        return []
    _, sizes, directions = np.linalg.svd(varying, full_matrices=False)
    found: dict[str, tuple[float, Sum]] = {}
    for rank in range(1, min(len(sizes), 5)):
        if sizes[rank] > 0.45 * sizes[rank - 1] or sizes[rank - 1] < 3e-3 * scale:
            continue
        span = directions[:rank]
        for pivots in combinations(range(len(inputs)), rank):
            if abs(np.linalg.det(span[:, pivots])) < 0.05:
                continue
            for vector in np.linalg.solve(span[:, pivots], span):
                whole = np.round(vector)
                if np.abs(vector - whole).max() < 0.2 and np.count_nonzero(whole) > 1 and np.abs(whole).max() <= 4:
                    whole *= np.sign(whole[np.flatnonzero(whole)[0]])
                    term = product(1.0, zip(inputs, whole.tolist(), strict=True))
                    found.setdefault(key_of((term,)), (term.cost + 30 * sizes[rank] / sizes[rank - 1], (term,)))
    return [tree for _, tree in sorted(found.values(), key=lambda item: item[0])[:_MOST_GROUPS]]
