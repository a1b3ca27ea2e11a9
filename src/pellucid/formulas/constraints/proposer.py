"""Formulas that are made to pass through the known values, and what to say of the shape in the end."""

import math
from collections.abc import Iterator

from pellucid.checks import Concern, Note
from pellucid.display import listed
from pellucid.formulas.candidates import Candidate, FormCandidate
from pellucid.formulas.constraints.requirements import Requirements
from pellucid.formulas.ladder import Ladder, fronts

CONTRADICTED = 8.0  # nats by which a formula that breaks the shape must lead
ANCHORED = 2.0  # nats


def through_known_values(ladder: Ladder) -> bool:
    if ladder.requirements is not None:
        ladder.front()
        for each in fronts([*ladder.refused, *ladder.candidates]):
            forms = () if ladder.is_sound(each) else ladder.requirements.anchored(each.form)
            ladder.offer(FormCandidate(form, each.cost + ANCHORED, describes=each.describes) for form in forms)
    return False


def shape_checks(ladder: Ladder, chosen: Candidate) -> Iterator[str]:
    """What the shape cost, beside the best formula that was free of it."""
    if (requirements := ladder.requirements) is None:
        return
    target, criterion = ladder.task.target, ladder.criterion
    free = [fitted for each in fronts(ladder.refused) if (fitted := each.fitted(ladder.problem))]

    def length(candidate: Candidate) -> float:
        return float(criterion.length(candidate.cost, candidate.error, candidate.constants))

    best = min([chosen, *free], key=length)
    broken, cost = requirements.broken_by(best.form), math.sqrt(chosen.error / best.error) - 1
    said = f"The formula for {target!r} is {listed(requirements.statements, 20)}, throughout the ranges."
    yield Note(
        f"{said} That raised its error by {cost:.0%}." if broken and cost > 0.005 else f"{said} That cost nothing.",
        "shape",
    )
    among_rows = Requirements(broken, ladder.task.ranges, ladder.task, on_rows=True).broken_by(best.form)
    lead = min(map(length, (chosen, ladder.best()))) - length(best)
    gain = criterion.misfit(chosen.error) - criterion.misfit(best.error)
    if among_rows and ladder.measured and min(lead, gain) > CONTRADICTED:
        yield Concern(
            f"The rows contradict the shape: a formula that is not {listed(among_rows)} fits them clearly better. "
            "Check the shape that you gave, and those measurements.",
            "shape contradicted",
        )
