"""Choosing and running a method for each output of a Model."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
import torch
from torch import Tensor

from pellucid.checks import Checks, Concern
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.errors import PellucidError
from pellucid.kernels.base import Choice, Fit, Predict
from pellucid.kernels.committee import Committee
from pellucid.kernels.hessian import Cost
from pellucid.kernels.linearised import tangent
from pellucid.kernels.perturbation import Perturbation
from pellucid.kernels.provenance import made_the_scaler
from pellucid.kernels.rehearsal import rehearse, worth_rehearsing
from pellucid.kernels.retraining import Retraining, predictions
from pellucid.kernels.settings import Settings
from pellucid.kernels.weight_space import ridge
from pellucid.network.graph import Graph
from pellucid.network.model import Holdout, Member, Model
from pellucid.network.network import Column, Network
from pellucid.network.working_rows import WorkingRows, working_rows
from pellucid.numerics.blocks import tensor
from pellucid.numerics.scores import rms, spread

AUTO_HESSIAN_WEIGHTS = 5000
CONVERGED = 0.6  # a stochastic optimiser mostly leaves more than this to a step straight downhill


def network_choices(model: Model, data: Dataset, settings: Settings) -> list[Choice]:
    """A Choice for each of the data's outputs."""
    known = data.share_among(model.fingerprint) if model.fingerprint else None
    own_rows = (known or 0) > 0.5
    if settings.rows == "auto" and own_rows:
        settings = replace(settings, rows="training")
    checks: Checks = ()
    if known and model.fingerprint != data.fingerprint():
        said = f"These are not quite the rows that trained the model ({known:.0%} of them did), so results are rough."
        checks = (Concern(f"{said} Give the training rows, or only new ones."),)
    places = [model.outputs.index(name) for name in data.outputs]
    targets = {place: working_rows(model, data, index) for index, place in enumerate(places)}
    studies = [
        _Study.of(member.to(settings.device), data, targets, settings, unknown=known == 0)
        for member in model.members
        if set(member.outputs) & {*places}
    ]
    choices = []
    for place in places:
        committee = [(study, study.member.outputs.index(place)) for study in studies if place in study.member.outputs]
        exact = settings.method == "hessian" or (
            settings.method in ("auto", "perturb") and all(study.at_minimum() for study, _ in committee)
        )
        members = [study.choice(column, exact) for study, column in committee]
        choice = members[0] if len(members) == 1 else _averaged(members)
        if own_rows:
            choice = replace(choice, holdout=partial(_pooled, [study.member for study, _ in committee]))
        elif len(committee) == 1:
            choice = replace(choice, holdout=partial(committee[0][0].rehearsed, committee[0][1], data))
        choices.append(replace(choice, checks=(*choice.checks, *checks)))
    return choices


def _pooled(members: Sequence[Member]) -> Holdout | None:
    tried = [(member.holdout, float(member.network.output_units[0])) for member in members if member.holdout]
    sizes = tuple(unit * size for holdout, unit in tried for size in holdout.quantiles)
    return Holdout(sizes, tried[0][0].grouped) if tried else None


def _averaged(members: Sequence[Choice]) -> Choice:
    fit = replace(members[0].kernels.fit, predict=partial(_mean, [member.kernels.fit.predict for member in members]))
    return replace(
        members[0],
        kernels=Committee(fit, [member.kernels for member in members]),
        held_out=2 * sum(member.held_out for member in members) > len(members),
        checks=tuple(dict.fromkeys(check for member in members for check in member.checks)),
    )


def _mean(members: Sequence[Predict], x: Array) -> Array:
    return np.mean([predict(x) for predict in members], axis=0)


@dataclass(eq=False)
class _Study:
    """One network beside the rows. Its outputs share one cost."""

    member: Member
    fits: dict[int, Fit]  # by the network's column
    settings: Settings
    unknown: bool  # the model knows none of these rows, though they may be its own, rounded
    _cost: Cost | None = None
    _at_minimum: bool | None = None

    @classmethod
    def of(
        cls, member: Member, data: Dataset, targets: dict[int, WorkingRows], settings: Settings, unknown: bool
    ) -> "_Study":
        fits = {
            column: Fit(data.x, rows.y, rows.weights, partial(predictions, member.network.column(column)), rows.slips)
            for column, place in enumerate(member.outputs)
            if (rows := targets.get(place))
        }
        if not all(np.isfinite(fit.fitted).all() for fit in fits.values()):
            raise PellucidError(
                "The network's prediction is not finite at some rows. Check its scalers, and that the rows lie where "
                "it was trained."
            )
        return cls(member, fits, settings, unknown)

    @property
    def cost(self) -> Cost:
        if self._cost is None:
            self._cost = Cost(self.member.network, self.fits, self._known_decay(), self.settings.n_jobs)
        return self._cost

    def at_minimum(self) -> bool:
        if self._at_minimum is None:
            network = self.member.network
            possible = network.smooth and len(network.weights) <= AUTO_HESSIAN_WEIGHTS
            self._at_minimum = possible and self.settings.rows != "held-out" and self.cost.at_minimum()
        return self._at_minimum

    def choice(self, column: int, exact: bool) -> Choice:
        if self.settings.method == "frozen":
            return self._frozen(column)
        if self.settings.method == "perturb":
            return self._perturbed(column, exact and len(self.member.outputs) == 1)
        choice = self._exact(column) if exact else self._linearised(column)[0]
        if len(self.member.outputs) > 1:
            shared = (
                "The outputs share layers. Each one's kernels show its slope in its own targets, not in the others'."
            )
            return replace(choice, checks=(*choice.checks, shared))
        return choice

    def rehearsed(self, column: int, data: Dataset) -> Holdout | None:
        network = self.member.network
        suspect = self.member.decay is None and network.smooth and worth_rehearsing(len(data), len(network.weights))
        if not suspect or self.cost.steepest_gain > CONVERGED:
            return None
        folds, decay = data.folds(5, self.settings.seed), float(self.cost.decay.median())
        return rehearse(network.column(column), self.fits[column], decay, folds, data.groups is not None)

    def _known_decay(self) -> Tensor | None:
        given = self.settings.weight_decay
        return self.member.decay if given is None else self.member.decay_at(given)

    def _exact(self, column: int) -> Choice:
        checks: Checks = ()
        if self._known_decay() is None:
            checks += (f"The weight decay was inferred from the gradient: up to {float(self.cost.decay.max()):.3g}.",)
        if self.settings.method == "auto":
            return Choice(
                self.cost.kernels(column), "hessian", "the weights are at a minimum of the cost", False, checks
            )
        if not self.cost.definite:
            checks += (
                Concern(
                    "The Hessian is indefinite, so the weights are at no minimum. Its downward curvature was damped "
                    "to zero. Method 'linearised' suits this network better."
                ),
            )
        elif not self.cost.at_minimum():
            checks += (Concern("The weights are not at a minimum, so the Hessian's kernels are only approximate."),)
        return Choice(
            self.cost.kernels(column), "hessian", "it was asked for", self.settings.rows == "held-out", checks
        )

    def _linearised(self, column: int) -> tuple[Choice, Tensor]:
        """Also returns the decay that its damping amounts to."""
        fit, settings, known = self.fits[column], self.settings, self._known_decay()
        least = float(known[known > 0].min()) if known is not None and known.any() else 0.0
        metric = (known / least).clamp(min=1) if known is not None and least else None
        found = tangent(self.member.network.column(column), fit, metric, settings.n_jobs)
        # A decay that the user names may not be all that held training back: stopping early does too.
        trusted = self.member.decay is not None or (known is not None and settings.method == "linearised")
        in_doubt = settings.rows == "auto" and not made_the_scaler(self.member.network, fit.x)
        spectrum = found.projection.leading() if in_doubt or not trusted else None
        damping = max(least, found.least_damping(), 0.0 if trusted or spectrum is None else spectrum.damping)
        held_out = settings.rows == "held-out"
        checks = found.checks(damping)
        if in_doubt:
            trained = None if spectrum is None else found.trained_on_these_rows(spectrum)
            held_out = self.unknown if trained is None else not trained
            if not held_out:  # if that is wrong, intervals err on the wide side
                checks += ("The rows were taken to be those that trained the network. If not, say rows='held-out'.",)
        if not trusted and not held_out:
            checks += (
                f"The damping, {damping:.3g}, is the one that best reconstructs the network. Degrees of freedom and "
                "intervals are then close to those of retraining, but a single kernel is only a rough guide.",
            )
        reason = "the weights are not at a minimum" if self.member.network.smooth else "the network has kinks"
        choice = Choice(
            found.kernels(damping), "linearised", reason if settings.method == "auto" else "it was asked for", held_out,
            checks,
        )  # fmt: skip
        return choice, damping * (torch.ones_like(self.member.network.weights) if metric is None else metric)

    def _perturbed(self, column: int, exact: bool) -> Choice:
        fit, settings, network = self.fits[column], self.settings, self.member.network.column(column)
        noise = max(rms(fit.residuals, fit.weights), 1e-3 * spread(fit.y, fit.weights))
        if exact:
            retrain, step, held_out = Retraining(network, fit, self.cost.decay, anchored=False), 1e-2 * noise, False
            reason = "it was asked for; the network is retrained from its minimum"
        else:  # a tiny step would only show which kinks it happens to cross
            linearised, decay = self._linearised(column)
            if self.member.decay is not None:
                decay = decay * (self.member.decay > 0).clamp(min=1e-6)  # the intercept stays free
            retrain, step, held_out = Retraining(network, fit, decay, anchored=True), noise, linearised.held_out
            reason = "it was asked for; the network is at no minimum, so retraining is tied to its present weights"
        return Choice(Perturbation(fit, retrain, step, settings.seed, settings.n_jobs), "perturb", reason, held_out)

    def _frozen(self, column: int) -> Choice:
        network, fit, known = self.member.network.column(column), self.fits[column], self._known_decay()
        last = _output_weights(network)
        penalty = float(known[last].max()) if known is not None else 0.0

        def features(x: Array) -> Tensor:
            return network.linearise(tensor(x, network.device))[1].scaled(1 / network.output_units).matrix()[:, last]

        reason = "it was asked for; only the weights that feed the output may move"
        kernels = ridge(fit, features, penalty, intercept=True, n_jobs=self.settings.n_jobs)
        return Choice(kernels, "frozen", reason, self.settings.rows == "held-out")


def _output_weights(network: Network) -> Tensor:
    """A mask of the weights of the layers that no other trained layer follows."""
    graph = network.whole if isinstance(network, Column) else network
    if not isinstance(graph, Graph):
        raise PellucidError("This module's layers cannot be told apart, so none can be frozen. Use another method.")
    feeding: set[int] = set()
    for value in range(len(graph.steps), 0, -1):
        if value in graph.layers or value in feeding:
            feeding.update(graph.steps[value - 1].sources)
    masks = [
        torch.full((layer.shape[0] * layer.shape[1],), value not in feeding) for value, layer in graph.layers.items()
    ]
    return torch.cat(masks).to(graph.device)
