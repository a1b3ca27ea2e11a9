"""The search's prices and budgets, in one place. The price of each function is in the registry of functions."""

from typing import NamedTuple

from pellucid.expressions.functions import FUNCTIONS as _REGISTRY
from pellucid.expressions.functions import SEARCHED

# What each part of a formula adds to its description length, in nats: minus the log of how common it is.
INPUT = 2.0
TERM = 1.0
FITTED_SCALE = 5.0
FITTED_EXPONENT = 6.0
RARE_NUMBER = 4.5
BRACKET = ""  # the function that does nothing, which makes a sum into a factor
FUNCTIONS = {BRACKET: 0.8} | {name: _REGISTRY[name].cost or 0.0 for name in SEARCHED}

_SCALES = {1.0: 0.0, 2.0: 3.5, 0.5: 3.5}
_EXPONENTS = {1.0: 0.0, 2.0: 1.0, 0.5: 1.3, 3.0: 2.2, 4.0: 2.8, 1.5: 3.4, 5.0: 3.6, 6.0: 4.2, 2.5: 5.0, 1 / 3: 5.0}
SCALES = _SCALES | {-value: cost for value, cost in _SCALES.items()}
EXPONENTS = _EXPONENTS | {-value: cost + 0.3 for value, cost in _EXPONENTS.items()}

# Surcharges in the final comparison, on parts that can mimic any curve.
WAVE = 2.0
STEEP, STEEPEST = 4.0, 6.5  # for each factor of e by which an exponent exceeds the second
POWER_LAW = 2.5  # spared each fitted exponent of a plain product of powers, the commonest empirical form
FAR_ARGUMENT = 1.0  # for an input far from zero inside a function, where a constant would have to undo its origin

# Where units are known.
IMPURE = 4.0  # for needing any constant with a unit
IMPLIED = 0.5  # the share of an input's price that a formula in pure numbers is spared
HIDDEN_UNIT = 4.0  # for each exact number that needs one, as in 1 + length


class Queue(NamedTuple):
    """One of the orders in which a local search takes up the formulas that it has found."""

    evidence: float  # the nats that dividing the error by e is worth
    longest: float = float("inf")  # nats


class Restart(NamedTuple):
    rows: int
    blocks: int  # the size of each family in the vocabulary
    width: int  # of the beam that proposes formulas
    depth: int
    budget: float  # for the local search from those proposals, in work of about a microsecond
    denoised: bool = False  # whether the network's values stand in for noisy targets
    divided: bool = False  # whether the targets are first divided by the network's prefactor


FIRST_RESTART = Restart(rows=96, blocks=250, width=3, depth=4, budget=1.2e5, divided=True)
RESTARTS = (
    Restart(rows=128, blocks=1000, width=5, depth=6, budget=8e5, denoised=True),
    Restart(rows=128, blocks=1500, width=7, depth=8, budget=14e5, divided=True),
    Restart(rows=128, blocks=1500, width=5, depth=6, budget=14e5, denoised=True, divided=True),
    Restart(rows=160, blocks=2500, width=7, depth=8, budget=16e5),
)
# Any smooth function has long approximations of great accuracy, so most turns go to short formulas.
QUEUES = (
    Queue(evidence=4, longest=30),
    Queue(evidence=8, longest=45),
    Queue(evidence=1.5),
    Queue(evidence=4, longest=20),
    Queue(evidence=8, longest=70),
)
RESTART_EVIDENCE = 20  # a formula that is still wrong leaves smooth residuals, worth a few dozen rows at most
APPROXIMATE_EVIDENCE = 100.0
COMPARING_BUDGET, APPROXIMATING_BUDGET = 2e5, 19e5

# When to stop. Errors are shares of the variance.
ROUGH = 1e-3  # from here up, a formula that leaves more than noise is only an approximation
NOISY = 3e-4  # a network's error from which the noise would hide a law that is hard to find
VERY_NOISY = 0.025  # and from which it would hide any but the plainest
FAR = 0.03  # the first restart's error from which a law is unlikely to be found without a network
SMALL_TABLE = 80  # rows, up to which a network's slopes are too poor to guide
NEAR = 1.5  # how many times the network's error a formula may have and still be compared closely
SURELY_SHORTEST = 50.0  # nats: a longer exact formula may be a short one in disguise
