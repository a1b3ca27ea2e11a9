"""Which formulas a search may return."""

from dataclasses import dataclass

from pellucid.expressions.functions import SEARCHED
from pellucid.formulas.request import Request
from pellucid.formulas.search.trees import Application, Fitted, Input, Sum, Term, cost_of, walk
from pellucid.formulas.search.tuning import BRACKET

DEFAULT_SIZE = 50


@dataclass(frozen=True)
class Grammar:
    functions: tuple[str, ...] = SEARCHED
    max_size: int = DEFAULT_SIZE

    @classmethod
    def of(cls, request: Request) -> "Grammar":
        return cls(tuple(name for name in SEARCHED if name in request.allowed), request.max_size or DEFAULT_SIZE)

    def is_within_reach(self, terms: Sum) -> bool:
        """Whether rounding and pruning could bring a formula down to the largest size."""
        return bool(terms) and cost_of(terms) < 4 * self.max_size + 30

    def admits(self, terms: Sum) -> bool:
        if len(self.functions) < len(SEARCHED):
            used = {
                base.function for _, term in walk(terms) for base, _ in term.factors if isinstance(base, Application)
            }
            if not used <= {BRACKET, *self.functions}:
                return False
        return size_of(terms) <= self.max_size


def size_of(terms: Sum) -> int:
    """The number of nodes, as SymPy counts them: a - b is a + (-1)*b, and a/b is a*b**(-1)."""
    return sum(map(_term_size, terms)) + (len(terms) != 1)


def _term_size(term: Term) -> int:
    size = parts = int(term.scale != 1 or type(term.scale) is Fitted or not term.factors)
    for base, exponent in term.factors:
        size += 1 if isinstance(base, Input) else size_of(base.terms) + (base.function != BRACKET)
        size, parts = size + 2 * (exponent != 1), parts + 1
    return size + (parts > 1)
