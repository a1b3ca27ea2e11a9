"""One output's part of the report: which of its results are shown, and how many rows and curves there is room for."""

import re
from dataclasses import dataclass
from functools import cached_property
from itertools import zip_longest

import numpy as np

from pellucid.checks import Checks
from pellucid.data.columns import Array, Positions
from pellucid.data.dataset import Dataset
from pellucid.explanation.effects import Effect, by_column, sample_of, typical_row
from pellucid.explanation.interactions import Interaction, Pair, interactions, pairs
from pellucid.explanation.residuals import Residuals
from pellucid.explanation.results import Account
from pellucid.explanation.rows import RESTS_ON, Reliance, Suspects, reliance, suspects, trained_smoother
from pellucid.explanation.verdict import Assessment, verdict
from pellucid.formulas.formula import Formula
from pellucid.report.calculator import Calculator
from pellucid.report.candidates import CandidateView
from pellucid.report.columns import InputColumn, columns, source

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

    @cached_property
    def columns(self) -> dict[str, InputColumn]:
        return columns(self.formula)

    @property
    def target(self) -> InputColumn:
        return self.columns[self.formula.target]

    def column(self, name: str) -> InputColumn:
        """Of an input, or by its own name."""
        return self.columns[source(name)]

    def shortened(self, sentence: str) -> str:
        """With symbols for the columns' long names."""
        long = {each.name: each.symbol for each in self.columns.values() if each.symbol != each.name}
        names = "|".join(map(re.escape, sorted(long, key=len, reverse=True)))
        return re.sub(names, lambda found: long[found[0]], sentence) if long else sentence

    @cached_property
    def candidates(self) -> tuple[CandidateView, ...]:
        """The smallest first, without those that do worse than an average."""
        trials = self.account.candidate_trials or [self.account.trials.get("formula")] * (
            len(self.formula.candidates) == 1
        )
        found = (
            CandidateView(place, each, trial, each is self.formula)
            for place, (each, trial) in enumerate(zip_longest(self.formula.candidates, trials))
            if each is self.formula or each.score.r2 > -0.05
        )
        return tuple(sorted(found, key=lambda each: (each.formula.form.size, -each.formula.score.rmse)))

    def offered(self, largest: float) -> list[CandidateView]:
        return [each for each in self.candidates if each.chosen or each.formula.form.size <= largest]

    def calculator(self, largest: float) -> Calculator:
        return Calculator({each.place: each.formula for each in self.offered(largest)}, self.typical)

    @cached_property
    def typical(self) -> Array:
        return typical_row(sample_of(self.formula.task.x))

    @cached_property
    def verdict(self) -> Assessment:
        return verdict(self.account)

    @cached_property
    def all_effects(self) -> tuple[Effect, ...]:
        return by_column(self.account.effects, self.formula, self.account.smoother)

    @property
    def effects(self) -> tuple[Effect, ...]:
        """The strongest, without a long tail of flat lines."""
        effects = self.all_effects
        felt = sum(effect.importance > FLAT * effects[0].importance for effect in effects)
        return effects[: np.clip(min(CURVES_IN_ALL // self.outputs, max(felt, 8)), FEWEST_CURVES, MOST_CURVES)]

    @property
    def strongest(self) -> list[InputColumn]:
        """The columns whose values are shown for a row."""
        return [self.column(effect.input) for effect in self.effects[:MOST_COLUMNS]]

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

    @property
    def _most_rows(self) -> int:
        return int(np.clip(ROWS_IN_ALL // self.outputs, FEWEST_ROWS, MOST_ROWS))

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
