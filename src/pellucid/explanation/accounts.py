"""Explaining one output: its network, its formula, and the trials of both."""

from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from pellucid.checks import Note
from pellucid.data.dataset import FEWEST_ROWS, Dataset
from pellucid.data.series import Series, find_series
from pellucid.explanation.effects import effects
from pellucid.explanation.holdout import Split, folds, is_sampled, series_folds, split_with_series
from pellucid.explanation.results import Account
from pellucid.explanation.trials import CrossValidation, Fold, Scoring, Trial, left_out
from pellucid.explanation.verdict import trial_checks
from pellucid.formulas.formula import Formula
from pellucid.formulas.pipeline import conclude, find, propose
from pellucid.formulas.request import Request
from pellucid.formulas.task import Task
from pellucid.kernels import network_smoothers
from pellucid.kernels.results import Smoother
from pellucid.kernels.settings import SmootherOptions
from pellucid.network.fitting import Fitter
from pellucid.network.fitting.relevance import rows_to_search
from pellucid.network.model import Model
from pellucid.numerics.background import in_background
from pellucid.numerics.clusters import Clusters, find_blocks
from pellucid.numerics.samples import some_rows
from pellucid.numerics.scores import score
from pellucid.progress import tracked

NOISELESS = 0.9999  # the R² of a network on a simulator, where nothing sets one series apart from the next
REPEATED = 0.08  # the share of the effort for a search that is only repeated to be tried
GUIDE = 0.5  # the share of a committee that guides a search and is tried on the hidden rows


@dataclass(frozen=True, eq=False)
class Analysis:
    """The steps from rows to a formula, which are repeated with some rows hidden."""

    request: Request
    fitter: Fitter
    own: tuple[Model, Smoother] | None = None  # a user's network, which cannot be fitted again

    def network(self, rows: Dataset, share: float = 1.0) -> Model:
        return self.own[0] if self.own else replace(self.fitter, share=share)(rows)

    def task(self, model: Model, rows: Dataset) -> Task:
        return Task(model, rows, rows.outputs[0], "data", self.fitter.seed)

    def smoother(self, model: Model, rows: Dataset) -> Smoother:
        if self.own:
            return replace(self.own[1], data=rows)
        settings = SmootherOptions(n_jobs=self.fitter.n_jobs, device=self.fitter.device)
        return network_smoothers(model, rows, settings)[0]

    def repeated(self, splits: list[Split]) -> list[Fold]:
        brief, found = replace(self.request, effort=self.request.effort * REPEATED), []
        for shown, hidden in tracked("Searching again", splits, len(splits)):
            network = self.network(shown, GUIDE) if np.ptp(shown.y) else None
            formula = find(self.task(network, shown), brief) if network and len(shown) >= FEWEST_ROWS else None
            found.append(Fold(shown, hidden, network, formula))
        return found


@dataclass(frozen=True, eq=False)
class Outcome:
    formula: Formula  # on all rows, with the final network
    searched: Dataset
    folds: list[Fold]
    series: Series | None
    series_folds: list[Fold]


def of_network_alone(model: Model, data: Dataset, request: Request, seed: int, output: str) -> Account:
    model = model.output(output)
    formula = find(Task(model, data, output, "network", seed), request)
    return Account(formula, model, None, {}, effects(formula, None), formula.checks)


def of_table(analysis: Analysis, data: Dataset) -> Account:
    outcome = _outcome(analysis, data)
    formula, model = outcome.formula, outcome.formula.task.require_model()
    smoother, scoring = analysis.smoother(model, formula.task.data), Scoring.of(formula)
    seen = ", which the network may have seen" if analysis.own and smoother.rows != "held-out" else ""
    validation = CrossValidation(outcome.searched, _complete(outcome.folds), scoring, None, seen)
    trials = {
        "formula": validation.of_formula(formula),
        "network": _network_trial(analysis, smoother, validation),
        "straight line": validation.of_line(_rank(formula.task.data)),
    }
    if outcome.series is not None and (unseen := _complete(outcome.series_folds)):
        by_series = replace(validation, folds=unseen, series=outcome.series.codes)
        trials["formula, new series"] = by_series.of_formula(formula)
        if not analysis.own:
            trials["network, new series"] = by_series.of_network(smoother.dof)
    checks = (*formula.checks, *smoother.checks, *trial_checks(formula, trials, analysis.request.tolerance))
    return Account(formula, model, smoother, trials, effects(formula, smoother), checks, validation)


def _outcome(analysis: Analysis, data: Dataset) -> Outcome:
    request, seed = analysis.request, analysis.fitter.seed
    rows = rows_to_search(data, partial(analysis.network, share=GUIDE))
    series = find_series(rows) if rows.groups is None else None
    once, unseen = split_with_series(rows, series, seed)
    with ExitStack() as stack:

        def beside(job: partial) -> partial:
            return partial(stack.enter_context(in_background(job, analysis.fitter.n_jobs)))

        final = partial(analysis.network, data)
        final = beside(final) if once and not (analysis.own or data.missing) else final
        guide = analysis.network(once[0], GUIDE) if once else analysis.network(rows)
        noisy, blocks = _scatter(guide, rows)
        if blocks is not None and series is None:
            stack.close()
            return _outcome(analysis, _in_blocks(data, rows, blocks))
        # So few rows let a search fit noise, and only searching again can show that.
        again = beside(partial(analysis.repeated, folds(rows, seed))) if not once else None
        by_series = series_folds(rows, series, seed) if series is not None and unseen is None and noisy else []
        series_again = beside(partial(analysis.repeated, by_series)) if by_series else list
        task, finding = propose(analysis.task(guide, once[0] if once else rows), request)
        earlier = conclude(task, request, finding) if once else None
        if data.missing:  # the formula decides which rows there are
            data = conclude(replace(task, data=data), request, finding).task.data
            final = partial(analysis.network, data)
        model = guide if not once and np.array_equal(data.kept, rows.kept) else final()
        formula = conclude(analysis.task(model, data), request, finding)
        found = again() if again else [Fold(*once, guide, earlier)] if once else []
        whole_series = series_again() if unseen is None else [replace(found[0], hidden=unseen)]
    return Outcome(formula, rows, found, series, whole_series)


def _scatter(network: Model, rows: Dataset) -> tuple[bool, Clusters | None]:
    """Whether the rows have noise, and blocks of them if neighbours share it."""
    sound = ~network.left_out(rows, 0) & (True if rows.censoring is None else rows.censoring[:, 0] == 0)
    if not sound.any():
        return True, None
    y, predicted, weights = rows.y[sound, 0], network.evaluate(rows.x[sound])[:, 0], rows.weights[sound]
    noisy = score(predicted, y, weights).r2 < NOISELESS
    if not noisy or rows.groups is not None or rows.numbered:  # what labels do is no drift, and no network sees it
        return noisy, None
    misses = (y - predicted) * np.sqrt(weights) / network.links[0].slope(predicted)
    reach = 5 * np.median(np.abs(misses))  # a run of slips is no drift
    blocks = find_blocks(np.clip(misses, -reach, reach))
    return True, blocks and replace(blocks, codes=blocks.codes[np.maximum(np.cumsum(sound) - 1, 0)])


def _in_blocks(data: Dataset, rows: Dataset, blocks: Clusters) -> Dataset:
    said = Note(f"For {data.outputs[0]!r}, rows were hidden and error bars found in {blocks}.", "blocks")
    codes = blocks.codes[np.minimum(np.searchsorted(rows.kept, data.kept), len(rows) - 1)]
    return replace(data, groups=codes, checks=(*data.checks, said))


def _complete(found: list[Fold]) -> list[Fold]:
    """A formula is not tried on rows that lack its inputs, unless there are no others."""
    rows = [np.flatnonzero(~fold.hidden.lacking(fold.formula.used_inputs if fold.formula else ())) for fold in found]
    return [replace(f, hidden=f.hidden.take(own)) for f, own in zip(found, rows, strict=True) if len(own)] or found


def _network_trial(analysis: Analysis, smoother: Smoother, validation: CrossValidation) -> Trial:
    if analysis.own:
        return left_out(smoother, validation.scoring)
    data, first = smoother.data, validation.folds[0]
    if is_sampled(first.shown) and data.clusters().max() + 1 == len(data):
        # Its guide saw only a sample. With so many rows, each standing alone, leaving one out is a small change.
        return left_out(smoother, validation.scoring, validation.hidden)
    return validation.of_network(smoother.dof)


def _rank(data: Dataset) -> float:
    """The degrees of freedom of a straight line."""
    x = data.x[some_rows(len(data), 5000)]
    return 1.0 + int(np.linalg.matrix_rank((x - x[0]) / (np.ptp(x, axis=0) + 1e-300)))
