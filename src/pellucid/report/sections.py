"""One output's part of the report: which of its results are shown, and how many rows and curves there is room for."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from pellucid.checks import Checks
from pellucid.data.columns import Positions
from pellucid.data.dataset import Dataset
from pellucid.errors import PellucidError
from pellucid.explanation.effects import Effect
from pellucid.explanation.interactions import Interaction, Pair, interactions, pairs
from pellucid.explanation.residuals import Residuals
from pellucid.explanation.results import Account
from pellucid.explanation.rows import RESTS_ON, Reliance, Suspects, reliance, suspects, trained_smoother
from pellucid.explanation.verdict import Assessment, verdict
from pellucid.formulas.formula import Formula
from pellucid.report.rendering import LONGEST_LABEL, clipped
from pellucid.report.typesetting import short_names

EXPORTS = {"excel": "Excel", "python": "Python", "c": "C", "matlab": "MATLAB", "latex": "LaTeX"}
MOST_ROWS, FEWEST_ROWS, ROWS_IN_ALL = 1600, 100, 3200
MOST_CURVES, FEWEST_CURVES, CURVES_IN_ALL = 18, 3, 72
FLAT = 0.01  # of the strongest effect
MOST_COLUMNS = 12  # inputs whose values are shown for a row
KERNEL_ELEMENTS, FEWEST_PICKS = 3_000_000, 12


@dataclass(frozen=True, eq=False)
class Section:
    id: str
    account: Account
    outputs: int  # that share the page
    general: Checks  # what the page says once for all outputs

    @property
    def formula(self) -> Formula:
        return self.account.formula

    @property
    def data(self) -> Dataset:
        return self.formula.task.data

    @property
    def checks(self) -> Checks:
        return tuple(check for check in dict.fromkeys(self.account.checks) if check not in self.general)

    def short(self, name: str) -> str:
        return clipped(self._short_names.get(name, name), LONGEST_LABEL)

    @cached_property
    def candidates(self) -> dict[int, Formula]:
        """By their place in `formula.candidates`, without those that do worse than an average."""
        listed = sorted(enumerate(self.formula.candidates), key=lambda pair: (pair[1].form.size, -pair[1].score.rmse))
        return {place: each for place, each in listed if each is self.formula or each.score.r2 > -0.05}

    @cached_property
    def verdict(self) -> Assessment:
        return verdict(self.account)

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The strongest, without a long tail of flat lines."""
        effects = self.account.effects
        felt = sum(effect.importance > FLAT * effects[0].importance for effect in effects)
        return effects[: np.clip(min(CURVES_IN_ALL // self.outputs, max(felt, 8)), FEWEST_CURVES, MOST_CURVES)]

    @cached_property
    def columns(self) -> dict[str, int]:
        """The strongest inputs and where each is in a row, the strongest first."""
        return {effect.input: self.data.inputs.index(effect.input) for effect in self.effects[:MOST_COLUMNS]}

    @cached_property
    def interactions(self) -> tuple[Interaction, ...]:
        return interactions(self.account, tested=self.pairs)

    @cached_property
    def pairs(self) -> list[Pair]:
        return pairs(self.account)

    @cached_property
    def residuals(self) -> Residuals | str:
        return self.account.residuals

    @cached_property
    def suspects(self) -> Suspects | None:
        return None if (smoother := trained_smoother(self.account)) is None else suspects(smoother, self.formula)

    @cached_property
    def reliance(self) -> Reliance | None:
        """For as many rows as leave room to draw those that they rest on."""
        if (smoother := trained_smoother(self.account)) is None:
            return None
        count = len(self.data) if len(self.data) <= self._most_rows else self._most_rows // RESTS_ON
        return reliance(smoother, self._sample(max(min(count, KERNEL_ELEMENTS // len(self.data)), FEWEST_PICKS)))

    @cached_property
    def sample(self) -> Positions:
        """The rows to draw: a random sample, and the three that the formula misses most."""
        return self._sample(self._most_rows)

    @cached_property
    def exports(self) -> dict[str, str]:
        found = {"Text": self.formula.with_legend()}
        for kind, label in EXPORTS.items():
            try:
                found[label] = self.formula.export(kind)
            except PellucidError as refusal:  # such as a formula too long for a cell
                found[label] = str(refusal)
        return found

    @property
    def _most_rows(self) -> int:
        return int(np.clip(ROWS_IN_ALL // self.outputs, FEWEST_ROWS, MOST_ROWS))

    @cached_property
    def _short_names(self) -> dict[str, str]:
        return short_names(self.formula)

    @cached_property
    def _order(self) -> Positions:
        return np.random.default_rng(0).permutation(len(self.data))

    @cached_property
    def _worst(self) -> Positions:
        task = self.formula.task
        misses = np.abs(task.targets - self.formula.form.values(task.x, self.formula.inputs))
        return np.argpartition(-misses, min(3, len(misses) - 1))[:3]

    def _sample(self, count: int) -> Positions:
        return np.unique(np.r_[self._order[:count], self._worst])
