"""The named shapes, as functions of an argument `u` whose standard deviation is about one."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from pellucid.data.columns import Array

Curve = tuple[Array, Array | float, tuple[Array, ...]]  # values, their slope in u, and their slope in each constant


@dataclass(frozen=True, eq=False)
class Shape:
    name: str
    curve: Callable[..., Curve]
    constants: tuple[str, ...] = ()  # each a "rate" or a "place"
    rates: tuple[float, ...] = ()  # to start from
    steepest: float = 0.0
    cost: float = 0.0  # in constants, on top of its own
    levels: int = 3  # the distinct values that an input needs to show it
    steepens: bool = False
    calls: tuple[str, ...] = ()  # the functions that it is written with


def _growth(u: Array, rate: float) -> Curve:
    values = np.exp(rate * u)
    return values, rate * values, (u * values,)


def _above(u: Array, place: float) -> Curve:
    slope = (u > place).astype(np.float64)
    return (u - place) * slope, slope, (-slope,)


def _below(u: Array, place: float) -> Curve:
    slope = (u < place).astype(np.float64)
    return (place - u) * slope, -slope, (slope,)


def _step(u: Array, rate: float, place: float) -> Curve:
    offset = u - place
    values = np.tanh(rate * offset)
    slope = 1 - values * values
    return values, rate * slope, (offset * slope, -rate * slope)


def _peak(u: Array, rate: float, place: float) -> Curve:
    offset = u - place
    values = np.exp(-np.square(rate * offset))
    slope = -2 * rate * offset * values
    return values, rate * slope, (offset * slope, -rate * slope)


LINE = Shape("line", lambda u: (u, 1.0, ()), levels=2)
PARABOLA = Shape("parabola", lambda u: (u * u, 2 * u, ()), cost=0.1, steepens=True)
GROWTH = Shape("growth", _growth, ("rate",), (-2.0, -1.0, -0.4, 0.4, 1.0, 2.0), 8.0, steepens=True, calls=("exp",))
ABOVE = Shape("threshold above", _above, ("place",), cost=0.1, levels=4, calls=("max", "min"))
BELOW = Shape("threshold below", _below, ("place",), cost=0.1, levels=4, calls=("max", "min"))
STEP = Shape("step", _step, ("rate", "place"), (1.0, 3.0), 8.0, levels=5, calls=("tanh",))
PEAK = Shape("peak", _peak, ("rate", "place"), (0.7, 1.8), 4.0, cost=0.1, levels=5, calls=("exp",))
SHAPES = (LINE, PARABOLA, GROWTH, ABOVE, BELOW, STEP, PEAK)
