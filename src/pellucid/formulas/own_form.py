"""`fit_form`: the constants of a form that the user writes down."""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from typing import Any

import numpy as np

from pellucid.checks import Concern, Note
from pellucid.errors import PellucidError, require_choice, require_seed
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.tree import Call, symbols, walk
from pellucid.formulas.breakpoints import in_switches, move_breakpoints
from pellucid.formulas.constants import Problem, descend, linear_constants, refit
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.form import Form
from pellucid.formulas.formula import Formula, Formulas
from pellucid.formulas.intake import tasks
from pellucid.formulas.limits import limits_for
from pellucid.formulas.request import Request
from pellucid.formulas.starts import minima, refined_from
from pellucid.formulas.support import Support, as_formula
from pellucid.formulas.task import Finding, Task
from pellucid.formulas.uncertainty import ERRORS, design_of
from pellucid.formulas.units.consistency import consistent
from pellucid.formulas.written.conventions import conventional
from pellucid.formulas.written.label_starts import fit_labels
from pellucid.formulas.written.scatter import relative, settled, with_error_model
from pellucid.formulas.written.second_solutions import named, preferred, solutions
from pellucid.formulas.written.text import Bounds, written_form
from pellucid.numerics.blas import one_blas_thread
from pellucid.numerics.dependence import looks_like_noise

MOST_STEPS, MOST_STEPS_BY_LABEL = 2000, 100
DECADES = 20.0  # between the smallest and largest targets, from which least squares may not see the small ones
LARGEST_EXPONENT = 650.0  # beyond which the factor of an exponential is about to leave float64


def fit_form(
    form: str,
    X: Any,
    y: Any = None,
    start: Mapping[str, float] | None = None,
    errors: str = "auto",
    *,
    bounds: Bounds | None = None,
    units: Mapping[str, str] | None = None,
    model: Any = None,
    sigma: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int = 0,
) -> Formula | Formulas:
    """Fit a form such as "V[state]*x/(K + x)". Each name that is no column, function or pi is a constant.

    A constant with a column in brackets has a value for each of that column's labels.

    start:  Values to start from, for any of the constants. The rest are searched for.
    errors: "auto" weighs the rows where their noise clearly grows with the value or has slips, and uses a sandwich
            estimate where it is uneven, grouped or serially correlated. "classical" is plain least squares with the
            textbook errors. "robust" and "serial" are plain least squares with one kind of sandwich.
    bounds: (low, high) for any of the constants, with None for an open end. A bound on `V` holds for every label.
    units:  By column, where the headers do not give them. Each constant then gets its own, and a form that adds unlike
            quantities is refused.
    model:  Fit the form to this network where the rows lie, and not to `y`, which then gives the error bars.
    sigma:  The known standard deviation of each measurement, or one for all. The result then gives the reduced χ².
    """
    require_choice("errors", errors, ERRORS)
    require_seed(seed)
    request = Request(form="" if form is None else form, start=start, bounds=bounds)
    if request.own_form is None:
        raise PellucidError("The form calls f, g or h, which are unknown functions. To find them, pass it to formula.")
    rows = {"sample_weight": sample_weight, "groups": groups, "sigma": sigma}
    jobs = tasks(model, X, y, "data" if model is None else "network", seed, None, units, form, **rows)
    if errors == "classical":
        jobs = [job.without_limits("which biases the fit. With errors='auto' they count") for job in jobs]
    return Formulas.or_only({job.target: own_formula(job, request, own_finding(job, request), errors) for job in jobs})


@np.errstate(all="ignore")
def own_finding(task: Task, request: Request) -> Finding:
    """The request's form, near its least-squares minimum. The `candidates` are other minima that were met."""
    assert request.form is not None
    form, start = written_form(request.form, task, request.start, request.bounds)
    form, checks = consistent(form, task.data.units, task.target)
    problem, linear = _problem(task), linear_constants(form)
    with one_blas_thread():
        if len(linear) == len(form.constants):
            found = [refit(form, problem)]
        elif set(form.constants) <= {*start, *linear}:
            found = [_from_start(form if len(start) == len(form.constants) else refit(form, problem, 0), problem)]
            if _is_stuck(found[0], problem):
                searched = _searched(form, problem, {}, task.seed)
                if problem.error(_polished(searched[0], problem)) < 0.99 * problem.error(found[0]):
                    found = searched
                    checks += ("The starting values led nowhere, so better ones were searched for.",)
        else:
            found = _searched(form, problem, start, task.seed)
    return Finding(found[0], tuple(found[1:]), checks=checks)


@np.errstate(all="ignore")
def own_formula(task: Task, request: Request, finding: Finding, errors: str = "auto") -> Formula:
    """What `own_finding` gave, as a Formula for this task, which may have more rows than it was found on."""
    assert request.form is not None
    start, problem = written_form(request.form, task, request.start, request.bounds)[1], _problem(task)
    with one_blas_thread():
        form = finding.form
        if not np.isfinite(problem.error(form)) or (form.labelled and not design_of(form, problem).determined.all()):
            form = min(form, own_finding(task, request).form, key=problem.error)
        form = _polished(form, problem)
        if not np.isfinite(problem.error(form)):
            raise PellucidError(
                "The form is undefined at some rows for every value of its constants that was tried. Check it for a "
                "logarithm or root of a negative number, or a division by zero, or give start=."
            )
        fitted = settled(task, Finding(conventional(form, problem, start)))
        censored = task.observations.censoring is not None
        if errors == "auto" and task.source == "data" and (task.data.sigma is None or censored) and form.constants:
            fitted = with_error_model(task, fitted, _for_relative_errors(fitted.form, task, start))
        problem = FormulaFit(task, fitted).problem
        form = conventional(fitted.form, problem, start)
        found = solutions(form, problem, finding.candidates)
        best = preferred(found, problem, start)
        fitted = replace(fitted, form=form) if best is form else settled(task, replace(fitted, form=best))
    others = named(fitted.form, [each for each in found if each is not best], task.target)
    checks = (*finding.checks, *others, *_cramped(fitted.form, task), *_against_tolerance(fitted.form, task, request))
    return as_formula(Formula, Support(FormulaFit(task, replace(fitted, checks=checks), errors)))


def _problem(task: Task) -> Problem:
    return Problem(task.x, task.inputs, task.targets, task.weights)


def _searched(form: Form, problem: Problem, start: Mapping[str, float], seed: int) -> list[Form]:
    return [fit_labels(form, problem, start, seed)] if form.labelled else minima(form, problem, start, seed)


def _polished(form: Form, problem: Problem) -> Form:
    steps = MOST_STEPS_BY_LABEL if form.labelled else MOST_STEPS
    if in_switches(form):
        return move_breakpoints(form, problem, 200, 0.0)
    return refined_from(form, problem, steps, 1e-12 if form.is_sparse else 0.0)


def _from_start(form: Form, problem: Problem) -> Form:
    """Plain descent keeps like terms in the user's order. Projection escapes more traps, and wins if it is better."""
    near = refit(descend(form, problem, MOST_STEPS_BY_LABEL if form.labelled else MOST_STEPS), problem)
    far = _polished(form, problem)
    return far if problem.error(far) < (1 - 1e-6) * problem.error(near) - 1e-13 else near


def _is_stuck(form: Form, problem: Problem) -> bool:
    """Whether the form is undefined, leaves a pattern, or has a constant that ran off to where it moves nothing."""
    residuals, slopes = problem.linearise(form, list(form.constants))
    if not np.isfinite(residuals).all():
        return True
    if problem.error(form) < 1e-12:
        return False
    reach = np.sqrt((slopes * slopes).sum(0)) * np.abs(list(form.constants.values()))
    return bool((reach < 1e-9).any() or not design_of(form, problem).determined.all()) or not looks_like_noise(
        residuals, problem.x
    )


def _for_relative_errors(form: Form, task: Task, start: Mapping[str, float]) -> Form | None:
    """Where the targets span decades, least squares may have missed a term that only the small ones show."""
    sizes = np.abs(task.targets)
    if (task.targets.min() < 0 < task.targets.max()) or sizes.max() < DECADES * sizes[sizes > 0].min():
        return None
    problem = relative(task)
    near = refit(form, problem, 20, 1e-4)
    if len(linear_constants(form)) == len(form.constants) or not _is_stuck(near, problem):
        return near
    return min(near, conventional(_searched(form, problem, {}, task.seed)[0], problem, start), key=problem.error)


def _cramped(form: Form, task: Task) -> Iterator[str]:
    known = form.known(task.x[:1], task.inputs)
    for node in walk(form.expression):
        if isinstance(node, Call) and node.function == "exp" and (used := set(symbols(node)) & set(task.data.inputs)):
            name = max(used, key=lambda name: abs(task.ranges[name][0]) / (np.ptp(task.ranges[name]) or np.inf))
            low, high = task.ranges[name]
            if abs(low) > 10 * (high - low) and abs(evaluate(node.arguments[0], known, 1)[0]) > LARGEST_EXPONENT:
                yield Concern(
                    f"{name!r} is so far from zero that the exponential reaches the end of float64, and the fit may "
                    f"have stopped short. Write ({name} - {low:.15g}) in its place."
                )
                return


def _against_tolerance(form: Form, task: Task, request: Request) -> Iterator[str]:
    if (allowed := limits_for(request.tolerance, task.target, task.targets)) is not None:
        worst = float(np.max(np.abs(task.targets - form.values(task.x, task.inputs)) / allowed))
        said = f"The worst error of your form for {task.target!r} is {worst:.3g} times the tolerance."
        yield Note(said) if worst <= 1 else Concern(said)
