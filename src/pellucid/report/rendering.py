"""The templates' environment, in which everything is escaped unless it was typeset here."""

import math
import re
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined
from markupsafe import Markup

from pellucid import display
from pellucid.checks import Concern
from pellucid.display import counted, listed, naturally, with_unit
from pellucid.explanation.effects import flag_labels
from pellucid.formulas.formula import Formula
from pellucid.numerics.scores import r2_text
from pellucid.report.columns import columns, used_columns
from pellucid.report.typesetting import equation, part, shows_errors

LONGEST_TEXT = 2000  # characters of any one name or sentence
RAISED = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def render(template: str, **context: Any) -> Markup:
    return Markup(environment().get_template(template).render(context))


@cache
def environment() -> Environment:
    made = Environment(
        loader=PackageLoader("pellucid.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
        finalize=lambda value: clipped(value) if isinstance(value, str) and not isinstance(value, Markup) else value,
    )
    made.filters |= {
        "r2": lambda r2: _typeset(r2_text(r2)),
        "counted": counted,
        "listed": listed,
        "number": number,
        "clipped": clipped,
    }
    made.filters["sort_naturally"] = lambda labels: sorted(labels, key=naturally)
    made.tests["concern"] = lambda check: isinstance(check, Concern)
    helpers = [equation, part, shows_errors, constant, between, interval, shared_digits, with_unit, miss]
    made.globals |= {each.__name__: each for each in [*helpers, columns, used_columns, flag_labels, label_tables]}
    made.policies["json.dumps_kwargs"] = {"separators": (",", ":"), "allow_nan": False}
    return made


def number(value: float, digits: int = 3) -> str:
    """An unknown value is a dash."""
    return "–" if math.isnan(value) else _typeset(display.number(value, digits))


def miss(error: float, relative: bool, unit: str = "") -> str:
    return f"{number(100 * error)}%" if relative else f"{number(error)} {unit}".rstrip()


def constant(formula: Formula, name: str, printed: pd.DataFrame) -> str:
    """With its error, in the digits of the printed formula. `printed` is `formula.printed_constants`."""
    exact = formula.form.constants[name] if formula.form.owners[name] == name else None
    return _typeset(display.with_error(printed.at[name, "value"], printed.at[name, "stderr"], True, exact))


def label_tables(formula: Formula) -> list[tuple[str, list[str], list[str]]]:
    """For each column of labels: its name, the labels in order, and the constants that differ by them."""
    labelled = formula.form.labelled
    return [
        (by.column, sorted(by.names, key=naturally), [name for name in labelled if labelled[name] == by])
        for by in dict.fromkeys(labelled.values())
    ]


def _typeset(digits: str) -> str:
    raised = re.sub(r"e(-?\d+)", lambda found: "×10" + found[1].translate(RAISED), digits)
    return raised.replace("-", "−")


def between(low: float, high: float, digits: int = 2) -> str:
    """With enough digits to show `digits` of the difference."""
    digits += shared_digits([low, high])
    return f"{number(low, digits)} to {number(high, digits)}"


def interval(low: float, high: float) -> str:
    """Both ends to the same decimal place: the second digit of half the width."""
    if not 0 < high - low < math.inf:
        return between(low, high)
    ends = (display.error_digits(end, (high - low) / 2) for end in (low, high))
    return " to ".join(
        _typeset(f"{digits}e{power}" if power and float(digits) else digits) for digits, _, power in ends
    )


def shared_digits(values: Any) -> int:
    """The leading digits that a large offset takes up, before any that tell the values apart."""
    finite = np.asarray(values, dtype=float)[np.isfinite(values)]
    if not (len(finite) and 0 < np.ptp(finite) < math.inf):
        return 0
    return min(max(math.ceil(math.log10(np.abs(finite).max() / np.ptp(finite)) - 0.3), 0), 13)


def clipped(text: str, most: int = LONGEST_TEXT) -> str:
    return text if len(text) <= most else text[: most - 1] + "…"
