"""A formula in MathML, with each constant's standard error set beside it, in pieces between which a line may break."""

import math
import re
from collections.abc import Mapping
from fractions import Fraction
from html import escape, unescape

import numpy as np
from markupsafe import Markup

from pellucid.data.categories import Indicator
from pellucid.display import PLAIN_DECADES, error_digits, number
from pellucid.expressions.mathml import MathML
from pellucid.expressions.printing import ATOM, POWER, PRODUCT, text
from pellucid.expressions.tree import ZERO, Call, Expression, Symbol, add, call, substitute
from pellucid.formulas.formula import Formula
from pellucid.formulas.terms import SUM, columns_of, outline
from pellucid.report.columns import short_names

NARROW = 28  # characters that a phone holds side by side
LONG = 40  # the size from which an approximation is set out in parts, and its errors are left to the table
OPEN, CLOSE = "<math>", "</math>"
BREAK, START, END = f"{CLOSE}<wbr>{OPEN}", f'{CLOSE}<span class="term">{OPEN}', f"{CLOSE}</span>{OPEN}"
LEFT, RIGHT = (f'<mo class="outer" stretchy="false">{bracket}</mo>' for bracket in "()")  # around a wide part
HTML = re.compile("</?(?:math|span|wbr)[^>]*>")


class _Typesetter(MathML):
    """Browsers break no line inside MathML. So a wide part is set as HTML, around narrow parts in MathML.

    Every piece is written as if inside a `math` element, which it leaves and enters again wherever HTML comes in.
    """

    times = BREAK + MathML.times

    def __init__(self, formula: Formula, numbers: Mapping[str, tuple[str, int]] | None = None) -> None:
        self._short, self._numbers, self._labelled = short_names(formula), numbers or {}, formula.form.labelled
        self._flags = {str(name): name for name in formula.inputs if isinstance(name, Indicator)}

    def terms(self, expression: Expression) -> list[str]:
        terms = super().terms(expression)
        return [START + term + END for term in terms] if len(terms) > 1 else terms

    def symbol(self, name: str) -> str:
        if name in self._labelled:
            return f"<msub>{super().symbol(name)}<mtext>{escape(self._labelled[name].column)}</mtext></msub>"
        if flag := self._flags.get(name):
            return f"<mtext>[{escape(flag.column)} is {escape(flag.label)}]</mtext>"
        return super().symbol(self._short.get(name, name))

    def number(self, value: Fraction | float) -> tuple[str, int]:
        if not value or math.floor(math.log10(value)) in PLAIN_DECADES:
            return super().number(Fraction(value) if value == int(value) else value)
        mantissa, _, power = np.format_float_scientific(float(value), trim="-").partition("e")
        return _scientific(mantissa, int(power)), PRODUCT

    def function(self, name: str, arguments: list[str]) -> str:
        name = "ln" if name == "log" else name
        if _is_narrow(*arguments):
            return super().function(name, list(map(_joined, arguments)))
        parts = [START + argument + "<mo>,</mo>" + END for argument in arguments[:-1]]
        inner = "".join([*parts, START + arguments[-1] + END if parts else arguments[-1]])
        return _around(f"<mi>{name}</mi>{LEFT}", inner, RIGHT)

    def brackets(self, inner: str) -> str:
        """Browsers leave room for a bracket's largest size, unless told that it will not grow."""
        if not _is_narrow(inner):
            return _around(LEFT, inner, RIGHT)
        if re.search("<mfrac|<munder|<msqrt|<msup", inner):
            return super().brackets(_joined(inner))
        return f'<mrow><mo stretchy="false">(</mo>{_joined(inner)}<mo stretchy="false">)</mo></mrow>'

    def quotient(self, above: str, below: str) -> str:
        above = above.replace("munder>", "mover>")  # which keeps errors away from the bar
        if _is_narrow(above) and _is_narrow(below):
            return super().quotient(_joined(above), _joined(below))
        return _block("fraction", above, below)

    def power(self, base: str, exponent: str) -> str:
        exponent = exponent.replace("munder>", "mover>")
        if not _is_narrow(exponent):
            return base + _block("exponent", exponent)
        before, bracket, after = base.rpartition(RIGHT)
        if bracket:
            return before + super().power(bracket, _joined(exponent)) + after
        return super().power(_joined(base), _joined(exponent))

    def cases(self, branches: list[tuple[str, str]], otherwise: str) -> str:
        rows = [(value, f"<mtext>if&nbsp;</mtext>{test}") for value, test in branches]
        rows.append((otherwise, "<mtext>otherwise</mtext>"))
        return _block("cases", *(_block("case", *row) for row in rows))

    def _piece(self, expression: Expression) -> tuple[str, int]:
        match expression:
            case Symbol(name) if name in self._numbers:
                return self._numbers[name]
            case Call("pow", (Call(name, (_,)) as base, exponent)) if name != "neg":  # ln(x)² could be ln(x²)
                return self.power(self.brackets(self.write(base)), self.write(exponent)), POWER
        return super()._piece(expression)


def equation(formula: Formula, constants: str = "errors") -> Markup:
    """The constants as "errors" (each value with its standard error) or as "names"."""
    expression, numbers = formula.expression if constants == "names" else formula.printed, {}
    copied = f"{text(formula.shortened(Symbol(formula.target)))} = {text(formula.shortened(expression))}"
    if constants == "errors" and shows_errors(formula):
        table = formula.printed_constants
        table = table[table.index.isin(formula.form.symbols)]
        numbers = {
            name: _with_error(abs(row.value), row.stderr, abs(formula.form.constants[name]))
            for name, row in table.iterrows()
        }
        negative = table.index[table.value < 0]
        expression = substitute(formula.expression, {name: call("neg", Symbol(name)) for name in negative})
    notation, sides = _Typesetter(formula, numbers), [(formula.target, expression)]
    if _is_long(formula) and SUM.name not in (*formula.inputs, formula.target, *formula.form.symbols):
        found = outline(expression, columns_of(formula.form, formula.inputs))
        if found.frame != SUM and not found.multiplied:
            whole = (part for part in (found.level, *found.parts) if part != ZERO)
            sides = [(formula.target, found.frame), (SUM.name, add(whole))]
    lines = (START + notation.symbol(left) + "<mo>=</mo>" + END + notation.write(right) for left, right in sides)
    return _wrapped(f"{CLOSE}<br>{OPEN}".join(lines), copied, _is_long(formula))


def part(formula: Formula, expression: Expression) -> Markup:
    """An expression in the formula's inputs and constants."""
    return _wrapped(_Typesetter(formula).write(expression), text(formula.shortened(expression)))


def shows_errors(formula: Formula) -> bool:
    """Not where the errors are only rounding, and would bury the constants in zeros."""
    table = formula.printed_constants
    table = table[table.index.isin(formula.form.symbols)]
    return bool((table.stderr > 1e-9 * table.value.abs()).any()) and not _is_long(formula)


def _is_long(formula: Formula) -> bool:
    return formula.approximate and formula.form.size > LONG


def _wrapped(piece: str, copied: str, long: bool = False) -> Markup:
    """`copied` is what the clipboard gets: MathML as text has no roots, powers or fractions."""
    piece = piece.replace(_Typesetter.times + START, START + MathML.times)  # so that no dot ends a line
    inner = Markup(f"{OPEN}{piece}{CLOSE}".replace(OPEN + CLOSE, ""))
    return Markup('<div class="equation{}" data-text="{}"><div>{}</div></div>').format(" long" * long, copied, inner)


def _is_narrow(*pieces: str) -> bool:
    written = "".join(pieces)
    characters = unescape(re.sub('<mrow class="error">.*?</m(?:over|under)>|<[^>]*>', "", written))
    return len(characters) + written.count('form="infix"') <= NARROW and "<span>" not in written  # as in a block


def _joined(piece: str) -> str:
    return HTML.sub("", piece)


def _around(before: str, inner: str, after: str) -> str:
    """Inside the first and the last term, so that no bracket stands on a line alone."""
    if inner.startswith(START) and inner.endswith(END):
        return START + before + inner.removeprefix(START).removesuffix(END) + after + END
    return before + inner + after


def _block(kind: str, *pieces: str) -> str:
    inner = "".join(f"<span>{OPEN}{piece}{CLOSE}</span>" for piece in pieces)
    return f'{CLOSE}<span class="{kind}">{inner}</span>{OPEN}'


def _with_error(value: float, stderr: float, exact: float) -> tuple[str, int]:
    if not 0 < stderr < math.inf:
        mantissa, _, power = number(value, 12).partition("e")
        shown, error = _scientific(mantissa, int(power or 0)), "<mn>∞</mn>" if stderr > 0 else ""
    else:
        digits, doubt, decade = error_digits(value, stderr, True, exact)
        doubt, _, further = doubt.partition("e")
        shown, error = _scientific(digits, decade), _scientific(doubt, decade + int(further or 0))
    binding = PRODUCT if "×" in shown else ATOM
    if not error:
        return shown, binding
    return f'<munder><mrow>{shown}</mrow><mrow class="error"><mtext>±</mtext>{error}</mrow></munder>', binding


def _scientific(digits: str, power: int) -> str:
    ten = MathML().power("<mn>10</mn>", f"<mn>{power}</mn>".replace("-", "−"))
    return f"<mn>{digits}</mn>" + (f'<mo lspace="0" rspace="0">×</mo>{ten}' if power else "")
