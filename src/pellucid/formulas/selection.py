"""Choosing one formula from the ladder, with its runners-up and what to say of it."""

from collections.abc import Iterator

import numpy as np

from pellucid.checks import Note
from pellucid.formulas.candidates import Candidate
from pellucid.formulas.constraints.proposer import shape_checks
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.readability import MOST_CONSTANTS
from pellucid.formulas.standard.proposer import described, preferred
from pellucid.formulas.task import Finding
from pellucid.numerics.scores import rms

# For prediction, a formula's cost counts for less than in a search for the true law, as the AIC is to the BIC.
PREDICTING = 6.0
AS_GOOD = 1.04  # times the least squared error on new rows: a last term that gains no more may be chance
OPAQUE, PLAIN = 3.5, 18.0  # past that many nats, a closed form that is no law costs this many times as much
DECISIVE = 2.0  # nats by which an approximation must beat a law
MOST_PREDICTING_ROWS = 1000  # beyond, more rows would buy ever longer formulas for ever less gain
CLOSE_ENOUGH = {"data": 1e-4, "network": 2e-3}  # the unexplained share below which an approximation gains nothing
WORTH_LISTING = 0.9  # a runner-up leaves at most this share of the error of the one before it
AS_CLOSE, MEMORISED = 1.6, 0.02  # a network's error on its own rows is too small by this factor, and perhaps this share
ALL_BUT_EXACT = 1e-5  # a standard form that leaves less is of more use than a closer one that cannot be read
SURE = 1e-3  # beside a law that leaves less, runners-up are steps towards it and need not be tame
PLAUSIBLE, MOST_RIVALS = 5.0, 5  # nats by which a rival may trail
AMPLE = 30  # rows for each constant, from which a gain worth listing is no chance
MOST_NAMED, SHORT_TABLE = 2, 5


def selected(ladder: Ladder) -> Finding:
    task = ladder.task
    while True:
        chosen, is_law = _choice(ladder)
        chosen = preferred(ladder, chosen) if is_law else chosen
        form = chosen.finished(ladder.problem, ladder.criterion)
        form = form if ladder.admits(form) else chosen.form
        if _is_defined(form, ladder) and (ladder.requirements is None or ladder.requirements.are_met(form)):
            break
        ladder.dismiss(chosen)  # it is undefined at a row that the ladder did not see, or its shape cannot be proven
    exact, approximate = ladder.is_exact(chosen), not is_law or _trails_the_network(ladder, chosen)
    if exact:
        note = Note(f"The formula for {task.target!r} matches the {task.source} to rounding error.", "exact")
    elif approximate:
        said = f"No short law was found for {task.target!r}. The formula is an approximation"
        note = Note(f"{said}: its terms show the trends, but use it only where the rows lie.", "approximation")
    else:
        note = Note(f"No longer formula for {task.target!r} was found to fit clearly better.", "law")
    return Finding(
        form,
        _with_standard_forms(list(_listed(ladder, chosen, form)), ladder, chosen),
        () if exact or not ladder.measured else tuple(_rivals(ladder, chosen))[:MOST_RIVALS],
        ladder.errors,
        tuple(task.data.kept[ladder.rows[ladder.problem.weights == 0]].tolist()) if ladder.measured else None,
        approximate,
        checks=(
            *([] if ladder.is_constant(chosen) and not exact else [note]),
            *described(form),
            *shape_checks(ladder, chosen),
        ),
    )


def _choice(ladder: Ladder) -> tuple[Candidate, bool]:
    """The law if there is one, or else the formula that should predict best for its length; and which it is."""
    if ladder.has_clear_law():
        best = ladder.best()
        odd = not (ladder.is_exact(best) or best.form.name or ladder.is_readable(best, periodic=True))
        named = [each for each in ladder.front() if each.form.name and each.error < ALL_BUT_EXACT] if odd else []
        return (named[-1], False) if named else (best, True)
    rows = PREDICTING * min(len(ladder.rows), MOST_PREDICTING_ROWS)
    criterion = Criterion(rows, enough=CLOSE_ENOUGH[ladder.task.source])
    law = ladder.best() if ladder.has_clear_law(imprecise=True) else None

    errors = {each: each.error * ladder.fragility(each) for each in ladder.rungs() if _counted(each) <= MOST_CONSTANTS}

    def length(candidate: Candidate) -> float:
        opaque = 0 if candidate is law or candidate.describes else max(ladder.own_cost(candidate) - PLAIN, 0)
        error = errors.get(candidate) or candidate.error * ladder.fragility(candidate)
        return criterion.length(candidate.cost + (OPAQUE - 1) * opaque, error)

    best = min(errors, key=length)
    alike = (each for each in errors if (each.describes or each is best) and errors[each] <= AS_GOOD * errors[best])
    chosen = min(alike, key=lambda each: each.cost)
    if law is not None and not (chosen.describes and length(chosen) < length(law) - PREDICTING * DECISIVE):
        return law, True
    return chosen, False


def _counted(candidate: Candidate) -> int:
    """Its constants, with a long table by label as no more than a short one."""
    form = candidate.form
    return sum(min(len(form.keys(name)), SHORT_TABLE) for name in form.symbols)


def _trails_the_network(ladder: Ladder, chosen: Candidate) -> bool:
    if ladder.is_exact(chosen) or not ladder.network_error:
        return False
    weights = len(ladder.task.require_model().members[0].network.weights)
    return chosen.error > AS_CLOSE * ladder.network_error + MEMORISED * (2 * weights > len(ladder.task.x))


def _listed(ladder: Ladder, chosen: Candidate, form: Form) -> Iterator[Form]:
    """By size: the chosen formula, and each other that is clearly more accurate than a constant and all smaller ones.

    The constant itself is a rival only to a formula that hardly beats it.
    """
    needed = np.inf if chosen.error > WORTH_LISTING else WORTH_LISTING
    rungs = ladder.front() if ladder.has_clear_law() and chosen.error < SURE else ladder.rungs()
    front = [other for other in rungs[::-1] if other.key != chosen.key and other.error < needed]
    front = [each for each in front if each.cost < chosen.cost or not _gains_by_chance(ladder, each, chosen)]
    others = [(each.form, each.error) for each in front if (each.form.size < form.size) == (each.error > chosen.error)]
    worth = 1 - (1 - WORTH_LISTING) * (1 - min(chosen.error, 0.8)) ** 2  # in noise, small gains are all that there are
    for other, error in sorted([(form, chosen.error), *others], key=lambda pair: pair[0].size):
        if other is form or (error < needed and _is_defined(other, ladder)):
            needed = worth * error
            yield other
        if other is form and ladder.is_exact(chosen):
            return


def _gains_by_chance(ladder: Ladder, longer: Candidate, chosen: Candidate) -> bool:
    """Choosing a term's shape fits as much noise again as its constants do."""
    if not longer.describes:
        return ladder.length(longer) > ladder.length(chosen) + 2 * PLAUSIBLE
    if len(ladder.rows) > AMPLE * longer.constants:
        return False
    return longer.error * ladder.fragility(longer) ** 2 > chosen.error * ladder.fragility(chosen) ** 2


def _with_standard_forms(forms: list[Form], ladder: Ladder, chosen: Candidate) -> tuple[Form, ...]:
    """A scientist wants to see a plausible one, even if a formula of its size is more accurate."""
    named = [] if ladder.is_exact(chosen) else [each for each in _rivals(ladder, chosen) if each.name][:MOST_NAMED]
    more = [each for each in named if each not in forms and _is_defined(each, ladder)]
    return tuple(sorted([*forms, *more], key=lambda each: each.size))


def _rivals(ladder: Ladder, chosen: Candidate) -> Iterator[Form]:
    criterion = ladder.criterion
    own = criterion.length(chosen.cost, chosen.error, chosen.constants)
    near = (c for c in ladder.candidates if abs(criterion.length(c.cost, c.error, c.constants) - own) < PLAUSIBLE)
    others = sorted((each for each in near if each.key != chosen.key and ladder.is_sound(each)), key=ladder.length)
    seen = [chosen.values(ladder.problem)]
    for other in others[: 4 * MOST_RIVALS]:  # many are one formula, written in several ways
        values, root = other.values(ladder.problem), np.sqrt(ladder.problem.weights)
        gap = min(rms((values - each) * root) for each in seen)
        if gap > 0.01 * rms(ladder.residuals(chosen)) or other.form.name:
            seen.append(values)
            yield other.form


def _is_defined(form: Form, ladder: Ladder) -> bool:
    return bool(np.isfinite(form.values(ladder.task.x, ladder.task.inputs)).all())
