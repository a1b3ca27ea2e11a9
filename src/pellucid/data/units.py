"""Units as people write them. The text is split here, and pint is asked only what each single symbol means."""

import math
import re
import unicodedata
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import Any

from pellucid.errors import PellucidError

LONGEST, LARGEST_POWER = 80, 12
SCALE = "scale"  # the key of a measure that holds the logarithm of its size in SI
PURE = ("", "-", "–", "1", "dimensionless", "unitless")
OWN_DIMENSION = ("$", "€", "£", "USD", "EUR", "GBP", "dB", "dBA", "dBm", "pH")  # nothing converts to them by a factor
SPELLINGS = (
    (r"(?:\bdeg(?:rees?)?\.? ?|° ?|\bo)([CF])\b", r"°\1"),
    (r"(?:°|\bdeg\.?) ?K\b", "K"),
    (r"\b(?:wt|vol|mol|mass|at)\.? ?%|% ?(?:[wv]/[wv]|wt|vol|RH)|\bpct\b|\bper cent\b", "%"),
    (r"\bK(g|W|J|N|V|m|Pa|Hz)\b", r"k\1"),
    (r"\b([kMG])p[aA]\b", r"\1Pa"),
    (r"\b(psi|bar)[ag]\b", r"\1"),
    (r"\b(k?N)(m|s)\b|\b(m?Pa)(s)\b", r"\1\3 \2\4"),
    (r"(/\(?)(m|kg|mol)K\b", r"\1\2 K"),
    (r"\bmpg\b", "(mile/gallon)"),
    (r"\brev\b", "revolution"),
    (r" per ", "/"),
)
_TOKEN = re.compile(
    r" *(?:(?P<sign>[*/·⋅×.(])|(?P<atom>\)|\d+(?:\.\d+)?(?:e-?\d+)?|[$€£%‰]|mmH2O|cmH2O|°?[^\W\d]+|°)"
    r"(?:(?: ?(?:\^|\*\*) ?|(?<!\d))(?P<power>-?\d+(?:\.\d+)?|(?<=[\^*])\(-?\d+(?:[./]\d+)?\)))?) *"
)

Measure = Mapping[str, float]  # powers of base dimensions, and SCALE. The measure of a product is a sum


@dataclass(frozen=True)
class Unit:
    powers: Mapping[str, float]  # by symbol, as written

    @property
    def measure(self) -> Measure:
        return combined(*((_symbol(symbol).measure, power) for symbol, power in self.powers.items()))

    @property
    def dimension(self) -> Measure:
        return {base: power for base, power in self.measure.items() if base != SCALE}

    @property
    def scale(self) -> float:
        return float(f"{math.exp(self.measure.get(SCALE, 0.0)):.13g}")

    @property
    def zero(self) -> float:
        """What must be added to a reading to count from absolute zero: 273.15 for °C."""
        return _symbol(*self.powers).zero if list(self.powers.values()) == [1] else 0.0

    @property
    def is_temperature(self) -> bool:
        return self.dimension == {"[temperature]": 1}

    @property
    def is_angle(self) -> bool:
        return list(self.powers.values()) == [1] and _symbol(*self.powers).name in ("degree", "radian", "turn")

    @property
    def names(self) -> list[tuple[str, str]]:
        """For each symbol, the prefix and the unit that it was taken for."""
        return [(_symbol(symbol).prefix, _symbol(symbol).name) for symbol in self.powers]

    def __str__(self) -> str:
        """Empty for a pure number."""
        above, below = (
            [name + ("" if abs(p) == 1 else f"^{abs(p):.4g}") for name, p in self.powers.items() if sign * p > 0]
            for sign in (1, -1)
        )
        if not below:
            return "*".join(above)
        return ("*".join(above) or "1") + (f"/({'*'.join(below)})" if below[1:] else f"/{below[0]}")


def combined(*parts: tuple[Mapping[Any, float], float]) -> dict[Any, float]:
    """The sum of these tables of powers, each times its weight, without the entries that cancel."""
    total: dict[Any, float] = {}
    for powers, weight in parts:
        for key, power in powers.items():
            total[key] = total.get(key, 0.0) + weight * power
    return {
        key: round(power) if abs(power - round(power)) < 1e-9 else power
        for key, power in total.items()
        if abs(power) > 1e-9
    }


@lru_cache(1024)
def read_unit(text: str) -> Unit:
    """Such as "kg/m^3", "m s⁻¹" or "W/m²K". A space or a dot binds more tightly than a slash, and a star does not."""
    if text.strip() in PURE:
        return Unit({})
    try:
        if len(text) > LONGEST:
            raise ValueError("it is too long")
        tokens = list(_tokens(text))[::-1]
        unit = Unit(_product(tokens))
        if tokens:
            raise ValueError("its brackets do not match")
        if any(abs(power) > LARGEST_POWER for power in unit.powers.values()) or not 1e-200 < unit.scale < 1e200:
            raise ValueError("its powers are too large")
    except (ValueError, ArithmeticError) as error:
        raise PellucidError(f"{text[:LONGEST]!r} is not a unit: {error}. Write one such as 'kg/m^3'.") from error
    return unit


def _tokens(text: str) -> Iterator[tuple[str, float]]:
    text = re.sub(r"[⁻⁰¹²³⁴⁵⁶⁷⁸⁹]+", r"^\g<0>", text.replace("º", "°").replace("˚", "°"))
    text = unicodedata.normalize("NFKC", text).replace("−", "-").replace("μ", "µ").strip()
    for pattern, spelling in SPELLINGS:
        text = re.sub(pattern, spelling, text)
    place = 0
    while place < len(text):
        if not (found := _TOKEN.match(text, place)):
            raise ValueError(f"{text[place:]!r} cannot be read")
        above, _, below = (found["power"] or "1").strip("()").partition("/")
        yield found["sign"] or found["atom"], float(above) / float(below or 1)
        place = found.end()


def _product(tokens: list[tuple[str, float]]) -> dict[str, float]:
    """Up to a closing bracket, which it leaves."""
    powers: dict[str, float] = {}
    side, is_complete = 1, False
    while tokens and tokens[-1][0] != ")":
        word, power = tokens.pop()
        if word in "*/·⋅×.":
            if not is_complete and (powers or word != "/"):
                raise ValueError(f"a {word!r} is out of place")
            side, is_complete = {"/": -1, "*": 1}.get(word, side), False
            continue
        factor = {word: 1.0} if word != "1" else {}
        if word == "(":
            factor = _product(tokens)
            if not tokens:
                raise ValueError("its brackets do not match")
            power = tokens.pop()[1]
        powers, is_complete = combined((powers, 1), (factor, side * power)), True
    if not is_complete:
        raise ValueError("a part is missing")
    return powers


@dataclass(frozen=True)
class _Meaning:
    name: str
    measure: Measure
    prefix: str = ""
    zero: float = 0.0


@lru_cache(1024)
def _symbol(symbol: str) -> _Meaning:
    if symbol[0].isdigit():
        return _Meaning("number", {SCALE: math.log(float(symbol))})
    if symbol in OWN_DIMENSION:
        return _Meaning(symbol, {f"[{symbol}]": 1})
    registry = _registry()
    found = registry.parse_unit_name(
        symbol.replace("%", "percent")
        .replace("‰", "permille")
        .replace("°C", "degC")
        .replace("°F", "degF")
        .replace("°R", "degR")
        .replace("°", "degree")
    )
    if not found:
        raise ValueError(f"{symbol!r} is unknown")
    prefix, name, _ = min(found, key=lambda each: len(each[0]))
    try:
        zero, one, two = (registry.Quantity(reading, prefix + name).to_base_units() for reading in (0.0, 1.0, 2.0))
    except (TypeError, AttributeError) as error:  # pint's own errors are of these kinds
        raise ValueError(f"{symbol!r} is unknown") from error
    step = one.magnitude - zero.magnitude
    if not (step > 0 and math.isclose(two.magnitude - one.magnitude, step)):
        raise ValueError(f"{symbol!r} is no multiple of an SI unit")
    measure = {**one.dimensionality, SCALE: math.log(float(f"{step:.12g}") if zero.magnitude else step)}
    return _Meaning(name, measure, prefix, round(zero.magnitude / step, 6))


@cache
def _registry() -> Any:
    import pint  # over half a second, which a table without units is spared

    registry: Any = pint.UnitRegistry()
    registry.define("ppb = 1e-9")
    return registry
