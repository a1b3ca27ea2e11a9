"""`fit`: a regression network from a table, with nothing to tune."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import islice
from numbers import Real
from typing import Any

import numpy as np
import torch

from pellucid.data.dataset import Dataset, dataset, require_varying_targets
from pellucid.errors import PellucidError, require_choice, require_flag, require_seed
from pellucid.network.fitting.architecture import ACTIVATIONS, Architecture, default_hidden
from pellucid.network.fitting.scaling import centre_and_spread, input_scaler
from pellucid.network.fitting.schedule import SINGLE_BUDGET, Budget, Plan, Trained, train
from pellucid.network.fitting.trainer import Rows
from pellucid.network.graph import GraphBuilder
from pellucid.network.links import IDENTITY
from pellucid.network.model import Holdout, Member, Model
from pellucid.network.operations import restore
from pellucid.numerics.blocks import tensor
from pellucid.numerics.devices import CPU, Device, open_device
from pellucid.numerics.jobs import run_jobs
from pellucid.numerics.torch_state import in_default_state

COMMITTEE_WORK = 1e11  # for each output of a table of 1,000 rows by 8 inputs
FEWEST_MEMBERS, MOST_MEMBERS = 2, 8
MOST_ROWS_FOR_COMMITTEE = 50_000  # with more, one network has little variance left to average away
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
    """The options of `fit`, and two that make a lighter model for a passing need."""

    seed: int = 0
    n_jobs: int | None = None
    device: torch.device = CPU
    hidden: tuple[int, ...] | None = None
    activation: str = "tanh"
    shortcut: bool = False
    weight_decay: float | None = None
    brief: bool = False  # half the committee, and no polish
    calibrated: bool = True  # whether members measure their errors on rows that they see last

    def __post_init__(self) -> None:
        require_choice("activation", self.activation, ACTIVATIONS)
        check_decay(self.weight_decay)
        require_seed(self.seed)
        require_flag("shortcut", self.shortcut)

    @in_default_state
    def __call__(self, given: Dataset) -> Model:
        require_varying_targets(given)
        data = given.distinct() if self.weight_decay is None else given
        architecture, work = self._architecture(data), _committee_work(data)
        scaler = input_scaler(data.x, data.weights, compress=self.hidden is None)
        x, root_weights = scaler(tensor(data.x)), tensor(np.sqrt(data.weights))
        centre, spread = centre_and_spread(data.y, data.weights)
        alone = self.hidden is not None or len(data) > MOST_ROWS_FOR_COMMITTEE
        budget = Budget(work if alone else work / 3, 0 if self.brief else work / MOST_MEMBERS)
        folds = (
            data.folds(5 if self.hidden is not None or self.brief else MOST_MEMBERS, self.seed)
            if self.calibrated
            else None
        )
        units = int(data.clusters().max()) + 1
        plans = [
            Plan(
                Rows(x, tensor(column), root_weights), folds, units, data.groups is not None, architecture,
                self.weight_decay, budget if self.hidden is None else SINGLE_BUDGET, self.seed, self.device,
            )
            for column in ((data.y - centre) / spread).T
        ]  # fmt: skip
        members = []
        for output, committee in enumerate(self._committees(plans, None if alone else work)):
            for trained in committee:
                builder = GraphBuilder(len(data.inputs))
                end = builder.inline(trained.graph, builder.inline(scaler, 0))
                end = builder.add(restore(tensor([centre[output]]), tensor([spread[output]])), end)
                decay = trained.decay * len(given) / len(data)  # the same minimum, for the cost over every copy
                holdout = Holdout.of(trained.hidden_errors, data.groups is not None)
                members.append(Member(builder.finish(end), (output,), decay, holdout))
        return Model(
            tuple(members), data.inputs, data.outputs, (IDENTITY,) * len(plans), data.inputs_named, data.outputs_named,
            data.ranges, data.fingerprint(), data.checks,
        )  # fmt: skip

    def _committees(self, plans: list[Plan], work: float | None) -> list[list[Trained]]:
        """For each plan, as many networks as `work` pays for, or just one.

        The first shows what one costs. So clean data gets a few long runs, and noisy data many short ones.
        """
        prefer: Any = "processes" if len(plans) > 2 else "threads"
        run = partial(run_jobs, work=partial(_train, plans), n_jobs=self.n_jobs, prefer=prefer)
        firsts = run("Fitting a network", items=[(output, 0, None) for output in range(len(plans))])
        if work is None:
            return [[first] for first in firsts]
        sizes = [min(max(round(work / first.work), FEWEST_MEMBERS), MOST_MEMBERS) for first in firsts]
        sizes = [-(-size // 2) for size in sizes] if self.brief else sizes
        later = [(output, member, firsts[output]) for output, size in enumerate(sizes) for member in range(1, size)]
        others = iter(run("Fitting its committee", items=later))
        return [[first, *islice(others, size - 1)] for first, size in zip(firsts, sizes, strict=True)]

    def _architecture(self, data: Dataset) -> Architecture:
        layers = default_hidden(len(data)) if self.hidden is None else self.hidden
        architecture = Architecture(layers, self.activation, self.shortcut)
        weights = architecture.weight_count(len(data.inputs))
        if weights > MOST_WEIGHTS or min(weights, len(data)) > LARGEST_SYSTEM:
            raise PellucidError(
                f"{weights:,} weights on {len(data):,} rows is more than fit can train: the limit is {MOST_WEIGHTS:,} "
                f"weights, with either weights or rows under {LARGEST_SYSTEM:,}. Use fewer units or inputs, or train "
                "the network in another framework and load it."
            )
        return architecture


def _committee_work(data: Dataset) -> float:
    return COMMITTEE_WORK * max(len(data) / 1000, 1) ** 0.5 * max(len(data.inputs) / 8, 1) ** 0.75


def _train(plans: list[Plan], job: tuple[int, int, Trained | None]) -> Trained:
    output, member, sibling = job
    return train(plans[output], member, sibling)


def _layers(hidden: Sequence[int]) -> tuple[int, ...]:
    layers = np.atleast_1d(hidden).tolist()
    if not all(isinstance(units, int) and units > 0 for units in layers):
        raise PellucidError(f"hidden={hidden!r} is not a list of layer widths. Give one such as [16, 12].")
    return tuple(layers)
