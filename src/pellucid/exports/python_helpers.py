"""The source of what an exported Python module may need where maths namespaces differ. Each calls only later ones."""


def _extreme(name: str, short: str, test: str) -> str:
    return f"""
def _{name}(maths, a, b):
    for name in ("{short.title()}", "{name}", "f{short}"):
        if hasattr(maths, name):
            return getattr(maths, name)(a, b)
    return _choose(maths, isinstance(a, float) and a != a or {test}, lambda: a, lambda: b)
"""


def _comparison(name: str, sign: str) -> str:
    return f"""
def _{name}(maths, a, b):
    truth = _choose(maths, a {sign} b, lambda: 1, lambda: 0)
    if not hasattr(maths, "isnan"):
        return truth
    return _choose(maths, maths.isnan(a) | maths.isnan(b), lambda: maths.nan, lambda: truth)
"""


def _inverse(name: str) -> str:
    """NumPy has `asin` and the like only from version 2."""
    return f"""
def _a{name}(maths, a):
    return maths.arc{name}(a) if hasattr(maths, "arc{name}") else maths.a{name}(a)
"""


HELPERS = {
    **{f"a{name}": _inverse(name) for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    "checked": '''
def _checked(maths, **inputs):
    """The inputs, as floats under NumPy. Warns of numbers outside their ranges."""
    import numbers
    import warnings

    arrays, values = hasattr(maths, "broadcast_arrays"), list(inputs.values())
    if arrays:
        values = maths.broadcast_arrays(*(maths.asarray(value, dtype=float) for value in values))
    for name, value in zip(inputs, values):
        if name in RANGES and (arrays or isinstance(value, numbers.Real)):
            low, high = RANGES[name]
            if ((value < low) | (value > high)).any() if arrays else value < low or value > high:
                warnings.warn(f"{name} is outside its range, {low:g} to {high:g}.", stacklevel=3)
    return [value[()] for value in values] if arrays else values
''',
    "by_label": '''
def _by_label(maths, name, given):
    """The constants of a label, or under NumPy of many. An unknown label gives NaN, with a warning."""
    import warnings

    table = TABLES[name]
    if getattr(given, "is_Symbol", False):  # in SymPy it stands for the label's position, from 0
        pairs = [[(v, given < place + 0.5) for place, v in enumerate(column)] for column in zip(*table.values())]
        return [maths.Piecewise(*each[:-1], (each[-1][0], True), evaluate=False) for each in pairs]

    def constants(label):
        text = " ".join((f"{label:.15g}" if isinstance(label, float) else str(label)).split())
        alike = [text] if text in table else [known for known in table if known.lower() == text.lower()]
        if len(alike) == 1:
            return table[alike[0]]
        warnings.warn(f"{name} has the label {text!r}, which the fit has not seen.", stacklevel=4)
        return [float("nan") for _ in next(iter(table.values()))]

    if not hasattr(maths, "broadcast_arrays"):
        return constants(given)
    labels = maths.asarray(given, dtype=object)
    rows = {label: constants(label) for label in set(labels.flat)}
    found = maths.array([rows[label] for label in labels.flat]).reshape(labels.size, len(next(iter(table.values()))))
    return [column.reshape(labels.shape)[()] for column in found.T]
''',
    "dense": """
def _dense(maths, weights, values):
    if hasattr(maths, "broadcast_arrays"):
        return maths.tensordot(maths.asarray(weights), maths.asarray(values), 1)
    return [sum(weight * value for weight, value in zip(row, values) if weight) for row in weights]
""",
    "power": """
def _power(maths, base, exponent):
    return getattr(maths, "power", getattr(maths, "pow", pow))(base, exponent)
""",
    "log10": """
def _log10(maths, a):
    return maths.log10(a) if hasattr(maths, "log10") else maths.log(a, 10)
""",
    "erf": """
def _erf(maths, a):
    import math

    if hasattr(maths, "erf"):
        return maths.erf(a)
    if hasattr(maths, "vectorize"):
        return maths.vectorize(math.erf, otypes=[float])(a)[()]
    # Pyomo has no erf. Between -6 and 6, where it differs from -1 and 1, this Fourier series is exact to rounding.
    end = _minimum(maths, _maximum(maths, a, -6.0), 6.0)
    waves = (math.exp(-((k * math.pi / 24) ** 2)) * maths.sin(k * math.pi / 12 * end) / k for k in range(1, 46, 2))
    return 4 / math.pi * sum(waves)
""",
    "relu": """
def _relu(maths, a):
    if hasattr(maths, "broadcast_arrays"):
        return maths.maximum(a, 0)
    return (a + _abs(maths, a)) / 2
""",
    "abs": """
def _abs(maths, a):
    return getattr(maths, "fabs", abs)(a)
""",
    "minimum": _extreme("minimum", "min", "a <= b"),
    "maximum": _extreme("maximum", "max", "a >= b"),
    "both": """
def _both(maths, a, b):
    return a * b
""",
    "either": """
def _either(maths, a, b):
    return a + b - a * b
""",
    "less": _comparison("less", "<"),
    "less_equal": _comparison("less_equal", "<="),
    "where": '''
def _where(maths, truth, then, otherwise):
    """`truth` is 1, 0, or NaN where the condition is undefined."""
    return _choose(maths, truth >= 0.5, then, otherwise) + 0 * truth
''',
    "choose": """
def _choose(maths, test, then, otherwise):
    if isinstance(test, bool):
        return then() if test else otherwise()
    if hasattr(maths, "errstate"):
        with maths.errstate(all="ignore"):
            return maths.where(test, then(), otherwise())[()]
    if hasattr(maths, "Piecewise") and not hasattr(maths, "Expr_if"):
        return maths.Piecewise((then(), test), (otherwise(), True))
    for name in ("if_else", "Expr_if", "where"):
        if hasattr(maths, name):
            return getattr(maths, name)(test, then(), otherwise())
    return then() if test else otherwise()
""",
}
