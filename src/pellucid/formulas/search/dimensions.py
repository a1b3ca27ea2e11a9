"""What a formula of the search pays, where units are known, for constants that are not pure numbers."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np

from pellucid.data.columns import Array
from pellucid.data.units import SCALE, Unit
from pellucid.formulas.search import tuning
from pellucid.formulas.search.trees import Fitted, Input, Sum, exponent_cost, walk
from pellucid.formulas.search.tuning import BRACKET


@dataclass(frozen=True, eq=False)
class Dimensions:
    """Each unit as the powers of the base dimensions, and the logarithm of its scale. An unknown one counts as 1."""

    columns: Array  # (columns, dimensions + 1)
    target: Array
    impure: float  # nats for any constant with a unit. None are due where the inputs cannot make the target's
    hidden: float  # and for each exact number with one. None are due where an unknown unit might excuse it

    @classmethod
    def of(cls, columns: Sequence[Unit | None], target: Unit | None) -> Self | None:
        found = [unit.measure if unit else {} for unit in (*columns, target)]
        if not any(found):
            return None
        keys = [*sorted({key for measure in found for key in measure} - {SCALE}), SCALE]
        table = np.array([[measure.get(key, 0.0) for key in keys] for measure in found], float)
        powers = np.linalg.lstsq(table[:-1, :-1].T, table[-1, :-1])[0]
        possible = target is not None and np.allclose(powers @ table[:-1, :-1], table[-1, :-1])
        return cls(table[:-1], table[-1], tuning.IMPURE * possible, tuning.HIDDEN_UNIT * all((*columns, target)))

    def surcharge(self, terms: Sum) -> float:
        if faults := self.faults(terms):
            return self.impure + self.hidden * faults["exact"]
        return -self.refund(terms) if self.impure else 0.0

    def refund(self, terms: Sum) -> float:
        """Where the units must cancel, they leave less choice of the inputs that have any, and of their powers."""
        factors = (factor for _, term in walk(terms) for factor in term.factors)
        powers = (power for base, power in factors if isinstance(base, Input) and self.columns[base.column, :-1].any())
        return tuning.IMPLIED * sum(tuning.INPUT + exponent_cost(power) for power in powers)

    def faults(self, terms: Sum) -> Counter[str]:
        """How many "fitted" and how many "exact" scales need a unit."""
        faults: Counter[str] = Counter()
        self._of_sum(terms, self.target, faults)
        return faults

    def _of_sum(self, terms: Sum, needed: Array | None, faults: Counter[str], excused: bool = False) -> Array:
        for term in sorted(terms, key=lambda term: type(term.scale) is Fitted):
            own = np.zeros(len(self.target))
            for base, exponent in term.factors:
                if isinstance(base, Input):
                    own += exponent * self.columns[base.column]
                elif base.function in (BRACKET, "abs"):
                    own += exponent * self._of_sum(base.terms, None, faults)
                else:  # the unit inside a logarithm only shifts it
                    self._of_sum(base.terms, 0 * own, faults, base.function == "log")
            needed = own if needed is None else needed
            if np.abs(own - needed).max() > 1e-7:
                faults["fitted" if excused or type(term.scale) is Fitted else "exact"] += 1
        return self.target if needed is None else needed
