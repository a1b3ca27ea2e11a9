"""The wave that stands out most in what a formula leaves over, at any frequency that the rows can show."""

import math

import numpy as np
from scipy import fft

from pellucid.formulas.search.programs import values_of
from pellucid.formulas.search.sample import Sample
from pellucid.formulas.search.trees import Fitted, Sum, Term, applied, scaled, total

FEWEST_CYCLES, FEWEST_VALUES = 4, 20  # slower waves are in the vocabulary
BINS, PADDING = 8, 6  # for each distinct value; and frequencies for each cycle
FALSE_ALARM = 1e-3


def waves(terms: Sum, sample: Sample) -> tuple[Fitted, Sum] | None:
    """Its amplitude, and the sine of one input. The rows are binned finely, so that one FFT serves uneven ones."""
    squares = np.square(sample.weights)
    pulls = squares * (sample.y - values_of(terms, sample))
    best, found = 1.0, None
    for base, column in zip(sample.inputs, sample.x, strict=True):
        count, low, span = len(np.unique(column)), column.min(), np.ptp(column)
        if count < FEWEST_VALUES or abs(low) > 1e3 * span or not np.isfinite(pulls).all():
            continue
        bins = fft.next_fast_len(BINS * count)
        spectrum = fft.rfft(np.bincount(np.round((column - low) / span * bins).astype(int), pulls), PADDING * bins)
        power = np.square(np.abs(spectrum[: PADDING * count // 2]))
        peak = int(np.argmax(power))
        around = np.median(power[peak // 2 : 2 * peak + 8 * PADDING]) / math.log(
            2
        )  # a smooth miss has a broad spectrum
        excess = power[peak] / (around * math.log(count * len(sample.inputs) / FALSE_ALARM) + 1e-300)
        if peak >= FEWEST_CYCLES * PADDING and excess > best:
            rate = 2 * math.pi * peak / PADDING / span
            phase = math.remainder(float(np.angle(spectrum[peak])) + math.pi / 2 - rate * low, 2 * math.pi)
            wave = applied("sin", total([Term(Fitted(phase)), *scaled(base.alone, Fitted(rate))]))
            best, found = excess, (Fitted(2 * abs(spectrum[peak]) / squares.sum()), wave)
    return found
