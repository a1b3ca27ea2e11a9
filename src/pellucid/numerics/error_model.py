"""How rows scatter about their mean: evenly or in proportion to it, with heavy tails, with slips, or censored.

The model is chosen by likelihood. It then turns any fit into weighted least squares on working targets, so that the
mean is estimated whatever the shape of the noise (quasi-likelihood; Wedderburn, 1974).
"""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from numpy.typing import NDArray
from scipy import special

from pellucid.data.columns import Array, Positions

Mask = NDArray[np.bool_]

HEAVY_FREEDOM = 4.0  # of Student's t, for heavy tails
SLIPS_EXPECTED, MOST_SLIPS = 0.02, 0.1  # in a table, before it is seen; and as a share of its rows
SLIP_RANGE = 20.0  # a slip is as likely in any of this many factors of e, counting both signs
FEATURE_COST, WORTH_WEIGHTING = 2.0, 0.05  # nats that each departure from even noise must gain, and more for each row
ROUNDING = 1e-10  # relative differences below this are no noise
SMALLEST = 1e-120  # of the largest target: the squared weight of a smaller one would leave float64


@dataclass(frozen=True, eq=False)
class Observations:
    y: Array
    weights: Array  # the user's precisions
    censoring: NDArray[np.int8] | None = None  # -1 where the true value is below `y`, and 1 where it is above

    def take(self, rows: Positions | Mask) -> "Observations":
        return Observations(self.y[rows], self.weights[rows], None if self.censoring is None else self.censoring[rows])

    @property
    def uncensored(self) -> Mask:
        return np.ones(len(self.y), bool) if self.censoring is None else self.censoring == 0


@dataclass(frozen=True, eq=False)
class Working:
    """The least-squares problem whose solution is the next step towards the likeliest fit."""

    targets: Array
    weights: Array  # precisions with a mean of 1, and 0 for a slip
    inflation: float = 1.0  # of standard errors, for weights that depend on the residuals


@dataclass(frozen=True)
class ErrorModel:
    """The noise has a size of `(|mean| + floor)**power`, up to a factor."""

    power: float = 0.0
    floor: float = 0.0
    skewed: bool = False  # whether it is symmetric on the scale of `steadied`, as a log-normal factor is
    heavy: bool = False
    positive: bool = False  # whether the noise shrinks with the mean and every measurement is above zero
    weighted: bool = True  # False where fits count the rows alike, and only intervals follow the noise's size

    @classmethod
    def proportional(cls, y: Array) -> Self:
        sizes = np.abs(y[y != 0])
        one_signed = bool(y.min() > 0 or y.max() < 0)
        floor = sizes.min() / 100 if one_signed else np.quantile(sizes, 0.05)
        return cls(1.0, float(max(floor, SMALLEST * sizes.max())), positive=bool(y.min() > 0))

    def sizes(self, mean: Array) -> Array:
        return (np.abs(mean) + self.floor) ** self.power if self.power else np.ones(len(mean))

    def steadied(self, y: Array) -> Array:
        """On the scale where the noise is even: the integral of `1/sizes`."""
        if self.power == 1:
            return np.sign(y) * np.log1p(np.abs(y) / self.floor)
        rest = 1 - self.power
        return np.sign(y) * ((np.abs(y) + self.floor) ** rest - self.floor**rest) / rest

    def restored(self, z: Array) -> Array:
        """The inverse of `steadied`."""
        with np.errstate(over="ignore"):
            if self.power == 1:
                return np.sign(z) * self.floor * np.expm1(np.abs(z))
            rest = 1 - self.power
            return np.sign(z) * ((rest * np.abs(z) + self.floor**rest) ** (1 / rest) - self.floor)

    def residuals(self, y: Array, mean: Array) -> Array:
        """With the same spread in every row."""
        return self.steadied(y) - self.steadied(mean) if self.skewed else (y - mean) / self.sizes(mean)

    def working(self, rows: Observations, mean: Array, slips: Mask, robust: bool = False) -> Working:
        """With `robust`, heavy tails also lower the weights of the rows in them."""
        # A fit that nears zero where no measurement does must not gain weight by it.
        sizes = self.sizes(np.maximum(np.abs(mean), np.abs(rows.y).min() / 2)) ** self.weighted / np.sqrt(rows.weights)
        targets, weights, inflation = rows.y, np.where(slips, 0.0, np.square(sizes.min() / sizes)), 1.0
        if rows.censoring is not None:
            scale = _tobit_scale(((rows.y - mean) / sizes)[~slips], rows.censoring[~slips]) * sizes
            inside = -rows.censoring * (rows.y - mean) / scale
            pull = _mills(inside)
            information = np.clip(pull * (pull + inside), 0.02, 1)  # never none, or a formula could stray there freely
            targets = np.where(rows.uncensored, rows.y, mean + rows.censoring * scale * pull / information)
            weights = weights * np.where(rows.uncensored, 1, information)
        elif robust and self.heavy and not self.skewed:
            residuals = (rows.y - mean) / sizes
            squares = np.square(residuals / _student_scale(residuals[~slips]))
            shares = 1 / (HEAVY_FREEDOM + squares)
            weights = weights * shares
            inflation = float(shares[~slips].sum() / (shares**2 * (HEAVY_FREEDOM - squares))[~slips].sum())
        return Working(targets, weights / weights.mean(), inflation)

    def completed(self, rows: Observations, mean: Array) -> Array:
        """The targets, with a plausible draw in place of each censored one."""
        if rows.censoring is None:
            return rows.y
        sizes = self.sizes(mean) / np.sqrt(rows.weights)
        scale = _tobit_scale((rows.y - mean) / sizes, rows.censoring) * sizes
        shares = np.log(np.random.default_rng(0).random(len(mean)))
        drawn = special.ndtri_exp(shares + special.log_ndtr(-rows.censoring * (rows.y - mean) / scale))
        return np.where(rows.uncensored, rows.y, mean - rows.censoring * scale * drawn)

    def __str__(self) -> str:
        growth = f"in proportion to {'its' if self.power == 1 else 'the root of its'} size" if self.power else "even"
        return growth + (", with heavy tails" if self.heavy else "")


EVEN = ErrorModel()


@dataclass(frozen=True, eq=False)
class Likelihood:
    errors: ErrorModel
    slips: Mask
    nats: float  # minus the log likelihood, plus the cost of the model and of its slips


def likeliest(rows: Observations, mean: Array, freedom: float, suspects: Mask | None = None) -> Likelihood:
    """The error model that best explains the rows' scatter about `mean`, a fit with `freedom` rows to spare.

    Only `suspects` can be slips: by default, any row.
    """
    tried = sorted((likelihood(each, rows, mean, freedom, suspects) for each in _shapes(rows, mean)), key=_nats)
    heavy = (likelihood(replace(each.errors, heavy=True), rows, mean, freedom, suspects) for each in tried[:3])
    return min([tried[0], *(heavy if rows.censoring is None else ())], key=_nats)


@np.errstate(all="ignore")
def likelihood(
    errors: ErrorModel, rows: Observations, mean: Array, freedom: float, suspects: Mask | None = None
) -> Likelihood:
    """A row is a slip where that is likelier than its being noise."""
    count, root, known = len(mean), np.sqrt(rows.weights), rows.uncensored
    residuals = errors.residuals(rows.y, mean) * root
    slips = np.zeros(count, bool)
    if not (np.isfinite(residuals).all() and known.any()):
        return Likelihood(errors, slips, math.inf)
    if errors.skewed:  # the mean lies above the median
        residuals = residuals - np.median(residuals)
    least = ROUNDING * float(np.median(np.abs(rows.y) / errors.sizes(rows.y) * root)) + 1e-300
    freedom = max(freedom, 1.0)
    typical = 1.48 * float(np.median(np.abs(residuals[known]))) * (count / freedom) ** 0.5 + least
    slips = known & (np.abs(residuals) > 4 * typical) & (True if suspects is None else suspects)
    as_slip = np.log(count / SLIPS_EXPECTED * SLIP_RANGE * (np.abs(residuals) + least))
    for _ in range(3):
        kept = residuals[~slips]
        if rows.censoring is not None:
            scale = _tobit_scale(kept, rows.censoring[~slips]) + least
        else:
            scale = (_student_scale(kept) if errors.heavy else _rms(kept)) + least
        tails = HEAVY_FREEDOM if errors.heavy else max(freedom - slips.sum(), 1)  # the scale is itself uncertain
        widened = scale * (count / freedom) ** 0.5
        far = slips & (_student_nats(residuals / widened, tails) + math.log(widened) > as_slip)
        far &= far.mean() <= MOST_SLIPS
        if np.array_equal(far, slips):
            break
        slips = far
    z = residuals / scale
    nats = (_student_nats(z, HEAVY_FREEDOM) if errors.heavy else (z * z + math.log(2 * math.pi)) / 2) + math.log(scale)
    nats = np.where(slips, as_slip, nats) + np.log(errors.sizes(rows.y if errors.skewed else mean) / root)
    if rows.censoring is not None:
        nats = np.where(known, nats, -special.log_ndtr(-rows.censoring * z))
    cost = FEATURE_COST * (errors.heavy + bool(errors.power) + (0 < errors.power < 1))
    return Likelihood(errors, slips, float(nats.sum()) + cost + WORTH_WEIGHTING * count * bool(errors.power))


def _shapes(rows: Observations, mean: Array) -> Iterator[ErrorModel]:
    yield EVEN
    if not (rows.y.any() and np.isfinite(mean).all() and np.ptp(mean)):
        return
    pure = ErrorModel.proportional(rows.y)
    floors = [floor for floor in np.quantile(np.abs(mean), [0.1, 0.3]).tolist() if floor > 3 * pure.floor]
    for errors in (pure, replace(pure, power=0.5), *(replace(pure, floor=floor) for floor in floors)):
        yield errors
        if errors.positive and mean.min() > 0 and rows.censoring is None:
            yield replace(errors, skewed=True)


def _nats(found: Likelihood) -> float:
    return found.nats


def _rms(values: Array) -> float:
    largest = float(np.abs(values).max(initial=0))
    return largest and largest * math.sqrt(float(np.mean(np.square(values / largest))))


def _student_nats(z: Array, freedom: float) -> Array:
    level = math.lgamma(freedom / 2) - math.lgamma((freedom + 1) / 2) + math.log(freedom * math.pi) / 2
    return level + (freedom + 1) / 2 * np.log1p(z * z / freedom)


def _student_scale(residuals: Array) -> float:
    scale = 1.35 * float(np.median(np.abs(residuals))) or _rms(residuals) or 1e-300
    for _ in range(4):
        squares = np.square(np.clip(residuals / scale, -1e9, 1e9))
        scale *= math.sqrt(float(np.mean((HEAVY_FREEDOM + 1) * squares / (HEAVY_FREEDOM + squares)))) or 1
    return scale


def _mills(z: Array) -> Array:
    """The normal density at z over the probability below z."""
    return np.exp(-z * z / 2 - special.log_ndtr(z)) / math.sqrt(2 * math.pi)


def _tobit_scale(residuals: Array, censoring: NDArray[np.int8]) -> float:
    """The likeliest standard deviation, by expectation and maximisation (Schmee and Hahn, 1979)."""
    known, inside = residuals[censoring == 0], (-censoring * residuals)[censoring != 0]
    scale = _rms(np.r_[known, inside[inside < 0]]) or 1e-300
    for _ in range(12):
        z = np.clip(inside / scale, -30, 30)
        scale *= math.sqrt((np.square(known / scale).sum() + (1 - z * _mills(z)).sum()) / len(residuals)) or 1
    return scale
