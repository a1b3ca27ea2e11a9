"""The whole analysis, as data. The terminal, JSON and the report all draw on these fields."""

import json
from collections.abc import Iterable, Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from itertools import zip_longest
from typing import Any

import pandas as pd

from pellucid.attached import JOBS
from pellucid.checks import Checks
from pellucid.data.dataset import Dataset
from pellucid.display import Displayed, counted, listed, number, plain_data, with_checks
from pellucid.explanation.effects import Effect
from pellucid.explanation.residuals import Residuals, residuals
from pellucid.explanation.trials import CrossValidation, Trial, slips_of
from pellucid.explanation.verdict import verdict
from pellucid.expressions.printing import text
from pellucid.files import PathLike, write_atomically
from pellucid.formulas.formula import Formula, Formulas
from pellucid.kernels.results import Smoother, Smoothers
from pellucid.network.model import Model
from pellucid.numerics.scores import r2_text
from pellucid.outputs import ByOutput

FORMAT = 1
INFLUENTIAL_ROWS = 10


@dataclass(frozen=True, eq=False, repr=False)
class Account(Displayed):
    """One output explained. Without measurements there is no smoother and there are no trials."""

    formula: Formula
    model: Model  # the network: the user's own if it fits the table
    smoother: Smoother | None
    trials: Mapping[str, Trial]  # "formula", "network" and "straight line", then any on new series
    effects: tuple[Effect, ...]  # one for each input, the strongest first
    checks: Checks
    validation: CrossValidation | None = None  # the hidden rows, and what was found without them

    @cached_property
    def candidate_trials(self) -> tuple[Trial, ...]:
        """Each of `formula.candidates` on the hidden rows, in that order. Empty without measurements."""
        if self.validation is None:
            return ()
        candidates, tried = self.formula.candidates, self.validation.of_candidate
        return tuple(self.trials["formula"] if each is self.formula else tried(each) for each in candidates)

    @property
    def slips(self) -> pd.Index:
        """The label of every row that is far from all others, and that the fit and the errors leave out."""
        return self.formula.task.data.labels[slips_of(self.formula)]

    @cached_property
    def residuals(self) -> Residuals | str:
        """Four checks of what the formula leaves over, or why they cannot be made."""
        return residuals(self)

    def influential(self) -> pd.DataFrame | None:
        """The rows with the largest Cook's distance, or None where no row is known to have trained the network."""
        if self.smoother is None or not self.smoother.rests_on_rows:
            return None
        return self.smoother.influence().nlargest(INFLUENTIAL_ROWS, "cook")

    def to_dict(self) -> dict[str, Any]:
        formula, influential = self.formula, self.influential()
        record: dict[str, Any] = {
            "target": formula.target,
            "formula": text(formula.printed),
            "form": text(formula.expression),
            "latex": formula.latex(),
            "source": formula.source,
            "constants": formula.constants.to_dict("index"),
            "ranges": formula.ranges,
            "dof": None if self.smoother is None else self.smoother.dof,
            "formula_r2": formula.score.r2,
            "formula_rmse": formula.score.rmse,
            "formula_basis": "against the network",
            "worst_error": formula.score.worst,
            "verdict": asdict(verdict(self)),
            "approximate": formula.approximate,
        }
        for name, trial in self.trials.items():
            key = name.replace("straight ", "").replace(",", "").replace(" ", "_")
            record |= {f"{key}_{part}": value for part, value in _figures(trial).items()}
        record["slips"] = self.slips.tolist()
        record["candidates"] = [
            {"formula": text(each.printed), "constants": len(each.form.constants), "chosen": each is formula}
            | {"fitted_r2": each.score.r2, **(_figures(trial) if trial else {})}
            for each, trial in zip_longest(formula.candidates, self.candidate_trials)
        ]
        record["importance"] = {effect.input: effect.importance for effect in self.effects}
        record["influential_rows"] = [] if influential is None else influential.index.tolist()
        return record

    def __repr__(self) -> str:
        if not self.trials:
            ranked = listed(effect.input for effect in self.effects)
            gap = f"  {self.formula.score} against the network"
            return f"{self.formula.with_legend()}\n\n{gap}\n  Inputs by effect: {ranked}"
        width = max(map(len, self.trials))
        columns = {"RMSE": lambda trial: number(trial.score.rmse), "R²": lambda trial: r2_text(trial.score.r2)}
        if self.trials["formula"].relative:
            columns["relative error"] = lambda trial: f"{number(100 * trial.graded.rmse)}%"
        if any(trial.with_slips for trial in self.trials.values()):
            columns["RMSE with slips"] = lambda trial: number((trial.with_slips or trial.score).rmse)
        columns["degrees of freedom"] = lambda trial: f"{trial.dof:.1f}".removesuffix(".0").replace("nan", "unknown")

        def line(name: str, cells: Iterable[str], basis: str) -> str:
            row = "".join(cell.rjust(max(len(title) + 3, 10)) for cell, title in zip(cells, columns, strict=True))
            return f"  {name:{width}}{row}   {basis}"

        lines = [line("", columns, "measured on")]
        lines += [
            line(name, (cell(each) for cell in columns.values()), each.basis) for name, each in self.trials.items()
        ]
        return "\n".join([self.formula.with_legend(), "", *lines, "", f"  {verdict(self).headline}"])


def _figures(trial: Trial) -> dict[str, Any]:
    record = {"r2": trial.score.r2, "rmse": trial.score.rmse, "basis": trial.basis}
    if trial.with_slips:
        record |= {"r2_with_slips": trial.with_slips.r2, "rmse_with_slips": trial.with_slips.rmse}
    return record | ({"log_r2": trial.relative.r2, "relative_error": trial.relative.rmse} if trial.relative else {})


class Explanation(ByOutput[Account]):
    """`explanation["CO"]` is one output's Account. With one output, `.formula` and `.smoother` are its own."""

    def __init__(self, data: Dataset, accounts: Mapping[str, Account]) -> None:
        super().__init__(accounts)
        self.data = data

    @cached_property
    def checks(self) -> Checks:
        """What was read, chosen and noticed, in plain sentences."""
        together = self.formula.identities() if len(self) > 1 else ()
        return tuple(dict.fromkeys((*self.data.checks, *super().checks, *together)))

    @property
    def formula(self) -> Any:
        """The Formula, or with several outputs all of them by name."""
        return Formulas.or_only({name: account.formula for name, account in self.items()})

    @property
    def smoother(self) -> Any:
        """The network's Smoother, or all of them by name. None without measurements."""
        found = {name: account.smoother for name, account in self.items() if account.smoother is not None}
        return Smoothers.or_only(found) if found else None

    def to_dict(self) -> dict[str, Any]:
        outputs = [account.to_dict() for account in self.values()]
        table = {"format": FORMAT, "rows": len(self.data), "inputs": self.data.inputs}
        return plain_data(table | {"outputs": outputs, "checks": self.checks})

    def to_json(self) -> str:
        """The text that `pellucid explain --json` prints."""
        return json.dumps(self.to_dict(), indent=2)

    def to_html(self, path: PathLike, title: str | None = None, command: str | None = None) -> None:
        """Write the report: one file that opens offline. `command` is shown as the way to repeat the run."""
        write_atomically(path, JOBS["report"](self, title, command).encode("utf-8", "replace"))

    def __repr__(self) -> str:
        heading = f"{counted(len(self.data), 'row')}. Inputs: {listed(self.data.inputs, 40)}"
        return with_checks("\n\n".join([heading, *map(repr, self.values())]), self.checks)
