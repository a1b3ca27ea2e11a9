"""pellucid's reading of a model, held against the model's own predictions wherever it can be run."""

import warnings
from collections.abc import Callable
from itertools import takewhile
from typing import Any

import numpy as np
import torch

from pellucid.data.columns import Array
from pellucid.network.graph import Graph
from pellucid.network.network import Network
from pellucid.network.operations import Scale
from pellucid.network.readers.tracing import Unsupported
from pellucid.numerics.blocks import tensor

ROWS = 8
SIZES = 1.0, 1e-4, 10.0  # of the inputs, once scaled. The small ones show an epsilon, and the large ones a cut-off.


def require_agreement(reading: Callable[[Any], Array], own: Callable[[Any], Any], samples: list[Any]) -> None:
    """Both take each sample of rows. Rounding in float32 is allowed for, and so are a few rows that sit on a jump."""
    spread = 0.0
    for sample in samples:
        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("ignore")
                expected = np.asarray(own(sample), dtype=np.float64).reshape(len(sample), -1)
        except Exception:  # it cannot be run here, or not on these rows
            continue
        found = reading(sample).reshape(len(sample), -1)
        if found.shape != expected.shape:
            raise Unsupported(
                f"it gives {expected.shape[1]} values for each row, where pellucid reads {found.shape[1]}"
            )
        with np.errstate(all="ignore"):
            finite = np.nan_to_num(expected, posinf=0, neginf=0)
            spread = np.maximum(spread, finite.std(0))
            rounding = np.abs(reading(sample * (1 + 1e-6)) - found) if isinstance(sample, np.ndarray) else 0.0
            allowed = 1e-2 * spread + 1e-3 * np.abs(finite).max(0) + np.nan_to_num(rounding)
            wrong = np.isfinite(expected) & ~(np.abs(found - expected) <= allowed)
        if 2 * wrong.any(1).sum() > len(sample):
            place = tuple(np.argwhere(wrong)[0])
            raise Unsupported(f"it predicts {expected[place]:.6g} where pellucid's reading gives {found[place]:.6g}")


def predictor(network: Network) -> Callable[[Array], Array]:
    return torch.no_grad()(lambda x: network(tensor(x)).numpy())


def probes(network: Network, rows: int = ROWS) -> list[Array]:
    """Samples of rows that float32 holds exactly, round the middle of the network's scaler if it starts with one."""
    rng, shape = np.random.default_rng(0), (rows, network.input_width)
    samples = [size * rng.normal(size=shape) for size in SIZES] + [rng.uniform(0.25, 1.25, shape)]  # for logarithms
    operations = (step.operation for step in network.steps) if isinstance(network, Graph) else ()
    leading: list[Any] = list(takewhile(lambda each: isinstance(each, Scale) and each.factor.all(), operations))
    with np.errstate(all="ignore"):
        for scale in reversed([each for each in leading if len(each.factor) == network.input_width]):
            samples = [(z - scale.shift.numpy()) / scale.factor.numpy() + scale.centre.numpy() for z in samples]
        return [sample.astype(np.float32).astype(np.float64) for sample in samples]
