"""A Python module that does not need pellucid, and computes with whichever maths namespace it is given."""

import keyword
import re
from fractions import Fraction

from pellucid.exports.code import Code, bare, is_whole, literal
from pellucid.exports.program import WEIGHTED, Program, ProgramLayer, Stage
from pellucid.exports.python_helpers import HELPERS
from pellucid.expressions.printing import ATOM

WORDS = """
abs bool dict float getattr hasattr isinstance list map pow range sum zip
each_unit maths sympy INPUTS OUTPUTS RANGES TABLES UNITS
"""
USAGE = "`maths` supplies the functions: NumPy by default, or math, casadi, pyomo.environ or sympy."
HOOK = "\n`each_unit` is given each unit's value, and returns what stands for it, such as an optimiser's variable."


class Python(Code):
    reserved = frozenset({*keyword.kwlist, *WORDS.split()})

    def number(self, value: Fraction | float) -> tuple[str, int]:
        return (str(value) if isinstance(value, Fraction) and value < 2**31 else repr(float(value))), ATOM

    def power(self, base: str, exponent: str) -> str:
        return f"{base}**{exponent}" if is_whole(exponent) else self.applied("power", [bare(base), bare(exponent)])

    def function(self, name: str, arguments: list[str]) -> str:
        if name == "where":  # a branch is computed only if it is needed
            arguments = [arguments[0], *(f"lambda: {branch}" for branch in arguments[1:])]
        if name == "max" and arguments[1:] == ["0"]:
            return self.applied("relu", arguments[:1])
        return super().function(name, arguments)

    def applied(self, word: str, arguments: list[str]) -> str:
        if word in HELPERS:
            return super().applied(f"_{word}", ["maths", *arguments])
        return f"maths.{word}({', '.join(arguments)})"


def write(program: Program, name: str = "predict") -> str:
    code = Python(program, name)
    arguments, results = ", ".join(code.arguments), ", ".join(code.results)
    body = [
        "if maths is None:",
        "    import numpy as maths",
        f"[{', '.join(code.numeric)}] = {code.applied('checked', [f'{word}={word}' for word in code.numeric])}",
        *(f"{code.names[each.symbol]} = {each.value!r}" for each in program.constants),
    ]
    tables = []
    for word, lookup in code.labelled.items():
        constants = ", ".join(code.names[table.symbol] for table in lookup.tables)
        body.append(f"[{constants}] = {code.applied('by_label', [repr(word), word])}")
        rows = zip(lookup.argument.labels, zip(*(table.values for table in lookup.tables), strict=True), strict=True)
        tables += [
            f"    {word!r}: {{  # {constants}",
            *(f"        {label!r}: {row!r}," for label, row in rows),
            "    },",
        ]
    for stage in program.stages:
        body.append(_stage(code, stage))
        if isinstance(stage, ProgramLayer):
            body.append(f"{stage.name} = list(map(each_unit, {stage.name}))")
    for result, output in code.results.items():
        body += [f"{word} = {value}" for word, value in code.assignments(result)]
        if not program.model and not any(each.symbol in program.reads(output) for each in program.arguments):
            varying = (code.numeric or [code.names[program.tables[0].symbol]])[0]
            body.append(f"{result} = {result} + 0*{varying}  # one value for each point")

    about = (
        "\n".join([*code.header(), "", USAGE + (HOOK if program.model else "")])
        .replace("\\", "\\\\")
        .replace('""', '"\\"')
    )
    ranges = "".join(f"    {word!r}: ({low!r}, {high!r}),\n" for word, low, high in code.bounded)
    data = [
        f"INPUTS = {dict(zip(code.arguments, (str(each.name) for each in program.arguments), strict=True))!r}",
        f"OUTPUTS = {list(map(str, program.outputs))!r}",
        f"RANGES = {{\n{ranges}}}" if ranges else "RANGES = {}",
        *([f"UNITS = {program.known_units!r}"] if program.known_units else []),
        *(["\n".join(["TABLES = {", *tables, "}"])] if tables else []),
        *(f"{word} = {literal(array, '[', ']')}" for word, array in program.arrays.items()),
    ]
    options = "maths=None, each_unit=lambda value: value" if program.model else "maths=None"
    function = [f"def {name}({arguments}, *, {options}):", *(f"    {line}" for line in [*body, f"return {results}"])]
    parts = [f'"""{about}\n"""\n\n' + "\n".join(data), "\n".join(function), *_helpers(code.called)]
    return "\n\n\n".join(parts) + "\n"


def _helpers(called: set[str]) -> list[str]:
    """Those that are called, and those that they call."""
    needed = {word[1:] for word in called}
    for word, source in HELPERS.items():  # each calls only later ones
        if word in needed:
            needed.update(re.findall(r"\b_(\w+)\(", source))
    return [source.strip() for word, source in HELPERS.items() if word in needed]


def _stage(code: Python, stage: Stage) -> str:
    if not isinstance(stage, ProgramLayer):
        return f"{stage.name} = [{', '.join(map(code.symbol, stage.entries))}]"
    spellings = {name: f"{name}_i" for name in stage.operands}
    lists = list(stage.operands)
    if stage.weights is not None:
        spellings, lists = {WEIGHTED: "z"} | spellings, [code.applied("dense", [stage.matrix, stage.source]), *lists]
    over = f"zip({', '.join(lists)})" if len(lists) > 1 else lists[0]
    return f"{stage.name} = [{code.rule(stage.rule, spellings)} for {', '.join(spellings.values())} in {over}]"
