"""Choosing the targets, inputs, weights and groups among a table's columns."""

from collections.abc import Sequence
from typing import Any

import pandas as pd

from pellucid.checks import Checks, Concern
from pellucid.data.categories import Indicator, one_hot, with_indicators
from pellucid.data.columns import Array, as_frame, find_column, stands_for
from pellucid.data.dataset import (
    FEWEST_ROWS,
    Dataset,
    assemble,
    dataset,
    frames,
    input_columns,
    require_varying_targets,
)
from pellucid.data.derived import with_copies_named, with_doubts, without_derived
from pellucid.data.kinds import (
    MOST_CATEGORIES_ASKED_FOR,
    encodings,
    joined,
    left_out,
    required_inputs,
    required_numbers,
)
from pellucid.data.roles import ROW_NUMBER, counts_rows, names_a_quantity, unfit_as_input
from pellucid.display import counted, quoted
from pellucid.errors import PellucidError

Names = str | Sequence[str]
ROLES = ("a target", "an input", "the weight", "the error", "the group")
Columns = dict[str, Array]


def select(
    frame: pd.DataFrame,
    targets: Names = (),
    *,
    inputs: Names | None = None,
    ignore: Names = (),
    weight: str | None = None,
    sigma: str | None = None,
    group: str | None = None,
    model_inputs: Sequence[str] | None = None,
    model_width: int | None = None,
    keep_gaps: bool = False,
) -> Dataset:
    """The rows of `frame` that can be used. A column goes by its name, in any case, or by its position from 1.

    inputs:       exactly these columns. By default every other column that can be an input; the checks name the rest.
    model_inputs: the input names of a model that has them. Exactly those are used, in that order.
    model_width:  the number of inputs of a model without names, which takes the columns by position.
    keep_gaps:    as in `dataset`.
    """
    frame, named = as_frame(frame, "x")
    available = list(frame.columns)
    roles = {
        role: list(dict.fromkeys(find_column(name, available) for name in _sequence(names)))
        for role, names in zip(ROLES, (targets, inputs, weight, sigma, group), strict=True)
    }
    ignored = [find_column(name, available) for name in _sequence(ignore)]
    _refuse_two_roles({**roles, "ignored": ignored})
    outputs, chosen, weights, sigmas, groups = roles.values()
    free = frame.drop(columns=[*outputs, *ignored, *weights, *sigmas, *groups])

    if model_inputs is not None:
        if not chosen:  # a column that a model needs may also weight or group the rows
            free = frame.drop(columns=[*outputs, *ignored])
        columns, checks = _for_model(frame[chosen] if chosen else free, model_inputs, available, bool(chosen))
    elif chosen:
        columns, checks = _asked_for(frame[chosen])
    else:
        columns, checks = _automatic(free, model_width, bool(outputs))
    data = assemble(
        columns,
        frame[outputs],
        required_numbers(frame[weights[0]], "weight")[0] if weights else None,
        frame[groups[0]] if groups else None,
        (named or model_inputs is not None, named),
        checks,
        required_numbers(frame[sigmas[0]], "error")[0] if sigmas else None,
        keep_gaps,
    )
    return _reviewed(data, bool(chosen), model_inputs is not None or model_width is not None)


def select_inputs(
    X: Any,
    y: Any = None,
    sample_weight: Any = None,
    groups: Any = None,
    *,
    sigma: Any = None,
    model_inputs: Sequence[str] | None = None,
    model_width: int | None = None,
    asked_for: bool = False,
    keep_gaps: bool = False,
) -> Dataset:
    """`select` for inputs and targets that are given apart. Every column of a bare array is an input.

    asked_for: whether the user named every column of `X` as an input.
    """
    if isinstance(X, Dataset):
        return dataset(X, inputs=model_inputs, keep_gaps=keep_gaps)
    frame, targets, named, paired = frames(X, y, sample_weight=sample_weight, groups=groups, sigma=sigma)
    if all(named):
        frame = frame.drop(columns=frame.columns.intersection(targets.columns))
    if not named[0] or y is None or (model_inputs is None and _stands_in_for_labels(frame)):
        columns, checks = input_columns(frame, model_inputs, named[0])
    elif model_inputs is not None:
        columns, checks = _for_model(frame, model_inputs, list(frame.columns), asked_for)
    else:
        columns, checks = _asked_for(frame) if asked_for else _automatic(frame, model_width, True)
    data = assemble(columns, targets, sample_weight, groups, named, (*paired, *checks), sigma, keep_gaps)
    return _reviewed(data, asked_for, model_inputs is not None or model_width is not None)


def only(X: Any, inputs: Names | None, by: Names | None = None) -> Any:
    """The columns of `X` that the user named as inputs or as labels, or else all of it."""
    if inputs is None:
        return X
    if isinstance(X, Dataset):
        raise PellucidError("These rows have their inputs chosen already. Leave out inputs.")
    frame = as_frame(X, "x")[0]
    names = (find_column(name, list(frame.columns)) for name in (*_sequence(inputs), *_sequence(by)))
    return frame[list(dict.fromkeys(names))]


def under_names(frame: pd.DataFrame, names: Sequence[str], chosen: Sequence[str]) -> pd.DataFrame:
    """New rows, with their columns renamed to the inputs as `select` would, given `chosen` as its `inputs`."""
    renamed = frame.rename(columns=_aliases(frame, names))
    standing = [stands_for(name, list(frame.columns)) for name in chosen]
    if len(standing) == len(names) and all(standing) and not set(names) <= set(with_indicators(renamed, names)):
        return frame[standing].set_axis([str(name) for name in names], axis=1)
    return renamed


def _stands_in_for_labels(frame: pd.DataFrame) -> bool:
    """Whether it is the column of ones that takes the place of the inputs where all of them are labels."""
    return frame.shape[1] == 1 and frame.columns[0].startswith("one") and bool((frame.iloc[:, 0] == 1).all())


def _automatic(frame: pd.DataFrame, model_width: int | None, measured: bool) -> tuple[Columns, Checks]:
    encoded = encodings(frame)
    plain = [name for name, each in encoded.items() if each.is_plain]
    if model_width == len(plain) or (model_width == frame.shape[1] and all(n in encoded[n].columns for n in encoded)):
        used = plain if len(plain) == model_width else list(encoded)
        columns, checks = joined(encoded[name] for name in used)
        return columns, (*checks, *left_out({name: "text column" for name in encoded if name not in used}))
    columns, checks, reasons = {}, (), {}
    measured = measured and len(frame) >= FEWEST_ROWS  # with fewer, the trouble is not that a column is constant
    for name, encoding in encoded.items():
        first = next(iter(encoding.columns.values()), None)
        reason = encoding.unusable if first is None else unfit_as_input(name, first)
        if first is None and 2 * frame[name].count() < len(frame):
            reasons[name] = "mostly empty column"
            continue
        if reason and (measured or reason != "constant column" or first is None):
            reasons[name] = reason
        else:
            columns |= encoding.columns
        if name not in reasons or first is None:
            checks += encoding.checks

    counters = [name for name, values in columns.items() if counts_rows(values)]
    for name in counters:
        if len(columns) == 1 or names_a_quantity(name):
            checks += (f"The input {name!r} counts the rows one by one. If it is a row number, use --ignore.",)
        else:
            del columns[name]
            checks += (Concern(f"Left out {name!r}, which counts the rows. If it is a real input, use --inputs."),)
    if not columns:
        found = (
            f" ({', '.join(f'{name!r} is a {kind}' for name, kind in list(reasons.items())[:8])})" if reasons else ""
        )
        advice = "Name it with --inputs to use it." if ROW_NUMBER in reasons.values() else "Add a column of numbers."
        raise PellucidError(f"No column is left to use as an input{found.replace(' a e', ' an e')}. {advice}")
    if model_width is not None and len(columns) != model_width and not one_hot(list(columns), model_width):
        raise PellucidError(
            f"The model takes {counted(model_width, 'input')} and has no names for them, but the table offers "
            f"{len(columns)}: {quoted(columns)}. List its inputs in order with --inputs, or give its names with --info."
        )
    return columns, (*left_out(reasons), *checks)


def _asked_for(frame: pd.DataFrame) -> tuple[Columns, Checks]:
    encoded = encodings(frame, asked_for=True)
    for name, encoding in encoded.items():
        if encoding.unusable:
            advice = (
                "Add a column with the time elapsed, as a number, and use that."
                if encoding.unusable == "date column"
                else f"Choose columns of numbers, or of 2 to {MOST_CATEGORIES_ASKED_FOR} categories."
            )
            raise PellucidError(f"{name!r} is a {encoding.unusable} and cannot be an input. {advice}")
    return joined(encoded.values())


def _for_model(frame: pd.DataFrame, names: Sequence[str], whole: list[str], chosen: bool) -> tuple[Columns, Checks]:
    """The model's inputs, found by name. Columns that the user `chose` under other names stand in by position."""
    aliases = _aliases(frame, names)
    frame = with_indicators(frame.rename(columns=aliases), names)
    if lacking := [name for name in names if name not in frame.columns]:
        if chosen and frame.shape[1] == len(names):
            aliases = {column: name for column, name in zip(frame.columns, names, strict=True) if column != name}
            frame = frame.set_axis([str(name) for name in names], axis=1)
        elif barred := [name for name in lacking if name in whole]:
            raise PellucidError(
                f"The model needs {quoted(barred)} as an input. Do not leave it out or make it a target."
            )
        else:
            raise PellucidError(
                f"The model needs {quoted(lacking)}, but the table has {quoted(whole, 20)}. Rename the columns, or "
                f"list the {counted(len(names), 'input')} in the model's order with --inputs."
            )
    columns, checks = required_inputs(frame, names)
    return columns, (*(f"Column {found!r} is the model's {name!r}." for found, name in aliases.items()), *checks)


def _aliases(frame: pd.DataFrame, names: Sequence[str]) -> dict[str, str]:
    """From each column that is one of `names`, or the source of one, but for its spelling, to that name."""
    sources = [name.column for name in names if isinstance(name, Indicator) and name not in frame.columns]
    wanted = [*names, *sources]
    spare = [column for column in frame.columns if column not in wanted]
    return {found: str(name) for name in wanted if name not in frame.columns and (found := stands_for(name, spare))}


def _reviewed(data: Dataset, asked_for: bool, for_model: bool) -> Dataset:
    if data.measured:
        require_varying_targets(data)
    return with_copies_named(data) if asked_for else with_doubts(data) if for_model else without_derived(data)


def _sequence(names: Names | None) -> Sequence[str]:
    return () if names is None else [str(name) for name in ([names] if isinstance(names, str | int) else names)]


def _refuse_two_roles(roles: dict[str, list[str]]) -> None:
    seen: dict[str, str] = {}
    for role, names in roles.items():
        for name in names:
            compatible = seen.get(name) == "an input" and role in ROLES[2:]
            harmless = role == "ignored" and seen.get(name) in ROLES[2:]
            if name in seen and not compatible and not harmless:
                raise PellucidError(f"Column {name!r} is both {seen[name]} and {role}. Choose one of the two.")
            seen.setdefault(name, role)
