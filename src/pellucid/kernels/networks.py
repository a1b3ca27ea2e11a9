"""Choosing and running a method for each output of a Model."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property, partial

import numpy as np
import torch
from torch import Tensor

from pellucid.checks import Checks, Concern
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.errors import PellucidError
from pellucid.kernels.base import ExternalNetwork, FittedRows, KernelEstimate, Kernels, Predict
from pellucid.kernels.committee import Committee
from pellucid.kernels.hessian import TrainingCost
from pellucid.kernels.linearised import tangent
from pellucid.kernels.perturbation import Perturbation
from pellucid.kernels.provenance import made_the_scaler, reconstruct
from pellucid.kernels.retraining import Retraining, predictions
from pellucid.kernels.settings import SmootherOptions
from pellucid.kernels.weight_space import ridge
from pellucid.network.graph import Graph
from pellucid.network.model import Holdout, Member, Model
from pellucid.network.network import Column, Network
from pellucid.network.working_rows import WorkingRows, working_rows
from pellucid.numerics.blocks import tensor
from pellucid.numerics.scores import rms, spread

AUTO_HESSIAN_WEIGHTS = 5000
CHANCE_DEPLETION = 1.0  # new rows seldom show more


def known_rows(model: Model, data: Dataset) -> np.ndarray | None:
    """A mask of the rows that trained the model, from its training record or its fingerprint, if they are all here."""
    if model.training_mask is not None and len(model.training_mask) == len(data.given):
        return np.array(model.training_mask)[data.kept]
    known = _looked_up(model, data)
    if np.isnan(known).any() or known.all() or not known.any():
        return None
    return known == 1 if data.take(np.flatnonzero(known)).fingerprint() == model.fingerprint else None


def network_estimates(model: Model, data: Dataset, settings: SmootherOptions) -> list[KernelEstimate]:
    """An estimate for each of the data's outputs. `settings.rows` is a word here, and no mask."""
    share = _known_share(model, data)
    if settings.rows == "auto" and share == 1:
        settings = replace(settings, rows="training")
    checks: Checks = ()
    if share and model.fingerprint != data.fingerprint():
        said = f"These are not quite the rows that trained the model ({share:.0%} of them did), so results are rough."
        checks = (Concern(f"{said} Give all the training rows, or only new ones."),)
    places = [model.outputs.index(name) for name in data.outputs]
    targets = {place: working_rows(model, data, index) for index, place in enumerate(places)}
    members = [
        _MemberOnRows.of(member.to(settings.device), data, targets, settings)
        for member in model.members
        if set(member.outputs) & {*places}
    ]
    estimates = []
    for place in places:
        committee = [(each, each.member.outputs.index(place)) for each in members if place in each.member.outputs]
        estimate = _of_committee(committee, settings, share)
        estimates.append(replace(estimate, checks=(*estimate.checks, *checks)))
    return estimates


def _looked_up(model: Model, data: Dataset) -> Array:
    return data.among(model.fingerprint) if model.fingerprint else np.full(len(data), np.nan)


def _known_share(model: Model, data: Dataset) -> float | None:
    """The share of these rows that the model knows as its own, or None if too few of them can be looked up."""
    known = _looked_up(model, data)
    return float(np.nanmean(known)) if np.isfinite(known).sum() >= min(5, len(data)) else None


def _of_committee(
    committee: Sequence[tuple["_MemberOnRows", int]], settings: SmootherOptions, share: float | None
) -> KernelEstimate:
    """For one output: each network that predicts it, with its column."""
    matters = settings.method in ("auto", "perturb") or (settings.method == "hessian" and settings.rows == "auto")
    at_minimum = matters and all(each.at_minimum() for each, _ in committee)
    estimate = _averaged(
        [each.estimate(column, at_minimum or settings.method == "hessian") for each, column in committee]
    )
    if settings.rows == "held-out":
        return replace(estimate, held_out=True)
    members, fit = [each.member for each, _ in committee], estimate.kernels.fit
    estimate = replace(estimate, certain=settings.rows == "training" or at_minimum)  # other rows have another minimum

    def linear() -> Kernels:
        return _averaged([each.linear(column, at_minimum) for each, column in committee]).kernels

    if share == 0 and not estimate.certain and reconstruct(linear(), fit.copy_codes).depletion < CHANCE_DEPLETION:
        return replace(estimate, held_out=True, certain=True, checks=())  # else they may be its own rows, rounded
    if (share or 0) > 0.5 or (estimate.certain and all(member.decay is not None for member in members)):
        return replace(estimate, holdout=_pooled(members))
    scaler = not estimate.certain and all(made_the_scaler(member.network, fit.x) for member in members)
    weights = max(len(member.network.weights) for member in members)
    return replace(estimate, external=ExternalNetwork(linear, weights, at_minimum, scaler, settings.seed))


def _pooled(members: Sequence[Member]) -> Holdout | None:
    tried = [(member.holdout, float(member.network.output_units[0])) for member in members if member.holdout]
    sizes = tuple(unit * size for holdout, unit in tried for size in holdout.quantiles)
    return Holdout(sizes, tried[0][0].grouped) if tried else None


def _averaged(members: Sequence[KernelEstimate]) -> KernelEstimate:
    if len(members) == 1:
        return members[0]
    fit = replace(members[0].kernels.fit, predict=partial(_mean, [member.kernels.fit.predict for member in members]))
    return replace(
        members[0],
        kernels=Committee(fit, [member.kernels for member in members]),
        checks=tuple(dict.fromkeys(check for member in members for check in member.checks)),
    )


def _mean(members: Sequence[Predict], x: Array) -> Array:
    return np.mean([predict(x) for predict in members], axis=0)


@dataclass(eq=False)
class _MemberOnRows:
    """One network beside the rows. Its outputs share one cost."""

    member: Member
    fits: dict[int, FittedRows]  # by the network's column
    settings: SmootherOptions
    _at_minimum: bool | None = None
    _linearisations: dict[int, tuple[KernelEstimate, Tensor]] = field(default_factory=dict)

    @classmethod
    def of(
        cls, member: Member, data: Dataset, targets: dict[int, WorkingRows], settings: SmootherOptions
    ) -> "_MemberOnRows":
        fits = {
            column: FittedRows(
                data.x, rows.y, rows.weights, partial(predictions, member.network.column(column)), rows.slips
            )
            for column, place in enumerate(member.outputs)
            if (rows := targets.get(place))
        }
        if not all(np.isfinite(fit.fitted).all() for fit in fits.values()):
            raise PellucidError(
                "The network's prediction is not finite at some rows. Check its scalers, and that the rows lie where "
                "it was trained."
            )
        return cls(member, fits, settings)

    @cached_property
    def cost(self) -> TrainingCost:
        named = self.settings.weight_decay is not None and self.member.decay is None
        biases = _biases(self.member.network) if named else None
        return TrainingCost(self.member.network, self.fits, self._known_decay(), self.settings.n_jobs, biases)

    def at_minimum(self) -> bool:
        if self._at_minimum is None:
            network = self.member.network
            possible = network.smooth and len(network.weights) <= AUTO_HESSIAN_WEIGHTS
            self._at_minimum = possible and self.settings.rows != "held-out" and self.cost.at_minimum()
        return self._at_minimum

    def estimate(self, column: int, exact: bool) -> KernelEstimate:
        if self.settings.method == "frozen":
            return self._frozen(column)
        if self.settings.method == "perturb":
            return self._perturbed(column, exact and len(self.member.outputs) == 1)
        estimate = self.linear(column, exact)
        if len(self.member.outputs) > 1:
            shared = (
                "The outputs share layers. Each one's kernels show its slope in its own targets, not in the others'."
            )
            return replace(estimate, checks=(*estimate.checks, shared))
        return estimate

    def linear(self, column: int, exact: bool) -> KernelEstimate:
        return self._exact(column) if exact else self._linearised(column)[0]

    def _known_decay(self) -> Tensor | None:
        given = self.settings.weight_decay
        return self.member.decay if given is None else self.member.decay_at(given)

    def _exact(self, column: int) -> KernelEstimate:
        checks: Checks = ()
        if (known := self._known_decay()) is None:
            checks += (f"The weight decay was inferred from the gradient: up to {float(self.cost.decay.max()):.3g}.",)
        elif not torch.equal(self.cost.decay, known):
            checks += ("The gradient shows that the weight decay left the biases free, as scikit-learn's does.",)
        if self.settings.method == "auto":
            return KernelEstimate(
                self.cost.kernels(column), "hessian", "the weights are at a minimum of the cost", checks=checks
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
        return KernelEstimate(self.cost.kernels(column), "hessian", "it was asked for", checks=checks)

    def _linearised(self, column: int) -> tuple[KernelEstimate, Tensor]:
        """Also returns the decay that its damping amounts to."""
        if column not in self._linearisations:
            self._linearisations[column] = self._linearise(column)
        return self._linearisations[column]

    def _linearise(self, column: int) -> tuple[KernelEstimate, Tensor]:
        fit, settings, known = self.fits[column], self.settings, self._known_decay()
        least = float(known[known > 0].min()) if known is not None and known.any() else 0.0
        metric = (known / least).clamp(min=1) if known is not None and least else None
        found = tangent(self.member.network.column(column), fit, metric, settings.n_jobs)
        # A decay that the user names may not be all that held training back: stopping early does too.
        trusted = self.member.decay is not None or (known is not None and settings.method == "linearised")
        spectrum = None if trusted else found.projection.leading()
        damping = max(least, found.least_damping(), 0.0 if spectrum is None else spectrum.damping)
        checks = found.checks(damping)
        if not trusted and settings.rows != "held-out":
            checks += (
                f"The damping, {damping:.3g}, is the one that best reconstructs the network. Degrees of freedom and "
                "intervals are then close to those of retraining, but a single kernel is only a rough guide.",
            )
        reason = "the weights are not at a minimum" if self.member.network.smooth else "the network has kinks"
        estimate = KernelEstimate(
            found.kernels(damping), "linearised", reason if settings.method == "auto" else "it was asked for",
            checks=checks,
        )  # fmt: skip
        return estimate, damping * (torch.ones_like(self.member.network.weights) if metric is None else metric)

    def _perturbed(self, column: int, exact: bool) -> KernelEstimate:
        fit, settings, network = self.fits[column], self.settings, self.member.network.column(column)
        noise = max(rms(fit.residuals, fit.weights), 1e-3 * spread(fit.y, fit.weights))
        if exact:
            retrain, step = Retraining(network, fit, self.cost.decay, anchored=False), 1e-2 * noise
            reason = "it was asked for; the network is retrained from its minimum"
        else:  # a tiny step would only show which kinks it happens to cross
            decay = self._linearised(column)[1]
            if self.member.decay is not None:
                decay = decay * (self.member.decay > 0).clamp(min=1e-6)  # the intercept stays free
            retrain, step = Retraining(network, fit, decay, anchored=True), noise
            reason = "it was asked for; the network is at no minimum, so retraining is tied to its present weights"
        return KernelEstimate(Perturbation(fit, retrain, step, settings.seed, settings.n_jobs), "perturb", reason)

    def _frozen(self, column: int) -> KernelEstimate:
        network, fit, known = self.member.network.column(column), self.fits[column], self._known_decay()
        last = _output_weights(network)
        penalty = float(known[last].max()) if known is not None else 0.0

        def features(x: Array) -> Tensor:
            return network.linearise(tensor(x, network.device))[1].scaled(1 / network.output_units).matrix()[:, last]

        reason = "it was asked for; only the weights that feed the output may move"
        kernels = ridge(fit, features, penalty, intercept=True, n_jobs=self.settings.n_jobs)
        return KernelEstimate(kernels, "frozen", reason)


def _biases(network: Network) -> Tensor | None:
    """A mask of the biases, each of which stands last among its unit's weights. None if the layers are not known."""
    graph = network.whole if isinstance(network, Column) else network
    if not isinstance(graph, Graph):
        return None
    masks = [
        (torch.arange(layer.shape[1]) == layer.weight.shape[1]).repeat(layer.shape[0])
        for layer in graph.layers.values()
    ]
    return torch.cat(masks).to(graph.device) if masks else None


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
