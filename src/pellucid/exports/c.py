"""C99 that needs only the standard maths header, and no heap."""

import re
from collections.abc import Collection

from pellucid.exports.code import Code, bare, literal, numbers
from pellucid.exports.program import WEIGHTED, Argument, Lookup, Program, ProgramLayer, Stage
from pellucid.expressions.functions import FUNCTIONS

# fmin, fmax and the plain operators would turn a missing input into an ordinary number.
HELPERS = {
    "minimum": "(double a, double b) { return a < b || isnan(a) ? a : b; }",
    "maximum": "(double a, double b) { return a > b || isnan(a) ? a : b; }",
    "less": "(double a, double b) { return isnan(a) || isnan(b) ? NAN : a < b; }",
    "less_equal": "(double a, double b) { return isnan(a) || isnan(b) ? NAN : a <= b; }",
    "both": "(double a, double b) { return a*b; }",
    "either": "(double a, double b) { return a + b - a*b; }",
    "where": "(double holds, double a, double b) { return isnan(holds) ? NAN : holds > 0.5 ? a : b; }",
}
# The keywords of C and C++, and the macros of the headers that usually come first.
WORDS = """
alignas alignof and and_eq asm auto bitand bitor bool break case catch char class compl complex concept const
const_cast consteval constexpr constinit continue decltype default delete do double double_t dynamic_cast else enum
errno explicit export extern false float float_t for friend goto if imaginary inline int linux long main mutable
namespace new noexcept not not_eq nullptr operator or or_eq private protected public register reinterpret_cast
requires restrict return short signed sizeof static static_assert static_cast stderr stdin stdout struct switch
template this thread_local throw true try typedef typeid typename typeof union unix unsigned using virtual void
volatile wchar_t while xor xor_eq math_errhandling I EOF NULL NAN INFINITY HUGE HUGE_VAL HUGE_VALF HUGE_VALL MAXFLOAT
M_E M_PI M_PI_2 M_PI_4 M_1_PI M_2_PI M_2_SQRTPI M_LN2 M_LN10 M_LOG2E M_LOG10E M_SQRT2 M_SQRT1_2 FP_NAN FP_ZERO
FP_NORMAL FP_SUBNORMAL FP_INFINITE FP_ILOGB0 FP_ILOGBNAN MATH_ERRNO MATH_ERREXCEPT DOMAIN SING OVERFLOW UNDERFLOW
TLOSS PLOSS fabs isnan outputs unit column
"""
# A variable may have one of these names, but a function would clash with the library's.
MATHS = """
acos acosh asin asinh atan atan2 atanh cbrt ceil copysign cos cosh drem erf erfc exp exp2 exp10 expm1 fabs fdim finite
floor fma fmax fmin fmod frexp gamma hypot ilogb isinf j0 j1 jn ldexp lgamma llrint llround log log10 log1p log2 logb
lrint lround modf nan nearbyint nextafter nexttoward pow remainder remquo rint round scalb scalbln scalbn significand
sin sinh sqrt tan tanh tgamma trunc y0 y1 yn
"""
LIBRARY = {word + width for word in MATHS.split() for width in ("", "f", "l")}
LIBRARY |= {"abort", "exit", "fpclassify", "free", "index", "isfinite", "isnormal", "signbit", "signgam", "time"}


class C(Code):
    """Whatever it defines is local or starts with the function's name, so that one file can include several."""

    reserved = frozenset({*WORDS.split(), *FUNCTIONS})
    most_levels = 63

    def helpers(self, name: str) -> Collection[str]:
        return [f"{name}_{word}" for word in HELPERS]

    def validity(self, each: Argument) -> str:
        word = self.names[each.symbol]
        if word not in self.labelled:
            return each.validity
        return f"the position from 0 of {each.validity}, as {self.name}_{word}_position(label) gives it"

    def applied(self, word: str, arguments: list[str]) -> str:
        return super().applied(f"{self.name}_{word}" if word in HELPERS else word, arguments)

    def power(self, base: str, exponent: str) -> str:
        return f"pow({bare(base)}, {bare(exponent)})"

    def function(self, name: str, arguments: list[str]) -> str:
        return super().function("fabs" if name == "abs" else name, arguments)


def write(program: Program, name: str = "predict", header: bool = False) -> str:
    """As a `header`, it may be included any number of times, in any number of files."""
    code = C(program, f"{name}_" if name in LIBRARY else name)
    body = [f"const double {code.names[each.symbol]} = {each.value!r};" for each in program.constants]
    for word, lookup in code.labelled.items():
        body += _entries(code, word, lookup)
    for word, array in program.arrays.items():
        sizes = "".join(f"[{size}]" for size in array.shape)
        body += f"static const double {word}{sizes} = {literal(array, '{', '}')};".splitlines()
    for stage in program.stages:
        body += _stage(code, stage)
    for result in code.results:
        declared = set()
        for word, value in code.assignments(result):
            body.append(f"{'' if word in declared else 'double '}{word} = {value};")
            declared.add(word)
    parameters = ", ".join(f"{'int' if word in code.labelled else 'double'} {word}" for word in code.arguments)
    if len(code.results) == 1:
        signature = f"double {code.name}({parameters})"
        body.append(f"return {next(iter(code.results))};")
    else:
        signature = f"void {code.name}({parameters}, double outputs[{len(code.results)}])"
        body += [f"outputs[{index}] = {result};" for index, result in enumerate(code.results)]

    linkage, helpers = "static inline " * header, zip(code.helpers(code.name), HELPERS.values(), strict=True)
    parts = [
        "#include <math.h>",
        "\n".join(f"static inline double {word}{text}" for word, text in helpers if word in code.called),
        *(_finder(code, word, lookup, linkage) for word, lookup in code.labelled.items()),
        _function(linkage + signature, body, code.arguments),
    ]
    limits = [*code.bounded, *((word, 0, len(each.argument.labels) - 1) for word, each in code.labelled.items())]
    if limits:
        tests = "\n        && ".join(f"{low!r} <= {word} && {word} <= {high!r}" for word, low, high in limits)
        flag = _function(f"{linkage}int {code.name}_in_range({parameters})", [f"return {tests};"], code.arguments)
        parts.append(f"/* 1 if no input lies outside its range, and 0 otherwise. */\n{flag}")
    if header:
        parts = [f"#ifndef PELLUCID_{code.name}_H\n#define PELLUCID_{code.name}_H", *parts, "#endif"]
    about = "\n".join(f" * {line}".rstrip() for line in map(_commented, code.header()))
    return f"/*\n{about}\n */\n" + "\n\n".join(filter(None, parts)) + "\n"


def _entries(code: C, word: str, lookup: Lookup) -> list[str]:
    lines, count = [], len(lookup.argument.labels)
    for table in lookup.tables:
        name = code.names[table.symbol]
        array = code.fresh(f"{name}_table")
        lines += f"static const double {array}[{count}] = {{\n    {numbers(table.values, '    ')}\n}};".splitlines()
        lines.append(f"const double {name} = 0 <= {word} && {word} < {count} ? {array}[{word}] : NAN;")
    return lines


def _finder(code: C, word: str, lookup: Lookup, linkage: str) -> str:
    labels = lookup.argument.labels
    body = [
        f"static const char *const labels[{len(labels)}] = {{",
        *(f"    {_string(label)}," for label in labels),
        "};",
        f"for (int position = 0; position < {len(labels)}; position++) {{",
        "    const char *a = label, *b = labels[position];",
        "    while (*a && *a == *b) a++, b++;",
        "    if (*a == *b) return position;",
        "}",
        "return -1;",
    ]
    function = _function(f"{linkage}int {code.name}_{word}_position(const char *label)", body, [])
    return f"/* The position of a label, written exactly and in UTF-8. It is -1 for any other text. */\n{function}"


def _string(text: str) -> str:
    """Every byte that could end the string, or be read as something else, is written in octal."""
    spelled = (
        chr(b) if 32 <= b < 127 and chr(b) not in '"\\?' else f"\\{b:03o}" for b in text.encode(errors="replace")
    )
    return f'"{"".join(spelled)}"'


def _commented(line: str) -> str:
    """With a space in whatever would end a comment, start one, or be read as a trigraph."""
    return re.sub(r"(\*(?=/)|/(?=\*)|\?(?=\?))", r"\1 ", line)


def _function(signature: str, body: list[str], arguments: list[str]) -> str:
    present = set(re.findall(r"\b[A-Za-z]\w*", " ".join(body)))
    lines = [*(f"(void) {word};" for word in arguments if word not in present), *body]
    return "\n".join([signature, "{", *(f"    {line}" for line in lines), "}"])


def _stage(code: C, stage: Stage) -> list[str]:
    if not isinstance(stage, ProgramLayer):
        return [f"const double {stage.name}[{stage.width}] = {{{', '.join(map(code.symbol, stage.entries))}}};"]
    lines = [f"double {stage.name}[{stage.width}];", f"for (int unit = 0; unit < {stage.width}; unit++) {{"]
    if stage.weights is not None:
        lines += [
            "    double z = 0.0;",
            f"    for (int column = 0; column < {stage.weights.shape[1]}; column++)",
            f"        z += {stage.matrix}[unit][column]*{stage.source}[column];",
        ]
    rule = code.rule(stage.rule, {WEIGHTED: "z"} | {name: f"{name}[unit]" for name in stage.operands})
    return [*lines, f"    {stage.name}[unit] = {rule};", "}"]
