"""What a term of a polynomial costs."""

from dataclasses import dataclass
from math import log

from pellucid.formulas.criterion import Criterion
from pellucid.formulas.taylor.monomials import Powers, count_up_to

COEFFICIENT = 2.0  # nats, before its digits


@dataclass(frozen=True, slots=True, kw_only=True)
class PricedTerms(Criterion):
    inputs: int
    floor: float  # the rounding error of the targets

    def price(self, powers: Powers) -> float:
        """That of naming it among all terms up to its degree, as in the extended BIC, and of its coefficient."""
        return COEFFICIENT + log(count_up_to(sum(powers), self.inputs))
