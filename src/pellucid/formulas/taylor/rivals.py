"""What the rows cannot settle: how far a polynomial can be trusted outside them, and whether another law fits too."""

import inspect
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pellucid.checks import Checks, Concern
from pellucid.data.columns import Array
from pellucid.display import counted, quoted, with_checks
from pellucid.errors import PellucidError
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.parser import parse
from pellucid.expressions.tree import symbols
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.formula import Formula
from pellucid.formulas.task import Task
from pellucid.formulas.taylor.growth import MOST_TERMS
from pellucid.formulas.taylor.monomials import columns, divisors, power_tables, raised
from pellucid.formulas.taylor.sample import INDEPENDENT_ROWS, search_rows
from pellucid.formulas.taylor.series import PowerSeries
from pellucid.numerics.scores import rms, spread

DECISIVE = 10.0  # twice the logarithm of a likelihood ratio of about 150


@dataclass(frozen=True, eq=False, repr=False)
class Extrapolation:
    """`table` has a row for each point: formula, network, doubt, and whether the point is outside the rows' range.

    The doubt is how far a polynomial two orders higher could lie from the formula, and fit the rows about as well.
    """

    table: pd.DataFrame
    checks: Checks

    def __repr__(self) -> str:
        return with_checks(repr(self.table), self.checks)


@dataclass(frozen=True)
class Verdict:
    """Which of two laws the rows prefer: "polynomial", "other", or None if they cannot tell."""

    preferred: str | None
    evidence: float  # twice the log likelihood ratio, positive in favour of the other law
    gap: float  # the largest difference between the laws over the rows
    checks: Checks

    def __repr__(self) -> str:
        return " ".join(self.checks)


def extrapolation(task: Task, series: PowerSeries, ended: bool, x: Array) -> Extrapolation:
    with np.errstate(all="ignore"):
        formula, network, doubt = series(x), task.network(x), _doubt(task, series, x)
    outside = ((x < task.x.min(0)) | (x > task.x.max(0))).any(1)
    table = pd.DataFrame(
        {"formula": formula, "network": network, "doubt": doubt, "outside": outside},
        index=points_index(x, task.data.inputs),
    )
    if not outside.any():
        return Extrapolation(table, ("Every point lies within the range of the rows.",))
    advice = (
        "The series ended, so the formula is the better guide: a network does not carry a law beyond its rows."
        if ended
        else "The series was cut off, so neither can be trusted there."
    )
    gap, doubted = (np.fmax.reduce(values[outside]) for values in (np.abs(formula - network), doubt))
    apart = (
        f"At {counted(int(outside.sum()), 'point')} outside the rows' range, formula and network differ by up to "
        f"{gap:.3g}. {advice}"
    )
    unsettled = f"The rows cannot tell this formula from laws that differ from it there by up to {doubted:.3g}."
    return Extrapolation(table, (apart if ended else Concern(apart), unsettled))


def verdict(task: Task, series: PowerSeries, law: Any) -> Verdict:
    """By the likelihood ratio at the better law's noise, with Schwarz's price for each fitted constant."""
    other = as_function(law, task.data.inputs)
    own, theirs = series(task.x), other(task.x)
    if not np.isfinite(theirs).all():
        raise PellucidError(
            "The other law is not finite at every row. Check its constants and the order of its inputs."
        )
    measured = task.data.measured
    targets, rows = task.data.y[:, 0] if measured else task.predictions, len(own)
    count = rows if measured else min(rows, INDEPENDENT_ROWS["network"])
    errors = np.array([rms(targets - values, task.weights) for values in (own, theirs)]) + 1e-14 * rms(targets) + 1e-300
    evidence = float(2 * Criterion(count).misfit(np.square(errors[0] / errors[1])))
    # Fitted constants buy some likelihood by chance, which must not count against a law given in advance.
    fitted = len(series.coefficients), len(law.form.constants) if isinstance(law, Formula) else 0
    needed = DECISIVE + np.log(count) * np.array([max(fitted[0] - fitted[1], 0), max(fitted[1] - fitted[0], 0)])
    preferred = "polynomial" if -evidence > needed[0] else "other" if evidence > needed[1] else None
    gap, subject = float(np.abs(own - theirs).max()), "The rows" if measured else "The network"
    if preferred is None:
        sentence = (
            f"{subject} cannot tell the two laws apart: they differ by at most {gap:.2g} here, "
            f"against an error of {errors.min():.2g} in each row. Measure where they differ more."
        )
    else:
        winner = "the other law" if preferred == "other" else "the polynomial"
        sentence = (
            f"{subject} can tell the two laws apart: {winner} fits better, "
            f"with an error of {errors.min():.3g} against {errors.max():.3g}."
        )
    return Verdict(preferred, evidence, gap, (sentence,))


def as_function(law: Any, inputs: Sequence[str]) -> Callable[[Array], Array]:
    """From formula text, a Formula, or a function of one matrix or of one column for each input."""
    if isinstance(law, str | Formula):
        expression = parse(law, inputs) if isinstance(law, str) else law.numeric
        if unknown := [name for name in symbols(expression) if name not in inputs]:
            raise PellucidError(
                f"The law uses {quoted(unknown)}, but the inputs are {quoted(inputs)}. "
                "Write its constants as numbers, or fit them with fit_form."
            )
        return lambda x: evaluate(expression, dict(zip(inputs, x.T, strict=True)), len(x))
    if not callable(law):
        raise PellucidError(f"A law is formula text, a Formula or a function, not {type(law).__name__}.")
    if isinstance(law, np.ufunc):
        arguments = law.nin
    else:
        arguments = sum(p.default is p.empty for p in inspect.signature(law).parameters.values())

    def function(x: Array) -> Array:
        with np.errstate(all="ignore"):
            values = np.asarray(law(*x.T.copy()) if arguments == len(inputs) > 1 else law(x.copy()), dtype=np.float64)
        if values.size != len(x):
            raise PellucidError(f"The function gave {values.size:,} values for {len(x):,} rows. Return one for each.")
        return values.ravel()

    return function


def points_index(x: Array, inputs: Sequence[str]) -> pd.Index:
    return pd.MultiIndex.from_arrays(list(x.T), names=inputs) if len(inputs) > 1 else pd.Index(x[:, 0], name=inputs[0])


def _doubt(task: Task, series: PowerSeries, x: Array) -> Array:
    """Two standard errors of a fit that is given the series' terms, all below them, and the next two in each input."""
    rows = search_rows(task)
    middle, scale = task.x.mean(0), np.array([spread(column) or 1 for column in task.x.T])
    present = {lower for powers in series.coefficients for lower in divisors(powers)}
    further = {raised(p, index, by) for p in present for index in range(len(middle)) for by in (1, 2)} - present
    terms = [*sorted(present), *sorted(further, key=lambda powers: (sum(powers), powers))[: 2 * MOST_TERMS]]

    def design(points: Array) -> Array:
        return columns(terms, power_tables((points - middle) / scale, terms))

    known = design(task.x[rows]) * np.sqrt(task.weights[rows] / task.weights[rows].sum())[:, None]
    sizes = np.linalg.norm(known, axis=0) + 1e-100
    # The rows leave some directions wholly free. The ridge keeps them from swamping points that do not use them.
    triangle = np.asarray(np.linalg.qr(np.vstack([known / sizes, 1e-7 * np.eye(len(terms))]), mode="r"))
    leverage = np.linalg.norm(np.linalg.solve(triangle.T, (design(x) / sizes).T), axis=0)
    count = len(task.x) if task.source == "data" else min(len(task.x), INDEPENDENT_ROWS["network"])
    return 2 * rms(task.targets - series(task.x), task.weights) * leverage / np.sqrt(count)
