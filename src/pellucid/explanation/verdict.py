"""Whether to use the formula, in plain words."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Literal, Protocol

import numpy as np

from pellucid.checks import Checks, Concern, Note, has
from pellucid.display import PURE_UNITS, counted, listed, number
from pellucid.explanation.poles import pole_beyond
from pellucid.explanation.residuals import Residuals
from pellucid.explanation.trials import Trial, Tried, fitted_rows, slips_of
from pellucid.formulas.formula import Formula
from pellucid.formulas.limits import Tolerance, limits_for
from pellucid.numerics.scores import Score, r2_text

Grade = Literal["good", "fair", "poor"]
NOTHING, WEAK, STRONG, CLOSE = 0.1, 0.5, 0.8, 0.99  # R²
CHANCE = 3.6  # rows' worth of R² that a model of pure noise may reach on hidden rows
TO_ROUNDING = 1 - 1e-14
LEVEL_WITH = 1.12  # errors within this ratio are as good as each other
TOLERANCE_HELD = "tolerance held"


class Graded(Tried, Protocol):
    @property
    def checks(self) -> Checks: ...
    @property
    def residuals(self) -> Residuals | str: ...


@dataclass(frozen=True)
class Assessment:
    grade: Grade
    headline: str
    reason: str


def verdict(account: Graded) -> Assessment:
    """The errors on new rows set the grade. Failed residual checks, or any Concern, keep it from being good."""
    grade, headline = _on_new_rows(account.trials) if account.trials else _against_network(account.formula)
    if grade == "good":
        concerns, faults = sum(isinstance(check, Concern) for check in set(account.checks)), _faults(account)
        if faults:
            grade, headline = "fair", f"{headline} But its errors {listed(faults)}."
        if concerns:
            grade, headline = (
                "fair",
                f"{headline} {'Mind' if faults else 'But mind'} the warning{'s' * (concerns > 1)}.",
            )
    return Assessment(grade, headline, _reason(account))


def trial_checks(formula: Formula, trials: Mapping[str, Trial], tolerance: Tolerance | None) -> Iterator[str]:
    """What the hidden rows, and the formula's course beyond the rows, add to its checks."""
    target, data = formula.target, formula.task.data
    own, network, line = _scores(trials)
    if (further := data.labels[slips_of(formula) & ~fitted_rows(formula).finding.left_out(data)]).size:
        said = f"The network for {target!r} and the errors on new rows leave out {counted(len(further), 'far row')}"
        yield Concern(f"{said}: {listed(further, len(further))}. Check those measurements.", "slips")
    if _predicts(line) and not _level(own, line):
        said = f"On new rows the formula for {target!r} does worse than a straight line. Do not rely on it."
        yield Concern(said, "worse than a line")
    elif _predicts(line) and line.rmse < 1.02 * min(own.rmse, network.rmse):
        yield Note(f"A straight line predicts {target!r} as well as anything else here.", "line suffices")
    if own.r2 < TO_ROUNDING and (edge := pole_beyond(formula)):
        said = (
            f"The formula for {target!r} shoots off just beyond {edge[0]} = {number(edge[1], 4)}, where the rows end."
        )
        yield Concern(f"{said} Do not use it there.", "pole")
    if (allowed := limits_for(tolerance, target, data.y[:, 0])) is not None:
        trial = trials["formula"]
        allowed = allowed[np.minimum(np.searchsorted(data.kept, trial.rows), len(data) - 1)]
        ratios = np.nan_to_num(np.abs(trial.predicted - trial.measured) / allowed, nan=np.inf)
        if broken := int(np.sum(ratios > 1)):
            said = f"The tolerance for {target!r} is broken on {broken:,} of {len(ratios):,} hidden rows"
            yield Concern(
                f"{said}, by up to {number(ratios.max())} times. Expect that between the rows.", "tolerance broken"
            )
        else:
            yield Note(f"The tolerance for {target!r} holds on all {len(ratios):,} hidden rows.", TOLERANCE_HELD)


def _scores(trials: Mapping[str, Trial]) -> tuple[Score, Score, Score]:
    return trials["formula"].graded, trials["network"].graded, trials["straight line"].graded


def _predicts(score: Score) -> bool:
    return score.r2 > max(NOTHING, min(CHANCE / score.rows, CLOSE))


def _level(score: Score, other: Score) -> bool:
    """Whether the first is about as good as the second, or better."""
    return score.rmse <= LEVEL_WITH * other.rmse or score.r2 > TO_ROUNDING


def _on_new_rows(trials: Mapping[str, Trial]) -> tuple[Grade, str]:
    formula, network, line = _scores(trials)
    if not any(map(_predicts, (formula, network, line))):
        return "poor", "Nothing here predicts new rows much better than their average does."
    if _predicts(line) and not _level(formula, line):
        return "poor", "Do not rely on this formula: a straight line predicts new rows better."
    if _level(formula, network) and _predicts(formula):
        if formula.r2 < STRONG:
            return (
                "fair",
                "The formula gives the trend, but much scatter remains that the network cannot explain either.",
            )
        if not _level(network, formula):
            return "good", "The formula predicts new rows well, and better than the network."
        return "good", "The formula predicts new rows well, and about as well as the network."
    if formula.r2 >= CLOSE:
        return "good", "The formula is a close approximation. The network is closer still."
    if formula.r2 >= WEAK and _predicts(formula):
        return "fair", "The formula is an approximation. The network is more accurate."
    return "poor", "The formula misses most of the variation. The network does better."


def _against_network(formula: Formula) -> tuple[Grade, str]:
    if formula.score.r2 >= CLOSE:
        return "good", "The formula follows the network closely."
    if formula.score.r2 >= STRONG:
        return "fair", "The formula follows the network roughly."
    return "poor", "The formula is a poor stand-in for the network."


def _faults(account: Graded) -> list[str]:
    """The failed residual checks, if they count: two of them, or a pattern in errors that are not small.

    A tolerance that holds is all that was asked of a surrogate.
    """
    if not account.trials or has(account.checks, TOLERANCE_HELD) or isinstance(found := account.residuals, str):
        return []
    checks = {
        "follow a pattern": found.pattern, "are uneven": found.scatter, "are now and then large": found.tails,
        "run alike from row to row": found.order,
    }  # fmt: skip
    failed = [words for words, check in checks.items() if not check.healthy]
    count = len(failed) - (not found.scatter.healthy and not found.tails.healthy)  # mixed sizes make heavy tails
    return failed if count > 1 or (not found.pattern.healthy and account.trials["formula"].graded.r2 < CLOSE) else []


def _reason(account: Graded) -> str:
    if not account.trials:
        return (
            f"Against the network its R² is {r2_text(account.formula.score.r2)}. "
            "Whether either is true to life needs measured rows."
        )
    formula = account.trials["formula"]
    unit = account.formula.units.get(account.formula.target, "")
    size = partial(_size, "" if unit in PURE_UNITS else unit)
    sentences = [_misses(formula, account.trials["network"], size)]
    if formula.with_slips is not None:
        sentences.append(f"Counting the slips among those rows, its RMSE is {number(formula.with_slips.rmse)}.")
    if own := account.trials.get("formula, new series"):
        rival = account.trials.get("network, new series")
        beside = f", and the network by {size(rival, rival.graded.rmse)}" if rival else ""
        sentences.append("Rows that differ in only one input form a series.")
        sentences.append(f"On a new series it misses by {size(own, own.graded.rmse)}{beside}.")
    if account.formula.approximate and formula.score.r2 < TO_ROUNDING:
        sentences.append("It is an approximation, not a law: trust its trends, and only where the rows lie.")
    return " ".join(sentences)


def _misses(formula: Trial, network: Trial, size: Callable[[Trial, float], str]) -> str:
    """The RMSE is a typical miss only if a few large ones do not make it."""
    sizes, error = formula.misses, formula.graded.rmse
    middle, reach = np.quantile(sizes, [0.5, 0.95], method="higher")
    beside = f" (the network by {size(network, network.graded.rmse)})" if error > network.graded.rmse else ""
    within = f"{'19 in 20 of its misses were' if len(sizes) >= 20 else 'every miss was'} within {size(formula, reach)}"
    if not reach < 1.2 * error or len(sizes) < 20:
        return f"It typically misses by {size(formula, error)}{beside}, and {within}."
    return (
        f"It typically misses by {size(formula, middle)}, and {within}. A few of up to "
        f"{size(formula, formula.graded.worst)} raise its RMSE to {size(formula, error)}."
    )


def _size(unit: str, trial: Trial, error: float) -> str:
    return f"{number(100 * error)}%" if trial.relative else f"{number(error)} {unit}".rstrip()
