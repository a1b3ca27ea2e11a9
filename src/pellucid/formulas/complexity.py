"""What it costs, in nats, to write any form down: the price list of the search, applied to an expression."""

from collections import Counter
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache

from pellucid.expressions.functions import CONDITIONS, FUNCTIONS
from pellucid.expressions.tree import Call, Expression, Number, Symbol, rewrite, substitute, symbols, walk
from pellucid.formulas.form import Form
from pellucid.formulas.search import tuning
from pellucid.formulas.search.reading import from_expression
from pellucid.formulas.search.trees import Input, cost_of, surcharge
from pellucid.formulas.standard.catalogue import StandardForm, catalogue

REPEAT = 1.5  # for using a constant again
ANOTHER_LABEL = 2.5  # for each further value of a constant that differs by label, which is known to be like the first
MADE_EXACT = 2.0  # saved by each constant of a standard form that is an exact number


def cost(form: Form) -> float:
    if entry := catalogue().get(form.name or ""):
        own = named_cost(entry) - MADE_EXACT * (len(entry.meanings) - len(form.symbols))
    else:
        own = _cost(form.expression, form.symbols)
    return own + ANOTHER_LABEL * (len(form.constants) - len(form.symbols))


def named_cost(entry: StandardForm) -> float:
    """A standard form is named, and not spelled out. That is all the preference that it gets."""
    return entry.rarity + tuning.FITTED_SCALE * len(entry.meanings)


def sympy_size(form: Form) -> int:
    """The number of nodes, as SymPy counts them."""
    import sympy  # half a second, which is spent only under a limit on the size

    from pellucid.expressions.symbolic import to_sympy

    typical = {name: Number(form.typical(name)) for name in form.symbols}
    return sum(1 for _ in sympy.preorder_traversal(to_sympy(substitute(form.expression, typical))))


@lru_cache(4096)
def _cost(expression: Expression, constants: Sequence[str]) -> float:
    uses = Counter(node.name for node in walk(expression) if isinstance(node, Symbol) and node.name in constants)
    unknown = substitute(expression, {name: Number(1.1 + index / 64) for index, name in enumerate(constants)})
    return _written(unknown) - (tuning.FITTED_SCALE - REPEAT) * (uses.total() - len(uses))


def _written(expression: Expression) -> float:
    """A choice between branches, which the search's trees cannot hold, costs what its parts do."""
    choices: list[Call] = []

    def set_aside(node: Expression) -> Expression | None:
        if not (isinstance(node, Call) and node.function in ("min", "max", "where")):
            return None
        choices.append(node)
        return Symbol(f"\0{len(choices)}")

    rest = rewrite(expression, set_aside)
    inputs = {name: Input(column, 1.0) for column, name in enumerate(symbols(rest))}
    terms = from_expression(rest, inputs)
    own = max(cost_of(terms), 0.0) + surcharge(terms)
    return own + sum(_choice(node) - tuning.INPUT for node in choices)


def _choice(node: Call) -> float:
    parts = (part for part in node.arguments if part != Number(Fraction(0)))
    inner = (_choice(p) if isinstance(p, Call) and p.function in CONDITIONS else _written(p) for p in parts)
    return (FUNCTIONS[node.function].cost or 0.0) + sum(inner)
