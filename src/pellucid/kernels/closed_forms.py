"""The equivalent kernels of the classical smoothers, as scikit-learn fits them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from scipy import linalg, sparse
from sklearn.base import BaseEstimator
from sklearn.ensemble import ExtraTreesRegressor, RandomForestRegressor
from sklearn.feature_selection import SelectorMixin
from sklearn.gaussian_process import GaussianProcessRegressor
from sklearn.kernel_ridge import KernelRidge
from sklearn.linear_model import BayesianRidge, LinearRegression, Ridge, RidgeCV
from sklearn.metrics.pairwise import pairwise_kernels
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import Pipeline
from sklearn.tree import DecisionTreeRegressor
from sklearn.utils import get_tags
from torch import Tensor

from pellucid.checks import Checks
from pellucid.data.columns import Array
from pellucid.kernels.base import FittedRows, Kernels
from pellucid.kernels.local_regression import LocalRegression
from pellucid.kernels.row_space import PriorCovariance, RowGram, RowSpace
from pellucid.kernels.weight_space import ridge
from pellucid.numerics.blocks import tensor
from pellucid.numerics.scores import rms, spread

Transform = Callable[[Array], Any]  # from points to what the pipeline's last step sees


@dataclass(frozen=True, eq=False)
class ClosedForm:
    kernels: Kernels
    reason: str
    adaptive: bool = False  # whether leaving a row out changes more than that row's own weight
    checks: Checks = ()

    def reproduces(self) -> bool:
        """Whether `S y` is the model's prediction. If not, it was fitted to other rows or in another way."""
        fit, rows = self.kernels.fit, slice(None, None, max(len(self.kernels.fit) // 50, 1))
        return rms(self.kernels.kernel(fit.x[rows]) @ fit.y - fit.fitted[rows]) <= 1e-5 * spread(fit.y)


class ExplicitKernels(Kernels):
    """Kernels that are simply written down."""

    def __init__(self, fit: FittedRows, kernel: Callable[[Array], Array]) -> None:
        self.fit, self._kernel = fit, kernel

    def kernel(self, x: Array) -> Array:
        return self._kernel(x)


class GaussianProcessKernels(Kernels):
    """Of scikit-learn's Gaussian process, from its own factor."""

    def __init__(self, fit: FittedRows, model: GaussianProcessRegressor, transform: Transform) -> None:
        self.fit, self._model, self._transform = fit, model, transform
        first = model.X_train_[:1]
        self._white = (model.kernel_(first) - model.kernel_(first, first)).item()
        self._noise = self._white + np.mean(model.alpha)

    def kernel(self, x: Array) -> Array:
        model = self._model
        weights = linalg.cho_solve((model.L_, True), model.kernel_(model.X_train_, _dense(self._transform(x)))).T
        return weights + model.normalize_y * (1 - weights.sum(1, keepdims=True)) / len(self.fit)

    def variance(self, x: Array) -> Array:
        points = _dense(self._transform(x))
        prior = self._model.kernel_.diag(points) - self._white
        return np.maximum(prior - np.square(self._whitened(points)).sum(0), 0) / self._noise

    def covariance(self, x: Array) -> Array:
        points = _dense(self._transform(x))
        whitened = self._whitened(points)
        return (self._model.kernel_(points, points) - whitened.T @ whitened) / self._noise

    def _whitened(self, points: Array) -> Array:
        return linalg.solve_triangular(self._model.L_, self._model.kernel_(self._model.X_train_, points), lower=True)


def closed_form(model: Any, fit: FittedRows, table: Transform, weight_unit: float) -> ClosedForm | None:
    """`weight_unit` is the mean of the weights that the model was given; `fit` holds them with mean 1."""
    steps = []
    while isinstance(model, Pipeline):
        steps += [step for _, step in model.steps[:-1] if step not in (None, "passthrough")]
        model = model[-1]

    def transform(x: Array) -> Any:
        values = table(x)
        for step in steps:
            values = step.transform(values)
        return values

    build = next((build for kinds, build in BUILDERS if isinstance(model, kinds)), None)
    form = None if build is None else build(model, fit, transform, weight_unit)
    if form is None or not any(map(_supervised, steps)):
        return form
    note = "A step of the pipeline looked at the targets. The kernels hold it fixed, but left-out errors refit it."
    return replace(form, adaptive=True, checks=(*form.checks, note))


def _supervised(step: Any) -> bool:
    parts = [step, *(part for part in step.get_params().values() if isinstance(part, BaseEstimator))]
    return any(isinstance(part, SelectorMixin) or get_tags(part).target_tags.required for part in parts)


def _dense(values: Any) -> Array:
    return np.asarray(values.toarray() if sparse.issparse(values) else values, dtype=np.float64)


def _fixed_basis(model: Any, fit: FittedRows, transform: Transform, weight_unit: float) -> ClosedForm | None:
    """Linear, ridge, polynomial, spline or radial: `S = Φ (ΦᵀΦ + γI)⁻¹ Φᵀ`."""
    if isinstance(model, BayesianRidge):
        penalty = model.lambda_ / model.alpha_
    else:
        penalty = getattr(model, "alpha_", getattr(model, "alpha", 0.0))
    if np.size(penalty) != 1:
        return None
    kernels = ridge(fit, lambda x: tensor(_dense(transform(x))), np.sum(penalty) / weight_unit, model.fit_intercept)
    return ClosedForm(kernels, "the model is linear in a fixed basis")


def _kernel_ridge(model: KernelRidge, fit: FittedRows, transform: Transform, weight_unit: float) -> ClosedForm | None:
    if np.size(model.alpha) != 1 or model.kernel == "precomputed" or len(model.X_fit_) != len(fit):
        return None
    named = {"gamma": model.gamma, "degree": model.degree, "coef0": model.coef0}
    options = (model.kernel_params or {}) if callable(model.kernel) else named
    rows = _dense(transform(fit.x))

    def between(left: Array, right: Array) -> Tensor:
        return tensor(pairwise_kernels(left, right, model.kernel, filter_params=True, **options))

    def with_rows(x: Array) -> tuple[Tensor, Tensor]:
        points = _dense(transform(x))
        own = [between(part, part).diagonal() for part in np.array_split(points, len(points) // 256 + 1)]
        return between(points, rows), tensor(np.concatenate(own))

    def among(x: Array) -> Tensor:
        points = _dense(transform(x))
        return between(points, points)

    gram = RowGram(fit, between(rows, rows), PriorCovariance(with_rows, among), intercept=False)
    return ClosedForm(RowSpace(fit, gram, np.sum(model.alpha) / weight_unit or 1e-12), "the model is kernel ridge")


def _gaussian_process(
    model: GaussianProcessRegressor, fit: FittedRows, transform: Transform, _: float
) -> ClosedForm | None:
    if len(getattr(model, "X_train_", ())) != len(fit):
        return None
    return ClosedForm(
        GaussianProcessKernels(fit, model, transform), "the model is a Gaussian process with its settings held fixed"
    )


def _neighbours(model: KNeighborsRegressor, fit: FittedRows, transform: Transform, _: float) -> ClosedForm | None:
    if callable(model.weights) or model.n_samples_fit_ != len(fit):
        return None

    def kernel(x: Array) -> Array:
        distances, nearest = model.kneighbors(transform(x))
        shares = 1 / (distances + 1e-300) if model.weights == "distance" else np.ones_like(distances)
        weights = np.zeros((len(x), len(fit)))
        np.put_along_axis(weights, nearest, shares / shares.sum(1, keepdims=True), 1)
        return weights

    return ClosedForm(ExplicitKernels(fit, kernel), "the model averages its nearest neighbours", adaptive=True)


def _trees(model: Any, fit: FittedRows, transform: Transform, _: float) -> ClosedForm | None:
    """Each tree averages the rows in a leaf, counting each as often as it was drawn."""
    trees = getattr(model, "estimators_", [model])
    if getattr(model, "bootstrap", False):
        draws = model.estimators_samples_
        if max(map(np.max, draws)) >= len(fit):
            return None
        counts = np.column_stack([np.bincount(drawn, minlength=len(fit)) for drawn in draws]).astype(float)
    else:
        counts = np.tile(fit.weights[:, None], len(trees))
    starts = np.cumsum([0, *(tree.tree_.node_count for tree in trees)])

    def in_leaves(x: Array, amounts: Array) -> sparse.csr_array:
        leaves = model.apply(transform(x)).reshape(len(x), -1) + starts[:-1]
        pointers = np.arange(len(x) + 1) * len(trees)
        return sparse.csr_array((amounts.ravel(), leaves.ravel(), pointers), shape=(len(x), starts[-1]))

    drawn = in_leaves(fit.x, counts)
    shares = (drawn * (1 / np.maximum(drawn.sum(0), 1e-300) / len(trees))).T.tocsr()
    kernels = ExplicitKernels(fit, lambda x: (in_leaves(x, np.ones((len(x), len(trees)))) @ shares).toarray())
    note = "The splits are held fixed. Choosing them uses more degrees of freedom, which method='perturb' counts."
    return ClosedForm(kernels, "the model averages the rows in each leaf", adaptive=True, checks=(note,))


def _local(model: LocalRegression, fit: FittedRows, transform: Transform, _: float) -> ClosedForm | None:
    if len(model.y_) != len(fit):
        return None
    return ClosedForm(ExplicitKernels(fit, lambda x: model.kernel(transform(x))), "the model is a local regression")


BUILDERS: list[tuple[Any, Callable[[Any, FittedRows, Transform, float], ClosedForm | None]]] = [
    ((LinearRegression, Ridge, RidgeCV, BayesianRidge), _fixed_basis),
    (KernelRidge, _kernel_ridge),
    (GaussianProcessRegressor, _gaussian_process),
    (KNeighborsRegressor, _neighbours),
    ((DecisionTreeRegressor, RandomForestRegressor, ExtraTreesRegressor), _trees),
    (LocalRegression, _local),
]
