"""Freeing a form's round exponents, and rounding its free ones, for a form that is no tree of the search."""

from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction

from pellucid.expressions.tree import Call, Expression, Number, Symbol, call, multiply, power, rewrite, substitute
from pellucid.formulas.form import Form, constant_names

NEAR = 0.15


def with_free_exponents(form: Form, taken: Iterable[str]) -> Form:
    names, freed = constant_names((*taken, *form.symbols)), dict[str, float]()

    def free(node: Expression) -> Expression | None:
        match node:
            case Call("sqrt", (base,)):
                value = 0.5
            case Call("pow", (base, Number(exponent))):
                value = float(exponent)
            case _:
                return None
        freed[name := next(names)] = value
        return call("pow", rewrite(base, free), Symbol(name))

    expression = rewrite(form.expression, free)
    return replace(form, expression=expression, constants={**form.constants, **freed}) if freed else form


def roundings(form: Form) -> Iterator[Form]:
    """The form with one exponent at the nearest whole or half number, for each that is near one."""
    for name in (name for name, kind in form.kinds().items() if kind == "exponent" and name in form.constants):
        if abs((half := Fraction(round(2 * form.constants[name]), 2)) - form.constants[name]) < NEAR and half:
            yield _with_exponent(form, name, half)


def _with_exponent(form: Form, name: str, value: Fraction) -> Form:
    def raises(node: Expression) -> bool:
        return isinstance(node, Call) and node.function == "pow" and node.arguments[1] == Symbol(name)

    def raised(node: Expression, exponent: Fraction) -> Expression:
        assert isinstance(node, Call)
        base = rewrite(node.arguments[0], written)
        return call("sqrt", base) if 2 * exponent == 1 else power(base, exponent)

    def written(node: Expression) -> Expression | None:
        factors = node.arguments if isinstance(node, Call) and node.function == "mul" else (node,)
        if value < 0 and any(map(raises, factors)):
            above = multiply(rewrite(each, written) for each in factors if not raises(each))
            return call("div", above, multiply(raised(each, -value) for each in factors if raises(each)))
        return raised(node, value) if raises(node) else None

    expression = substitute(rewrite(form.expression, written), {name: Number(value)})
    constants = {key: each for key, each in form.constants.items() if key != name}
    return Form(expression, constants, {key: each for key, each in form.parameters.items() if key != name})
