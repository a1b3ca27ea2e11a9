"""InterpretML's Explainable Boosting Machine."""

from functools import partial

import numpy as np
from interpret.glassbox import ExplainableBoostingRegressor
from timing import timed


def predictions(x, y, new):
    """With two bags in place of fourteen, which would take seven times as long. Its size is that of its tables."""
    regressor = ExplainableBoostingRegressor(outer_bags=2, n_jobs=1, random_state=0)
    seconds = timed(partial(regressor.fit, x, y))[0]
    size = sum(int(np.count_nonzero(scores)) for scores in regressor.term_scores_)
    return {"seconds": seconds, "size": size, "predicted": regressor.predict(new)}
