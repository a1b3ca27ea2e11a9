"""Choosing one formula from the ladder, with its runners-up and what to say of it."""

from collections.abc import Iterator

import numpy as np

from pellucid.checks import Note
from pellucid.formulas.candidates import Candidate
from pellucid.formulas.criterion import Criterion
from pellucid.formulas.form import Form
from pellucid.formulas.ladder import NETWORK_ERROR, Ladder
from pellucid.formulas.standard.proposer import described, preferred
from pellucid.formulas.task import Finding

APPROXIMATE_ROWS = 200  # in an approximation, a nat must cut the error by a hundredth
CLOSE_ENOUGH = 1e-4, 0.015  # bounds on the unexplained share far below which an approximation gains nothing
WORTH_LISTING = 0.85  # a runner-up leaves at most this share of the error of the one before it
AS_CLOSE, MEMORISED = 1.6, 0.02  # a network's error on its own rows is too small by this factor, and perhaps this share
PLAUSIBLE, MOST_RIVALS = 5.0, 5  # nats by which a rival may trail
MOST_NAMED = 2


def selected(ladder: Ladder) -> Finding:
    task = ladder.task
    while True:
        chosen = preferred(ladder, _choice(ladder))
        form = chosen.finished(ladder.problem, ladder.criterion)
        if _is_defined(form, ladder):
            break
        ladder.dismiss(chosen)  # it is undefined at a row that the ladder did not see
    exact, approximate = ladder.is_exact(chosen), _is_approximate(ladder, chosen)
    if exact:
        note = Note(f"The formula for {task.target!r} matches the {task.source} to rounding error.", "exact")
    elif approximate:
        note = Note(
            f"No short law was found for {task.target!r}. The formula is an approximation: use it only within the "
            "range of the rows.",
            "approximation",
        )
    else:
        note = Note(f"No longer formula for {task.target!r} was found to fit clearly better.", "law")
    return Finding(
        form,
        _with_standard_forms(list(_listed(ladder, chosen, form)), ladder, chosen),
        () if exact or not ladder.measured else tuple(_rivals(ladder, chosen))[:MOST_RIVALS],
        ladder.errors,
        tuple(task.data.kept[ladder.rows[ladder.problem.weights == 0]].tolist()) if ladder.measured else None,
        approximate,
        checks=(note, *described(form)) if chosen.cost > ladder.front()[0].cost or exact else (),
    )


def _choice(ladder: Ladder) -> Candidate:
    """The best formula if it could be a law. Otherwise a more compact one: length would always buy accuracy."""
    best = ladder.best()
    if ladder.is_law(best):
        return best
    enough = float(np.clip(50 * ladder.network_error, *CLOSE_ENOUGH)) if ladder.measured else NETWORK_ERROR / 2
    criterion = Criterion(min(len(ladder.rows), APPROXIMATE_ROWS), enough=enough)
    options = [best, *(other for other in ladder.front() if other.cost < best.cost or not ladder.measured)]
    return min(options, key=lambda other: criterion.length(other.cost, other.error))


def _is_approximate(ladder: Ladder, chosen: Candidate) -> bool:
    """Whether the rows or the network show structure that the formula misses."""
    if not ladder.is_law(chosen):
        return True
    if ladder.is_exact(chosen) or not ladder.network_error:
        return False
    weights = len(ladder.task.require_model().members[0].network.weights)
    return chosen.error > AS_CLOSE * ladder.network_error + MEMORISED * (2 * weights > len(ladder.task.x))


def _listed(ladder: Ladder, chosen: Candidate, form: Form) -> Iterator[Form]:
    """By size: the chosen formula, and each other that is clearly more accurate than a constant and all smaller ones.

    The constant itself is a rival only to a formula that hardly beats it.
    """
    needed = np.inf if chosen.error > WORTH_LISTING else WORTH_LISTING
    front = [other for other in ladder.front()[::-1] if other.key != chosen.key and other.error < needed]
    others = [(each.form, each.error) for each in front if (each.form.size < form.size) == (each.error > chosen.error)]
    for other, error in sorted([(form, chosen.error), *others], key=lambda pair: pair[0].size):
        if other is form or (error < needed and _is_defined(other, ladder)):
            needed = WORTH_LISTING * error
            yield other
        if other is form and ladder.is_exact(chosen):
            return


def _with_standard_forms(forms: list[Form], ladder: Ladder, chosen: Candidate) -> tuple[Form, ...]:
    """A scientist wants to see a plausible one, even if a formula of its size is more accurate."""
    named = [] if ladder.is_exact(chosen) else [each for each in _rivals(ladder, chosen) if each.name][:MOST_NAMED]
    more = [each for each in named if each not in forms and _is_defined(each, ladder)]
    return tuple(sorted([*forms, *more], key=lambda each: each.size))


def _rivals(ladder: Ladder, chosen: Candidate) -> Iterator[Form]:
    criterion = ladder.criterion
    limit = criterion.length(chosen.cost, chosen.error, chosen.constants) + PLAUSIBLE
    near = (c for c in ladder.candidates if criterion.length(c.cost, c.error, c.constants) < limit)
    others = sorted((each for each in near if each.key != chosen.key and ladder.is_sound(each)), key=ladder.length)
    return (each.form for each in others)


def _is_defined(form: Form, ladder: Ladder) -> bool:
    return bool(np.isfinite(form.values(ladder.task.x, ladder.task.inputs)).all())
