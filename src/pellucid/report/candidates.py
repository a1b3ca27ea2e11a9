"""One of the formulas that the reader may pick, with all that the page shows of it."""

from dataclasses import dataclass
from functools import cached_property

from pellucid.errors import PellucidError
from pellucid.explanation.regimes import Regime, regimes
from pellucid.explanation.trials import Trial
from pellucid.exports.excel import cells_read
from pellucid.exports.lowering import lower
from pellucid.formulas.formula import Formula
from pellucid.numerics.scores import Score
from pellucid.report.rendering import shared_digits

EXPORTS = {"excel": "Excel", "python": "Python", "c": "C", "matlab": "MATLAB", "latex": "LaTeX"}
LONGEST_EXPORT = 60_000  # characters, which only a table of very many labels passes


@dataclass(frozen=True, eq=False)
class CandidateView:
    place: int  # in `formula.candidates`
    formula: Formula
    trial: Trial | None  # on new rows
    chosen: bool

    @property
    def score(self) -> Score:
        return self.trial.graded if self.trial else self.formula.score

    @property
    def relative(self) -> bool:
        return bool(self.trial and self.trial.relative)

    @cached_property
    def regimes(self) -> tuple[Regime, ...]:
        return regimes(self.formula)

    @property
    def regime_digits(self) -> int:
        """The same for all, so that one regime starts at the number where the last one ended."""
        return 3 + max(1, *(shared_digits(ends) for regime in self.regimes for ends in regime.limits.values()))

    @cached_property
    def cells(self) -> dict[str, str]:
        """The columns that the Excel formula reads."""
        return dict(cells_read(lower(self.formula))) if self.formula.used_inputs else {}

    @cached_property
    def exports(self) -> dict[str, str]:
        found = {"Text": self.formula.with_legend()}
        for kind, label in EXPORTS.items():
            try:
                found[label] = self.formula.export(kind)
            except PellucidError as refusal:  # such as a formula too long for a cell
                found[label] = str(refusal)
            if len(found[label]) > LONGEST_EXPORT:
                found[label] = f'This is too long for the report. Get it with formula.export("{kind}").'
        return found
