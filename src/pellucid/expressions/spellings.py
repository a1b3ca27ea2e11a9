"""The functions that formula text may call, under their usual names, and the tree that each call stands for."""

from collections.abc import Callable
from fractions import Fraction

from pellucid.expressions.functions import CONDITIONS, FUNCTIONS
from pellucid.expressions.tree import ONE, PI, ZERO, Call, Expression, Number, call, negate

TWO, HALF = Number(Fraction(2)), Number(Fraction(1, 2))
OPERATORS = CONDITIONS | {"add", "mul", "neg", "div", "lookup"}  # written with signs, never by name
ALIASES = {"ln": "log", "fabs": "abs", "power": "pow", "minimum": "min", "maximum": "max", "if": "where"}
ALIASES |= {"clamp": "clip", "expit": "sigmoid", "logistic": "sigmoid", "sgn": "sign", "step": "heaviside"}
ALIASES |= {f"arc{name}": f"a{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")}


def _reciprocal(function: str) -> Callable[[Expression], Expression]:
    return lambda x: call("div", ONE, call(function, x))


def _cube_root(x: Expression) -> Expression:
    third = Number(Fraction(1, 3))
    return call("where", call("less", x, ZERO), negate(call("pow", negate(x), third)), call("pow", x, third))


def _stepped(x: Expression, below: Expression, at: Expression) -> Expression:
    return call("where", call("less", x, ZERO), below, call("where", call("less", ZERO, x), ONE, at))


# By name and number of arguments.
DERIVED: dict[tuple[str, int], Callable[..., Expression]] = {
    ("pi", 0): lambda: PI,
    ("log", 2): lambda x, base: call("div", call("log", x), call("log", base)),
    ("log2", 1): lambda x: call("div", call("log", x), call("log", TWO)),
    ("log1p", 1): lambda x: call("log", call("add", ONE, x)),
    ("expm1", 1): lambda x: call("add", call("exp", x), negate(ONE)),
    ("erfc", 1): lambda x: call("add", ONE, negate(call("erf", x))),
    ("square", 1): lambda x: call("pow", x, TWO),
    ("cbrt", 1): _cube_root,
    ("hypot", 2): lambda x, y: call("sqrt", call("add", call("pow", x, TWO), call("pow", y, TWO))),
    ("sec", 1): _reciprocal("cos"),
    ("csc", 1): _reciprocal("sin"),
    ("cot", 1): lambda x: call("div", call("cos", x), call("sin", x)),
    ("sech", 1): _reciprocal("cosh"),
    ("coth", 1): _reciprocal("tanh"),
    ("sigmoid", 1): lambda x: call("div", ONE, call("add", ONE, call("exp", negate(x)))),
    ("softplus", 1): lambda x: call("log", call("add", ONE, call("exp", x))),
    ("relu", 1): lambda x: call("max", x, ZERO),
    ("clip", 3): lambda x, low, high: call("min", call("max", x, low), high),
    ("sign", 1): lambda x: _stepped(x, negate(ONE), ZERO),
    ("heaviside", 1): lambda x: _stepped(x, ZERO, HALF),
    ("heaviside", 2): lambda x, at: _stepped(x, ZERO, at),
}
NAMES = sorted({*FUNCTIONS.keys() - OPERATORS, *(name for name, _ in DERIVED), "piecewise"})


def canonical(name: str) -> str | None:
    """The function's name in NAMES, or None if there is no such function."""
    name = ALIASES.get(name.lower(), name.lower())
    return name if name in NAMES else None


def applied(name: str, arguments: list[Expression]) -> Expression | None:
    """The tree of a call, or None if the function does not take that many arguments."""
    if (name, len(arguments)) in DERIVED:
        return DERIVED[name, len(arguments)](*arguments)
    arity = FUNCTIONS[name].arity if name in FUNCTIONS else -1
    fits = len(arguments) >= 2 if arity is None else len(arguments) == arity
    return Call(name, tuple(arguments)) if fits else None
