"""`fit`: a regression network from a table, with nothing to tune."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import torch

from pellucid.checks import Checks, Concern, Note
from pellucid.data.dataset import Dataset, dataset, require_varying_targets
from pellucid.display import counted, listed
from pellucid.errors import PellucidError, require_choice, require_flag, require_seed
from pellucid.network.fitting.architecture import ACTIVATIONS, Architecture, default_hidden
from pellucid.network.fitting.committee import CommitteePlan, members, start
from pellucid.network.fitting.scaling import input_scaler
from pellucid.network.fitting.schedule import Trained, train
from pellucid.network.fitting.specification import Specification
from pellucid.network.links import IDENTITY
from pellucid.network.model import Member, Model
from pellucid.numerics.blas import one_blas_thread
from pellucid.numerics.devices import CPU, Device, open_device
from pellucid.numerics.jobs import run_jobs
from pellucid.numerics.torch_state import in_default_state

MOST_WEIGHTS = 1_000_000
LARGEST_SYSTEM = 12_000  # the side of the matrix that each step factors


def fit(
    X: Any,
    y: Any,
    hidden: Sequence[int] | None = None,
    activation: str = "tanh",
    weight_decay: float | None = None,
    seed: int = 0,
    *,
    shortcut: bool = False,
    sample_weight: Any = None,
    groups: Any = None,
    n_jobs: int | None = None,
    device: Device = None,
) -> Model:
    """Fit a network to each output by Levenberg-Marquardt.

    hidden:       units in each hidden layer, for exactly that one network. By default, a committee sized to the table.
    activation:   "tanh", "sigmoid" or "relu".
    weight_decay: γ in `Σ residual² + γ Σ weight²`, on standardised inputs and target, with the intercept left free.
                  By default the evidence sets it.
    shortcut:     also connect the inputs straight to the output.
    n_jobs:       workers for the members and outputs. They change the time, never the result.
    device:       "cuda" trains on a GPU. The Model that comes back is on the CPU.
    """
    data = dataset(X, y, sample_weight, groups)
    layers = None if hidden is None else _layers(hidden)
    return Fitter(seed, n_jobs, open_device(device), layers, activation, shortcut, weight_decay)(data)


def check_decay(weight_decay: object) -> None:
    if weight_decay is not None and not (isinstance(weight_decay, Real) and 0 <= float(weight_decay) < np.inf):
        raise PellucidError(f"weight_decay={weight_decay!r} is not a number from 0 up. Leave it out to have it chosen.")


@dataclass(frozen=True)
class Fitter:
    """The options of `fit`, and one that makes a lighter model for a passing need."""

    seed: int = 0
    n_jobs: int | None = None
    device: torch.device = CPU
    hidden: tuple[int, ...] | None = None
    activation: str = "tanh"
    shortcut: bool = False
    weight_decay: float | None = None
    share: float = 1.0  # of the usual committee

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, ACTIVATIONS)
        check_decay(self.weight_decay)
        require_seed(self.seed)
        require_flag("shortcut", self.shortcut)

    @in_default_state
    def __call__(self, given: Dataset) -> Model:
        require_varying_targets(given)
        data = given.distinct() if self.weight_decay is None else given
        architectures, free = self._architectures(data), self.hidden is None
        scaler = input_scaler(data.x, data.weights, compress=free)
        specs = [
            Specification(
                data.output(index), scaler, architectures, free, self.weight_decay, self.seed, self.device, self.share
            )
            for index in range(len(data.outputs))
        ]
        prefer: Any = "processes" if len(specs) > 2 else "threads"
        outputs = range(len(specs))
        plans = run_jobs("Fitting a network", partial(_start, specs), outputs, self.n_jobs, prefer)
        later = [(output, member) for output in outputs for member in range(1, plans[output].size)]
        others = iter(run_jobs("Fitting its committee", partial(_train, plans), later, self.n_jobs, prefer))
        found: list[Member] = []
        for output, plan in enumerate(plans):
            found += members(plan, list(islice(others, max(plan.size - 1, 0))), output)
        growth = len(given) / len(data)  # the same minimum, for the cost over every copy
        return Model(
            tuple(replace(each, decay=each.decay * growth) for each in found if each.decay is not None), data.inputs,
            data.outputs, tuple(each.response.link for each in plans), data.inputs_named, data.outputs_named,
            data.ranges, data.fingerprint(), (*data.checks, *(check for each in plans for check in _remarks(each))),
        )  # fmt: skip

    def _architectures(self, data: Dataset) -> tuple[Architecture, ...]:
        sizes = default_hidden(len(data)) if self.hidden is None else (self.hidden,)
        architectures = tuple(Architecture(layers, self.activation, self.shortcut) for layers in sizes)
        weights = architectures[-1].weight_count(len(data.inputs))
        if weights > MOST_WEIGHTS or min(weights, len(data)) > LARGEST_SYSTEM:
            raise PellucidError(
                f"{weights:,} weights on {len(data):,} rows is more than fit can train: the limit is {MOST_WEIGHTS:,} "
                f"weights, with either weights or rows under {LARGEST_SYSTEM:,}. Use fewer units or inputs, or train "
                "the network in another framework and load it."
            )
        return architectures


def _start(specs: list[Specification], output: int) -> CommitteePlan:
    with one_blas_thread():
        return start(specs[output])


def _train(plans: list[CommitteePlan], job: tuple[int, int]) -> Trained:
    first, member = plans[job[0]].first, job[1]
    assert first is not None
    with one_blas_thread():
        return train(first.plan, member, first.trained)


def _remarks(plan: CommitteePlan) -> Checks:
    data, checks = plan.spec.data, Checks()
    if plan.response.link != IDENTITY:
        said = f"The errors of {data.outputs[0]!r} grow with its size, so the network predicts its logarithm."
        checks += (Note(said, "logarithm"),)
    if (slips := data.labels[plan.response.slips]).size:
        said = f"The network for {data.outputs[0]!r} leaves out {counted(len(slips), 'row')} far from all others"
        checks += (Concern(f"{said}: {listed(slips, len(slips))}. Check those measurements.", "slips"),)
    return checks


def _layers(hidden: Sequence[int]) -> tuple[int, ...]:
    layers = np.atleast_1d(hidden).tolist()
    if not all(isinstance(units, int) and units > 0 for units in layers):
        raise PellucidError(f"hidden={hidden!r} is not a list of layer widths. Give one such as [16, 12].")
    return tuple(layers)
