"""The options of `smoother`, checked once."""

from dataclasses import dataclass
from typing import Any

import torch

from pellucid.errors import require_choice, require_seed
from pellucid.network.fitting import check_decay
from pellucid.numerics.devices import CPU
from pellucid.numerics.jobs import check_jobs

METHODS = ("auto", "hessian", "linearised", "perturb", "frozen")
ROWS = ("auto", "training", "held-out")


@dataclass(frozen=True)
class SmootherOptions:
    method: str = "auto"
    rows: Any = "auto"  # one of ROWS, or a mask of the training rows, which is checked beside the rows
    weight_decay: float | None = None
    seed: int = 0
    n_jobs: int | None = None
    device: torch.device = CPU

    def __post_init__(self) -> None:
        require_choice("method", self.method, METHODS)
        if isinstance(self.rows, str) or not hasattr(self.rows, "__len__"):
            require_choice("rows", self.rows, ROWS)
        check_decay(self.weight_decay)
        require_seed(self.seed)
        check_jobs(self.n_jobs)
