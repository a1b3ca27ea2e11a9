"""The whole analysis, as data. The terminal, JSON and the report all draw on these fields."""

import json
from collections.abc import Mapping
from dataclasses import asdict, dataclass
from functools import cached_property
from typing import Any

import pandas as pd

from pellucid.checks import Checks
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.display import Displayed, counted, listed, plain_data, with_checks
from pellucid.explanation.effects import Effect
from pellucid.explanation.verdict import verdict
from pellucid.expressions.printing import text
from pellucid.files import PathLike, write_atomically
from pellucid.formulas.formula import Formula, Formulas
from pellucid.kernels.results import Smoother, Smoothers
from pellucid.network.model import Model
from pellucid.numerics.scores import Score, r2_text
from pellucid.outputs import ByOutput

FORMAT = 1
INFLUENTIAL_ROWS = 10


@dataclass(frozen=True, eq=False)
class Trial:
    """One model's predictions for rows that it was not fitted to."""

    predicted: Array
    measured: Array
    score: Score
    basis: str  # which rows, and how they were kept from the model
    dof: float  # the model's degrees of freedom, or NaN


@dataclass(frozen=True, eq=False, repr=False)
class Account(Displayed):
    """One output explained. Without measurements there is no smoother and there are no trials."""

    formula: Formula
    model: Model  # the network: the user's own if it fits the table
    smoother: Smoother | None
    trials: Mapping[str, Trial]  # "formula", "network" and "straight line", then any on new series
    effects: tuple[Effect, ...]  # one for each input, the strongest first
    checks: Checks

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
            record |= {f"{key}_r2": trial.score.r2, f"{key}_rmse": trial.score.rmse, f"{key}_basis": trial.basis}
        record["importance"] = {effect.input: effect.importance for effect in self.effects}
        record["influential_rows"] = [] if influential is None else influential.index.tolist()
        return record

    def __repr__(self) -> str:
        if not self.trials:
            ranked = listed(effect.input for effect in self.effects)
            gap = f"  {self.formula.score} against the network"
            return f"{self.formula.with_legend()}\n\n{gap}\n  Inputs by effect: {ranked}"
        width = max(map(len, self.trials))
        lines = [f"  {'':{width}}{'RMSE':>10}{'R²':>10}{'degrees of freedom':>21}   measured on"]
        for name, trial in self.trials.items():
            dof = f"{trial.dof:.1f}".removesuffix(".0").replace("nan", "unknown")
            lines.append(
                f"  {name:{width}}{trial.score.rmse:10.3g}{r2_text(trial.score.r2):>10}{dof:>21}   {trial.basis}"
            )
        return "\n".join([self.formula.with_legend(), "", *lines, "", f"  {verdict(self).headline}"])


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
        from pellucid.report import page

        write_atomically(path, page(self, title, command).encode("utf-8", "replace"))

    def __repr__(self) -> str:
        heading = f"{counted(len(self.data), 'row')}. Inputs: {listed(self.data.inputs, 40)}"
        return with_checks("\n\n".join([heading, *map(repr, self.values())]), self.checks)
