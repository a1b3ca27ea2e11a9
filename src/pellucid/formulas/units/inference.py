"""The unit of each constant of a form, from those of the columns.

The unit of any part is a product of powers of known units and of unknown ones, so each rule is a linear equation in
the exponents. The rules are taken in order of force, and one that contradicts those before it is set aside.
"""

import math
from collections.abc import Mapping
from dataclasses import dataclass, replace
from itertools import combinations
from typing import Any

from pellucid.data.units import SCALE, Unit, combined, read_unit
from pellucid.expressions.evaluation import evaluate
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.parser import UNKNOWN, unknown_calls
from pellucid.expressions.tree import PI, Call, Expression, Number, Symbol, symbols
from pellucid.formulas.form import Form
from pellucid.formulas.units.conversions import ABSOLUTE

ALIKE, TARGET, ARGUMENT, LOGARITHM, POWER = range(5)  # the rules, strongest first
MOST_FACTORS = 8  # numbers among which conversion factors are looked for
SI = {"[mass]": "kg", "[length]": "m", "[time]": "s", "[current]": "A", "[temperature]": "K", "[substance]": "mol"}

Path = tuple[int, ...]  # to a node: its place among the arguments at each level
Powers = Mapping[Any, float]  # of symbols of units, which are text, and of unknowns


@dataclass(frozen=True)
class _Unknown:
    """The unit of a constant, or of the number at a place: one that is written down may stand for a quantity."""

    owner: str | Path


@dataclass(frozen=True)
class _Unstated:
    """The unit of a column that has none stated, or of a power that varies."""

    owner: str | Path


@dataclass(frozen=True)
class Mismatch:
    """A part whose unit no constant can bring to what its place needs."""

    rule: int
    path: Path
    part: Expression
    unit: Unit
    needed: Unit

    @property
    def ratio(self) -> Unit:
        return Unit(combined((self.unit.powers, 1), (self.needed.powers, -1)))


class Inference:
    def __init__(self, form: Form, units: Mapping[str, str], target: str, fitted: bool = True) -> None:
        """Until the constants are `fitted`, a power that is one of them leaves its result's unit open."""
        self._fitted = form.constants if fitted else {}
        self.form, self.units = form, {name: read_unit(text) for name, text in units.items()}
        self.mismatches: list[Mismatch] = []
        self.numbers: dict[Path, float] = {}
        self._solved: dict[_Unknown, Powers] = {}
        self._rules: list[tuple[int, Path, Expression, Powers, Powers]] = []
        self._rules.append((TARGET, (), form.expression, self._unit(form.expression, ()), self._column(target)))
        for rule, path, part, unit, needed in sorted(self._rules, key=lambda each: each[0]):
            gap = combined((unit, 1), (needed, -1))
            if not (self._equate(unit, needed) or self._is_unstated(gap)) and Unit(self._stated(gap)).measure:
                self.mismatches.append(Mismatch(rule, path, part, Unit(self._stated(unit)), Unit(self._stated(needed))))
        self._with_free_numbers = {name: self._resolved({_Unknown(name): 1}) for name in form.symbols}
        ones_first = sorted(self.numbers, key=lambda path: abs(self.numbers[path]) != 1)
        self._owners: list[str | Path] = [*ones_first, *form.symbols]
        for owner in self._owners:
            self._equate({_Unknown(owner): 1}, {})

    @property
    def is_pure(self) -> bool:
        """Whether no constant and no number has a dimension."""
        units = [*map(self.unit_of, self._owners), *(each.ratio for each in self.mismatches)]
        offsets = sum(value in ABSOLUTE or -value in ABSOLUTE for value in self.numbers.values())
        return sum(unit is None or bool(unit.dimension) for unit in units) <= offsets

    def unit_of(self, owner: str | Path) -> Unit | None:
        """Of a constant, or of the number at a place. None where it depends on a column of unknown unit."""
        if self._is_unstated(powers := {_Unknown(owner): 1.0}):
            return None
        unit = Unit(self._stated(powers))
        if not unit.dimension and isinstance(owner, str) and self._is_converted(owner, unit):
            return Unit({})
        dimension = unit.dimension
        in_si = [Unit({SI[base]: power for base, power in dimension.items()})] if dimension.keys() <= SI.keys() else []
        same = (u for u in (*self.units.values(), *in_si) if not combined((u.measure, 1), (unit.measure, -1)))
        return min([unit, *same], key=lambda each: len(each.powers))

    def _is_converted(self, name: str, unit: Unit) -> bool:
        """Whether numbers in the form already make up for its scale, as the 100 in `L/100` does for cm/m."""
        powers = self._with_free_numbers.get(name, {})
        logs = [
            powers[_Unknown(path)] * math.log(abs(value))
            for path, value in self.numbers.items()
            if _Unknown(path) in powers and abs(value) not in (0, 1)
        ][:MOST_FACTORS]
        chosen = (some for count in range(len(logs) + 1) for some in combinations(logs, count))
        return any(abs(sum(some) - unit.measure.get(SCALE, 0.0)) < 1e-7 for some in chosen)

    def _unit(self, node: Expression, path: Path) -> Powers:
        if isinstance(node, Symbol):
            return {_Unknown(node.name): 1} if node.name in self.form.symbols else self._column(node.name)
        if isinstance(node, Number) or node == PI:
            self.numbers[path] = float(evaluate(node, {}, 1)[0])
            return {_Unknown(path): 1}
        if node.function == "pow":
            return self._power(node, path)
        parts = [((*path, place), part, self._unit(part, (*path, place))) for place, part in enumerate(node.arguments)]
        match node.function, [unit for _, _, unit in parts]:
            case "mul", units:
                return combined(*((unit, 1) for unit in units))
            case "div", [above, below]:
                return combined((above, 1), (below, -1))
            case "sqrt", [unit]:
                return combined((unit, 0.5))
            case function, _ if function in UNKNOWN:
                return {_Unknown(f"{function}()"): 1}
            case "and" | "or", _:
                return {}
            case function, _ if FUNCTIONS[function].units == "none":
                self._rules.append((LOGARITHM if function.startswith("log") else ARGUMENT, *parts[0], {}))
                return {}
        alike = parts[1:] if node.function in ("where", "lookup") else parts
        self._rules += [(ALIKE, *part, alike[0][2]) for part in alike[1:]]
        return {} if node.function.startswith("less") else self._absolute(node) or alike[0][2]

    def _power(self, node: Call, path: Path) -> Powers:
        base, exponent = node.arguments
        if used := symbols(exponent):
            self._rules.append((ARGUMENT, (*path, 1), exponent, self._unit(exponent, (*path, 1)), {}))
        unit = self._unit(base, (*path, 0))
        if all(name in self._fitted for name in used) and not unknown_calls(exponent):
            return combined((unit, float(evaluate(exponent, self.form.constants, 1)[0])))
        self._rules.append((POWER, (*path, 0), base, unit, {}))
        has_unit = any(name in self.units and self.units[name].measure for name in symbols(base))
        return {_Unstated(path): 1} if has_unit and Unit(self._stated(unit)).measure else {}

    def _absolute(self, node: Call) -> Powers | None:
        """`T + 273.15` is in kelvins."""
        match node:
            case Call("add", (Symbol(name), Number(value))) if name in self.units and self.units[name].zero == value:
                return {ABSOLUTE[float(value)]: 1} if value in ABSOLUTE else None
        return None

    def _column(self, name: str) -> Powers:
        return self.units[name].powers if name in self.units else {_Unstated(name): 1}

    def _equate(self, first: Powers, second: Powers) -> bool:
        """Whether there was an unknown to solve for."""
        gap = dict(self._resolved(combined((first, 1), (second, -1))))
        if not (unknowns := [key for key in gap if isinstance(key, _Unknown)]):
            return False
        chosen = max(unknowns[::-1], key=lambda each: isinstance(each.owner, str))  # a constant, in terms of numbers
        power = gap.pop(chosen)
        solution = {chosen: combined((gap, -1 / power))}
        self._solved = {key: _substituted(powers, solution) for key, powers in self._solved.items()} | solution
        return True

    def _resolved(self, powers: Powers) -> Powers:
        return _substituted(powers, self._solved)

    def _is_unstated(self, powers: Powers) -> bool:
        return any(isinstance(key, _Unstated) for key in self._resolved(powers))

    def _stated(self, powers: Powers) -> dict[str, float]:
        return {key: power for key, power in self._resolved(powers).items() if isinstance(key, str)}


def _substituted(powers: Powers, solved: Mapping[_Unknown, Powers]) -> Powers:
    return combined(*((solved.get(key, {key: 1}), power) for key, power in powers.items()))


def with_constants_units(form: Form, units: Mapping[str, str], target: str) -> Form:
    """A pure number's unit is empty."""
    if not units or not form.constants:
        return form
    inference = Inference(form, units, target)
    found = {name: unit for name in form.symbols if (unit := inference.unit_of(name)) is not None}
    known = {name: replace(form.parameter(name), unit=str(unit)) for name, unit in found.items()}
    return replace(form, parameters={**form.parameters, **known})
