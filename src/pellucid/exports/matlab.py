"""A MATLAB function file, which Octave runs too. It works on arrays, element by element."""

from fractions import Fraction

from pellucid.exports.code import Code, is_whole, numbers
from pellucid.exports.program import WEIGHTED, Lookup, Program, ProgramLayer, Stage, printable
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.printing import ATOM

# MATLAB's own functions give complex numbers outside their domains, and its min and max pass over NaN.
HELPERS = {
    "real_only": ("a", "y = real(a);", "y(imag(a) ~= 0) = NaN;"),
    "minimum": ("a, b", "y = min(a, b);", "y(isnan(a) | isnan(b)) = NaN;"),
    "maximum": ("a, b", "y = max(a, b);", "y(isnan(a) | isnan(b)) = NaN;"),
    "less": ("a, b", "y = double(a < b);", "y(isnan(a) | isnan(b)) = NaN;"),
    "less_equal": ("a, b", "y = double(a <= b);", "y(isnan(a) | isnan(b)) = NaN;"),
    "both": ("a, b", "y = a.*b;"),
    "either": ("a, b", "y = a + b - a.*b;"),
    "where": (
        "holds, a, b",
        "y = NaN(size(holds + a + b));",
        "holds = holds + zeros(size(y)); a = a + zeros(size(y)); b = b + zeros(size(y));",
        "y(holds == 1) = a(holds == 1);",
        "y(holds == 0) = b(holds == 0);",
    ),
    "position_of": (
        "given, labels, name",
        "if isnumeric(given), given = arrayfun(@(a) sprintf('%.15g', a), given, 'UniformOutput', false); end",
        "if islogical(given), words = {'False', 'True'}; given = reshape(words(given + 1), size(given)); end",
        "given = strtrim(cellstr(given));",
        "[~, y] = ismember(given, labels);",
        "if numel(unique(lower(labels))) == numel(labels), [~, y] = ismember(lower(given), lower(labels)); end",
        "if any(y(:) == 0), warning('pellucid:range', '%s has a label that the fit has not seen.', name); end",
        "y(y == 0) = numel(labels) + 1;",
    ),
    "entry_at": ("position, values", "values(end + 1) = NaN;", "y = reshape(values(position), size(position));"),
}
PARTIAL = {"sqrt", "log", "log10", "asin", "acos", "acosh", "atanh"}
WORDS = """
arguments break case catch classdef continue do else elseif end end_try_catch end_unwind_protect endarguments
endclassdef endenumeration endevents endfor endfunction endif endmethods endparfor endproperties endspmd endswitch
endwhile for function global if otherwise parfor persistent return spmd switch try until unwind_protect
unwind_protect_cleanup while varargin varargout nargin nargout NaN any double imag isnan real reshape size warning
zeros blank
"""
# Methods of double, which MATLAB calls in preference to a file of the same name.
METHODS = """
ceil colon conj ctranspose det diff eq fft filter find fix floor gamma ge gt hypot inv ldivide le log2 lt minus mldivide
mod mpower mrdivide mtimes ne norm not plus power prod rdivide rem round sign sort sum times transpose uminus uplus xor
"""


class Matlab(Code):
    reserved = frozenset({*WORDS.split(), *FUNCTIONS, *HELPERS})
    built_in = frozenset(METHODS.split())
    most_levels = 32
    times = ".*"

    def number(self, value: Fraction | float) -> tuple[str, int]:
        return repr(float(value)).removesuffix(".0"), ATOM

    def unit(self, stage: str, index: int) -> str:
        return f"{stage}(:, {index + 1})"

    def quotient(self, above: str, below: str) -> str:
        return f"{above}./{below}"

    def power(self, base: str, exponent: str) -> str:
        written = f"{base}.^{exponent}"
        return written if is_whole(exponent) else self.applied("real_only", [written])

    def function(self, name: str, arguments: list[str]) -> str:
        written = super().function(name, arguments) if arguments else "pi"
        return self.applied("real_only", [written]) if name in PARTIAL else written


def write(program: Program, name: str = "predict") -> str:
    code = Matlab(program, name)
    body = [f"{word} = double({word});" for word in code.numeric]
    for word, lookup in code.labelled.items():
        body += _entries(code, word, lookup)
    for word, low, high in code.bounded:
        message = f"{word} is outside its range, {low:.6g} to {high:.6g}."
        body += [f"if any({word}(:) < {low!r} | {word}(:) > {high!r})"]
        body += [f"    warning('pellucid:range', '{message}');", "end"]
    body += [f"{code.names[each.symbol]} = {each.value!r};" for each in program.constants]
    lacking = {each.symbol for each in program.arguments}.difference
    if program.model or any(lacking(program.reads(output)) for output in program.outputs.values()):
        body.append(f"blank = zeros(size({' + '.join(code.arguments)}));")
    if program.model:
        body += [f"{word} = reshape({word} + blank, [], 1);" for word in code.arguments]
    for word, array in program.arrays.items():
        rows = ";\n        ".join(
            numbers(row, "        ", " ...\n") for row in array.reshape(-1, array.shape[-1]).tolist()
        )
        body.append(f"{word} = [{rows}];")
    body += [_stage(code, stage) for stage in program.stages]
    for result, output in code.results.items():
        body += [f"{word} = {value};" for word, value in code.assignments(result)]
        if program.model:
            body[-1] = f"{result} = reshape({code.write(output)}, size(blank));"
        elif lacking(program.reads(output)):
            body.append(f"{result} = {result} + blank;")

    results = f"[{', '.join(code.results)}]" if len(code.results) > 1 else next(iter(code.results))
    lines = [f"function {results} = {name}({', '.join(code.arguments)})"]
    lines += [*(f"% {line}".rstrip() for line in code.header()), "", *(f"    {line}" for line in body), "end"]
    for word, (parameters, *steps) in HELPERS.items():
        if word in code.called:
            lines += ["", f"function y = {word}({parameters})", *(f"    {step}" for step in steps), "end"]
    return "\n".join(lines) + "\n"


def _entries(code: Matlab, word: str, lookup: Lookup) -> list[str]:
    """The label becomes its position, from 1, at which each table is read."""
    code.called |= {"position_of", "entry_at"}
    labels = "\n        ".join("'" + printable(label).replace("'", "''") + "'" for label in lookup.argument.labels)
    lines = [f"{word} = position_of({word}, {{\n        {labels}\n    }}, '{word}');"]
    for table in lookup.tables:
        values = numbers(table.values, "        ", " ...\n")
        lines.append(f"{code.names[table.symbol]} = entry_at({word}, [ ...\n        {values}]);")
    return lines


def _stage(code: Matlab, stage: Stage) -> str:
    """A stage is a matrix, with a row for each point."""
    if not isinstance(stage, ProgramLayer):
        return f"{stage.name} = [{', '.join(map(code.symbol, stage.entries))}];"
    spellings = {WEIGHTED: f"({stage.source}*{stage.matrix}.')"} | {name: name for name in stage.operands}
    return f"{stage.name} = {code.rule(stage.rule, spellings)};"
