"""Method "auto": project the targets on polynomials over the rows, and keep the terms that the noise supports."""

from dataclasses import dataclass, replace
from numbers import Integral

import numpy as np

from pellucid.data.columns import Array
from pellucid.errors import PellucidError
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.task import Task
from pellucid.formulas.taylor.growth import TermGrowth, orthonormal_table
from pellucid.formulas.taylor.monomials import (
    Powers,
    columns,
    count_up_to,
    in_print_order,
    polynomial,
    scaled_columns,
    up_to,
)
from pellucid.formulas.taylor.plateau import plateau
from pellucid.formulas.taylor.prices import PricedTerms
from pellucid.formulas.taylor.sample import INDEPENDENT_ROWS, SEARCH_ROWS, Points, search_rows
from pellucid.formulas.taylor.series import Expansion, round_centre
from pellucid.formulas.taylor.subsets import Subset, Subsets, validated_subset
from pellucid.numerics.blas import one_blas_thread
from pellucid.numerics.scores import spread

DEFAULT_ORDER, HIGHEST_ORDER = 10, 30
MOST_ROWS, FEW_TERMS = 60_000, 20
PLATEAU_SLACK = 1.3  # a law's few monomials fit a network a little less well than all their divisors do
ROUGH = 0.04  # of the network's spread: an error above this is worth more terms
CLEAR = 1.4  # the factor by which leaving out a law's weakest term raises the mean square
FAR_APART = 4.0
WORTH_PROBING = 1e-4  # of the targets' variance
EXTRA_TERMS = 120  # offered beside those that growth found
OFFSETS = (np.inf, 6.0, 0.5)  # an input is tried around its centre when that is this many deviations from zero
MOST_CANCELLATION = 1e8  # how many times larger than the targets' spread the terms may be
MOST_CANDIDATES, FEW_ROWS = 8, 100


@dataclass(frozen=True, eq=False)
class Terms:
    """The terms chosen when the inputs are measured from `centres`."""

    centres: Array
    terms: list[Powers]
    simpler: list[list[Powers]]
    error: float
    length: float
    clear: bool  # whether even the weakest term stands out from the error, as those of a law do
    plateau: bool = False  # whether what is left looks like the network's own error


def require_order(order: object) -> None:
    if order is not None and not (isinstance(order, Integral) and 0 <= int(order) <= HIGHEST_ORDER):
        raise PellucidError(
            f"order={order!r} is not a whole number from 0 to {HIGHEST_ORDER}. Give one, or leave it out."
        )


@one_blas_thread()  # its many small factorisations take twice as long on two threads
def project(task: Task, order: int | None = None) -> Expansion:
    """One search, and a second where the first shows that another kind would do better."""
    require_order(order)
    order = DEFAULT_ORDER if order is None else int(order)
    sample = Points.of(task, search_rows(task))
    best = _search(sample, order)
    if task.source == "network" and not best.plateau and best.error > ROUGH**2:
        sample = replace(sample, rule=replace(sample.rule, smooth_rows=INDEPENDENT_ROWS["data"]))
        best = _search(sample, order)
    if task.model is not None and best.error > WORTH_PROBING and not (best.plateau or best.clear):
        best = _guarded(task, sample, best, order)
    many = sample.measured and len(task.x) > SEARCH_ROWS
    if many and not sample.misses(best.error) and len(best.terms) <= FEW_TERMS:
        sample = Points.of(task, search_rows(task, MOST_ROWS))  # only noise is left, and more rows see into it
        best = _search(sample, order)

    inputs, constant = task.data.inputs, [(0,) * len(task.data.inputs)]
    problem = Problem(sample.x, inputs, sample.target * sample.unit, sample.weights)
    forms = [
        refit(polynomial(dict.fromkeys(terms or constant, 0.0), inputs, best.centres.tolist()), problem)
        for terms in [*best.simpler, best.terms]
    ]
    note = (
        f"What is left, {sample.unit * best.error**0.5:.2g}, was taken for the network's own error. Give y to be sure."
    )
    return Expansion(
        forms[-1], tuple(forms), approximate=sample.misses(best.error), checks=(note,) if best.plateau else (),
        terms=tuple(in_print_order(best.terms or constant)), centre=best.centres, clear=best.clear,
    )  # fmt: skip


def _search(sample: Points, order: int) -> Terms:
    x, target, weights, rule = sample.x, sample.target, sample.weights, sample.rule
    tables = [orthonormal_table(column, weights, min(order, _highest_power(column))) for column in x.T]
    growth = TermGrowth(tables, target, weights, sample.ranked, order, rule)
    growth.run()
    if not sample.measured:
        rule = replace(
            rule, enough=rule.floor + PLATEAU_SLACK * _own_error(growth.terms, tables, target, weights, rule)
        )
    found, offered = _lowest_first(growth.terms), _offered(growth, sample.ranked, order, len(x))
    choices = (_choose(x, centres, found, offered, target, weights, rule) for centres in _centrings(x))
    return replace(min(choices, key=lambda choice: choice.length), plateau=rule.enough > rule.floor)


def _guarded(task: Task, sample: Points, choice: Terms, order: int) -> Terms:
    """The choice again, with the network's values between the rows, where many terms might otherwise run wild.

    A network that is no better than the polynomial has a say only where the two are far apart.
    """
    basis = np.linalg.qr(scaled_columns(choice.terms, sample.x - choice.centres))[0]
    points, values = sample.probes(task, np.square(basis).sum(1))
    if not len(points):
        return choice
    if not sample.misses(choice.error):
        design, root = scaled_columns(choice.terms, np.vstack([sample.x, points]) - choice.centres), sample.weights**0.5
        known, between = np.split(design / (np.linalg.norm(design, axis=0) + 1e-300), [len(root)])
        own = between @ np.linalg.lstsq(known * root[:, None], sample.target * root, rcond=1e-14)[0]
        allowed = FAR_APART * max(float(np.median(np.abs(own - values))), choice.error**0.5)
        values = np.clip(own, values - allowed, values + allowed)
        if np.mean(np.square(own - values)) < 0.02 * choice.error:
            return choice
    probed = sample.extended(points, values)
    options = (_tamed(option, sample, probed) for option in (choice, _search(probed, order)))
    return min(options, key=lambda option: option.length)


def _tamed(choice: Terms, sample: Points, probed: Points) -> Terms:
    """Without the terms that run wild at the probes when the constants are fitted to the rows alone."""
    root, rows = np.sqrt(probed.weights / len(probed.weights)), len(sample.x)
    design, target = scaled_columns(choice.terms, probed.x - choice.centres) * root[:, None], probed.target * root
    design /= np.linalg.norm(design, axis=0) + 1e-300
    prices = np.array([sample.rule.price(powers) for powers in choice.terms])
    kept = validated_subset(design, target, rows, prices, sample.rule)
    simpler = [terms for terms in choice.simpler if len(terms) < len(kept.members)]
    return replace(choice, terms=[choice.terms[m] for m in kept.members], simpler=simpler, length=kept.length)


def _own_error(terms: set[Powers], tables: list[Array], target: Array, weights: Array, rule: PricedTerms) -> float:
    root = np.sqrt(weights / len(weights))
    design = columns(_lowest_first(terms), tables) * root[:, None]
    subsets = Subsets(design / (np.linalg.norm(design, axis=0) + 1e-300), target * root, np.zeros(len(terms)), rule)
    path = subsets.shrinking(subsets.independent(list(range(len(terms)))))[::-1]
    return plateau(np.array([subset.error for subset in path]))


def _highest_power(column: Array) -> int:
    """That a float can hold, of the input and of its distance from a centre."""
    decades = np.abs(np.log10([np.abs(column).max() or 1, np.ptp(column) or 1])).max()
    return max(int(285 / max(decades, 1)), 1)


def _lowest_first(terms: set[Powers]) -> list[Powers]:
    return sorted(terms, key=lambda powers: (sum(powers), powers[::-1]))


def _offered(growth: TermGrowth, ranked: list[int], order: int, rows: int) -> list[Powers]:
    """Terms that may stand in for several found ones: far from zero, x**4 is hard to tell from a quadratic."""
    used = [index for index in ranked if any(powers[index] for powers in growth.terms)] or ranked
    degree = max(d for d in range(order + 1) if d == 0 or count_up_to(d, len(used)) <= EXTRA_TERMS)
    nearby = growth.neighbours(used)
    low = set(filter(growth.allows, up_to(degree, used, width := len(next(iter(growth.terms))))))
    if count_up_to(2, len(ranked)) <= rows <= FEW_ROWS:
        low |= set(filter(growth.allows, up_to(min(order, 2), ranked, width)))
    return _lowest_first(low - growth.terms) + _lowest_first(nearby - low)[:EXTRA_TERMS]


def _centrings(x: Array) -> list[Array]:
    """Zeros first; then round numbers near the mean, for more and more of the inputs."""
    means, deviations = x.mean(0), np.array([spread(column) if np.ptp(column) else 0 for column in x.T])
    options = (tuple(round_centre(means, deviations, offset)) for offset in OFFSETS)
    return [np.array(centres) for centres in dict.fromkeys(options)]


def _choose(
    x: Array,
    centres: Array,
    found: list[Powers],
    offered: list[Powers],
    target: Array,
    weights: Array,
    rule: PricedTerms,
) -> Terms:
    terms, root = found + offered, np.sqrt(weights / len(weights))
    design = scaled_columns(terms, x - centres)
    design *= root[:, None]
    design /= np.sqrt(np.einsum("ij,ij->j", design, design)) + 1e-300
    prices = np.array([rule.price(powers) for powers in terms])
    subsets = Subsets(design, target * root, prices, rule)
    # On a few rows no square earns its price while another is missing, so the whole quadratic is a start too.
    quadratic = [place for place, powers in enumerate(terms) if sum(powers) <= 2]
    starts = [list(range(len(found))), *([quadratic] if len(quadratic) + 3 <= len(x) <= FEW_ROWS else [])]
    path = subsets.shrinking(min(map(subsets.best, starts), key=lambda subset: subset.length).members)[::-1]
    lengths = _validated_lengths(path, design, target * root, prices, rule)
    size = int(np.argmin(lengths))
    chosen = [terms[member] for member in path[size].members]
    simpler = np.unique(np.geomspace(1, max(size, 1), MOST_CANDIDATES).round().astype(int))[:-1]
    centring_price = np.log(len(x)) / 2 * np.count_nonzero(centres * np.max([found[0], *chosen], axis=0))
    return Terms(
        centres, chosen, [[terms[member] for member in path[count].members] for count in simpler], path[size].error,
        float(lengths[size] + centring_price), size == 0 or path[size - 1].error > CLEAR * path[size].error,
    )  # fmt: skip


def _validated_lengths(path: list[Subset], design: Array, target: Array, prices: Array, rule: PricedTerms) -> Array:
    """The length of each of these nested subsets, counting what a few far rows or cancelling terms would hide.

    High powers can fit a lone far row at no cost to the others, then run wild beside it. Leaving each row out shows it.
    """
    order = list(dict.fromkeys(member for subset in path for member in subset.members))
    basis, triangle = np.linalg.qr(design[:, order])
    along, residuals, leverage = basis.T @ target, target, np.zeros(len(target))
    lengths = [path[0].length]
    for size, direction in enumerate(basis.T, 1):
        residuals, leverage = residuals - along[size - 1] * direction, leverage + direction**2
        left_out = residuals / np.maximum(1 - leverage, 1e-6) * (1 - size / len(target))  # the price covers the average
        error = max(path[size].error, float(left_out @ left_out))
        cancelling = np.linalg.norm(np.linalg.solve(triangle[:size, :size], along[:size]))
        fragile = cancelling > MOST_CANCELLATION * max(1.0, 1e-6 * np.linalg.norm(target))
        lengths.append(np.inf if fragile else float(rule.length(prices[order[:size]].sum(), error, size)))
    return np.array(lengths)
