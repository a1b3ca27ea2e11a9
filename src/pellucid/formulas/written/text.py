"""The text of a form, with the user's starts and bounds, as a Form."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from math import inf
from numbers import Real
from typing import Any

import numpy as np

from pellucid.data.labels import label_sources
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError
from pellucid.expressions.parser import parse_equation
from pellucid.expressions.tree import Expression, Symbol, substitute, symbols
from pellucid.formulas.form import Form, Parameter
from pellucid.formulas.labels import labels_among, split
from pellucid.formulas.task import Task

Bounds = Mapping[str, tuple[float | None, float | None]]


@dataclass(frozen=True)
class WrittenForm:
    target: str | None  # the name before the `=`
    expression: Expression  # with `V` for `V[state]`
    by: Mapping[str, str]  # the column of labels, for each constant that has one

    @classmethod
    def read(cls, text: str, columns: Sequence[str]) -> "WrittenForm":
        target, expression = parse_equation(text, columns, template=True)
        by, plain = {}, {}
        for symbol in (symbol for symbol in symbols(expression) if symbol not in columns):
            name, bracket, column = symbol.removesuffix("]").partition("[")
            if not (bracket and column in columns):
                continue
            if name in columns:
                raise PellucidError(f"{name!r} is a column, so it cannot differ by {column!r}. Use another name.")
            if name in by or name in symbols(expression):
                raise PellucidError(f"The form has {name!r} both as {symbol} and otherwise. Write it in one way.")
            by[name], plain[symbol] = column, Symbol(name)
        return cls(target, substitute(expression, plain), by)

    def refuse_near_misses(self, columns: Sequence[str], named: bool) -> None:
        """A mistyped column would silently become a constant."""
        names = symbols(self.expression)
        unused = {column.casefold(): column for column in columns if column not in (*names, *self.by.values())}
        for name in (name for name in names if name not in columns and name not in self.by):
            if name.casefold() in unused:
                raise PellucidError(
                    f"The form has {name!r} but not the column {unused[name.casefold()]!r}. "
                    "Spell it as the column is, or give the constant another name."
                )
            if not named and re.fullmatch(r"x[1-9]\d*", name):
                raise PellucidError(f"There is no column {name!r}: they are {quoted(columns)}. Use those names.")

    def require_inputs(self, columns: Sequence[str], inputs: Sequence[str]) -> None:
        """So would a column that a model does not take."""
        if lacking := [name for name in symbols(self.expression) if name in columns and name not in inputs]:
            raise PellucidError(
                f"The form uses {quoted(lacking)}, but the model's inputs are {quoted(inputs, 20)}. "
                "Use only those, or give no model."
            )


def written_form(text: str, task: Task, start: Any, bounds: Any) -> tuple[Form, dict[str, float]]:
    """The form over the task's inputs, and the starts that were given, by the names of its `constants`."""
    sources = label_sources(task.inputs)
    written = WrittenForm.read(text, [*task.inputs, *sources])
    names = [name for name in symbols(written.expression) if name not in task.data.inputs]
    _check_names(names, written, task)
    form, labels = Form(written.expression, dict.fromkeys(names, 1.0)), labels_among(task.inputs)
    for name, column in written.by.items():
        if column not in labels:
            raise PellucidError(f"The labels of {column!r} cannot be told apart, so {name!r} cannot differ by them.")
        form = split(form, [name], labels[column])
    if len(form.constants) > len(task.data):
        raise PellucidError(
            f"The form has {counted(len(form.constants), 'constant')} but there are only {len(task.data):,} rows. "
            + ("Let fewer of them differ by label." if written.by else "Use fewer constants.")
        )
    form = _bounded(form, {} if bounds is None else bounds)
    given = _starts(form, {} if start is None else start)
    keys = list(form.constants)
    return form.with_values(keys, np.clip([given.get(key, 1.0) for key in keys], *form.bounds(keys))), given


def _check_names(names: list[str], written: WrittenForm, task: Task) -> None:
    if text := [name for name in names if name in label_sources(task.inputs)]:
        raise PellucidError(f"Column {text[0]!r} holds labels. To let a constant differ by them, write k[{text[0]}].")
    if len(names) == len(symbols(written.expression)) > 1 and not written.by:
        raise PellucidError(
            f"The form names none of the columns ({quoted(task.inputs)}), so {quoted(names)} would all be constants. "
            "Use the columns' names, in quotes if they hold spaces or signs."
        )
    if task.data.outputs_named and task.target in names:
        raise PellucidError(f"The form uses the target {task.target!r}. Write the right-hand side in the inputs alone.")


def _starts(form: Form, start: Any) -> dict[str, float]:
    if not isinstance(start, Mapping) or not all(isinstance(v, Real) and np.isfinite(float(v)) for v in start.values()):
        raise PellucidError("start must be a dict of finite numbers by name, such as {'K': 0.5}. Give one like that.")
    given = {key: float(value) for name, value in _by_name(form, "start", start) for key in form.keys(name)}
    for key, value in given.items():
        if not form.parameter(key).low <= value <= form.parameter(key).high:
            raise PellucidError(f"The start of {key!r}, {value:g}, is outside its bounds. Change one or the other.")
    return given


def _bounded(form: Form, bounds: Any) -> Form:
    if not isinstance(bounds, Mapping):
        raise PellucidError("bounds must be a dict of pairs by name, such as {'K': (0, None)}. Give one like that.")
    for name, pair in _by_name(form, "bounds", bounds):
        ends = list(pair) if np.iterable(pair) else []
        if len(ends) != 2 or not all(end is None or (isinstance(end, Real) and end == end) for end in ends):
            raise PellucidError(f"The bounds of {name!r} are {pair!r}. Give (low, high), with None for an open end.")
        known = form.parameter(name)
        low = max(known.low, -inf if ends[0] is None else float(ends[0]))
        high = min(known.high, inf if ends[1] is None else float(ends[1]))
        if not low < high:
            raise PellucidError(
                f"The bounds of {name!r}, from {low:g} to {high:g}, leave it no room. "
                "Put the lower one first, or write the number into the form to fix it."
            )
        facts = replace(known, low=low, high=high) if name in form.symbols else Parameter(low, high)
        form = replace(form, parameters={**form.parameters, name: facts})
    return form


def _by_name(form: Form, option: str, given: Mapping[Any, Any]) -> list[tuple[str, Any]]:
    """`V` and `V[state]` are every label's constant, and come before one label's, such as `V[treated]`."""
    aliases = {f"{name}[{labels.column}]": name for name, labels in form.labelled.items()}
    named = [(name if name in form.constants else aliases.get(name, name), value) for name, value in given.items()]
    if unknown := [name for name, _ in named if name not in form.constants and name not in form.symbols]:
        raise PellucidError(
            f"{option} names {quoted(unknown)}, but the form's constants are {quoted(form.constants)}. Use those."
        )
    return sorted(named, key=lambda pair: pair[0] not in form.symbols)
