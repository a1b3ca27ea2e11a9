"""Fitted scikit-learn transformers, applied to Signals forwards or backwards."""

import functools
import operator
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import torch
from sklearn import compose, decomposition, feature_selection, impute, pipeline, preprocessing
from sklearn.exceptions import NotFittedError
from sklearn.utils.validation import check_is_fitted

from pellucid.errors import PellucidError
from pellucid.network.operations import Scale
from pellucid.network.readers import layers, limits
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported, joined

# The functions that a FunctionTransformer is recognised as, by its values, since users often wrap them in a lambda.
FUNCTIONS: dict[str, Callable[[np.ndarray], np.ndarray]] = {
    "identity": np.positive,
    "exp10": lambda z: 10.0**z,
    **{
        name: getattr(np, name)
        for name in ["log", "log10", "log2", "log1p", "exp", "exp2", "expm1", "sqrt", "square", "reciprocal"]
    },
    **{name: getattr(np, name) for name in ("abs", "sin", "cos", "tanh", "sinh")},
    "asinh": np.arcsinh,
}


def steps_of(transformer: Any, depth: int = 0) -> list[Any]:
    """The steps that do something, with nested pipelines laid flat."""
    limits.NESTING.check(depth)
    if type(transformer).__name__ == "FrozenEstimator":
        return steps_of(transformer.estimator, depth + 1)
    if not isinstance(transformer, pipeline.Pipeline):
        return [] if transformer is None or isinstance(transformer, str) else [transformer]
    steps = []
    for _, step in transformer.steps:
        steps += steps_of(step, depth + 1)
        limits.OPERATIONS.check(len(steps))
    return steps


def require_fitted(estimator: Any) -> None:
    try:
        check_is_fitted(estimator)
    except NotFittedError as error:
        raise PellucidError(f"This {type(estimator).__name__} has not been fitted. Call its fit first.") from error


def forward(steps: Sequence[Any], x: TracedValue, depth: int = 0) -> TracedValue:
    limits.NESTING.check(depth)
    for step in steps:
        x.tracer.operations.spend()
        if type(step) in (*SCALERS, *TRANSFORMERS, compose.ColumnTransformer):
            require_fitted(step)
        if type(step) in (compose.ColumnTransformer, pipeline.FeatureUnion):
            x = side_by_side(step, x, depth + 1)
        elif isinstance(step, feature_selection.SelectorMixin):
            x = x[:, step.get_support()]
        elif type(step) in SCALERS:
            x = x.scaled(*SCALERS[type(step)](step))
            if getattr(step, "clip", False):
                x = layers.clipped(x, *getattr(step, "feature_range", (-1, 1)))
        elif type(step) in TRANSFORMERS:
            x = TRANSFORMERS[type(step)](step, x)
        else:
            raise Unsupported(f"it has a {type(step).__name__}")
    return x


def backward(steps: Sequence[Any], z: TracedValue) -> TracedValue:
    for step in reversed(steps):
        if type(step) in SCALERS:
            centre, factor, shift = SCALERS[type(step)](step)
            z = z.scaled(shift, 1 / factor, centre)
        elif type(step) is preprocessing.FunctionTransformer:
            z = layers.ELEMENTWISE[function_name(step, z.shape[1], inverse=True)](z)
        elif type(step) is preprocessing.PowerTransformer:
            z = _powers(step, backward([step._scaler] if step.standardize else [], z), _inverse_box_cox)
        elif type(step) is decomposition.PCA:
            z = (z * np.sqrt(step.explained_variance_) if step.whiten else z).dense(
                step.components_.T, step.mean_, False
            )
        else:
            raise Unsupported(f"its target goes through a {type(step).__name__}")
    return z


def offset_and_factor(scaler: Any, names: Sequence[str]) -> tuple[np.ndarray, np.ndarray]:
    """Those of a fitted scaler, in the order of `names` if it knows them."""
    try:
        tracer = Tracer(scaler.n_features_in_)
        steps = [step.operation for step in tracer.finish(forward(steps_of(scaler), tracer.input)).steps]
    except (AttributeError, Unsupported):
        steps = []
    if len(steps) != 1 or not isinstance(scale := steps[0], Scale):
        raise PellucidError(
            f"This {type(scaler).__name__} is not fitted, or does more than shift and scale. Give (offset, factor)."
        )
    known = list(getattr(scaler, "feature_names_in_", ()))
    order = [known.index(name) for name in names] if set(known) == set(names) else slice(None)
    offset, factor = torch.stack([scale.centre - scale.shift / scale.factor, 1 / scale.factor])[:, order].numpy()
    return offset, factor


def function_name(step: Any, width: int, inverse: bool = False) -> str:
    function, settings = (step.inverse_func, step.inv_kw_args) if inverse else (step.func, step.kw_args)
    if function is None:
        return "identity"
    sizes = np.geomspace(1e-12, 1e12, 49)
    probe = np.outer(
        np.concatenate([sizes, [0], -sizes[::2]]), 1 + np.arange(width) / width
    )  # lopsided, so centring shows
    refusal = Unsupported(f"it has a FunctionTransformer of {getattr(function, '__name__', 'a custom function')}")
    with np.errstate(all="ignore"):
        try:
            values = np.asarray(function(probe.copy(), **(settings or {})), dtype=np.float64)
        except Exception as error:
            raise refusal from error
        for name, known in FUNCTIONS.items():
            if values.shape == probe.shape and np.allclose(values, known(probe), 1e-12, 1e-15, equal_nan=True):
                return name
    raise refusal


def side_by_side(
    step: Any, x: TracedValue, depth: int = 0, ready: Mapping[str, TracedValue] | None = None
) -> TracedValue:
    """A ColumnTransformer or a FeatureUnion. `ready` has the results of parts that need not be traced."""
    by_column, parts = isinstance(step, compose.ColumnTransformer), []
    for name, transformer, *_ in step.transformers_ if by_column else step.transformer_list:
        columns = x[:, step._transformer_to_input_indices[name]] if by_column else x
        if transformer != "drop" and columns.shape[1]:
            part = (ready or {}).get(name) or forward(steps_of(transformer), columns, depth)
            weight = (step.transformer_weights or {}).get(name)
            parts.append(part if weight is None else part * weight)
    return joined(parts)


def _pca(step: Any, x: TracedValue) -> TracedValue:
    scores = (x - step.mean_).dense(step.components_, trained=False)
    return scores / np.sqrt(step.explained_variance_).clip(np.finfo(float).eps) if step.whiten else scores


def _polynomial(step: Any, x: TracedValue) -> TracedValue:
    """Each term is a product of as many columns as the degree, with ones to fill up."""
    limits.WIDTH.check(step.n_output_features_)
    x.tracer.numbers.spend(step.n_output_features_ * x.shape[1])
    padded, powers = joined([x, np.ones((1, 1))]), step.powers_
    counts = np.column_stack([powers, powers.sum(1).max() - powers.sum(1)])
    factors = np.array([np.repeat(np.arange(len(row)), row) for row in counts])
    return functools.reduce(operator.mul, (padded[:, columns] for columns in factors.T))


def _imputer(step: Any, x: TracedValue) -> TracedValue:
    """Rows with missing values are left out, so on the others there is nothing to fill."""
    if step.add_indicator or not pd.isna(step.missing_values):
        raise Unsupported(f"its {type(step).__name__} adds indicators, or replaces ordinary numbers")
    return x[:, np.isin(getattr(step, "feature_names_in_", _names(x)), step.get_feature_names_out())]


def _names(x: TracedValue) -> list[str]:
    return [f"x{index}" for index in range(x.shape[1])]


def _box_cox(x: TracedValue, power: float) -> TracedValue:
    return x.apply("log") if abs(power) < 1e-8 else (x**power - 1) / power


def _inverse_box_cox(z: TracedValue, power: float) -> TracedValue:
    return z.apply("exp") if abs(power) < 1e-8 else z.scaled(factor=power, shift=1.0) ** (1 / power)


def _powers(step: Any, x: TracedValue, curve: Callable[[TracedValue, float], TracedValue]) -> TracedValue:
    """Yeo-Johnson is Box-Cox of 1 + x above zero, and its mirror image below."""
    before, after = (1.0, 0.0) if curve is _box_cox else (0.0, 1.0)

    def transformed(column: TracedValue, power: float) -> TracedValue:
        if step.method == "box-cox":
            return curve(column, power)
        above, below = column.apply("relu"), column.apply("relu") - column
        return (curve(above + before, power) - after) - (curve(below + before, 2 - power) - after)

    return joined([transformed(x[:, [index]], power) for index, power in enumerate(step.lambdas_)])


def _centre_and_factor(centre: Any, spread: Any) -> tuple[Any, Any, Any]:
    return 0.0 if centre is None else centre, 1.0 if spread is None else 1 / np.asarray(spread, np.float64), 0.0


# The centre, factor and shift of each.
SCALERS: dict[type, Callable[[Any], tuple[Any, Any, Any]]] = {
    preprocessing.StandardScaler: lambda step: _centre_and_factor(step.mean_ if step.with_mean else None, step.scale_),
    preprocessing.RobustScaler: lambda step: _centre_and_factor(step.center_, step.scale_),
    preprocessing.MaxAbsScaler: lambda step: _centre_and_factor(None, step.scale_),
    preprocessing.MinMaxScaler: lambda step: (0.0, np.asarray(step.scale_, np.float64), step.min_),
}
TRANSFORMERS: dict[type, Callable[[Any, TracedValue], TracedValue]] = {
    preprocessing.FunctionTransformer: lambda step, x: layers.ELEMENTWISE[function_name(step, x.shape[1])](x),
    preprocessing.PolynomialFeatures: _polynomial,
    preprocessing.PowerTransformer: lambda step, x: forward(
        [step._scaler] if step.standardize else [], _powers(step, x, _box_cox)
    ),
    decomposition.PCA: _pca,
    decomposition.TruncatedSVD: lambda step, x: x.dense(step.components_, trained=False),
    impute.SimpleImputer: _imputer,
    impute.KNNImputer: _imputer,
}
