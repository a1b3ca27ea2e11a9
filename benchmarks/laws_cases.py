"""Laws to recover: textbook ones from many fields, and random expressions that no one has seen."""

from dataclasses import dataclass

import numpy as np
import sympy


@dataclass(frozen=True)
class Law:
    name: str
    formula: str
    ranges: dict[str, tuple[float, float]]
    log_uniform: tuple[str, ...] = ()


def _law(name: str, formula: str, log_uniform: str = "", **ranges: tuple[float, float]) -> Law:
    return Law(name, formula, ranges, tuple(log_uniform.split()))


# Long correlations and design formulas, with their constants as handbooks commonly give them.
HANDBOOK = [
    _law(
        "Churchill-Chu plate",
        "(0.825 + 0.387*R**(1/6)/(1 + (0.492/P)**(9/16))**(8/27))**2",
        "R P",
        R=(1e2, 1e9),
        P=(0.05, 50),
    ),
    _law("Haaland friction", "1/(0.7817*log((e/3.7)**1.11 + 6.9/R))**2", "e R", e=(1e-5, 0.03), R=(4e3, 1e7)),
    _law(
        "Ergun pressure drop",
        "150*m*u*(1 - e)**2/(d**2*e**3) + 1.75*r*u**2*(1 - e)/(d*e**3)",
        m=(0.01, 0.1),
        u=(0.2, 2),
        e=(0.3, 0.6),
        d=(0.5, 3),
        r=(1, 5),
    ),
    _law(
        "Gnielinski",
        "(f/8)*(R - 1000)*P/(1 + 12.7*sqrt(f/8)*(P**(2/3) - 1))",
        f=(0.015, 0.045),
        R=(3e3, 5e4),
        P=(0.7, 10),
    ),
    _law("isentropic area ratio", "((2 + 0.4*M**2)/2.4)**3/M", M=(0.2, 4)),
    _law("normal shock", "sqrt((2 + (g - 1)*M**2)/(2*g*M**2 - (g - 1)))", M=(1.1, 5), g=(1.1, 1.67)),
    _law("transmissibility", "sqrt((1 + (2*z*r)**2)/((1 - r**2)**2 + (2*z*r)**2))", z=(0.1, 0.7), r=(0.1, 3)),
    _law("counterflow effectiveness", "(1 - exp(-N*(1 - C)))/(1 - C*exp(-N*(1 - C)))", N=(0.2, 5), C=(0.05, 0.95)),
    _law("Lame hoop stress", "p*a**2*(1 + b**2/r**2)/(b**2 - a**2)", p=(1, 9), a=(1, 2), b=(3.2, 5), r=(2, 3.2)),
    _law(
        "Wahl spring stress",
        "8*F*D/(pi*d**3)*((4*D/d - 1)/(4*D/d - 4) + 0.615*d/D)",
        F=(10, 99),
        D=(12, 30),
        d=(1.5, 3),
    ),
    _law("Redlich-Kwong", "8.314*T/(v - 0.3) - 64.6/(sqrt(T)*v*(v + 0.3))", T=(2, 9), v=(0.6, 5)),
    _law("log mean difference", "U*A*(a - b)/log(a/b)", U=(1, 5), A=(1, 5), a=(30, 90), b=(5, 25)),
    _law(
        "trapezoid Manning",
        "((b + 1.5*y)*y)**(5/3)*sqrt(S)/(n*(b + 3.606*y)**(2/3))",
        b=(1, 8),
        y=(0.3, 3),
        S=(1e-3, 0.02),
        n=(0.012, 0.04),
    ),
    _law("hydraulic jump loss", "y*(sqrt(1 + 8*F**2) - 3)**3/(16*(sqrt(1 + 8*F**2) - 1))", y=(0.2, 2), F=(1.5, 9)),
    _law("fin with a tip", "(tanh(m*L) + B)/(1 + B*tanh(m*L))", m=(0.5, 3), L=(0.1, 1), B=(0.02, 0.6)),
    _law("secant column", "P/A*(1 + e/cos(L*sqrt(P/A)/2))", P=(1, 3), A=(1, 3), e=(0.1, 1), L=(0.3, 1.4)),
    _law("principal stress", "(x + y)/2 + sqrt(((x - y)/2)**2 + t**2)", x=(-5, 9), y=(-5, 9), t=(0.5, 6)),
    _law("Hertz approach", "(9*F**2*(1/a + 1/b)/(16*E**2))**(1/3)", F=(1, 9), a=(1, 5), b=(1, 9), E=(1, 4)),
    _law("pipe insulation", "2*pi*T/(log(b/a)/k + 1/(h*b))", T=(20, 200), a=(1, 2), b=(2.2, 5), k=(0.2, 1), h=(0.3, 3)),
    _law("grey plates", "5.67*(a**4 - b**4)/(1/e + 1/f - 1)", a=(4, 9), b=(2, 4), e=(0.1, 0.9), f=(0.1, 0.9)),
    _law(
        "Brayton with losses",
        "(t*T*(1 - r**(-0.286)) - (r**0.286 - 1)/c)/(T - 1 - (r**0.286 - 1)/c)",
        t=(0.8, 0.95),
        c=(0.75, 0.9),
        T=(4, 6),
        r=(4, 20),
    ),
    _law("Diesel efficiency", "1 - (c**1.4 - 1)/(1.4*r**0.4*(c - 1))", c=(1.3, 3.5), r=(12, 24)),
    _law("Butler-Volmer", "j*(exp(a*e) - exp(-(1 - a)*e))", j=(1, 5), a=(0.3, 0.7), e=(-4, 4)),
    _law("Carreau viscosity", "i + (z - i)*(1 + (l*g)**2)**(-0.31)", i=(0.1, 1), z=(3, 9), l=(0.3, 3), g=(0.1, 20)),
    _law("van Genuchten", "r + (s - r)/(1 + (a*h)**1.8)**0.444", r=(0.03, 0.1), s=(0.35, 0.5), a=(0.5, 3), h=(0.05, 9)),
    _law("Langmuir-Hinshelwood", "k*a*b/(1 + 1.7*a + 0.6*b)**2", k=(1, 5), a=(0.1, 5), b=(0.1, 5)),
    _law("series reactions", "k*(exp(-k*t) - exp(-m*t))/(m - k)", k=(0.2, 0.9), m=(1.2, 3), t=(0.1, 6)),
    _law("sphere drag", "24/R*(1 + 0.15*R**0.687) + 0.42/(1 + 42500*R**(-1.16))", "R", R=(1, 1e5)),
    _law(
        "Whitaker sphere", "2 + (0.4*sqrt(R) + 0.06*R**(2/3))*P**0.4*m**0.25", "R", R=(4, 7e4), P=(0.7, 300), m=(1, 3.2)
    ),
    _law("beam under a load", "P*b*x*(L**2 - b**2 - x**2)/(6*L*E)", P=(1, 9), b=(1, 3), x=(0.2, 3), L=(6, 9), E=(1, 4)),
    _law(
        "Coulomb wedge",
        "cos(b)*(cos(b) - sqrt(cos(b)**2 - cos(p)**2))/(cos(b) + sqrt(cos(b)**2 - cos(p)**2))",
        b=(0, 0.4),
        p=(0.5, 0.8),
    ),
    _law("Boussinesq circle", "q*(1 - (1 + (a/z)**2)**(-3/2))", q=(1, 9), a=(0.5, 3), z=(0.3, 8)),
    _law("power screw", "F*d/2*(l + pi*m*d)/(pi*d - m*l)", F=(1, 9), d=(2, 5), l=(0.3, 2), m=(0.05, 0.3)),
    _law("slider crank", "r*cos(t) + sqrt(l**2 - r**2*sin(t)**2)", r=(0.5, 1.5), l=(2, 5), t=(0, 6.28)),
    _law("induction torque", "V**2*R/(s*((0.4 + R/s)**2 + X**2))", V=(1, 4), R=(0.1, 0.6), s=(0.02, 1), X=(0.5, 2)),
    _law("microstrip permittivity", "(e + 1)/2 + (e - 1)/(2*sqrt(1 + 12*h/w))", e=(2, 11), h=(0.2, 2), w=(1, 6)),
    _law(
        "Fresnel reflectance",
        "((cos(t) - sqrt(n**2 - sin(t)**2))/(cos(t) + sqrt(n**2 - sin(t)**2)))**2",
        t=(0, 1.4),
        n=(1.2, 2.5),
    ),
    _law(
        "annuity with growth", "C*(1 - ((1 + g)/(1 + r))**n)/(r - g)", C=(1, 9), g=(0, 0.03), r=(0.05, 0.15), n=(3, 30)
    ),
    _law(
        "Breguet with a polar",
        "V*L/(c*(0.02 + 0.045*L**2))*log(a/b)",
        V=(1, 3),
        L=(0.2, 1.2),
        c=(0.5, 1),
        a=(6, 9),
        b=(3, 5),
    ),
    _law(
        "orifice with approach",
        "C*pi*d**2/4*sqrt(2*p/(r*(1 - (d/D)**4)))",
        C=(0.6, 0.98),
        d=(1, 3),
        D=(3.5, 6),
        p=(1, 9),
        r=(0.7, 1.3),
    ),
]

TEXTBOOK = [
    _law("substrate inhibition", "1.9*s/(0.7 + s + s**2/4.3)", s=(0.05, 12)),
    _law("competitive binding", "a/(a + k*(1 + b/j))", a=(0.2, 8), k=(0.5, 3), b=(0, 6), j=(0.5, 4)),
    _law("Gompertz growth", "m*exp(-4.2*exp(-0.37*t))", m=(10, 80), t=(0, 15)),
    _law("Sutherland viscosity", "1.458e-6*T**(3/2)/(T + 110.4)", T=(50, 1500)),
    _law("Morse potential", "D*(1 - exp(-1.7*(r - 1.2)))**2", D=(1, 5), r=(0.8, 4)),
    _law("Mie potential", "4*e*((s/r)**8 - (s/r)**4)", e=(0.5, 2), s=(0.9, 1.1), r=(0.95, 2.5)),
    _law("Shannon capacity", "1.4427*B*log(1 + P/(n*B))", B=(1, 10), P=(1, 30), n=(0.2, 2)),
    _law("rocket burn", "v*log((m + f)/m) - 9.81*t", v=(2000, 4000), m=(1, 5), f=(2, 30), t=(20, 200)),
    _law("water waves", "sqrt(9.81*k*tanh(k*h))", k=(0.05, 2), h=(0.3, 6)),
    _law("catenary", "a*cosh(x/a) - a", a=(1, 4), x=(-3, 3)),
    _law("phase lag", "atan(w*L/R)", w=(1, 10), L=(0.1, 1), R=(0.5, 5)),
    _law("band-pass gain", "1/sqrt(1 + q**2*(w/v - v/w)**2)", q=(0.5, 3), w=(0.5, 3), v=(0.8, 2)),
    _law("Lorentzian line", "A*g/((x - c)**2 + g**2)", A=(1, 3), g=(0.5, 2), x=(-3, 3), c=(-1, 1)),
    _law(
        "Hazen-Williams", "10.67*L*q**1.852/(C**1.852*d**4.87)", L=(10, 500), q=(0.02, 0.2), C=(90, 150), d=(0.2, 0.5)
    ),
    _law("sphere drag", "24/Re*(1 + 0.15*Re**0.687)", "Re", Re=(1, 800)),
    _law("Ranz-Marshall", "2 + 0.6*sqrt(Re)*Pr**(1/3)", "Re Pr", Re=(1, 1000), Pr=(0.6, 50)),
    _law("Redlich-Kwong", "8.314*T/(v - 0.27) - 646/(sqrt(T)*v*(v + 0.27))*40", T=(300, 600), v=(0.5, 3)),
    _law("Butler-Volmer", "j*(exp(11.7*e) - exp(-27.2*e))", j=(0.5, 3), e=(-0.08, 0.18)),
    _law("fin heat", "sqrt(h*k)*d*tanh(L*sqrt(h/k))", h=(1, 8), k=(1, 8), d=(1, 4), L=(0.3, 2)),
    _law(
        "pipe insulation", "2*pi*d/(log(b/a)/k + 1/(h*b))", d=(20, 90), a=(0.5, 1), b=(1.2, 3), k=(0.5, 2), h=(0.5, 4)
    ),
    _law("von Mises", "sqrt(a**2 - a*b + b**2 + 3*t**2)", a=(-200, 200), b=(-200, 200), t=(-100, 100)),
    _law("cantilever", "P*x**2*(3*L - x)/(6*k)", P=(1, 9), x=(0, 2), L=(2, 4), k=(1, 5)),
    _law("slider-crank", "r*cos(a) + sqrt(L**2 - r**2*sin(a)**2)", r=(0.5, 1.5), a=(0, 6.28), L=(1.8, 3)),
    _law("incline", "9.81*m*(sin(a) - u*cos(a))", m=(1, 10), a=(0.1, 1.4), u=(0.05, 0.8)),
    _law("annuity", "P*r/(1 - exp(-r*n))", P=(1e4, 1e5), r=(0.01, 0.15), n=(5, 30)),
    _law("CES production", "A*(0.35*k**0.4 + 0.65*w**0.4)**2.5", A=(1, 2), k=(1, 40), w=(1, 40)),
    _law("two compartments", "D*(exp(-0.21*t) - exp(-1.6*t))/V", D=(50, 200), t=(0, 12), V=(10, 40)),
    _law("wind chill", "13.12 + 0.6215*T - 11.37*v**0.16 + 0.3965*T*v**0.16", T=(-40, 10), v=(5, 80)),
    _law("mixing entropy", "-8.314*T*(x*log(x) + (1 - x)*log(1 - x))", T=(250, 500), x=(0.01, 0.99)),
    _law("travelling wave", "A*sin(k*x - w*t)", A=(1, 3), k=(0.5, 2), x=(0, 3), w=(0.5, 2), t=(0, 3)),
    _law("Carreau fluid", "m*(1 + (a*g)**2)**(-0.32)", "g", m=(1, 5), a=(0.5, 2), g=(0.05, 50)),
    _law("nozzle flow", "sqrt(2009*T*(1 - (p/q)**0.286))", T=(300, 900), p=(0.2, 1), q=(1.2, 9)),
    _law("loop field", "i*r**2/(2*(r**2 + z**2)**(3/2))", i=(1, 5), r=(0.5, 2), z=(-3, 3)),
    _law("Otto cycle", "1 - r**(1 - g)", r=(4, 14), g=(1.2, 1.67)),
    _law("solar height", "sin(a)*sin(d) + cos(a)*cos(d)*cos(h)", a=(-1.2, 1.2), d=(-0.41, 0.41), h=(-3, 3)),
    _law("with idle inputs", "a*b/(a + b)", a=(1, 9), b=(1, 9), c=(1, 9), d=(-1, 1), e=(0, 100), f=(1, 2)),
]

_FUNCTIONS = (sympy.exp, sympy.exp, sympy.log, sympy.sqrt, sympy.sin, sympy.cos, sympy.tanh, sympy.atan, lambda u: u**2)


def random_laws(count: int, seed: int = 0) -> list[Law]:
    """Random trees of 8 to 22 nodes in 2 to 5 inputs, kept if they are finite, and neither flat nor spiky."""
    random, laws = np.random.default_rng(seed), []
    while len(laws) < count:
        inputs = sympy.symbols(f"v0:{random.integers(2, 6)}")
        expression = _tree(random, inputs, int(random.integers(4, 9)))
        used = sorted(expression.free_symbols, key=str)
        ranges = {str(name): [(1.0, 5.0), (0.5, 2.0), (0.1, 3.0), (-2.0, 2.0)][random.integers(4)] for name in used}
        if (
            len(used) > 1
            and 8 <= len(list(sympy.preorder_traversal(expression))) <= 22
            and _is_tame(expression, ranges)
        ):
            laws.append(Law(f"random {len(laws)}", str(expression), ranges))
    return laws


def _tree(random: np.random.Generator, inputs: tuple[sympy.Symbol, ...], operations: int) -> sympy.Expr:
    if not operations:
        return (
            inputs[random.integers(len(inputs))] if random.random() < 0.85 else sympy.Float(random.uniform(0.3, 3), 3)
        )
    if random.random() < 0.27:
        return _FUNCTIONS[random.integers(len(_FUNCTIONS))](_tree(random, inputs, operations - 1))
    share = int(random.integers(operations))
    left, right = _tree(random, inputs, share), _tree(random, inputs, operations - 1 - share)
    return [left + right, left - right, left * right, left * right, left / right][random.integers(5)]


def _is_tame(expression: sympy.Expr, ranges: dict[str, tuple[float, float]]) -> bool:
    if expression.has(sympy.zoo, sympy.nan, sympy.I):
        return False
    low, high = np.array(list(ranges.values())).T
    points = np.random.default_rng(0).uniform(low, high, (20_000, len(ranges)))
    function = sympy.lambdify(sympy.symbols(list(ranges)), expression)
    with np.errstate(all="ignore"):
        y, nearby = function(*points.T), function(*(0.99 * points + 0.01 * (low + high) / 2).T)
        smooth = np.std(nearby - y) < 0.08 * y.std()
        return bool(smooth and 0.02 * abs(y.mean()) < y.std() and np.abs(y - y.mean()).max() < 15 * y.std())
