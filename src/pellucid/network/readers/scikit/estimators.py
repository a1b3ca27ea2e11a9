"""A fitted MLPRegressor, inside whatever pipelines, searches and target transforms wrap it."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from sklearn.base import is_classifier
from sklearn.compose import ColumnTransformer, TransformedTargetRegressor
from sklearn.multioutput import MultiOutputRegressor
from sklearn.neural_network import MLPRegressor
from sklearn.preprocessing import FunctionTransformer

from pellucid.errors import PellucidError
from pellucid.network.links import IDENTITY, LINKS, Link
from pellucid.network.model import Model
from pellucid.network.readers import layers, limits
from pellucid.network.readers.comparison import probes, require_agreement
from pellucid.network.readers.errors import NotANetwork
from pellucid.network.readers.scikit.columns import as_table, chosen_columns
from pellucid.network.readers.scikit.transformers import backward, forward, function_name, require_fitted, steps_of
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported, joined

LINK_OF_INVERSE = {"exp": LINKS["log"], "exp10": LINKS["log10"], "expm1": LINKS["log1p"]}


def read_estimator(estimator: Any) -> Model:
    name = type(estimator).__name__
    if not hasattr(estimator, "predict") or (hasattr(estimator, "__sklearn_tags__") and is_classifier(estimator)):
        raise PellucidError(f"This {name} is not a regressor, and pellucid opens only those. Give an MLPRegressor.")
    try:
        _require_network(estimator, 0)
        first = _first_step(estimator)
        names = tuple(map(str, getattr(first, "feature_names_in_", ())))
        by_column = names and type(first) is ColumnTransformer
        inputs, x = chosen_columns(first) if by_column else (names, Tracer(first.n_features_in_).input)
        output, link = _predicted(estimator, x, done=first if by_column else None)
        graph = x.tracer.finish(output)
        model = Model.of(graph, links=(link,) * graph.widths[-1], **({"inputs": inputs} if names else {}))
        if by_column:
            require_agreement(model.predict, estimator.predict, [as_table(first, inputs, x) for x in probes(graph)])
        else:
            framed = partial(pd.DataFrame, columns=names) if names else np.copy
            require_agreement(model.evaluate, lambda x: estimator.predict(framed(x)), probes(graph))
    except Unsupported as refusal:
        raise NotANetwork(
            f"This {name} cannot be opened as a network: {refusal}. Give an MLPRegressor with plain scalers, "
            "transform the table yourself and give the network alone, or leave out the model so that one is fitted."
        ) from refusal
    return model


def _inner(estimator: Any) -> list[Any]:
    """The fitted regressors that this one wraps."""
    if (steps := steps_of(estimator)) != [estimator]:
        return steps[-1:]
    if hasattr(estimator, "best_params_") or hasattr(estimator, "cv_results_"):
        if not hasattr(estimator, "best_estimator_"):
            raise PellucidError("This search kept no model. Fit it with refit=True.")
        return [estimator.best_estimator_]
    if type(estimator) is TransformedTargetRegressor:
        return [estimator.regressor_]
    return estimator.estimators_ if type(estimator) is MultiOutputRegressor else []


def _require_network(estimator: Any, depth: int) -> None:
    limits.NESTING.check(depth)
    if hasattr(estimator, "__sklearn_tags__") and any(
        hasattr(estimator, part) for part in ("hidden_layer_sizes", "regressor", "estimator")
    ):
        require_fitted(estimator)
    if inner := _inner(estimator):
        _require_network(inner[0], depth + 1)
    elif getattr(type(estimator), "predict", None) is not MLPRegressor.predict:
        raise Unsupported(f"{type(estimator).__name__} is not an MLPRegressor")


def _first_step(estimator: Any) -> Any:
    """The step that saw the user's columns."""
    steps = steps_of(estimator)
    if len(steps) > 1 and not hasattr(steps[0], "n_features_in_"):  # it needs no fitting, or will be refused
        later = _first_step(next(step for step in steps if hasattr(step, "n_features_in_") or step is steps[-1]))
        if type(later) is ColumnTransformer:
            raise Unsupported(f"it has a {type(steps[0]).__name__} before its ColumnTransformer")
        return later
    if len(steps) > 1 or type(estimator) is MultiOutputRegressor:
        return steps[0]
    return _first_step(inner[0]) if (inner := _inner(estimator)) else estimator


def _predicted(estimator: Any, x: TracedValue, done: Any = None) -> tuple[TracedValue, Link]:
    """The prediction on the scale of its link. `x` has already been through the step `done`."""
    x.tracer.operations.spend()
    inner = _inner(estimator)
    if type(estimator) is MultiOutputRegressor:
        parts = [_predicted(part, x) for part in inner]
        if len({link for _, link in parts}) > 1:
            raise Unsupported("its outputs are transformed differently")
        return joined([part for part, _ in parts]), parts[0][1]
    if type(estimator) is TransformedTargetRegressor:
        z, link = _predicted(inner[0], x, done)
        z = z if link.log_base is None else (z * link.log_base).apply("exp") - link.shift
        steps = steps_of(estimator.transformer_)
        outermost = steps and type(steps[0]) is FunctionTransformer and function_name(steps[0], z.shape[1], True)
        link = LINK_OF_INVERSE.get(str(outermost), IDENTITY)
        return backward(steps if link == IDENTITY else steps[1:], z), link
    if inner:
        return _predicted(inner[0], forward([step for step in steps_of(estimator)[:-1] if step is not done], x), done)
    names = [estimator.activation] * (len(estimator.coefs_) - 1) + [estimator.out_activation_]
    for weight, bias, name in zip(estimator.coefs_, estimator.intercepts_, names, strict=True):
        x = layers.ELEMENTWISE[name](x.dense(weight.T, bias))
    return x, IDENTITY
