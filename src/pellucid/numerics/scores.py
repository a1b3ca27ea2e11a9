"""How well predictions match targets."""

from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array
from pellucid.display import number


def rms(values: Array, weights: Array | None = None) -> float:
    """The root mean square, safe from overflow and underflow."""
    largest = float(np.abs(values).max(initial=0))
    if not 0 < largest < np.inf:
        return largest
    return largest * float(np.sqrt(np.average(np.square(values / largest), weights=weights)))


def spread(values: Array, weights: Array | None = None) -> float:
    return rms(values - np.average(values, weights=weights), weights)


def clearly_less(errors: Array, others: Array, standard_errors: float) -> bool:
    """Whether these errors are less than the others on the same rows, by more than a few rows could make them."""
    gains = np.square(others) - np.square(errors)
    return bool(gains.mean() > standard_errors * gains.std() / np.sqrt(len(gains)))


@dataclass(frozen=True)
class Score:
    """How well predictions match their targets. `r2` and `rmse` count each row by its weight."""

    r2: float
    rmse: float
    worst: float  # the largest absolute error
    rows: int

    def __str__(self) -> str:
        return f"R² {r2_text(self.r2)}, RMSE {number(self.rmse)}"


def score(predicted: Array, targets: Array, weights: Array) -> Score:
    errors = predicted - targets
    error, variation = rms(errors, weights), spread(targets, weights)
    ratio = error / variation if variation else float(error > 0)
    return Score(1 - ratio * ratio, error, float(np.abs(errors).max()), len(errors))


def r2_text(r2: float) -> str:
    """Enough decimals to tell a near-perfect fit from a perfect one."""
    if not r2 > -1000:
        return number(r2)
    return f"{r2:z.{min(max(3, 1 - int(np.floor(np.log10(max(1 - r2, 1e-9))))), 6)}f}"
