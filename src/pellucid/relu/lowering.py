"""An expression reduced to nodes. All that depends smoothly on one value becomes a single Curve of that value."""

from collections.abc import Iterator, Mapping
from fractions import Fraction
from itertools import pairwise

import numpy as np

from pellucid.errors import PellucidError
from pellucid.expressions import interval_arithmetic as arithmetic
from pellucid.expressions.interval_arithmetic import Interval, exactly
from pellucid.expressions.intervals import Singularity, enclose, find_singularity, value_range
from pellucid.expressions.printing import text
from pellucid.expressions.tree import (
    ONE,
    PI,
    ZERO,
    Call,
    Expression,
    Number,
    Symbol,
    add,
    call,
    multiply,
    negate,
    rewrite,
    shifted,
    symbols,
)
from pellucid.relu import piecewise
from pellucid.relu.circuit import centred
from pellucid.relu.labels import Box, entries
from pellucid.relu.nodes import Choice, CurveNode, InputNode, Larger, Node, Product, StepNode, weighted_sum
from pellucid.relu.tables import ARGUMENT, TabulatedFunction, refined

KINKED = frozenset({"abs", "min", "max", "where"})
DEEPEST_CURVE = 16  # derivatives swell with depth
LONG_WAVE = 1.5 * np.pi
BAND = 1e-4  # on each side of a jump, as a share of the range of the quantity that is compared
PLUS, MINUS, NOTHING = exactly(1), exactly(-1), exactly(0)


class Lowering:
    def __init__(self, box: Box, tolerance: float, fold_waves: bool, tables: Mapping[str, Call]) -> None:
        """The box has the inputs first, and then the name of each of `tables`."""
        self.box, self.tolerance, self.fold_waves, self.tables = box, tolerance, fold_waves, tables
        self.columns = {name: index for index, name in enumerate(box)}
        self.nodes: dict[Expression, Node] = {}
        self.bases: dict[Expression, tuple[Expression | None, int]] = {}
        self.tightened: set[Node] = set()
        self.has_folded = False

    def node(self, expression: Expression) -> Node:
        if expression not in self.nodes:
            node = self._lowered(expression)
            if not node.bounds.finite:
                raise undefined(find_singularity(expression, self.box) or Singularity(expression, {}, False))
            self.nodes[expression] = node
        return self.nodes[expression]

    def tight(self, expression: Expression) -> Node:
        """The node, with close bounds: the units of whatever takes it depend on them."""
        node = self.node(expression)
        if node not in self.tightened:
            self.tightened.add(node)
            _narrow(node, value_range(expression, self.box))
        return node

    def _base(self, expression: Expression) -> tuple[Expression | None, int]:
        """The innermost part of which the expression is a smooth function, and how deep it lies. None if constant."""
        if not isinstance(expression, Call):
            return expression if isinstance(expression, Symbol) else None, 0
        if expression not in self.bases:
            inner = [(part, *self._base(part)) for part in expression.arguments]
            below = [(base, depth) if depth < DEEPEST_CURVE else (part, 0) for part, base, depth in inner if base]
            if not below:
                self.bases[expression] = None, 0
            elif (
                len({base for base, _ in below}) > 1 or expression.function in KINKED or self._is_long_wave(expression)
            ):
                self.bases[expression] = expression, 0
            else:
                self.bases[expression] = below[0][0], 1 + max(depth for _, depth in below)
        return self.bases[expression]

    def _is_long_wave(self, expression: Call) -> bool:
        if not self.fold_waves or expression.function not in ("sin", "cos"):
            return False
        low, high = enclose(expression.arguments[0], self.box)
        return bool(LONG_WAVE < high - low < 1e12)

    def _lowered(self, expression: Expression) -> Node:
        base, _ = self._base(expression)
        if base is None:
            return weighted_sum([], enclose(expression, {}))
        if isinstance(expression, Symbol) and expression.name in self.tables:
            return _narrow(self._table(self.tables[expression.name]), Interval(*self.box[expression.name]))
        if isinstance(expression, Symbol):
            return InputNode((), Interval(*self.box[expression.name]), self.columns[expression.name])
        assert isinstance(expression, Call)
        if base != expression:
            return self._function_of(base, expression)
        match expression.function, expression.arguments:
            case "add", _:
                groups = self._grouped([(term, True) for term in _terms(expression)])
                return weighted_sum([(PLUS, self.node(add(term for term, _ in group))) for group in groups], NOTHING)
            case "mul" | "div", _:
                return self._product(expression)
            case "pow", (below, above):
                return self._power(below, above)
            case "abs", (inner,):
                node = _larger(self.node(inner), _negative(self.node(inner)))
                return _narrow(node, arithmetic.absolute(self.node(inner).bounds))
            case "max", parts:
                return _extreme([self.node(part) for part in parts])
            case "min", parts:
                return _negative(_extreme([_negative(self.node(part)) for part in parts]))
            case "where", _:
                return self._where(expression)
        return self.node(self._folded(expression))

    def _table(self, table: Call) -> Node:
        """A broken line through the entries, level beyond them. Tables of the same labels share its units."""
        index, values = table.arguments[0], list(map(Fraction, entries(table)))
        slopes = [Fraction(0), *(after - before for before, after in pairwise(values)), Fraction(0)]
        hinges = (self.node(call("max", shifted(index, place), ZERO)) for place in range(len(values)))
        bends = (exactly(after - before) for before, after in pairwise(slopes))
        return weighted_sum(list(zip(bends, hinges, strict=True)), exactly(values[0]))

    def _function_of(self, base: Expression, expression: Expression) -> Node:
        function = TabulatedFunction(rewrite(expression, {base: ARGUMENT}.get))
        if not symbols(function.slope.expression):
            at_zero = enclose(function.expression, {ARGUMENT.name: (0, 0)})
            if at_zero.finite:  # which it is not in `u + 0*log(u)`
                return weighted_sum([(enclose(function.slope.expression, {}), self.node(base))], at_zero)
        argument = self.tight(base)
        bounds = _curve_bounds(function, argument.bounds)
        if not bounds.finite:  # the argument's bounds may reach a pole that the argument itself avoids
            bounds = _curve_bounds(function, _narrow(argument, value_range(base, self.box, rounds=40)).bounds)
        if argument.bounds.low == argument.bounds.high:
            return weighted_sum([], bounds)
        return CurveNode((argument,), bounds, function, appetite=4.0)

    def _grouped(self, parts: list[tuple[Expression, bool]]) -> list[list[tuple[Expression, bool]]]:
        """Parts with one base together, and the constant ones in a group of their own, first."""
        groups: dict[Expression | None, list[tuple[Expression, bool]]] = {None: []}
        for part in parts:
            base, depth = self._base(part[0])
            groups.setdefault(base if depth < DEEPEST_CURVE - 1 else part[0], []).append(part)
        return list(groups.values())

    def _product(self, expression: Expression) -> Node:
        constant, *factors = map(_quotient, self._grouped(list(_factors(expression, True))))
        return weighted_sum([(enclose(constant, {}), self._multiplied(sorted(factors, key=text)))], NOTHING)

    def _multiplied(self, factors: list[Expression]) -> Node:
        """A balanced tree of products, which keeps the network shallow."""
        if len(factors) == 1:
            return self.tight(factors[0])
        key = Call("factors", tuple(factors))
        if key not in self.nodes:
            parts = factors[: len(factors) // 2], factors[len(factors) // 2 :]
            a, b = map(self._multiplied, parts)
            for fixed, other in (a, b), (b, a):
                if fixed.bounds.high - fixed.bounds.low <= 1e-13 * fixed.size:
                    return weighted_sum([(fixed.bounds, other)], NOTHING)
            scalings = centred(*a.bounds), centred(*b.bounds)
            s, t = (
                call("div", add([multiply(part), Number(-centre)]), Number(2 * radius))
                for part, (centre, radius) in zip(parts, scalings, strict=True)
            )
            halves = (value_range(half, self.box) for half in (add([s, t]), add([s, negate(t)])))
            node = Product(
                (a, b),
                arithmetic.multiply(a.bounds, b.bounds),
                scalings,
                tuple(Interval(np.fmax(low, -1), np.fmin(high, 1)) for low, high in halves),
                appetite=2 / np.log(4),
            )
            self.nodes[key] = _narrow(node, value_range(multiply(factors), self.box))
        return self.nodes[key]

    def _power(self, base: Expression, exponent: Expression) -> Node:
        """`exp(exponent * log(base))`. A base that reaches 0 is held just above it, where the power is negligible."""
        least, greatest = map(float, enclose(exponent, self.box))
        if least == greatest:  # if it is whole, the base may be negative
            return self.node(call("pow", base, Number(least)))
        slack, least = NOTHING, float(self.tight(exponent).bounds.low)
        if self.tight(base).bounds.low <= 0 < least:
            if find_singularity(call("sqrt", base), self.box):
                raise PellucidError(
                    f"The base of {text(call('pow', base, exponent))} may be negative while its exponent varies. "
                    "Narrow the ranges, or write a case for each exponent."
                )
            floor = Number(min(self.tolerance / 64, 0.5) ** (1 / least))
            most = enclose(call("pow", floor, Number(least)), {}).high
            base, slack = call("max", base, floor), Interval(-most, 0.0)
        return weighted_sum([(PLUS, self.node(call("exp", call("mul", exponent, call("log", base)))))], slack)

    def _folded(self, wave: Call) -> Expression:
        """A sine or cosine over half a period, by `cos(u) = ±cos(|u - kπ|)`: each unit halves the range."""
        self.has_folded = True
        (angle,) = wave.arguments
        low, high = (float(end) / np.pi for end in enclose(angle, self.box))
        start, sign = Fraction(1, 2) if wave.function == "sin" else Fraction(0), 0
        while high - low > 1.01:
            turns = round((low + high) / 2 - start)
            crease = turns + start
            angle = call("abs", add([angle, multiply([Number(-crease), PI])]))
            low, high, start, sign = 0.0, max(high - crease, crease - low), Fraction(0), sign + turns
        return negate(call("cos", angle)) if sign % 2 else call("cos", angle)

    def _where(self, expression: Call) -> Node:
        settled = piecewise.settled(expression, self.box)
        if settled != expression:
            return self.node(settled)
        if pieces := piecewise.along_one_value(expression):
            terms, slack = [(PLUS, self.node(pieces.continuous))], 0.0
            for jump in pieces.jumps:
                if jump.height.magnitude <= self.tolerance * 1e-6:  # the branches meet, but for rounding
                    slack += jump.height.magnitude
                else:
                    terms.append((jump.height, self._step(jump.place, pieces.value)))
            node: Node = weighted_sum(terms, Interval(-2 * slack, 2 * slack))
            return _narrow(node, enclose(expression, self.box))
        condition, then, otherwise = expression.arguments
        branches = piecewise.guarded(then, True, condition), piecewise.guarded(otherwise, False, condition)
        nested = piecewise.split(condition, then, otherwise)
        if nested and any(find_singularity(branch, self.box) for branch in branches):
            return self.node(nested)
        a, b = map(self.node, branches)
        hull = Interval(min(a.bounds.low, b.bounds.low), max(a.bounds.high, b.bounds.high))
        return Choice((self._switch(condition), a, b), hull)

    def _switch(self, condition: Expression) -> Node:
        assert isinstance(condition, Call)
        if condition.function == "or":
            return _extreme([self._switch(part) for part in condition.arguments])
        if condition.function == "and":
            return _negative(_extreme([_negative(self._switch(part)) for part in condition.arguments]))
        holds = enclose(condition, self.box)
        return weighted_sum([], holds) if holds.low == holds.high else self._step(*condition.arguments)

    def _step(self, smaller: Expression, larger: Expression) -> Node:
        quantity = add([larger, negate(smaller)])
        key = call("step", quantity)
        if key not in self.nodes:
            argument = self.tight(quantity)
            width = float(f"{BAND * (argument.bounds.high - argument.bounds.low):.0e}") or BAND
            shown = quantity if symbols(larger) else add([smaller, negate(larger)])
            self.nodes[key] = StepNode((argument,), Interval(0.0, 1.0), shown, width)
        return self.nodes[key]


def undefined(singularity: Singularity) -> PellucidError:
    advice = "" if singularity.certain else " If a root or logarithm only touches its limit there, guard it with max()."
    return PellucidError(f"{singularity}. Narrow the ranges so that they leave this place out.{advice}")


def _curve_bounds(function: TabulatedFunction, argument: Interval) -> Interval:
    low, high = map(float, argument)
    found = refined(low, high, lambda a, b: np.ptp(function.bounds(a, b), axis=0) * 0, 1.0, 20_000)
    if found is None:
        return Interval(np.nan, np.nan)
    grid = np.append(found[0], high)
    bounds = function.bounds(grid[:-1], grid[1:])
    return Interval(bounds.min(), bounds.max())


def _narrow(node: Node, bounds: Interval) -> Node:
    node.bounds = Interval(np.fmax(node.bounds.low, bounds.low), np.fmin(node.bounds.high, bounds.high))
    return node


def _negative(node: Node) -> Node:
    return weighted_sum([(MINUS, node)], NOTHING)


def _larger(a: Node, b: Node) -> Node:
    if a.bounds.low >= b.bounds.high or b.bounds.low >= a.bounds.high:
        return a if a.bounds.low >= b.bounds.high else b
    if b.bounds.low == b.bounds.high:  # the first is carried past the ReLU, and a constant needs no carrying
        a, b = b, a
    return Larger((a, b), arithmetic.ENCLOSURES["max"](a.bounds, b.bounds))


def _extreme(nodes: list[Node]) -> Node:
    half = len(nodes) // 2
    return _larger(_extreme(nodes[:half]), _extreme(nodes[half:])) if half else nodes[0]


def _terms(expression: Expression) -> Iterator[Expression]:
    if isinstance(expression, Call) and expression.function == "add":
        for part in expression.arguments:
            yield from _terms(part)
    else:
        yield expression


def _factors(expression: Expression, above: bool) -> Iterator[tuple[Expression, bool]]:
    """Each factor, and whether it stands above the line."""
    if isinstance(expression, Call) and expression.function in ("mul", "div"):
        for index, part in enumerate(expression.arguments):
            yield from _factors(part, above != (expression.function == "div" and index == 1))
    elif isinstance(expression, Call) and expression.function == "neg":
        yield negate(ONE), True
        yield from _factors(expression.arguments[0], above)
    else:
        yield expression, above


def _quotient(factors: list[tuple[Expression, bool]]) -> Expression:
    above, below = (multiply(factor for factor, side in factors if side == wanted) for wanted in (True, False))
    return above if below == ONE else call("div", above, below)
