"""Which unit each column is in: from `units=`, a row of units, or the column's own name."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import pandas as pd

from pellucid.checks import Note
from pellucid.data.categories import Indicator
from pellucid.data.columns import find_column
from pellucid.data.dataset import Dataset
from pellucid.data.units import OWN_DIMENSION, PURE, read_unit
from pellucid.display import listed
from pellucid.errors import PellucidError

READ, UNREAD = "units", "unread units"  # codes of checks
MOST_LISTED = 24

# pint finds a unit in most short words: "as" is an attosecond, and "PA" a petaampere. A header gets only these.
METRIC = """meter gram second ampere kelvin mole molar liter newton pascal bar joule watt watt_hour ampere_hour volt ohm
    siemens farad coulomb henry tesla weber hertz calorie electron_volt dalton poise stokes becquerel gray sievert
    radian parsec lux lumen candela metric_ton""".split()  # noqa: SIM905
PREFIXES = ("", "pico", "nano", "micro", "milli", "centi", "deci", "hecto", "kilo", "mega", "giga")
OTHERS = """number percent permille ppm ppb degree turn minute hour day week month year degree_Celsius degree_Fahrenheit
    degree_Rankine inch foot yard mile angstrom micron astronomical_unit light_year hectare acre gallon cubic_centimeter
    pound ounce force_pound force_kilogram kip pound_force_per_square_inch kip_per_square_inch standard_atmosphere torr
    millimeter_Hg inch_Hg centimeter_H2O horsepower british_thermal_unit erg dyne knot mile_per_hour kilometer_per_hour
    revolutions_per_minute""".split()  # noqa: SIM905
AMBIGUOUS = frozenset(["C", "F", "a", "t", "P", "S", "H", "pm", "pH", "mt", "kt", "dt", "pt", "St"])  # when alone
_HEADER = re.compile(r"(?P<stem>.*?\S)(?P<gap> *)(?:\((?P<round>(?:[^()]|\([^()]*\))+)\)|\[(?P<square>[^\[\]]+)\])")


def with_units(data: Dataset, given: Mapping[str, Any] | None, X: Any = None, outputs: Sequence[str] = ()) -> Dataset:
    """With the units that can be read, and checks that say so. `given` may also name unused columns of `X`.

    outputs: a model's, for rows without measurements.
    """
    used = [name for name in (*data.inputs, *(data.outputs or outputs)) if not isinstance(name, Indicator)]
    names = list(dict.fromkeys([*used, *map(str, X if isinstance(X, pd.DataFrame | Mapping) else ())]))
    stated, units, unread = _stated(given, names), {}, {}
    for name in used:
        text = stated[name] if name in stated else data.units.get(name) or _in_header(name, names)
        if text is not None and (name in stated or _is_plain(text)):
            units[name] = text
        elif text is not None and _is_unit(text):
            unread[name] = text
    checks = [check for check in data.checks if getattr(check, "code", "") not in (READ, UNREAD)]
    if units:
        said = (f"{name!r} {_in_words(text)}" for name, text in units.items())
        checks.append(Note(f"Units were read: {listed(said, MOST_LISTED)}.", READ))
    if unread:
        said = (f"{text!r} for {name!r}" for name, text in unread.items())
        checks.append(
            Note(f"Not taken for a unit, being ambiguous: {listed(said)}. Give units= or --unit to settle it.", UNREAD)
        )
    return replace(data, units=units, checks=tuple(checks))


def _stated(given: Mapping[str, Any] | None, names: list[str]) -> dict[str, str | None]:
    if not isinstance(given, Mapping | None):
        raise PellucidError("units must be a dict by column, such as {'v': 'm/s'}. Give one like that.")
    stems = {found["stem"]: name for name in names if (found := _HEADER.fullmatch(name))}
    stated: dict[str, str | None] = {}
    for key, unit in (given or {}).items():
        try:
            name = stems[key] if key in stems and key not in names else find_column(str(key), names)
            stated[name] = text = None if unit is None else str(unit).strip()
            read_unit(text or "")
        except PellucidError as error:
            raise PellucidError(f"The unit of {key!r} cannot be used. {error}") from error
    return stated


def _in_header(name: str, names: list[str]) -> str | None:
    """The brackets that end a name, unless they hold an argument or a case: `Cp(T)`, or `T (in)` beside `T (out)`."""
    if not (found := _HEADER.fullmatch(name)):
        return None
    text, others = _bracketed(found), [_HEADER.fullmatch(other) or other for other in names if other != name]
    stems = [other if isinstance(other, str) else other["stem"] for other in others]
    cases = [_bracketed(other) for other in others if not isinstance(other, str) and other["stem"] == found["stem"]]
    is_argument = found["round"] and not found["gap"] and text in stems
    return None if is_argument or text.isdigit() or not all(map(_is_plain, cases)) else text


def _bracketed(found: re.Match[str]) -> str:
    return (found["round"] or found["square"]).strip()


def _is_unit(text: str) -> bool:
    try:
        return text in PURE or any(name != "number" for _, name in read_unit(text).names)
    except PellucidError:
        return False


def _is_plain(text: str) -> bool:
    """Whether a reader would take it one way only. Some mean `J/kg*K` to have K below the line."""
    if text in AMBIGUOUS or re.search(r"/[^(]*(?<!\*)\*(?!\*)", text) or not _is_unit(text):
        return bool(re.fullmatch(r"(\w+)/\1", text))
    names = read_unit(text).names
    return all(
        prefix in PREFIXES if name in METRIC else not prefix and name in (*OTHERS, *OWN_DIMENSION)
        for prefix, name in names
    )


def _in_words(text: str) -> str:
    """A lone symbol is spelled out, as it may not mean what was meant."""
    unit = read_unit(text)
    if not unit.powers:
        return "as a pure number"
    word = "".join(unit.names[0]).replace("_", " ")
    return f"in {text}" + (f" ({word})" if text.isalpha() and len(text) <= 2 and word != text else "")
