"""SymPy expressions, with the region in which they are valid."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import sympy

from pellucid.display import quoted
from pellucid.errors import PellucidError, require_choice
from pellucid.exports import python
from pellucid.exports.program import Program, ProgramLayer
from pellucid.expressions.parser import parse
from pellucid.expressions.symbolic import to_sympy
from pellucid.expressions.tree import ZERO, Call, Expression, Number, rewrite, substitute

# By function, and by whether b is 0.
WITH_ABS = {
    ("max", True): parse("(a + abs(a))/2"),
    ("min", True): parse("(a - abs(a))/2"),
    ("max", False): parse("a + (abs(a - b) - (a - b))/2"),
    ("min", False): parse("a - (abs(a - b) + (a - b))/2"),
}


@dataclass(frozen=True, eq=False, repr=False)
class Symbolic:
    """SymPy's functions, such as `diff` and `simplify`, take this in place of its one expression."""

    _program: Program

    @property
    def symbols(self) -> tuple[sympy.Symbol, ...]:
        return tuple(sympy.Symbol(str(each.name)) for each in self._program.arguments)

    @property
    def ranges(self) -> Mapping[str, tuple[float, float]]:
        return self._program.ranges

    @property
    def units(self) -> Mapping[str, str]:
        return self._program.known_units

    @property
    def labels(self) -> Mapping[str, list[str]]:
        """For each symbol that stands for a label, the labels. Its value is a position among them, from 0."""
        return {str(each.argument.name): list(each.argument.labels) for each in self._program.lookups}

    def for_labels(self, labels: Mapping[str, object]) -> "Symbolic":
        """With the constants of one label written in, as in `for_labels({"metal": "tin"})`."""
        program, numbers = self._program, dict[str, Expression]()
        for name, label in labels.items():
            require_choice("column of labels", name, self.labels)
            require_choice(name, str(label), self.labels[name])
            lookup, place = program.lookups[list(self.labels).index(name)], self.labels[name].index(str(label))
            numbers |= {table.symbol: Number(table.values[place]) for table in lookup.tables}
        outputs = {name: substitute(output, numbers) for name, output in program.outputs.items()}
        others = tuple(each for each in program.lookups if each.argument.name not in labels)
        return Symbolic(replace(program, outputs=outputs, lookups=others))

    @cached_property
    def expressions(self) -> Mapping[str, sympy.Expr]:
        """By output. Built when first asked for, which takes seconds for a large network."""
        program = self._program
        known = {each.symbol: symbol for each, symbol in zip(program.arguments, self.symbols, strict=True)}
        known |= {t.symbol: to_sympy(each.entry(t), known) for each in program.lookups for t in each.tables}
        # SymPy would try to order and simplify each unit of a network, at a cost that multiplies with every layer.
        with sympy.evaluate(not program.stages):
            for name, step in _unordered(program).unrolled():
                known[name] = to_sympy(step, known)
            return {name: to_sympy(output, known) for name, output in program.outputs.items()}

    @property
    def expression(self) -> sympy.Expr:
        if len(self.expressions) > 1:
            raise PellucidError(f"There are several outputs. Choose one of {quoted(self.expressions)} in .expressions.")
        return next(iter(self.expressions.values()))

    @property
    def domain(self) -> sympy.Basic:
        """The ranges as one condition."""
        ranges = {**self.ranges, **{name: (0, len(labels) - 1) for name, labels in self.labels.items()}}
        bounds = ((sympy.Symbol(name), *ends) for name, ends in ranges.items())
        return sympy.And(*(test for symbol, low, high in bounds for test in (symbol >= low, symbol <= high)))

    def _sympy_(self) -> sympy.Expr:
        return self.expression

    def __repr__(self) -> str:  # a network's expression can take minutes to print
        return f"Symbolic: {quoted(self._program.outputs)} in {quoted(self.symbols)}"


def write(program: Program) -> Symbolic:
    return Symbolic(program)


def script(program: Program, _: Symbolic) -> bytes:
    """Python that builds the expressions, since SymPy has no file format of its own."""
    results = "predict(*symbols, maths=sympy)"
    lines = [
        "import sympy",
        "",
        "symbols = [sympy.Symbol(name) for name in INPUTS.values()]",
        f"with sympy.evaluate({not program.stages}):",
        f"    expressions = dict(zip(OUTPUTS, {results if len(program.outputs) > 1 else f'[{results}]'}))",
    ]
    return (python.write(_unordered(program)) + "\n\n" + "\n".join(lines) + "\n").encode()


def _unordered(program: Program) -> Program:
    """Layers without Min and Max, which sort their arguments in a time that multiplies with every layer."""

    def with_abs(node: Expression) -> Expression | None:
        match node:
            case Call("min" | "max" as function, (a, b)):
                return substitute(WITH_ABS[function, b == ZERO], {"a": rewrite(a, with_abs), "b": b})
        return None

    stages = (replace(s, rule=rewrite(s.rule, with_abs)) if isinstance(s, ProgramLayer) else s for s in program.stages)
    return replace(program, stages=tuple(stages))
