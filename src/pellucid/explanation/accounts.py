"""Explaining one output: its network, its formula, and the trials of both."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

from pellucid.checks import Concern
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.data.series import find_series
from pellucid.explanation.effects import effects
from pellucid.explanation.holdout import folds, split
from pellucid.explanation.results import Account, Trial
from pellucid.explanation.trials import left_out, on_hidden_rows, straight_line
from pellucid.formulas.discovery import Request, carried_over
from pellucid.formulas.formula import Formula
from pellucid.formulas.task import Task
from pellucid.kernels import network_smoothers
from pellucid.kernels.clusters import find_blocks
from pellucid.kernels.results import Smoother
from pellucid.kernels.settings import SmootherOptions
from pellucid.network.fitting import Fitter
from pellucid.network.model import Model
from pellucid.progress import tracked

NOISELESS = 0.9999  # the R² of a network on a simulator, where nothing sets one series apart from the next
CHOSEN_ON_ALL = "; its form was chosen with them in view"


@dataclass(frozen=True, eq=False)
class Studied:
    """A network beside all the rows."""

    model: Model
    smoother: Smoother
    fitter: Fitter | None  # what fitted it and can fit its like to other rows; None for a user's own
    request: Request
    seed: int

    @classmethod
    def new(cls, data: Dataset, request: Request, fitter: Fitter) -> "Studied":
        model, settings = fitter(data), SmootherOptions(n_jobs=fitter.n_jobs, device=fitter.device)
        return cls(model, network_smoothers(model, data, settings)[0], fitter, request, fitter.seed)

    def task_on(self, rows: Dataset) -> Task:
        """For some of the rows, with a network that has seen no others where that can be had."""
        guide = replace(self.fitter, brief=True, calibrated=False)(rows) if self.fitter else self.model
        return Task(guide, rows, rows.outputs[0], "data", self.seed)

    def regrouped(self, data: Dataset, brief: bool = False) -> "Studied":
        """For the same rows in other groups."""
        if self.fitter:
            return Studied.new(data, self.request, replace(self.fitter, brief=brief))
        return replace(self, smoother=replace(self.smoother, data=data))


def of_network_alone(model: Model, data: Dataset, request: Request, seed: int, output: str) -> Account:
    model = model.output(output)
    task = Task(model, data, output, "network", seed)
    formula = Formula.fitted(task, request(task))
    return Account(formula, model, None, {}, effects(formula, None), formula.checks)


def of_new_network(data: Dataset, request: Request, fitter: Fitter) -> Account:
    return _account(Studied.new(data, request, fitter))


def of_users_network(model: Model, smoother: Smoother, request: Request, seed: int) -> Account:
    return _account(Studied(model, smoother, None, request, seed))


def _account(studied: Studied) -> Account:
    data, series = studied.smoother.data, None
    if data.groups is None and studied.smoother.loo.r2 < NOISELESS:
        series = find_series(data)
        if series is None and (blocks := find_blocks(studied.smoother.calibration.standardised)) is not None:
            note = f"For {data.outputs[0]!r}, rows were hidden and error bars found in {blocks}."
            studied = studied.regrouped(replace(data, groups=blocks.codes, checks=(*data.checks, note)))
    formula, trials = _tried(studied)
    if series is not None:
        by_series = replace(data, groups=series.codes)
        own = replace(formula.smoother(), data=by_series)
        trials["formula, new series"] = left_out(own, "series", CHOSEN_ON_ALL)
        trials["network, new series"] = left_out(studied.regrouped(by_series, brief=True).smoother, "series")
    checks = (*formula.checks, *studied.smoother.checks, *_remarks(formula.target, trials))
    return Account(formula, studied.model, studied.smoother, trials, effects(formula, studied.smoother), checks)


def _tried(studied: Studied) -> tuple[Formula, dict[str, Trial]]:
    """The formula on all rows, and how it, the network and a straight line do on rows that they have not seen."""
    smoother, request, data = studied.smoother, studied.request, studied.smoother.data
    whole = Task(studied.model, data, data.outputs[0], "data", studied.seed)
    line = straight_line(whole)
    if (once := split(data, studied.seed)) is not None:
        task, parts = studied.task_on(once[0]), [once]
        found = request.searched(task)
        carried = carried_over(found, task, whole)
        formula = Formula.fitted(whole, request.held_to_tolerance(whole, carried))
        earlier = [Formula.fitted(task, request.held_to_tolerance(task, replace(carried, weights=found.weights)))]
    else:  # so few rows let a search fit noise, and only searching again can show that
        formula, parts = Formula.fitted(whole, request(whole)), folds(data, studied.seed)
        if not parts:
            return formula, {
                "formula": left_out(formula.smoother(), caveat=CHOSEN_ON_ALL),
                "network": left_out(smoother),
                "straight line": left_out(line.smoother()),
            }
        brief, tasks = (
            replace(request, effort=request.effort / len(parts)),
            [studied.task_on(rows) for rows, _ in parts],
        )
        earlier = [Formula.fitted(task, brief(task)) for task in tracked("Searching again", tasks, len(tasks))]

    def trial(predict: Callable[[Formula, Array], Array], dof: float, caveat: str = "") -> Trial:
        hidden = [rows for _, rows in parts]
        predicted = [predict(each, rows.x) for each, rows in zip(earlier, hidden, strict=True)]
        return on_hidden_rows(predicted, hidden, data, dof, caveat)

    if studied.fitter is None:
        network = left_out(smoother)
    elif sum(map(len, parts[0])) < len(data) == data.units().max() + 1:
        # Its guide saw only a sample. With so many rows, each standing alone, leaving one out is a small change.
        network = left_out(smoother, among=parts[0][1])
    else:
        network = trial(lambda each, x: each.task.network(x), smoother.dof)
    seen = "" if studied.fitter or smoother.rows == "held-out" else ", which the network may have seen"
    return formula, {
        "formula": trial(lambda each, x: each.form.values(x, data.inputs), formula.dof, seen),
        "network": network,
        "straight line": trial(lambda each, x: straight_line(each.task).form.values(x, data.inputs), line.dof),
    }


def _remarks(target: str, trials: dict[str, Trial]) -> Iterator[str]:
    formula, network, line = (trials[name].score for name in ("formula", "network", "straight line"))
    if line.r2 > 0.1 and line.rmse < 1.02 * min(formula.rmse, network.rmse):
        yield f"A straight line predicts {target!r} as well as anything else here."
    elif not formula.rmse <= 1.1 * line.rmse:
        yield Concern(f"On new rows the formula for {target!r} does worse than a straight line. Do not rely on it.")
