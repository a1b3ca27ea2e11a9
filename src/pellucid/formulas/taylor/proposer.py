"""The sparsest polynomial as a candidate. It may be a law that is too long for the search."""

from dataclasses import replace

import numpy as np

from pellucid.formulas.ladder import Ladder
from pellucid.formulas.taylor.projection import project


def polynomials(ladder: Ladder) -> bool:
    task = replace(ladder.task, data=replace(ladder.task.data, numbered={}))
    if (
        ladder.network_error > 0.01
        or ladder.is_law(ladder.best())
        or (task.model is not None and not np.isfinite(task.predictions).all())
    ):
        return False
    ladder.offer([project(task).form])
    return ladder.is_exact(ladder.best())
