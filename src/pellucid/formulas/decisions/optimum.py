"""The best setting of a formula's inputs among combinations like the rows', and how well the rows locate it.

The interval for the place holds the best settings of formulas with constants drawn from their error distribution.
"""

import warnings
from collections.abc import Callable
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pellucid.data.columns import Array
from pellucid.display import quoted
from pellucid.errors import RangeWarning, require_choice
from pellucid.expressions.evaluation import differentiate, evaluate
from pellucid.formulas.bands import Curve
from pellucid.formulas.decisions.coverage import used_by
from pellucid.formulas.decisions.feasible import Feasible, Law, band_of, by_column, columns_of
from pellucid.numerics.noise import check_interval
from pellucid.numerics.scores import rms

POINTS, CLIMBERS, STARTS = 6000, 64, 150  # tried; climbed from for the best; and offered to each drawn formula
DRAWS, RIVAL_DRAWS = 1500, 300
NUDGE = 1e-3  # of an input's range: the step that shows whether the best lies on an edge

Height = Callable[[Array], Array]


def optimum(law: Law, goal: str, at: Any, level: float) -> pd.DataFrame:
    require_choice("goal", goal, ("max", "min"))
    check_interval(level, "mean")
    settings, sign, rng = Feasible(law, by_column(law, at)), 1 if goal == "max" else -1, np.random.default_rng(0)
    cloud, band = settings.points(POINTS, rng), band_of(law)

    def height(x: Array) -> Array:
        return sign * law.form.values(x, law.inputs)

    with np.errstate(all="ignore"):
        climbed = _climbed(height, cloud[np.argsort(-height(cloud))[:CLIMBERS]], cloud, settings, rng)
        best = _polished(height, climbed[[height(climbed).argmax()]], settings)
        edges, limited = _edges(height, best, settings)
        others = np.delete(np.arange(len(law.inputs)), settings.places)
        cloud = np.vstack([best, cloud[(cloud[:, others] == best[:, others]).all(1)]])  # with the best's labels
        ends = np.full((2, len(law.inputs)), np.nan)
        for curve in (band.own, *band.rivals) if band else ():
            drawn = Drawn.of(curve, law.inputs, DRAWS if curve.form is law.form else RIVAL_DRAWS, cloud, rng)
            low, high = np.quantile(drawn.best(sign, cloud, settings, rng), [(1 - level) / 2, (1 + level) / 2], axis=0)
            ends = np.array([np.fmin(ends[0], np.fmin(low, best[0])), np.fmax(ends[1], np.fmax(high, best[0]))])

    rows: dict[str, tuple[Any, float, float, bool]] = {}
    for column in columns_of(used_by([law.form], law.inputs)):
        if len(settings.choices.get(column, ())) > 1:
            rows[column] = settings.table(best)[column][0], np.nan, np.nan, False
        elif column not in settings.choices:
            place = settings.places.index(index := law.inputs.index(column))
            if settings.stated[0, place] < settings.stated[1, place]:
                rows[column] = best[0, index], ends[0, index], ends[1, index], bool(edges[place])
    if open_ := [name for name in rows if rows[name][3] and not limited[settings.places.index(law.inputs.index(name))]]:
        said = f"The best {law.target!r} lies on the edge of the rows in {quoted(open_)}, and may be better beyond it."
        warnings.warn(said, RangeWarning, stacklevel=3)
    lower, upper = np.ravel(band.bounds(best, law.inputs, level, "mean")) if band else (np.nan, np.nan)
    rows[law.target] = sign * height(best)[0], lower, upper, any(row[3] for row in rows.values())
    return pd.DataFrame(list(rows.values()), list(rows), ["value", "lower", "upper", "edge"])


@dataclass(frozen=True, eq=False)
class Drawn:
    """Many formulas at once, each with its own shift of the constants and, in `values`, its own point."""

    curve: Curve
    inputs: tuple[str, ...]
    shifts: Array  # (draws, constants)
    probes: Array  # (draws, inputs)

    @classmethod
    def of(cls, curve: Curve, inputs: tuple[str, ...], count: int, cloud: Array, rng: np.random.Generator) -> "Drawn":
        bars = curve.bars
        scales = np.sqrt(bars.freedom / rng.chisquare(bars.freedom, (count // 2, 1)))  # for Student's t
        shifts = np.nan_to_num(scales * rng.normal(size=(count // 2, bars.root.shape[0])) @ bars.root)
        return cls(curve, inputs, np.vstack([shifts, -shifts]), cloud[rng.integers(len(cloud), size=2 * len(shifts))])

    def best(self, sign: int, cloud: Array, settings: Feasible, rng: np.random.Generator) -> Array:
        """Each one's best point. The first of `cloud` is the best for the fitted constants."""
        starts = np.vstack([cloud[:1], cloud[rng.permutation(len(cloud))[:STARTS]]])
        values, slopes = self.curve.form.linearise(starts, self.inputs)
        chosen = np.nan_to_num(sign * (values[:, None] + slopes @ self.shifts.T), nan=-np.inf).argmax(0)
        return _climbed(lambda x: sign * self._values(x, self._is_straight), starts[chosen], cloud, settings, rng)

    @cached_property
    def _is_straight(self) -> bool:
        """Whether shifted constants give curves as near to the fitted one as the band says.

        They do not where constants trade off along a bend, and the formulas are then taken on their tangent plane.
        """
        fitted = self.curve.form.values(self.probes, self.inputs)
        exact, tangent = (self._values(self.probes, each) - fitted for each in (True, False))
        return bool(np.isfinite(exact).all() and rms(exact) < 1.5 * rms(tangent))

    def _values(self, x: Array, exact: bool) -> Array:
        form, known = self.curve.form, self.curve.form.known(x, self.inputs)
        if exact:
            moved = {name: known[name] + shift for name, shift in self._by_symbol.items()}
            return evaluate(form.expression, known | moved, len(x))
        values, slopes = differentiate(form.expression, known, len(x), form.symbols)
        return values + sum(
            np.nan_to_num(slope) * self._by_symbol[n] for n, slope in zip(form.symbols, slopes.T, strict=True)
        )

    @cached_property
    def _by_symbol(self) -> dict[str, Array]:
        """For the labels that all the points have."""
        form, places = self.curve.form, {key: place for place, key in enumerate(self.curve.form.constants)}
        codes = {name: labels.codes(self.probes[:1], self.inputs)[0] for name, labels in form.labelled.items()}
        return {name: self.shifts[:, places[form.keys(name)[codes.get(name, 0)]]] for name in form.symbols}


def _climbed(height: Height, x: Array, cloud: Array, settings: Feasible, rng: np.random.Generator) -> Array:
    """Each point takes random steps, of every size, and keeps those that lead up. Kinks and jumps do not stop it.

    A step is the difference of two other points, so it follows the region's shape, its faces and any ridge.
    """
    x, places, count = x.copy(), settings.places, len(x)
    (low, high), heights = settings.limits(x), np.nan_to_num(height(x), nan=-np.inf)
    free = int((low < high).any(0).sum())
    for step in range(60 * (free + 1) if free else 0):
        source = x if step % 2 else cloud
        first, second = source[rng.integers(len(source), size=(2, count))][..., places]
        moves = (first - second) * 10 ** rng.uniform(-1.5 if step % 2 else -4, 0, (count, 1))
        if step % 6 == 0:
            moves *= np.arange(len(places)) == rng.integers(len(places), size=(count, 1))
        trial = x.copy()
        trial[:, places] = np.clip(x[:, places] + moves, low, high)
        reached = height(trial)
        better = reached >= heights  # on a plateau it wanders, and so shows how wide that is
        if settings.envelope:
            better[better] = settings.envelope.contains(trial[better][:, places])
        x[better], heights[better] = trial[better], reached[better]
    return x


def _polished(height: Height, best: Array, settings: Feasible) -> Array:
    """To full precision, where the formula is smooth."""
    from scipy.optimize import minimize  # a fifth of a second, which most runs are spared

    (low,), (high,) = settings.limits(best)
    if not (free := low < high).any():
        return best
    places, low, high, envelope = np.array(settings.places)[free], low[free], high[free], settings.envelope

    def point(shares: Array) -> Array:
        x = best.copy()
        x[0, places] = np.clip(low * (1 - shares) + high * shares, low, high)
        return x

    top = height(best)[0]
    size = np.nanmax([abs(height(point(np.full(len(low), share)))[0] - top) for share in (0, 0.5, 1)] + [1e-300])
    inside = {"type": "ineq", "fun": lambda shares: envelope and envelope.margins(point(shares)[:, settings.places])[0]}
    found = minimize(
        lambda shares: (top - height(point(shares))[0]) / size, (best[0, places] - low) / (high - low),
        method="SLSQP", jac="3-point", bounds=[(0, 1)] * len(low), constraints=[inside] if envelope else (), tol=1e-15,
    )  # fmt: skip
    polished = point(np.where(np.abs(found.x - found.x.round()) < 1e-9, found.x.round(), found.x))
    return polished if settings.contains(polished)[0] and height(polished)[0] >= top else best


def _edges(height: Height, best: Array, settings: Feasible) -> tuple[Any, Any]:
    """For each input: whether a step that would improve on the best is barred, and whether by the user's limit."""
    count, law = len(settings.places), settings.law
    steps = NUDGE * np.diag([np.ptp(law.ranges[law.inputs[place]]) for place in settings.places])
    x = np.repeat(best, 2 * count, axis=0)
    x[:, settings.places] += np.vstack([steps, -steps])
    barred = ~(height(x) <= height(best)) & ~settings.contains(x, off_the_flat=True)
    stated = ((x[:, settings.places] < settings.stated[0]) | (x[:, settings.places] > settings.stated[1])).any(1)
    return barred.reshape(2, count).any(0), (barred & stated).reshape(2, count).any(0)
