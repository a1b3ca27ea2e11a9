"""`taylor`: the polynomial that a network learned."""

from collections.abc import Callable
from functools import partial
from typing import Any, cast

from pellucid.errors import PellucidError, require_choice
from pellucid.formulas.formula import Formulas
from pellucid.formulas.intake import tasks
from pellucid.formulas.taylor.cascade import cascade
from pellucid.formulas.taylor.ending import project_and_judge
from pellucid.formulas.taylor.local import expand
from pellucid.formulas.taylor.polynomial import Polynomial
from pellucid.formulas.taylor.projection import require_order
from pellucid.formulas.taylor.series import Expansion
from pellucid.numerics.jobs import each_output


def taylor(
    model: Any,
    X: Any,
    y: Any = None,
    order: int | None = None,
    at: Any = None,
    method: str = "auto",
    *,
    source: str = "auto",
    sigma: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int = 0,
) -> Polynomial | Formulas:
    """The sparsest polynomial that describes the network where the rows lie. With `y`, the measurements settle it.

    order:  the highest total degree. By default the rows decide.
    at:     one point, for the local expansion there. Its `.ranges` are the region in which it holds.
    method: "auto", or "cascade" for Li's (2020) chain of derivative networks.
    source: "data" or "network": what the constants are fitted to. The cascade and `at` always read the network.
    sigma:  the known standard deviation of each measurement, or one for all.
    """
    require_choice("method", method, ("auto", "cascade"))
    require_order(order)
    find: Callable[..., Expansion] = project_and_judge
    if method == "cascade" or at is not None:
        if source == "data":
            raise PellucidError("The cascade and `at` read the network's derivatives, not the data. Leave out source.")
        find, source = (
            partial(cascade if method == "cascade" else expand, at=at),
            "network" if source == "auto" else source,
        )
    jobs = tasks(model, X, y, source, seed, sample_weight=sample_weight, groups=groups, sigma=sigma)
    found = each_output("Finding a formula", lambda index: find(jobs[index], order=order), range(len(jobs)), None)
    results = {task.target: Polynomial.of(task, each) for task, each in zip(jobs, found, strict=True)}
    return cast(Polynomial | Formulas, Formulas.or_only(results))
