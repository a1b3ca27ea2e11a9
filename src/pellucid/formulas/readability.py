"""What would stop an engineer from reading a formula. Only a true law may hold such parts."""

from collections.abc import Sequence

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.tree import Call, symbols, walk
from pellucid.formulas.form import Form

MOST_CONSTANTS = 30  # of the default formula
STEEPEST, ORDINARY = 6.0, 1e8
FEWEST_PERIODS = 2.0
CANCELLING = 30.0  # how many times larger than their sum the terms may be


def is_readable(form: Form, x: Array, inputs: Sequence[str], periodic: bool) -> bool:
    """No steep power, outlandish constant or terms that all but cancel. A wave must be `periodic`, and repeat."""
    if _any_outlandish(list(form.constants.values())):
        reaches = np.abs(np.column_stack([x, form.values(x, inputs)])).max(0)
        if not _any_outlandish(reaches):  # else the user's own units ask for such constants
            return False
    known, top = form.known(x, inputs), form.expression
    if isinstance(top, Call) and top.function == "add":
        terms = np.array([evaluate(term, known, len(x)) for term in top.arguments])
        if np.abs(terms).max() > CANCELLING * np.abs(terms.sum(0)).max():
            return False
    for node in (node for node in walk(form.expression) if isinstance(node, Call)):
        if node.function == "pow" and not set(symbols(node.arguments[1])) & set(inputs):
            plain = np.abs(evaluate(node.arguments[1], known, len(x))).max() <= STEEPEST
        elif period := FUNCTIONS[node.function].period:
            plain = periodic and np.ptp(evaluate(node.arguments[0], known, len(x))) > FEWEST_PERIODS * period
        else:
            continue
        if not plain:
            return False
    return True


def _any_outlandish(values: Array | list[float]) -> bool:
    sizes = np.abs(values)
    return bool(((sizes > ORDINARY) | ((sizes < 1 / ORDINARY) & (sizes > 0))).any())
