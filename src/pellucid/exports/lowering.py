"""A Formula, several of them or a Model, as a Program."""

from dataclasses import replace
from typing import Any

from pellucid.checks import Checks
from pellucid.display import listed
from pellucid.errors import PellucidError
from pellucid.exports.program import Constant, Program, inputs_of
from pellucid.expressions.tree import Symbol, substitute
from pellucid.formulas.formula import Formula, Formulas


def lower(thing: Any, rounded: bool = False) -> Program:
    """With `rounded`, a formula has the constants that it prints with."""
    if isinstance(thing, Formula | Formulas):
        laws = [thing] if isinstance(thing, Formula) else list(thing.values())
        return _formulas(laws, _checks(thing.checks, laws), rounded)

    from pellucid.exports.lowering_networks import lower_network  # these load PyTorch, which a formula is spared
    from pellucid.network.model import Model

    if isinstance(thing, Model):
        return lower_network(thing)
    raise PellucidError(
        f"A {type(thing).__name__} cannot be exported. Give a formula, or a network opened with pellucid.load."
    )


def _formulas(laws: list[Formula], checks: Checks, rounded: bool) -> Program:
    ranges = dict(laws[0].ranges)
    for law in laws:  # all outputs hold only where each does
        for name, (low, high) in law.ranges.items():
            before = ranges.get(name, (low, high))
            ranges[name] = max(low, before[0]), min(high, before[1])
    inputs = inputs_of(list(dict.fromkeys(name for law in laws for name in law.inputs)), ranges)
    constants: list[Constant] = []
    outputs = {}
    for law in laws:
        renamed = {each.name: Symbol(each.symbol) for each in inputs}
        for name, value in ({} if rounded else law.form.constants).items():
            constants.append(Constant(f"c{len(constants)}", name, law.target, float(value)))
            renamed[name] = Symbol(constants[-1].symbol)
        printed = replace(law.form, expression=law.printed).numeric if rounded else None  # with its tables by label
        outputs[law.target] = substitute(printed or law.form.expanded, renamed)
    return Program(inputs, tuple(constants), (), outputs, checks, tuple(laws))


def _checks(checks: Checks, laws: list[Formula]) -> Checks:
    """Each says which outputs it is about, unless it is about all."""
    owners = {check: [law.target for law in laws if check in law.checks] for check in checks}
    return tuple(f"{listed(some)}: {check}" if 0 < len(some) < len(laws) else check for check, some in owners.items())
