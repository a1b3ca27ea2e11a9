"""Kernels for a model that is no network: in closed form where there is one, and otherwise by retraining it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property, partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import clone
from sklearn.pipeline import Pipeline
from sklearn.utils.validation import has_fit_parameter

from pellucid.data.categories import Indicator
from pellucid.data.columns import Array, Positions, as_frame, as_numbers
from pellucid.data.dataset import Dataset
from pellucid.errors import PellucidError
from pellucid.kernels.base import FittedRows, KernelEstimate, Kernels, LeftOut, Predict
from pellucid.kernels.closed_forms import closed_form
from pellucid.kernels.intervals import INTERPOLATING
from pellucid.kernels.perturbation import OneByOne, Perturbation
from pellucid.kernels.settings import SmootherOptions
from pellucid.numerics.jobs import run_jobs
from pellucid.numerics.scores import rms, spread

FOLDS = 10


@dataclass(frozen=True, eq=False)
class Recipe:
    """How one output's model is trained. `train(X, y)` returns a model, or a function that predicts."""

    train: Callable[..., Any]
    data: Dataset  # with every output, since a model may train on all of them together
    output: int
    frame: pd.DataFrame | None  # the data's inputs as the user gave them, if the model takes a frame
    weight_unit: float  # the mean of the weights as the user gave them, which a penalty is relative to

    @property
    def weighted(self) -> bool:
        return self.weight_unit != 1 or bool(np.ptp(self.data.weights))

    def table(self, x: Array) -> Any:
        """The points as the model takes them: an array, or a frame with the user's own labels and dtypes."""
        if self.frame is None:
            return x
        if np.array_equal(x, self.data.x):
            return self.frame.copy()
        sources = np.array([getattr(name, "column", name) for name in self.data.inputs])
        return pd.DataFrame(
            {
                name: _like(column, self.data.x[:, sources == name], x[:, sources == name])
                for name, column in self.frame.items()
            }
        )

    def predictor(self, model: Any) -> Predict:
        return partial(self._predict, model)

    def __call__(self, targets: Array, rows: Positions | slice = slice(None)) -> Predict:
        y = self.data.y.copy()
        y[:, self.output] = targets
        weights = {"sample_weight": self.weight_unit * self.data.weights[rows]} if self.weighted else {}
        y = y[rows] if y.shape[1] > 1 else y[rows, 0]
        X = self.data.x[rows] if self.frame is None else self.frame.iloc[rows].reset_index(drop=True)
        try:
            return self.predictor(self.train(X.copy(), y, **weights))
        except (TypeError, ValueError) as error:
            call = "train(X, y, sample_weight=...)" if weights else "train(X, y)"
            raise PellucidError(
                f"The model could not be trained again on nudged targets ({error}). Give a function {call} that can."
            ) from error

    def _predict(self, model: Any, x: Array) -> Array:
        try:
            predicted = np.asarray(getattr(model, "predict", model)(self.table(x)), dtype=np.float64)
            return predicted.reshape(len(x), self.data.y.shape[1])[:, self.output]
        except (TypeError, ValueError) as error:
            raise PellucidError(
                f"The model cannot predict these targets from these rows ({error}). "
                "Give a fitted model, with the numeric columns and the targets that it was fitted to."
            ) from error


def _as_given(X: Any, data: Dataset) -> pd.DataFrame:
    """The columns and rows that the data's inputs were made of."""
    columns: dict[str, Any] = {}
    for name, values in zip(data.inputs, data.x.T, strict=True):
        if isinstance(name, Indicator):
            columns[name.column] = np.where(values > 0.5, name.label, columns.get(name.column, name.labels[0]))
        else:
            columns[name] = values
    if not isinstance(X, Dataset):
        given = as_frame(X, "x")[0].iloc[data.kept].reset_index(drop=True)
        columns |= {name: given[name] for name in columns if name in given}
    return pd.DataFrame(columns)


def _like(column: pd.Series, known: Array, wanted: Array) -> Any:
    """The values of `column`, whose rows became the inputs `known`, that stand for the inputs `wanted`."""
    if column.dtype.kind == "f":
        return pd.array(wanted[:, 0], dtype=column.dtype)
    places = pd.MultiIndex.from_arrays(known.T)
    first = np.flatnonzero(~places.duplicated())
    found = places[first].get_indexer(pd.MultiIndex.from_arrays(wanted.T))
    if (found < 0).any() and as_numbers(column) is not None:  # a number that the column does not hold
        whole = column.dtype.kind in "iu" and (wanted % 1 == 0).all()
        return wanted[:, 0].astype(np.int64 if whole else np.float64)
    for row in np.flatnonzero(found < 0):  # between labels, the nearest one
        found[row] = np.square(known[first] - wanted[row]).sum(1).argmin()
    return column.iloc[first[found]].reset_index(drop=True)


def refit_clone(estimator: Any, seed: int, X: Any, y: Array, sample_weight: Array | None = None) -> Any:
    """A fresh copy, fitted. Any randomness is fixed, or it would swamp the nudge."""
    fresh = clone(estimator)
    unseeded = [name for name, value in fresh.get_params().items() if name.endswith("random_state") and value is None]
    fresh.set_params(**dict.fromkeys(unseeded, seed))
    if sample_weight is None:
        return fresh.fit(X, y)
    prefix, last = (f"{fresh.steps[-1][0]}__", fresh[-1]) if isinstance(fresh, Pipeline) else ("", fresh)
    if not has_fit_parameter(last, "sample_weight"):
        raise PellucidError(f"{type(last).__name__} cannot be trained with weights. Leave sample_weight out.")
    return fresh.fit(X, y, **{f"{prefix}sample_weight": sample_weight})


class CrossValidated(Kernels):
    """Kernels whose left-out residuals come from real refits.

    Trees, neighbours and unknown models choose what to average by looking at the row, so `r / (1 - h)` says nothing.
    """

    refits = True

    def __init__(self, inner: Kernels, recipe: Recipe, settings: SmootherOptions) -> None:
        self.fit, self.inner, self._recipe, self._settings = inner.fit, inner, recipe, settings

    def kernel(self, x: Array) -> Array:
        return self.inner.kernel(x)

    @cached_property
    def leverage(self) -> Array:
        return self.inner.leverage

    @property
    def dof(self) -> float:
        return self.inner.dof

    def variance(self, x: Array) -> Array:
        return self.inner.variance(x)

    def covariance(self, x: Array) -> Array:
        return self.inner.covariance(x)

    def block(self, rows: Positions) -> Array:
        return self.inner.block(rows)

    def apply(self, targets: Array) -> Array:
        return self.inner.apply(targets)

    def pull_back(self, coefficients: Array) -> Array:
        return self.inner.pull_back(coefficients)

    def left_out(self, groups: Positions | None) -> LeftOut:
        return LeftOut(self.fit.y - self._predicted, np.full(len(self.fit), self._typical_variance))

    def trained_on_these_rows(self) -> bool:
        """Whether most residuals are nearer to those of a refit on all rows than to those of cross-validation."""
        refitted, crossed = self._refitted, self._predicted
        own, seen, unseen = (np.median(np.abs(self.fit.y - p)) for p in (self.fit.fitted, refitted, crossed))
        return rms(self.fit.fitted - refitted) <= rms(self.fit.fitted - crossed) / 4 or bool(
            own <= np.sqrt(seen * unseen)
        )

    def reproduced(self) -> bool:
        """Whether a refit is the same model, which proves that these rows trained it."""
        return rms(self.fit.fitted - self._refitted) <= 1e-5 * spread(self.fit.y)

    @cached_property
    def _refitted(self) -> Array:
        return self._recipe(self.fit.y)(self.fit.x)

    @cached_property
    def _typical_variance(self) -> float:
        return float(np.mean(self.variance(self.fit.x[:: max(len(self.fit) // 500, 1)])))

    @cached_property
    def _predicted(self) -> Array:
        folds = self._recipe.data.folds(FOLDS, self._settings.seed)
        tests = [folds == fold for fold in np.unique(folds)]
        job = partial(_predict_fold, self._recipe, self.fit)
        predicted = np.empty(len(self.fit))
        for test, values in zip(tests, run_jobs("Cross-validating", job, tests, self._settings.n_jobs), strict=True):
            predicted[test] = values
        return predicted


def _predict_fold(recipe: Recipe, fit: FittedRows, test: np.ndarray) -> Array:
    return recipe(fit.y, np.flatnonzero(~test))(fit.x[test])


def _takes_negatives(recipe: Recipe, lowered: Array) -> bool:
    try:
        with np.errstate(all="ignore"):
            return lowered.min() > 0 or bool(np.isfinite(recipe(lowered)(recipe.data.x)).all())
    except PellucidError:
        return False


def _kept_positive(recipe: Recipe, targets: Array) -> Predict:
    """For a model of counts or logarithms: no target is nudged down by more than half of itself."""
    return recipe(np.maximum(targets, recipe.data.y[:, recipe.output] / 2))


def regressor_estimates(
    model: Any, train: Callable[..., Any] | None, X: Any, data: Dataset, weight_unit: float, settings: SmootherOptions
) -> list[KernelEstimate]:
    """A KernelEstimate for each output of a scikit-learn regressor, or of whatever the user's `train` makes."""
    if settings.method not in ("auto", "perturb"):
        cause = "a training function" if train else f"{type(model).__name__}, which is no network"
        raise PellucidError(f"method={settings.method!r} cannot be used with {cause}. Use 'auto' or 'perturb'.")
    model = model if train else getattr(model, "best_estimator_", model)
    framed = data.inputs_named if train else hasattr(model, "feature_names_in_")
    frame = _as_given(X, data) if framed else None
    recipes = [
        Recipe(train or partial(refit_clone, model, settings.seed), data, output, frame, weight_unit)
        for output in range(len(data.outputs))
    ]
    return [_choice(model, recipe, settings, closed=train is None and settings.method == "auto") for recipe in recipes]


def _choice(model: Any, recipe: Recipe, settings: SmootherOptions, closed: bool) -> KernelEstimate:
    data, y = recipe.data, recipe.data.y[:, recipe.output]
    fit = FittedRows(data.x, y, data.weights, recipe(y) if model is None else recipe.predictor(model))
    noise = rms(fit.residuals, fit.weights)  # first, as it shows whether the model predicts these rows at all
    form = closed_form(model, fit, recipe.table, recipe.weight_unit) if closed else None
    if form is not None and (form.reproduces() or settings.rows == "held-out"):
        saturated = form.kernels.dof > INTERPOLATING * fit.distinct
        kernels = CrossValidated(form.kernels, recipe, settings) if form.adaptive or saturated else form.kernels
        return KernelEstimate(kernels, "closed form", form.reason, settings.rows == "held-out", form.checks)

    step = max(noise, 0.05 * spread(y, fit.weights))  # a tiny step shows only chance jumps
    retrain = partial(_kept_positive, recipe) if y.min() >= 0 and not _takes_negatives(recipe, y - 3 * step) else recipe
    kernels = CrossValidated(
        Perturbation(fit, OneByOne(retrain), step, settings.seed, settings.n_jobs), recipe, settings
    )
    held_out = settings.rows == "held-out" or (settings.rows == "auto" and not kernels.trained_on_these_rows())
    reason = "it was asked for" if settings.method == "perturb" else "the model's kernels have no closed form"
    checks = (f"Left-out residuals come from {FOLDS}-fold cross-validation.",)
    certain = settings.rows != "auto" or model is None or kernels.reproduced()
    return KernelEstimate(kernels, "perturb", reason, held_out, checks, certain)
