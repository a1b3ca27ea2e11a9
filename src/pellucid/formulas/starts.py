"""The least-squares minimum of a form, from no starting values: rounds of random draws, the best of them refined.

Linear constants need no start, as they are solved for.
"""

from collections.abc import Collection, Iterator
from dataclasses import replace

import numpy as np

from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.tree import Call, Expression, Number, Symbol, call, multiply, substitute, symbols, walk
from pellucid.formulas.breakpoints import move_breakpoints
from pellucid.formulas.constants import Problem, linear_constants, refit, solve_linear
from pellucid.formulas.draws import Clues, Draw
from pellucid.formulas.form import Form
from pellucid.numerics.dependence import looks_like_noise

SEARCH_ROWS, MOST_CYCLES = 400, 5000
DRAWS, MOST_DRAWS, REFINED = 40, 120, 6  # in each round: for each constant, in all, and of those
MOST_ROUNDS = 24
PROGRESS, SAME, EXACT = 1e-3, 1e-6, 1e-13  # in relative error


def search_constants(form: Form, problem: Problem, given: Collection[str], seed: int, brief: bool = False) -> Form:
    """The best of `minima`."""
    return minima(form, problem, given, seed, brief)[0]


@np.errstate(all="ignore")
def minima(form: Form, problem: Problem, given: Collection[str], seed: int, brief: bool = False) -> list[Form]:
    """The best of each round, on a sample of the rows, best first. Constants that are `given` keep their start.

    Every other round redraws only part of the best form so far. The search ends once rounds stop finding better, and
    later while the residuals show a pattern, unless it is to be `brief`.
    """
    rng = np.random.default_rng(seed)
    linear = linear_constants(form)
    free = [name for name in form.constants if name not in linear and name not in given]
    sample = problem.take(np.sort(rng.permutation(len(problem.x))[:SEARCH_ROWS]))
    cycles = min(max(len(problem.x) // 2, 2), MOST_CYCLES)
    fresh = left = Clues(sample.targets - np.median(sample.targets), cycles)
    found, best, least, quiet, patience = [], form, np.inf, 0, len(free)
    for round_ in range(MOST_ROUNDS):
        partial = round_ % 2 == 1 and len(free) > 1 and np.isfinite(least)
        drawn = []
        for _ in range(min(DRAWS * max(len(free), 1), MOST_DRAWS)):
            first = int(rng.integers(len(free))) if partial else 0
            redrawn = free[first : first + int(rng.integers(1, 4))] if partial else free
            trial = Draw(best if partial else form, [*redrawn, *linear], sample, left if partial else fresh, rng).form()
            drawn.append(solve_linear(trial, sample, linear)[0])
        refined = min((refined_from(each, sample, 25, 1e-5) for each in _promising(drawn, sample)), key=sample.error)
        refined = refined_from(refined, sample, 100, 1e-9)
        if not np.isclose(sample.error(refined), least, SAME, 0):
            refined = move_breakpoints(refined, sample)
        found.append(refined)
        error = sample.error(refined)
        quiet = 0 if error < least * (1 - PROGRESS) and least > EXACT else quiet + 1
        if error < least:
            best, least = refined, error
            left = Clues(sample.linearise(best, ())[0], cycles)
            calm = brief or least < EXACT or looks_like_noise(left.residuals, sample.x)
            patience = len(free) // (1 + brief) * (1 if calm else 2)
        if quiet > patience and np.isfinite(least):
            break
    tie = least * (1 + SAME) + EXACT
    return sorted(found, key=lambda each: (max(sample.error(each), tie), _turns(each, sample), sample.error(each)))


def refined_from(form: Form, problem: Problem, most_steps: int, tolerance: float = 0.0) -> Form:
    """`refit`, with the factor of an exponential taken by its logarithm.

    With an input far from zero, such a factor must change by many decades for a small change in the rate.
    """
    names = [name for name in _prefactors(form) if 0 < abs(form.constants[name]) < np.inf]
    if names:
        values = np.array([form.constants[name] for name in names])
        signs = np.sign(values)
        powers = {n: multiply([Number(s), call("exp", Symbol(n))]) for n, s in zip(names, signs, strict=True)}
        free = {name: facts for name, facts in form.parameters.items() if name not in names}
        logged = replace(form, expression=substitute(form.expression, powers), parameters=free)
        logged = refit(logged.with_values(names, np.log(np.abs(values))), problem, most_steps, tolerance)
        with np.errstate(over="ignore"):
            values = np.clip(signs * np.exp([logged.constants[name] for name in names]), *form.bounds(names))
        form = min(form, replace(form, constants=logged.constants).with_values(names, values), key=problem.error)
    return refit(form, problem, most_steps, tolerance)


def _prefactors(form: Form) -> list[str]:
    """The constants, neither linear nor by label, that multiply something whose exponent is fitted."""

    def grows(node: Expression) -> bool:
        fitted = isinstance(node, Call) and node.function in ("exp", "pow")
        return isinstance(node, Call) and fitted and bool(set(symbols(node.arguments[-1])) & set(form.symbols))

    products = (node.arguments for node in walk(form.expression) if isinstance(node, Call) and node.function == "mul")
    factors = (each for parts in products if any(map(grows, parts)) for each in parts)
    names = {factor.name for factor in factors if isinstance(factor, Symbol)} - set(linear_constants(form))
    return [name for name in form.constants if name in names]


def _promising(forms: list[Form], sample: Problem) -> Iterator[Form]:
    """The best few, and some that are merely good, since the best tend to share a valley."""
    ranked = sorted(forms, key=sample.error)
    return (ranked[rank] for rank in np.unique(np.geomspace(1, len(ranked) / 5, REFINED).round().astype(int) - 1))


def _turns(form: Form, sample: Problem) -> int:
    """How far its waves turn over the rows. Evenly spaced rows fit a wave's faster aliases just as well."""
    known = form.known(sample.x, sample.inputs)
    waves = (node for node in walk(form.expression) if isinstance(node, Call) and FUNCTIONS[node.function].period)
    spans = (np.ptp(evaluate(wave.arguments[0], known, len(sample.x))) for wave in waves)
    return round(float(np.nan_to_num(sum(spans), posinf=1e300)))
