"""`formula`: the closed-form law that a network learned."""

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from pellucid.data.dataset import Dataset
from pellucid.formulas.formula import Formula, Formulas
from pellucid.formulas.intake import tasks
from pellucid.formulas.limits import Tolerance
from pellucid.formulas.pipeline import conclude, propose
from pellucid.formulas.request import Request
from pellucid.formulas.task import Finding, Task
from pellucid.numerics.jobs import each_output

if TYPE_CHECKING:
    from pellucid.network.model import Model


def formula(
    model: Any,
    X: Any,
    y: Any = None,
    source: str = "auto",
    tolerance: Tolerance | None = None,
    *,
    form: str | None = None,
    start: Mapping[str, float] | None = None,
    bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
    units: Mapping[str, str] | None = None,
    shape: Mapping[str, Any] | None = None,
    by: str | Sequence[str] | None = None,
    inputs: Sequence[str] | None = None,
    functions: Iterable[str] | None = None,
    smooth: bool = False,
    max_size: int | None = None,
    effort: float = 1.0,
    sigma: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    seed: int = 0,
    n_jobs: int | None = None,
    device: Any = None,
) -> Formula | Formulas:
    """The shortest formula that explains the rows, or a compact approximation if no short law does.

    With `y`, the measurements settle the terms and the constants; without it, the formula describes the network, and
    `X` may be a dict of ranges. Ctrl-C returns the best formula so far.

    model: the network whose slopes guide the search. With None, one is fitted only if the rows alone show no law.
    source: what the formula follows: "data", "network", or "auto" for the data where there is a `y`.
    tolerance: the worst error allowed: a number, "1%" or "1% of range", or a dict of those by output.
    form: your own, as in `fit_form`, with its `start` and `bounds`. It needs no search and no network.
        In a template such as "24/Re*(1 + f(Re))", only the functions f, g and h are searched for.
    units: by column, such as {"v": "m/s"}, where a header such as `v (m/s)` does not give them. None ignores a header.
    by: a column by whose labels the constants may differ. A column of text needs no mention.
    inputs: exactly these columns of `X`, even one that looks as if it was worked out from the target.
    functions: those that may appear, such as ["exp", "log"]. Arithmetic and powers always may.
    smooth: leaves out the functions with a kink.
    max_size: the most nodes that the search's formulas may have, as SymPy counts them.
    effort: multiplies the work done before giving up on a law, which is a few seconds by default.
    sigma: the known standard deviation of each measurement, or one for all.
    n_jobs: worker processes, for the outputs or else for one search. They change the time, never the result.
    device: where a network is fitted, if one is.
    """
    request = Request(source, tolerance, functions, smooth, max_size, effort, n_jobs, form, start, bounds, shape)
    rows = {"sample_weight": sample_weight, "groups": groups, "sigma": sigma}
    jobs = tasks(model, X, y, source, seed, by, units, form, inputs, **rows)
    for task in jobs:
        request.check(task.data, tuple(each.target for each in jobs))
    work = partial(_proposed, request=request, train=partial(_network, seed=seed, n_jobs=n_jobs, device=device))
    found = each_output("Finding a formula", lambda index: work(jobs[index]), range(len(jobs)), n_jobs)
    return Formulas.or_only({task.target: conclude(task, request, finding) for task, finding in found})


def _proposed(task: Task, request: Request, train: Callable[..., "Model"]) -> tuple[Task, Finding]:
    if not task.data.missing or request.own_form is not None:
        return propose(task, request, train)
    from pellucid.network.fitting.relevance import rows_to_search

    searched, finding = propose(
        replace(task, data=rows_to_search(task.data, partial(train, share=0.5))), request, train
    )
    return replace(task, model=searched.model), finding


def _network(data: Dataset, device: Any, **options: Any) -> "Model":
    from pellucid.network.fitting import Fitter  # these load PyTorch, which an evident law is spared
    from pellucid.numerics.devices import open_device

    return Fitter(device=open_device(device), **options)(data)
