"""The flags that list a formula's candidates, and put one of them in its place."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Annotated, Any

from typer import Option

from pellucid.checks import Concern, Note
from pellucid.display import counted, listed, number
from pellucid.errors import PellucidError

if TYPE_CHECKING:
    from pellucid.explanation.results import Account
    from pellucid.formulas.formula import Formula
    from pellucid.formulas.limits import Tolerance
    from pellucid.numerics.scores import Score

WIDEST = 70  # characters of a formula in the list


@dataclass(frozen=True)
class CandidateOptions:
    ladder: Annotated[bool, Option("--ladder", help="List the shorter and longer formulas, with their errors.")] = False
    candidate: Annotated[
        int | None, Option(min=0, metavar="N", help="Print, save and export formula N of that list instead.")
    ] = None

    def check(self, outputs: int) -> None:
        if self.candidate is not None and outputs > 1:
            raise PellucidError("Each output has its own list of candidates. With --candidate, give one --target.")

    def formula(self, law: "Formula", shape: Mapping[str, Any] | None, tolerance: "Tolerance | None") -> "Formula":
        """The candidate that was asked for, with the same ladder around it."""
        from pellucid.formulas.support import Support

        if self.candidate is None:
            return law
        if self.candidate >= len(law.candidates):
            raise PellucidError(
                f"There is no candidate {self.candidate}: the last is {len(law.candidates) - 1}. See --ladder."
            )
        if (other := law.candidates[self.candidate]) is law:
            return law
        assert isinstance(other.evidence, Support)
        said = f"This is candidate {self.candidate} for {law.target!r}. The default is {law.candidates.index(law)}."
        fit = other.evidence.fit
        forms = tuple(fit.finding.form if each is other else each.form for each in law.candidates)
        finding = replace(
            fit.finding, candidates=forms, checks=(Note(said, "candidate"), *_unmet(other, shape, tolerance))
        )
        return replace(other, evidence=Support(replace(fit, finding=finding)))

    def account(self, account: "Account", shape: Mapping[str, Any] | None, tolerance: "Tolerance | None") -> "Account":
        """With the errors, effects and checks of that candidate."""
        from pellucid.explanation.effects import effects
        from pellucid.explanation.verdict import trial_checks

        default = account.formula
        if (law := self.formula(default, shape, tolerance)) is default:
            return account
        # The errors on new series were measured for the default alone.
        trials = {name: trial for name, trial in account.trials.items() if "series" not in name}
        stale, fresh = set(default.checks), law.checks
        if account.validation is not None:
            trials["formula"] = account.validation.of_candidate(law)
            stale |= set(trial_checks(default, account.trials, tolerance))
            fresh += tuple(trial_checks(law, trials, tolerance))
        checks = (*fresh, *(check for check in account.checks if check not in stale))
        return replace(account, formula=law, trials=trials, effects=effects(law, account.smoother), checks=checks)

    def listing(self, law: "Formula", on_new_rows: "Sequence[Score]" = ()) -> list[str]:
        """The ladder if it was asked for, and otherwise a pointer to it where there is a real choice."""
        from pellucid.expressions.printing import text
        from pellucid.numerics.scores import r2_text

        if not self.ladder:
            others = counted(len(law.candidates) - 1, "other formula")
            return ["", f"  --ladder lists {others}."] if law.approximate and len(law.candidates) > 1 else []
        basis = "held-out rows" if on_new_rows else "the rows that were fitted"
        lines = ["", f"Candidates, simplest first, with their errors on {basis}. Take one with --candidate N."]
        lines.append(f"  {'N':>3}{'constants':>11}{'RMSE':>11}{'R²':>11}   formula")
        scores = on_new_rows or [each.score for each in law.candidates]
        for place, (each, score) in enumerate(zip(law.candidates, scores, strict=True)):
            written = text(each.symbolic)
            lines.append(
                f"{'>' if each is law else ' '} {place:3}{len(each.form.constants):11}{number(score.rmse):>11}"
                f"{r2_text(score.r2):>11}   {written if len(written) <= WIDEST else written[: WIDEST - 3] + '...'}"
            )
        return lines


def _unmet(law: "Formula", shape: Mapping[str, Any] | None, tolerance: "Tolerance | None") -> Iterator[Concern]:
    """Only the default was held to what the user asked for."""
    from pellucid.formulas.constraints.requirements import Requirements
    from pellucid.formulas.limits import limits_for

    task = law.task
    if shape and (wanted := Requirements.of(shape, task)) and not wanted.are_met(law.form):
        yield Concern(f"This candidate is not shown to be {listed(wanted.statements)}.", "shape unproven")
    if (allowed := limits_for(tolerance, law.target, task.targets)) is not None:
        worst = (abs(law.form.values(task.x, task.inputs) - task.targets) / allowed).max()
        if worst > 1:
            yield Concern(f"This candidate's worst error is {number(worst)} times the tolerance.", "tolerance missed")
