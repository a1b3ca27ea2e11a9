"""The shortest formula that meets a tolerance at rows which were hidden from its fit."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from pellucid.checks import Concern, Note, has
from pellucid.data.columns import Array
from pellucid.display import counted, listed
from pellucid.expressions.tree import symbols
from pellucid.formulas.complexity import cost
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.form import Form
from pellucid.formulas.tameness import Probes
from pellucid.formulas.task import INTERRUPTED, Finding, Task
from pellucid.formulas.tolerance.minimax import hidden_misses, minimax, misses_of
from pellucid.formulas.tolerance.surrogates import polynomials, ratios
from pellucid.numerics.error_model import EVEN
from pellucid.numerics.scores import rms

MARGIN = 0.995  # of the tolerance; the rest is for rounding the printed constants
HOPELESS = 3.0  # times the tolerance: the typical error from which a form's worst one is not worth working on
NAMED_PLACES = 3


def meet(task: Task, found: Finding, allowed: Array, accepts: Callable[[Form], bool], surrogates: bool) -> Finding:
    """If none does, the one that comes nearest. `surrogates` lets polynomials and their ratios compete."""
    problem, probes = (
        Problem(task.x, task.inputs, task.targets, np.square(allowed.min() / allowed)),
        Probes(task.x, task.inputs, task.targets),
    )
    others = [*polynomials(problem, allowed), *ratios(problem)] if surrogates else []
    forms = sorted([*found.candidates, *others], key=cost)
    tried: list[tuple[Form, Array]] = []
    with np.errstate(all="ignore"):
        for form in forms:
            fitted, hidden = _least_hidden(form, problem, allowed)
            if _worst(hidden) < min((_worst(each) for _, each in tried), default=np.inf):
                sound = form in found.candidates or probes.wildness(fitted) <= 1
                tried += [(fitted, hidden)] if sound and accepts(fitted) else []
            if tried and _worst(tried[-1][1]) <= MARGIN:
                break
    chosen, hidden = tried[-1] if tried else (found.form, misses_of(found.form, problem, allowed))
    worst, exact = _worst(misses_of(chosen, problem, allowed)), _worst(hidden) < 1e-6
    kept = (each for each in found.checks if any(has((each,), code) for code in (INTERRUPTED, "shape contradicted")))
    return replace(
        found, form=chosen, candidates=tuple(form for form, _ in tried[-8:]) or (chosen,), errors=EVEN, slips=None,
        approximate=not exact, refit=exact, room=float(allowed.min()) * abs(1 - worst) * 3, rivals=None,
        checks=(*kept, _said(task, chosen, worst, hidden)),
    )  # fmt: skip


def _least_hidden(form: Form, problem: Problem, allowed: Array) -> tuple[Form, Array]:
    """By least squares or by least worst error, whichever misses hidden rows less; and those misses."""
    parameters = {name: replace(each, prior=None) for name, each in form.parameters.items()}
    form = refit(replace(form, parameters=parameters), problem, 60, 1e-5)
    own = misses_of(form, problem, allowed)
    if not rms(own) < HOPELESS:
        return form, own
    options = [(form, hidden_misses(form, problem, allowed, False))]
    if rms(own) <= 1 and _worst(own) > 1e-6:  # the worst error is never less than the typical one
        levelled = minimax(form, problem, allowed)
        if _worst(own := misses_of(levelled, problem, allowed)) <= 1:
            hidden = hidden_misses(levelled, problem, allowed, True)
            options.append((levelled, np.where(np.abs(hidden) > np.abs(own), hidden, own)))
    return min(options, key=lambda option: _worst(option[1]))


def _said(task: Task, form: Form, worst: float, hidden: Array) -> str:
    said = (
        f"The worst error for {task.target!r} is {worst:.3g} times the tolerance at the rows, and "
        f"{_worst(hidden):.3g} times at rows hidden from the fit"
    )
    if _worst(hidden) <= 1:
        return Note(f"{said}.", "tolerance met")
    beyond = np.argsort(-np.nan_to_num(np.abs(hidden), nan=np.inf))[: int((~(np.abs(hidden) <= 1)).sum())]
    used = [column for column, name in enumerate(task.inputs) if name in symbols(form.expanded)]
    places = (
        "(" + ", ".join(f"{task.inputs[i]} = {task.x[row, i]:.4g}" for i in used) + ")" for row in beyond[:NAMED_PLACES]
    )
    return Concern(
        f"{said}: no formula found meets it, and {counted(len(beyond), 'row')} of {len(hidden):,} would break it. "
        f"More runs are needed near {listed(places)}; or raise the effort.",
        "tolerance missed",
    )


def _worst(misses: Array) -> float:
    return float(np.nan_to_num(np.abs(misses).max(), nan=np.inf))
