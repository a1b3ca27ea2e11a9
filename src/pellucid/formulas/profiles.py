"""Intervals for a form's constants from the profile of the sum of squares (Bates and Watts, 1988).

A constant is moved, and the others are refitted, until the fit has worsened by as much as it would at the end of the
usual interval if the form were linear. So a sandwich estimate sets the width, and the profile sets the shape.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cache

import numpy as np
from scipy import sparse

from pellucid.data.columns import Array
from pellucid.formulas.breakpoints import Gaps, in_switches
from pellucid.formulas.constants import Problem, linear_constants, refit
from pellucid.formulas.each_label import each_label
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.form import Form
from pellucid.formulas.uncertainty import Design, ErrorBars, column_lengths
from pellucid.numerics.noise import t_quantile

LEVEL, NORMAL = 0.95, 1.959964
JUMP = -2 * math.log(1 - math.sqrt(LEVEL))  # the likelihood ratio of a threshold is no χ² (Hansen, 2000)
MOST_PROFILED = 40  # constants; with more, those that differ by label keep the usual interval
CLOSE = 0.01  # of an interval's half width


@dataclass(frozen=True, eq=False)
class Profiled:
    limits: Array  # (constants, 2)
    bars: ErrorBars  # with a standard error for each jump, from the width of its interval
    shifted: tuple[Form, ...] = ()  # with each jump at each end of its interval


def usual_limits(form: Form, bars: ErrorBars, determined: np.ndarray) -> Array:
    """The value give or take so many standard errors, within its bounds. Shape (constants, 2)."""
    stderr = column_lengths(bars.root)
    reach = t_quantile(LEVEL, bars.freedom) * np.where(determined | np.isnan(stderr), stderr, np.inf)
    values = np.array(list(form.constants.values()))
    return np.clip([values - reach, values + reach], *form.bounds(list(form.constants))).T


@np.errstate(all="ignore")
def profiled(fit: FormulaFit, bars: ErrorBars) -> Profiled:
    """Of an approximation, whose constants mean nothing, only the jumps are profiled."""
    form, problem, design = fit.finding.form, fit.problem, fit.design
    if fit.jumps and fit.has_error_bars and not design.rank:  # it has no other constants
        bars = ErrorBars(np.zeros((0, len(form.constants))), design.freedom, "profile")
    names, limits = list(form.constants), usual_limits(form, bars, design.determined)
    if fit.task.source != "data" or np.isnan(limits).any():
        return Profiled(limits, bars)
    values, t = np.array(list(form.constants.values())), t_quantile(LEVEL, bars.freedom)
    reaches = t * column_lengths(bars.root)
    allowances = np.square(reaches / design.unit_errors / problem.size)
    straight = len(linear_constants(form)) == len(names) and np.isinf(form.bounds(names)).all()
    if not (straight or fit.exact or fit.finding.approximate):
        for place, name in enumerate(names):
            wanted = name in form.symbols or len(names) <= MOST_PROFILED
            if wanted and design.determined[place] and 0 < allowances[place] < np.inf:
                profile = Profile(form, problem, name, _trace(design, place), allowances[place], fit.jumps)
                limits[place] = profile.end(-reaches[place]), profile.end(reaches[place])
    if not fit.jumps:
        return Profiled(limits, bars)

    usual = np.median(allowances[np.isfinite(allowances)]) if np.isfinite(allowances).any() else 0
    allowance = max(usual, (t * problem.noise(form, design.freedom - len(fit.jumps)) / problem.size) ** 2)
    below, above = (limits - values[:, None]).T
    places, shifts, shifted = {name: place for place, name in enumerate(names)}, [], []
    for keys, own, rows, name in _jumps(fit):
        scale = (rows.size / problem.size) ** 2 * rows.weights.mean()  # of its sum of squares to the whole one's
        low, high, inside = _jump_profile(own, rows, name, allowance * JUMP / NORMAL**2 / scale + 1e-24)
        at = [places[key] for key in keys]
        jump = at[list(own.constants).index(name)]
        for rise, other in inside:  # the other constants may be anywhere that some place of the jump allows
            if (share := 1 - rise * scale / (allowance + 1e-24)) > 0:
                centre = np.array(list(other.constants.values()))
                limits[at, 0] = np.fmin(limits[at, 0], centre + below[at] * math.sqrt(min(share, 1)))
                limits[at, 1] = np.fmax(limits[at, 1], centre + above[at] * math.sqrt(min(share, 1)))
        limits[jump] = low, high
        first, last = (np.array(list(inside[end][1].constants.values())) for end in (0, -1))
        shifts.append(sparse.csr_array(((last - first) / 2 / t, ([0] * len(at), at)), (1, len(names))))
        shifted += [(keys, first), (keys, last)] if not form.is_sparse else []
    root = sparse.vstack([sparse.csr_array(bars.root), *shifts], format="csr")
    return Profiled(
        np.clip(limits.T, *form.bounds(names)).T,
        replace(bars, root=root if form.is_sparse else root.toarray()),
        tuple(form.with_values(*each) for each in shifted),
    )


@dataclass(frozen=True, eq=False)
class Profile:
    """Of a constant that has a slope."""

    form: Form
    problem: Problem
    name: str
    trace: Array  # how each constant moves with this one, near the minimum
    allowance: float  # the rise in the sum of squares at the interval's ends
    held: Sequence[str]

    def end(self, reach: float) -> float:
        """On the side of `reach`, the usual half width. It is the bound, or infinite, if the fit never gets so bad."""
        form, keys, value = self.form, list(self.form.constants), self.form.constants[self.name]
        bound = form.parameter(self.name).high if reach > 0 else form.parameter(self.name).low
        room, least = (bound - value) / reach, _cost(form, self.problem)
        near, height, point, trace = 0.0, 0.0, np.array(list(form.constants.values())), self.trace * reach
        far, far_height, distance = math.inf, math.inf, min(1.0, room)
        zero = -0.98 * value / reach

        def height_of(trial: Form) -> float:
            """0 at the minimum and 1 at the end. For a linear form it equals the distance."""
            return math.sqrt(max(_cost(trial, self.problem) - least, 0) / self.allowance)

        for step in range(40 if room > 0 else 0):
            place = np.array([value + distance * reach])
            starts = (np.clip(point + share * (distance - near) * trace, *form.bounds(keys)) for share in (1, 0))
            trial = min(
                (form.with_values(keys, each).with_values([self.name], place) for each in starts), key=height_of
            )
            if step or abs(height_of(trial) - distance) > CLOSE / 2 or in_switches(form):
                if near < 0.99 * zero < zero < distance:  # a pole often lies near zero, and must not be stepped over
                    distance = zero
                    continue
                trial = refit(trial, self.problem, 30, 1e-3 * self.allowance / least, [self.name, *self.held])
            if abs((reached := height_of(trial)) - 1) < CLOSE / (2 if step else 1):
                return value + distance * reach
            if reached > 1:
                far, far_height = distance, reached
            elif distance >= room or (far == math.inf and distance > 1e3 and reached - height < 1e-3):
                return bound
            else:
                moved = np.array(list(trial.constants.values()))
                near, height, point, trace = distance, reached, moved, (moved - point) / (distance - near)
            if far == math.inf:
                distance = min(near * min(max(height**-1.5 if height > 0.1 else 4, 1.02), 4) ** (1 + step / 3), room)
            elif far - near < 1e-3 * min(far, abs(value / reach + far)):
                break
            else:
                distance = near + (far - near) * min(max((1 - height) / (far_height - height), 0.15), 0.85)
        return bound if far == math.inf else value + far * reach


def _trace(design: Design, place: int) -> Array:
    """A column of the covariance, over its variance."""
    column = design.to_constants[:, [place]]
    column = (column.toarray() if sparse.issparse(column) else column)[:, 0] / design.unit_errors[place]
    return column @ design.to_constants / design.unit_errors[place]


def _jumps(fit: FormulaFit) -> Iterator[tuple[list[str], Form, Problem, str]]:
    """Each jump in a form and on rows of its own, with the names that this form's constants have in the whole."""
    form, jumps = fit.finding.form, set(fit.jumps)
    yield from ((list(form.constants), form, fit.problem, name) for name in fit.jumps if name in form.symbols)
    for labels in dict.fromkeys(form.labelled.values()):
        for label in each_label(form, fit.problem, labels):
            names = (name for name, key in zip(label.form.constants, label.keys, strict=True) if key in jumps)
            yield from ((label.keys, label.form, label.problem, name) for name in names)


def _jump_profile(
    form: Form, problem: Problem, name: str, allowance: float
) -> tuple[float, float, list[tuple[float, Form]]]:
    """The interval's ends, and in order the fits within it, each with its rise in the sum of squares.

    The profile is a ragged staircase, so the interval runs to the last step on each side that is low enough.
    """
    gaps, least = Gaps.of(form, problem, name), _cost(form, problem)
    if not len(gaps):
        return -math.inf, math.inf, [(0.0, form)]

    @cache
    def at(place: float) -> tuple[float, Form]:
        fitted = refit(form.with_values([name], np.array([place])), problem, 10, 1e-4, [name])
        return _cost(fitted, problem) - least, fitted

    own = int(np.clip(np.searchsorted(gaps.edges, form.constants[name]) - 1, 0, len(gaps) - 1))
    inside = {own}
    for side, room in ((-1, own), (1, len(gaps) - 1 - own)):
        offset, last, beyond, hopeless = 0, 0, 0, 0
        while offset < room and hopeless < 3:
            offset = min(offset + 1 + offset // 8, room)
            rise = at(gaps.middle(own + side * offset))[0]
            hopeless = hopeless + 1 if rise > 4 * allowance else 0
            if rise <= allowance:
                last, beyond = offset, min(offset + offset // 8, room)
                inside.add(own + side * last)
        inside.add(own + side * beyond)  # those that were stepped over have not been ruled out
    first, last = min(inside), max(inside)
    low, high = float(gaps.edges[first]), float(gaps.edges[last + 1])
    places = [low + (gaps.middle(first) - low) / 100, *map(gaps.middle, sorted(inside))]
    fits = [at(place) for place in [*places, high - (high - gaps.middle(last)) / 100]]
    # If the fit is as good with no row at all on one side, the rows do not show that there is a jump.
    open_ends = [at(place)[0] <= allowance for place in gaps.outside]
    return -math.inf if open_ends[0] else low, math.inf if open_ends[1] else high, fits


def _cost(form: Form, problem: Problem) -> float:
    residuals = problem.linearise(form, ())[0]
    return float(np.nan_to_num(residuals @ residuals, nan=np.inf, posinf=np.inf))
