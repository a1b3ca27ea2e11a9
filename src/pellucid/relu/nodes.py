"""The operations that every formula is reduced to. Each shares out the error that it is allowed, and wires itself."""

from abc import ABC, abstractmethod
from collections.abc import Sequence
from dataclasses import dataclass, field
from fractions import Fraction

import numpy as np

from pellucid.expressions import interval_arithmetic as arithmetic
from pellucid.expressions.interval_arithmetic import Interval
from pellucid.expressions.tree import Expression, power
from pellucid.relu.circuit import Circuit, Signal, centred, padded, total, unit_scale
from pellucid.relu.polynomials import ChebyshevSeries, fit_polynomial
from pellucid.relu.splines import Spline, estimated_units, fit_spline
from pellucid.relu.squares import share_folds, square
from pellucid.relu.tables import ARGUMENT, TabulatedFunction

SQUARE = TabulatedFunction(power(ARGUMENT, 2))


@dataclass(frozen=True)
class Band:
    """Around a jump, the bound does not hold where `abs(quantity) < width`."""

    quantity: Expression
    width: float


@dataclass
class Job:
    """One attempt at a network."""

    circuit: Circuit
    shallow: bool
    bands: list[Band] = field(default_factory=list)


@dataclass(eq=False)
class Node(ABC):
    arguments: tuple["Node", ...]
    bounds: Interval  # on the exact value
    # The units saved if the node's own error may grow by a factor e. Shares of the error in proportion to it are best.
    appetite: float = field(default=0.0, kw_only=True)

    @abstractmethod
    def allow(self, job: Job, own: float, shares: Sequence[float]) -> Sequence[float]:
        """The error that each argument may have, if it is to move this node by no more than its share."""

    @abstractmethod
    def wire(self, job: Job, own: float, allowance: float, *signals: Signal) -> Signal:
        """The node within `allowance`, of which `own` is kept for it. It may use up what its arguments left."""

    @property
    def size(self) -> float:
        return max(float(self.bounds.magnitude), 1e-300)


@dataclass(eq=False)
class InputNode(Node):
    index: int

    def allow(self, job: Job, own: float, shares: Sequence[float]) -> Sequence[float]:
        return ()

    def wire(self, job: Job, own: float, allowance: float, *signals: Signal) -> Signal:
        return job.circuit.input(self.index)


@dataclass(eq=False)
class Sum(Node):
    weights: tuple[Interval, ...]
    constant: Interval

    def allow(self, job: Job, own: float, shares: Sequence[float]) -> Sequence[float]:
        return [share / max(weight.magnitude, 1e-300) for share, weight in zip(shares, self.weights, strict=True)]

    def wire(self, job: Job, own: float, allowance: float, *signals: Signal) -> Signal:
        parts = [constant_signal(self.constant)]
        for weight, signal, node in zip(map(constant_signal, self.weights), signals, self.arguments, strict=True):
            parts.append((signal * weight.offset).blurred(weight.error * node.size))
        return total(parts)


@dataclass(eq=False)
class CurveNode(Node):
    """A smooth function of one argument: a spline or a series, whichever takes fewer units."""

    function: TabulatedFunction
    slope: float = 0.0  # of the latest fit

    def allow(self, job: Job, own: float, shares: Sequence[float]) -> Sequence[float]:
        return [shares[0] / max(self._fit(job, own, 0.0).slope, 1e-300) if shares[0] else 0.0]

    def wire(self, job: Job, own: float, allowance: float, *signals: Signal) -> Signal:
        (signal,) = signals
        inherited = self.slope * signal.error
        fitted = self._fit(job, max(allowance - 1.02 * inherited, own) * 0.999, signal.error)
        self.appetite = fitted.appetite
        return fitted.wire(job.circuit, signal)

    def _fit(self, job: Job, budget: float, error: float) -> Spline | ChebyshevSeries:
        low, high = map(float, self.arguments[0].bounds)
        fitted: Spline | ChebyshevSeries | None = None
        if not job.shallow:
            rival = estimated_units(self.function, low, high, budget)
            fitted = fit_polynomial(self.function, *padded(low, high, error), budget, rival - 1)
        fitted = fitted or fit_spline(self.function, low, high, budget, job.circuit.max_units)
        self.slope = fitted.slope
        return fitted


@dataclass(eq=False)
class Product(Node):
    """With both factors scaled to [-1, 1], `st = ((s + t)/2)² - ((s - t)/2)²`."""

    scalings: tuple[tuple[float, float], ...]  # the centre and radius of each factor
    halves: tuple[Interval, ...]  # bounds on (s + t)/2 and (s - t)/2, narrower where the factors move together

    def allow(self, job: Job, own: float, shares: Sequence[float]) -> Sequence[float]:
        a, b = self.arguments
        return min(shares[0] / b.size, a.size / 64), min(shares[1] / a.size, b.size / 64)

    def wire(self, job: Job, own: float, allowance: float, *signals: Signal) -> Signal:
        circuit = job.circuit
        a, b = (circuit.hold(signal, *node.bounds) for signal, node in zip(signals, self.arguments, strict=True))
        inherited = a.error * self.arguments[1].size + b.error * self.arguments[0].size + a.error * b.error
        (a_centre, a_radius), (b_centre, b_radius) = self.scalings
        s, t = (a - a_centre) / a_radius, (b - b_centre) / b_radius
        halves = (s + t) / 2, (s - t) / 2
        spans = [centred(*padded(*ends, half.error)) for ends, half in zip(self.halves, halves, strict=True)]
        sizes = np.array([radius * radius for _, radius in spans])
        budget = max(allowance - inherited, own) * 0.999 / a_radius / b_radius
        squares = []
        for half, (centre, radius), folds in zip(halves, spans, share_folds(sizes, budget), strict=True):
            rest = half.computed - centre
            if job.shallow and folds:
                spline = fit_spline(SQUARE, -radius, radius, min(budget / 2, 1), circuit.max_units)
                squared, self.appetite = spline.wire(circuit, rest), 2 * spline.appetite
            else:
                squared = square(circuit, rest, radius, folds)
            squares.append(squared + (rest + half.computed) * centre)
        first, second = squares
        linear = (a.computed - a_centre) * b_centre + b.computed * a_centre
        return (linear + (first - second) * a_radius * b_radius).blurred(inherited)


@dataclass(eq=False)
class Larger(Node):
    """`max(a, b) = a + relu(b - a)`, whose error is the larger of theirs."""

    def allow(self, job: Job, own: float, shares: Sequence[float]) -> Sequence[float]:
        return [sum(shares) if share else 0.0 for share in shares]

    def wire(self, job: Job, own: float, allowance: float, *signals: Signal) -> Signal:
        a, b = signals
        low, high = padded(*_difference(*self.arguments[::-1]), a.error + b.error)
        scale = unit_scale(high - low)
        excess = job.circuit.rectify((b - a).computed * scale, high * scale) / scale
        kept = job.circuit.hold(a.computed, *padded(*self.arguments[0].bounds, a.error))
        return (kept + excess).blurred(max(a.error, b.error))


@dataclass(eq=False)
class StepNode(Node):
    """1 where the argument is positive and 0 where it is negative: exactly so, outside a band."""

    quantity: Expression  # the argument or its negative, as the user would write it
    width: float  # of the band on each side

    def allow(self, job: Job, own: float, shares: Sequence[float]) -> Sequence[float]:
        return [self.width / 4]

    def wire(self, job: Job, own: float, allowance: float, *signals: Signal) -> Signal:
        (signal,) = signals
        below = job.circuit.rectify(signal / -self.width + 0.5, 0.5 + self.arguments[0].size / self.width)
        job.bands.append(Band(self.quantity, self.width * max(0.5 + below.error, 1.0)))
        return job.circuit.rectify(below.computed * -1 + 1, 1.0).computed


@dataclass(eq=False)
class Choice(Node):
    """The second argument where the first is 1, the third where it is 0, and between them otherwise."""

    def allow(self, job: Job, own: float, shares: Sequence[float]) -> Sequence[float]:
        return [0.0, *(sum(shares) if share else 0.0 for share in shares[1:])]

    def wire(self, job: Job, own: float, allowance: float, *signals: Signal) -> Signal:
        switch, then, otherwise = signals
        low, high = padded(*_difference(*self.arguments[1:]), then.error + otherwise.error)
        scale = unit_scale(max(-low, high))
        change = job.circuit.hold((then - otherwise).computed, low, high) * scale
        rise, fall = (job.circuit.rectify(change * sign + switch - 1, 1.0) / scale for sign in (1, -1))
        kept = job.circuit.hold(otherwise.computed, *padded(*self.arguments[2].bounds, otherwise.error))
        return (kept + rise - fall).blurred(max(then.error, otherwise.error))


def constant_signal(bounds: Interval) -> Signal:
    low, high = (Fraction(float(end)) for end in bounds)
    return Signal(offset=(low + high) / 2, error=float((high - low) / 2))


def _difference(a: Node, b: Node) -> tuple[float, float]:
    low, high = arithmetic.subtract(a.bounds, b.bounds)
    return float(low), float(high)


def weighted_sum(terms: Sequence[tuple[Interval, Node]], constant: Interval) -> Sum:
    bounds = arithmetic.ENCLOSURES["add"](constant, *(arithmetic.multiply(w, node.bounds) for w, node in terms))
    return Sum(tuple(node for _, node in terms), bounds, tuple(weight for weight, _ in terms), constant)
