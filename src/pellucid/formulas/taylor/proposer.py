"""The sparsest polynomial as a candidate. It may be a law that is too long for the search."""

from dataclasses import replace

import numpy as np

from pellucid.formulas.ladder import Ladder
from pellucid.formulas.taylor.monomials import count_up_to, scaled_columns, up_to
from pellucid.formulas.taylor.projection import project

CLEAN = 2e-3  # the share that a network leaves of a table which may hold a long law
MOST_TERMS = 250


def polynomials(ladder: Ladder) -> bool:
    task = replace(ladder.task, data=replace(ladder.task.data, numbered={}))
    if ladder.is_law(ladder.best()) or (task.model is not None and not np.isfinite(task.predictions).all()):
        return False
    if ladder.network_error < CLEAN or _quadratic_error(ladder) < ladder.network_error / 3:
        ladder.offer([project(task).form])
    return ladder.is_exact(ladder.best())


def _quadratic_error(ladder: Ladder) -> float:
    """A cheap sign that a polynomial would beat a poor network."""
    problem, count = ladder.problem, len(ladder.task.data.inputs)
    if count_up_to(2, count) > min(MOST_TERMS, len(problem.x) / 2):
        return np.inf
    x, root = problem.x[:, :count], np.sqrt(problem.weights)
    columns = scaled_columns(up_to(2, range(count), count), x - x.mean(0)) * root[:, None]
    solution = np.linalg.lstsq(columns.T @ columns, columns.T @ (problem.targets * root))[0]
    return problem.share(np.divide(columns @ solution, root, out=problem.targets.copy(), where=root > 0))
