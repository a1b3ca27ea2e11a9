"""The one path from a task to a formula: proposers fill a ladder, and the one chosen is fitted to all rows."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from pellucid.checks import Concern
from pellucid.data.dataset import Dataset
from pellucid.display import listed
from pellucid.errors import PellucidError
from pellucid.expressions.tree import Symbol
from pellucid.formulas.complexity import sympy_size
from pellucid.formulas.constraints.proposer import through_known_values
from pellucid.formulas.constraints.requirements import Requirements
from pellucid.formulas.families import families
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.form import Form, constant_names
from pellucid.formulas.formula import Formula
from pellucid.formulas.gaps import can_fit, complete_for, needs_gaps
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.limits import limits_for
from pellucid.formulas.own_form import own_finding, own_formula
from pellucid.formulas.regimes.proposer import regimes
from pellucid.formulas.request import Request
from pellucid.formulas.reweighting import fitted_to
from pellucid.formulas.search.proposer import brief_search, full_search
from pellucid.formulas.selection import selected
from pellucid.formulas.shapes.proposer import sums_of_shapes
from pellucid.formulas.standard.proposer import standard_forms
from pellucid.formulas.support import Support, as_formula
from pellucid.formulas.task import INTERRUPTED, Finding, Task
from pellucid.formulas.taylor.proposer import polynomials
from pellucid.formulas.templates.proposer import TemplateLadder, unknown_functions
from pellucid.formulas.tolerance.choice import meet
from pellucid.formulas.units.groups import in_groups
from pellucid.formulas.units.proposer import dimensionless_groups
from pellucid.numerics.blas import one_blas_thread

if TYPE_CHECKING:
    from pellucid.network.model import Model

# Each offers candidates to the ladder, and returns whether the best is now so sure that no more need be tried.
Proposer = Callable[[Ladder], bool]
AT_FIRST: tuple[Proposer, ...] = (dimensionless_groups,)
WITHOUT_NETWORK: tuple[Proposer, ...] = (brief_search, standard_forms, families, regimes)
WITH_NETWORK: tuple[Proposer, ...] = (full_search, standard_forms, families, regimes, polynomials, sums_of_shapes)
# Even a settled law may have a name, or be a mimic.
AT_LAST: tuple[Proposer, ...] = (standard_forms, families, regimes, through_known_values)

Trainer = Callable[[Dataset], "Model"]
SHARE_FOR_TOLERANCE = 0.5  # of the effort; its longest part goes to accuracy that a tolerance does not ask for
LARGEST_INPUT = 1e153


def find(task: Task, request: Request, train: Trainer | None = None) -> Formula:
    """A task without a network gets one from `train`, unless the rows alone show the law."""
    task, finding = propose(task, request, train)
    return conclude(task, request, finding)


def propose(task: Task, request: Request, train: Trainer | None = None) -> tuple[Task, Finding]:
    """The task, with its network if one was trained, and what was found. Ctrl-C ends it with the best so far."""
    if request.own_form is not None:
        return task, own_finding(task, request)
    _require_ordinary_sizes(task)
    if task.source == "network" and task.model is None and train is not None:
        task = replace(task, model=train(task.data))
    if limits_for(request.tolerance, task.target, task.targets) is not None:
        request = replace(request, effort=request.effort * SHARE_FOR_TOLERANCE)
    with np.errstate(all="ignore"):  # most formulas tried overflow or are undefined somewhere
        ladder = (Ladder if request.form is None else TemplateLadder)(replace(task, data=task.data.distinct()), request)
        try:
            if request.form is not None:
                _settles(ladder, (unknown_functions,))
            else:
                if not (_settles(ladder, AT_FIRST) or (task.model is None and _settles(ladder, WITHOUT_NETWORK))):
                    if task.model is None and train is not None:
                        task = replace(task, model=train(task.data))
                        ladder.use(replace(ladder.task, model=task.model), len(ladder.rows))
                    _settles(ladder, WITH_NETWORK)
                for proposer in AT_LAST:
                    _settles(ladder, (proposer,))
            with one_blas_thread():
                ladder.widen()
                return task, _with_knowledge(selected(ladder), ladder)
        except KeyboardInterrupt:
            finding = selected(ladder)
            said = Concern("The search was interrupted, so this is only the best formula found by then.", INTERRUPTED)
            return task, replace(finding, checks=(said, *finding.checks))


def conclude(task: Task, request: Request, finding: Finding) -> Formula:
    """A finding as a Formula for this task, which may have more rows than it was found on."""
    requirements = Requirements.of(request.shape, task) if request.shape else None
    if request.own_form is not None:
        law = own_formula(complete_for(task, finding.form), request, finding)
        if requirements and not requirements.are_met(law.form):
            raise PellucidError(
                f"With its best constants, the form is not shown to be {listed(requirements.statements)} "
                "throughout the ranges. Give bounds that make it so, or leave out shape."
            )
        return law
    defined = [form for form in finding.candidates if can_fit(task, form)]
    level = next(constant_names(task.inputs))
    defined = defined or [Form(Symbol(level), {level: float(task.targets.mean())})]
    finding = replace(finding, form=finding.form if finding.form in defined else defined[-1], candidates=tuple(defined))
    task = complete_for(task, finding.form)
    if request.tolerance is not None:
        task = task.without_limits("as a tolerance needs a value to compare with")
    if (allowed := limits_for(request.tolerance, task.target, task.targets)) is not None:
        accepts = partial(_is_acceptable, request, requirements)
        finding = meet(task, finding, allowed, accepts, surrogates=request.form is None)
        task = complete_for(task, finding.form)
    if finding.rivals:
        finding = replace(finding, rivals=tuple(form for form in finding.rivals if not needs_gaps(task, form)))
    fitted = fitted_to(task, finding)
    # Constants that were fitted to some of the rows stay, if all the rows would take them out of shape.
    return as_formula(
        Formula, Support(FormulaFit(task, fitted if _is_acceptable(request, requirements, fitted.form) else finding))
    )


def _is_acceptable(request: Request, requirements: Requirements | None, form: Form) -> bool:
    short = request.max_size is None or sympy_size(form) <= request.max_size
    return short and (requirements is None or requirements.are_met(form))


def _with_knowledge(finding: Finding, ladder: Ladder) -> Finding:
    """With checks that tell what became of the user's template or units."""
    said = (
        ladder.described(finding.form) if isinstance(ladder, TemplateLadder) else in_groups(ladder.task, finding.form)
    )
    return replace(finding, checks=(*finding.checks, *said))


def _settles(ladder: Ladder, proposers: tuple[Proposer, ...]) -> bool:
    with one_blas_thread():
        return any(proposer(ladder) for proposer in proposers)


def _require_ordinary_sizes(task: Task) -> None:
    for name, bounds in task.data.ranges.items():
        if (size := max(map(abs, bounds))) and not 1 / LARGEST_INPUT <= size <= LARGEST_INPUT:
            raise PellucidError(
                f"The input {name!r} is of size {size:.0e}, where a product of two would leave float64. "
                "Give it in another unit."
            )
