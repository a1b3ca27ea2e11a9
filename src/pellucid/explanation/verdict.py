"""Whether to use the formula, in plain words."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal, Protocol

import numpy as np

from pellucid.checks import Checks, Concern
from pellucid.explanation.trials import Trial
from pellucid.formulas.formula import Formula
from pellucid.numerics.scores import r2_text

Grade = Literal["good", "fair", "poor"]
NOTHING, WEAK, STRONG, CLOSE = 0.1, 0.5, 0.8, 0.99  # R²
TO_ROUNDING = 1 - 1e-14
LEVEL_WITH = 1.15  # errors within this ratio are as good as each other


class Graded(Protocol):
    @property
    def formula(self) -> Formula: ...
    @property
    def trials(self) -> Mapping[str, Trial]: ...
    @property
    def checks(self) -> Checks: ...


@dataclass(frozen=True)
class Verdict:
    grade: Grade
    headline: str
    reason: str


def verdict(account: Graded) -> Verdict:
    """From the errors on new rows. A result that carries a Concern is never graded good."""
    grade, headline = _on_new_rows(account) if account.trials else _against_network(account)
    reason = _reason(account)
    if grade == "good" and (concerns := sum(isinstance(check, Concern) for check in set(account.checks))):
        return Verdict("fair", f"{headline} But mind the warning{'s' * (concerns > 1)}.", reason)
    return Verdict(grade, headline, reason)


def _on_new_rows(account: Graded) -> tuple[Grade, str]:
    formula, network, line = (account.trials[name].score for name in ("formula", "network", "straight line"))
    if not any(score.r2 > NOTHING for score in (formula, network, line)):
        return "poor", "Nothing here predicts new rows much better than their average does."
    if not formula.rmse <= LEVEL_WITH * line.rmse:
        return "poor", "Do not rely on this formula: a straight line predicts new rows better."
    if formula.rmse <= LEVEL_WITH * network.rmse and formula.r2 > NOTHING:
        if formula.r2 < STRONG:
            return (
                "fair",
                "The formula gives the trend, but much scatter remains that the network cannot explain either.",
            )
        if network.rmse > LEVEL_WITH * formula.rmse:
            return "good", "The formula predicts new rows well, and better than the network."
        return "good", "The formula predicts new rows well, and about as well as the network."
    if formula.r2 >= CLOSE:
        return "good", "The formula is a close approximation. The network is closer still."
    if formula.r2 >= WEAK:
        return "fair", "The formula is an approximation. The network is more accurate."
    return "poor", "The formula misses most of the variation. The network does better."


def _against_network(account: Graded) -> tuple[Grade, str]:
    r2 = account.formula.score.r2
    if r2 >= CLOSE:
        return "good", "The formula follows the network closely."
    if r2 >= STRONG:
        return "fair", "The formula follows the network roughly."
    return "poor", "The formula is a poor stand-in for the network."


def _reason(account: Graded) -> str:
    if not account.trials:
        return (
            f"Against the network its R² is {r2_text(account.formula.score.r2)}. "
            "Whether either is true to life needs measured rows."
        )
    formula, network = account.trials["formula"], account.trials["network"]
    reach = np.quantile(np.abs(formula.predicted - formula.measured), 0.95, method="higher")
    share = "19 in 20 of its misses were" if len(formula.measured) >= 20 else "every miss was"
    beside = f" (the network by {network.score.rmse:.3g})" if formula.score.rmse > network.score.rmse else ""
    sentences = [f"It typically misses by {formula.score.rmse:.3g}{beside}, and {share} within {reach:.3g}."]
    for name, trial in account.trials.items():
        model, _, where = name.partition(", ")
        if model == "formula" and (rival := account.trials.get(f"network, {where}")):
            sentences.append(
                f"On {where} it misses by {trial.score.rmse:.3g}, and the network by {rival.score.rmse:.3g}."
            )
    if account.formula.approximate and formula.score.r2 < TO_ROUNDING:
        sentences.append("It is a curve that fits, not a law: read no meaning into its form.")
    return " ".join(sentences)
