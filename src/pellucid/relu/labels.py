"""Two ways to compile constants that differ by label: as further inputs of one form, or as a form for each label."""

from collections.abc import Mapping, Sequence

import numpy as np

from pellucid.data.categories import unused
from pellucid.data.columns import Array
from pellucid.errors import PellucidError
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.intervals import enclose
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Call, Expression, Number, Symbol, call, rewrite, substitute, symbols, walk
from pellucid.numerics.envelope import box_points

Box = Mapping[str, tuple[float, float]]
POINTS = 8192


def tables_in(expression: Expression, taken: Sequence[str] = ()) -> dict[str, Call]:
    """Each lookup, under a name of its own."""
    found = dict.fromkeys(node for node in walk(expression) if isinstance(node, Call) and node.function == "lookup")
    return {unused(f"table{number}", taken): table for number, table in enumerate(found)}


def as_inputs(expression: Expression, tables: Mapping[str, Call]) -> Expression:
    named: dict[Expression, Expression] = {table: Symbol(name) for name, table in tables.items()}
    return rewrite(expression, named.get)


def entries(table: Call) -> list[float]:
    return [float(evaluate(entry, {}, 1)[0]) for entry in table.arguments[1:]]


def label_inputs(expression: Expression) -> set[str]:
    return {name for table in tables_in(expression).values() for name in symbols(table)}


def settled(expression: Expression) -> Expression:
    """With the entry itself in place of each lookup whose label is fixed."""

    def entry(node: Expression) -> Expression | None:
        if not (isinstance(node, Call) and node.function == "lookup") or symbols(node):
            return None
        if np.isnan(value := float(evaluate(node, {}, 1)[0])):
            raise PellucidError(f"No label has the position {text(node.arguments[0])}. Give a whole number, from 0.")
        return Number(value)

    return rewrite(expression, entry)


def as_cases(expression: Expression, box: Box) -> Expression:
    """Nested `where`s that choose each label's own formula, by halving the range of one input at a time."""
    if not (names := sorted(label_inputs(expression))):
        return expression
    name = names[0]
    low, high = int(np.ceil(box[name][0])), int(box[name][1])
    if low >= high:
        return as_cases(settled(substitute(expression, {name: Number(float(low))})), box)
    middle = (low + high) // 2
    below, above = ({**box, name: ends} for ends in ((low, middle), (middle + 1, high)))
    if high == 1:  # an indicator that is 1 clears the others of its column
        index = next(t.arguments[0] for t in tables_in(expression).values() if name in symbols(t))
        above |= {other: (0, 0) for other in symbols(index) if other != name}
    condition = call("less", Symbol(name), Number(middle + 0.5))
    return call("where", condition, as_cases(expression, below), as_cases(expression, above))


def sampled_values(expression: Expression, box: Box) -> Array:
    """At points all over the box, each with a label of its own."""
    rng, tables = np.random.default_rng(0), tables_in(expression, list(box))
    low, high = np.array(list(box.values())).T
    known = dict(zip(box, box_points(low, high, POINTS, rng).T, strict=True))
    shares = {table.arguments[0]: rng.random(POINTS) for table in tables.values()}
    for name, table in tables.items():
        own = reachable(table, box)
        known[name] = np.take(own, (shares[table.arguments[0]] * len(own)).astype(int))
    return evaluate(as_inputs(expression, tables), known, POINTS)


def reachable(table: Call, box: Box) -> list[float]:
    """The entries at, and next to, the positions that the box allows."""
    low, high = enclose(table.arguments[0], box)
    if not (found := entries(table)[max(int(low), 0) : max(int(np.ceil(high)) + 1, 0)]):
        raise PellucidError(f"No label lies in the range of {text(table.arguments[0])}. Count the labels from 0.")
    return found
