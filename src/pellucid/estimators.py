"""scikit-learn regressors: a network with intervals, and a formula with error bars."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from numbers import Integral, Real
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator, MultiOutputMixin, RegressorMixin
from sklearn.exceptions import NotFittedError
from sklearn.utils import check_random_state
from sklearn.utils.validation import check_array, check_consistent_length, check_is_fitted, validate_data

from pellucid.data.column_units import with_units
from pellucid.data.columns import Array, Positions, as_frame, as_numbers, default_names
from pellucid.data.dataset import FEWEST_ROWS, Dataset, assemble, dataset, require_varying_targets
from pellucid.data.labels import with_labels
from pellucid.data.selection import only
from pellucid.errors import PellucidError, require_choice
from pellucid.formulas.discovery import formula
from pellucid.formulas.formula import Formula, Formulas
from pellucid.formulas.limits import Tolerance
from pellucid.formulas.support import on_copies
from pellucid.formulas.taylor import taylor
from pellucid.kernels import smoother
from pellucid.network.fitting import fit
from pellucid.network.model import Model
from pellucid.numerics.devices import open_device
from pellucid.numerics.jobs import check_jobs


@dataclass(frozen=True, eq=False)
class _Rows:
    """The rows as given, and the same least-squares problem with repeats merged and in an order of its own.

    scikit-learn asks that neither the order of the rows, nor giving a row twice in place of weight 2, change a
    prediction. So training and search see `merged`. Error bars and kernels are for `given`.
    """

    given: Dataset
    merged: Dataset
    places: Positions  # of each given row among the merged

    @classmethod
    def of(cls, given: Dataset, weights: Array) -> Self:
        """`weights` are the user's own, whose sums are exact where they are whole."""
        keys: np.ndarray = np.zeros(len(given), np.uint64)
        for column in (*given.x.T, *given.y.T, *given.numbered.values()):
            keys = pd.util.hash_array(keys ^ (column + 0.0).view(np.uint64))  # + 0.0 unifies -0.0
        if given.groups is not None:
            keys = np.unique(keys, return_inverse=True)[1] * len(given) + given.groups
        _, firsts, places = np.unique(keys, return_index=True, return_inverse=True)
        totals = np.bincount(places, weights[given.kept])
        groups = None if given.groups is None else pd.factorize(given.groups[firsts])[0]  # numbered in the new order
        return cls(given, replace(given.take(firsts), weights=totals / totals.mean(), groups=groups), places)

    def network(self, **options: Any) -> Model:
        """Weights are scaled to a mean of one, so the same minimum has a larger decay on the rows as given."""
        growth = len(self.given) / len(self.merged)
        model = fit(self.merged, None, **options)
        members = (m if m.decay is None else replace(m, decay=m.decay * growth) for m in model.members)
        return replace(model, members=tuple(members), fingerprint=self.given.fingerprint())

    def restored(self, found: Formula | Formulas) -> Formula | Formulas:
        if isinstance(found, Formulas):
            return Formulas({name: self._on_given_rows(each) for name, each in found.items()})
        return self._on_given_rows(found)

    def _on_given_rows(self, found: Formula) -> Formula:
        data = self.given.output(self.given.outputs.index(found.target))
        return on_copies(found, data, self.merged.kept[self.places])


class _Regressor(MultiOutputMixin, RegressorMixin, BaseEstimator):
    random_state: Any
    n_jobs: int | None
    device: str | None = None

    def _rows(self, X: Any, y: Any, sample_weight: Any, groups: Any) -> _Rows:
        x, targets = validate_data(
            self, self._numbers(X), y, multi_output=True, y_numeric=True, dtype=np.float64,
            ensure_min_samples=FEWEST_ROWS,
        )  # fmt: skip
        self._flat = targets.ndim == 1
        open_device(self.device)
        check_jobs(self.n_jobs)
        weights = np.ones(len(x))
        if sample_weight is not None:
            sample_weight = weights * sample_weight if isinstance(sample_weight, Real) else sample_weight
            weights = check_array(sample_weight, ensure_2d=False, dtype=np.float64, input_name="sample_weight")
            check_consistent_length(x, weights)
            if weights.ndim != 1 or not weights.any():
                raise PellucidError("sample_weight must hold one weight for each row, and not all of them zero.")
        given = self._dataset(X, x, y, targets, None if sample_weight is None else weights, groups)
        return _Rows.of(given, weights)

    def _dataset(self, X: Any, x: Array, y: Any, targets: Array, weights: Array | None, groups: Any) -> Dataset:
        """`x` and `targets` hold the checked numbers. The user's `X` and `y` may give names and labels."""
        named = hasattr(y, "columns") or hasattr(y, "name")
        if not (named or hasattr(X, "columns")):  # a frame would take as long to make as a plain law takes to find
            columns = dict(zip(default_names("x", x.shape[1]), x.T, strict=True))
            outputs = default_names("y", targets.size // len(x))
            return assemble(columns, pd.DataFrame(targets, columns=outputs), weights, groups, (False, False), ())
        labels = X.index if isinstance(X, pd.DataFrame) else None
        frame = pd.DataFrame(x, labels, getattr(self, "feature_names_in_", None))
        return dataset(frame, y if named else targets, weights, groups)

    def _numbers(self, X: Any) -> Any:
        """What scikit-learn is to check."""
        return X

    def _points(self, X: Any) -> Array:
        check_is_fitted(self)
        return validate_data(self, self._numbers(X), reset=False, dtype=np.float64)

    def _shaped(self, values: Array) -> Array:
        return values if self._flat else values.reshape(len(values), -1)

    def _seed(self) -> int:
        state = self.random_state
        is_seed = isinstance(state, Integral) and int(state) >= 0
        return int(state if is_seed else check_random_state(state).randint(2**31 - 1))


class NetworkRegressor(_Regressor):
    """`pellucid.fit` as a scikit-learn regressor. The parameters are those of `fit`; `random_state` is its seed.

    After fitting, `model_` is the network, and `smoother_` has its kernels, degrees of freedom and influence.
    """

    def __init__(
        self,
        hidden: Sequence[int] | None = None,
        *,
        activation: str = "tanh",
        weight_decay: float | None = None,
        shortcut: bool = False,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str | None = None,
    ) -> None:
        self.hidden = hidden
        self.activation = activation
        self.weight_decay = weight_decay
        self.shortcut = shortcut
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "_training")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`sample_weight` holds relative precisions. Rows that share a label in `groups` are left out together."""
        rows = self._rows(X, y, sample_weight, groups)
        self.model_ = rows.network(
            hidden=self.hidden,
            activation=self.activation,
            weight_decay=self.weight_decay,
            shortcut=self.shortcut,
            seed=self._seed(),
            n_jobs=self.n_jobs,
            device=self.device,
        )
        self._training = _Training(self.model_, rows.given)
        return self

    def predict(self, X: Any) -> Array:
        """The prediction at each row, shaped as `y` was."""
        x = self._points(X)
        return self._shaped(self.model_.predict(x))

    def predict_interval(self, X: Any, level: float = 0.95, kind: str = "measurement") -> tuple[Array, Array]:
        """Lower and upper bounds for a new measurement at each row, or with kind="mean" for the true curve."""
        x = self._points(X)
        lower, upper = self.smoother_.interval(x, level, kind)
        return self._shaped(lower), self._shaped(upper)

    @property
    def smoother_(self) -> Any:
        check_is_fitted(self)
        return self._training.smoother(self.device)


@dataclass(eq=False)
class _Training:
    """Makes the smoother when it is first wanted, which in a grid search is never. Pickles leave it out."""

    model: Model
    data: Dataset
    made: Any = None

    def smoother(self, device: str | None) -> Any:
        if self.made is None:
            self.made = smoother(self.model, self.data, rows="training", device=device)
        return self.made

    def __reduce__(self) -> tuple[type, tuple[Model, Dataset]]:
        return _Training, (self.model, self.data)


class FormulaRegressor(_Regressor):
    """Predicts with a formula. A network guides the search, unless the rows alone show the law at once.

    form:   Your own, such as "V*x/(K + x)", whose constants are then fitted with no network or search. It takes
            `start` and `bounds`. If it calls f, g or h, those are searched for.
    units, shape, by, inputs: What you know, as in `formula`. A frame's text columns are taken as labels.
    method: "search" for `pellucid.formula`, which takes `functions`, `max_size`, `effort`, `tolerance` and `smooth`;
            or "polynomial" for `pellucid.taylor`, which takes `order`.
    hidden: The layers of the network, as in `fit`. If they are given, the network always guides.

    After fitting, `formula_` is the Formula, and `model_` the network, or None with a `form`.
    """

    def __init__(
        self,
        form: str | None = None,
        *,
        method: str = "search",
        functions: Sequence[str] | None = None,
        max_size: int | None = None,
        effort: float = 1.0,
        order: int | None = None,
        start: Mapping[str, float] | None = None,
        bounds: Mapping[str, tuple[float | None, float | None]] | None = None,
        units: Mapping[str, str] | None = None,
        shape: Mapping[str, Any] | None = None,
        by: str | Sequence[str] | None = None,
        inputs: Sequence[str] | None = None,
        tolerance: Tolerance | None = None,
        smooth: bool = False,
        hidden: Sequence[int] | None = None,
        random_state: Any = 0,
        n_jobs: int | None = None,
        device: str | None = None,
    ) -> None:
        self.form = form
        self.method = method
        self.functions = functions
        self.max_size = max_size
        self.effort = effort
        self.order = order
        self.start = start
        self.bounds = bounds
        self.units = units
        self.shape = shape
        self.by = by
        self.inputs = inputs
        self.tolerance = tolerance
        self.smooth = smooth
        self.hidden = hidden
        self.random_state = random_state
        self.n_jobs = n_jobs
        self.device = device

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "formula_")

    def fit(self, X: Any, y: Any, sample_weight: Any = None, groups: Any = None) -> Self:
        """`sample_weight` holds relative precisions. Rows that share a label in `groups` may share their errors."""
        require_choice("method", self.method, ("search", "polynomial"))
        for stale in ("formula_", "model_", "_for_network"):
            self.__dict__.pop(stale, None)
        searching = [name for name in ("shape", "by", "tolerance") if getattr(self, name) is not None]
        if searching and self.method == "polynomial" and self.form is None:
            raise PellucidError(f"A polynomial takes no {searching[0]}. Leave it out, or use method='search'.")
        self._text = _text_columns(X)
        self._by_name = bool(self._text) or any(each is not None for each in (self.form, self.by, self.inputs))
        rows, seed = self._rows(X, y, sample_weight, groups), self._seed()
        if self.form is not None:
            self.model_, self.formula_ = None, self._fit_form(self.form, X, rows.given, seed)
            return self
        require_varying_targets(rows.given)
        self._for_network = rows, self.hidden, seed
        self.formula_ = rows.restored(self._found(rows.merged, seed))
        return self

    @cached_property
    def model_(self) -> Model | None:
        """Fitted on first use."""
        if not hasattr(self, "_for_network"):
            raise NotFittedError("This FormulaRegressor has no network yet. Call fit first.")
        rows, hidden, seed = self._for_network
        return rows.network(hidden=hidden, seed=seed, n_jobs=self.n_jobs, device=self.device)

    def predict(self, X: Any) -> Array:
        """The prediction at each row, shaped as `y` was."""
        x = self._points(X)
        return self._shaped(self.formula_.predict(x))

    def predict_interval(self, X: Any, level: float = 0.95, kind: str = "measurement") -> tuple[Array, Array]:
        """Lower and upper bounds for a new measurement at each row, or with kind="mean" for the curve itself."""
        x = self._points(X)
        lower, upper = self.formula_.interval(x, level, kind)
        return self._shaped(lower), self._shaped(upper)

    def _numbers(self, X: Any) -> Any:
        if not (self._text and hasattr(X, "columns")):
            return X
        frame = as_frame(X, "x")[0]
        return frame.assign(**{name: np.where(frame[name].isna(), np.nan, 0.0) for name in self._text if name in frame})

    def _frame(self, X: Any, x: Array) -> pd.DataFrame:
        """The checked numbers under their names, with the labels back in their places."""
        names = getattr(self, "feature_names_in_", default_names("x", x.shape[1]))
        frame = pd.DataFrame(x, X.index if isinstance(X, pd.DataFrame) else None, names)
        if self._text and not hasattr(X, "columns"):
            raise PellucidError(f"The input {self._text[0]!r} holds text. Give the rows as a frame, as in fit.")
        return frame.assign(**{name: as_frame(X, "x")[0][name].to_numpy() for name in self._text})

    def _dataset(self, X: Any, x: Array, y: Any, targets: Array, weights: Array | None, groups: Any) -> Dataset:
        if not self._by_name:
            return super()._dataset(X, x, y, targets, weights, groups)
        y = y if hasattr(y, "columns") or hasattr(y, "name") else targets
        frame = only(self._frame(X, x), self.inputs, self.by)
        if self.form is not None:  # which chooses its own columns and labels, once the rows are settled
            return dataset(self._numbers(frame), y, weights, groups)
        return with_labels(frame, self.by, lambda rest: dataset(rest, y, weights, groups), False)

    def _points(self, X: Any) -> Any:
        """With names, where the formula does not take the columns just as they come."""
        x = super()._points(X)
        return self._frame(X, x) if self._by_name else x

    def _fit_form(self, form: str, X: Any, data: Dataset, seed: int) -> Formula | Formulas:
        x = self._frame(X, check_array(self._numbers(X), dtype=np.float64)).iloc[data.kept].set_axis(data.labels)
        x.attrs["units"] = data.units
        rows = {"sample_weight": data.weights, "groups": data.groups}
        y = pd.DataFrame(data.y, data.labels, data.outputs)
        return self._formula(None, x, y, form=form, by=self.by, inputs=self.inputs, seed=seed, **rows)

    def _found(self, data: Dataset, seed: int) -> Formula | Formulas:
        if self.method == "polynomial":
            return taylor(self.model_, with_units(data, self.units), order=self.order, seed=seed)
        return self._formula(None if self.hidden is None else self.model_, data, seed=seed)

    def _formula(self, model: Model | None, X: Any, y: Any = None, **options: Any) -> Formula | Formulas:
        return formula(
            model, X, y, start=self.start, bounds=self.bounds, units=self.units, shape=self.shape,
            tolerance=self.tolerance, functions=self.functions, smooth=self.smooth, max_size=self.max_size,
            effort=self.effort, n_jobs=self.n_jobs, device=self.device, **options,
        )  # fmt: skip


def _text_columns(X: Any) -> list[str]:
    if not hasattr(X, "columns") or not all(isinstance(name, str) for name in X.columns):
        return []
    frame = as_frame(X, "x")[0]
    return [name for name in frame if as_numbers(frame[name]) is None]
