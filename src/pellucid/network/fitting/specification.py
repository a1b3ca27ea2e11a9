"""What is asked for one output, and the work that each of its networks may take."""

from dataclasses import dataclass
from functools import cached_property

import torch

from pellucid.data.dataset import Dataset
from pellucid.network.fitting.architecture import Architecture
from pellucid.network.fitting.response import Response
from pellucid.network.fitting.schedule import (
    SINGLE_BUDGET,
    Budget,
    Plan,
)
from pellucid.network.fitting.trainer import step_work
from pellucid.network.graph import Graph
from pellucid.numerics.blocks import tensor
from pellucid.numerics.samples import some_rows

COMMITTEE_WORK = 8e10  # for each output of a table of 1,000 rows by 8 inputs
FIRST_SHARE = 1 / 3  # of it, for the first full network
SMALL_STEPS = 60
MOST_ROWS_FOR_COMMITTEE = 50_000  # with more, one network has little variance left to average away
MOST_SMALL_MEMBERS, MOST_MEMBERS = 5, 8  # each member sees one such share of the rows last
FEWEST_TO_CALIBRATE = 30  # rows


@dataclass(frozen=True, eq=False)
class Specification:
    """What is asked for one output."""

    data: Dataset
    scaler: Graph
    architectures: tuple[Architecture, ...]  # the smallest first
    free: bool  # whether the committee and the link are for the fit to choose
    weight_decay: float | None
    seed: int
    device: torch.device
    share: float  # of the usual committee

    @cached_property
    def x(self) -> torch.Tensor:
        return self.scaler(tensor(self.data.x))

    def most_members(self, architecture: Architecture) -> int:
        return MOST_SMALL_MEMBERS if architecture is self.architectures[0] else MOST_MEMBERS

    @property
    def work(self) -> float:
        return COMMITTEE_WORK * max(len(self.data) / 1000, 1) ** 0.5 * max(len(self.data.inputs) / 8, 1) ** 0.75

    def plan(self, response: Response, architecture: Architecture, most_rows: int | None = None) -> Plan:
        places = response.kept[some_rows(len(response.kept), most_rows)] if most_rows else response.kept
        weights = architecture.weight_count(len(self.data.inputs))
        if self.free and architecture is self.architectures[0]:
            budget = Budget(SMALL_STEPS * (1 if self.architectures[1:] else 3) * step_work(len(places), weights), 0)
        elif self.free:
            budget = Budget(self.work * (1.25 if len(places) > MOST_ROWS_FOR_COMMITTEE else FIRST_SHARE), 0)
        else:
            budget = SINGLE_BUDGET
        hides = self.weight_decay is None and self.data.clusters().max() < 25 * weights
        hides &= self.free or len(places) >= FEWEST_TO_CALIBRATE
        folds = self.data.folds(self.most_members(architecture), self.seed)[places] if hides else None
        return Plan(
            response.rows(self.x, places), folds, architecture, self.weight_decay, budget, self.seed, self.device
        )
