"""Columns that were worked out from a target, such as its error bar or its logarithm. They cannot explain it."""

import re
from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from pellucid.checks import Checks, Concern, Note
from pellucid.data.association import misses, sample, share_predicted
from pellucid.data.cells import folded
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset

_ERROR = r"err(?:or)?s?(?:bars?)?|unc(?:ert(?:ainty)?)?|st(?:andar)?derr(?:or)?|sem|fehler|±"
_SPREAD = r"s[de]|st(?:andar)?d(?:ev|dev(?:iation)?)?|sig(?:ma)?|σ|ci(?:9\d)?|noise"
_LETTER = r"[desuδ]|delta"
_QUALIFIED = r"(?:abs|meas(?:urement)?|exp|stat|total|[12])?(?:{})(?:of|in|lo|low|lower|hi|high|upper|plus|minus)?"
_TRANSFORM = (
    r"(?:log(?:10|2|1p|it)?|l[ng]|exp|sqrt|sq(?:uared)?|inv(?:erse)?|abs|db|norm(?:ali[sz]ed)?|scaled|z(?:score)?|std"
    r"|rank|pct|percent|copy|rounded)?"
)
FEWEST_VALUES = 20  # that follow the target's order exactly, before that is more than a strong cause would do
PREDICTS = 0.1  # R²
NEARLY_EQUAL = 0.4  # root mean square difference from the target, over the target's standard deviation
SAME_BUT_FOR_UNITS = 0.9995  # correlation
CODE = "derived input"


def without_derived(data: Dataset) -> Dataset:
    """For inputs that nobody chose one by one. The last input always stays."""
    suspects = dict(_derived(data))
    found = {name: what for name, what in suspects.items() if what}
    if not (data.inputs_named and 0 < len(found) < len(data.inputs)):
        return _doubted(data, suspects)
    kept = [index for index, name in enumerate(data.inputs) if name not in found]
    checks: Checks = ()
    for name, what in found.items():
        if data.sigma is not None and np.array_equal(data.sigma, data.x[:, data.inputs.index(name)]):
            checks += (Note(f"Left out {name!r}, which was given as sigma.", CODE),)
        else:
            sigma = "To weight the rows by it, give it as sigma. " * ("error bar" in what and data.sigma is None)
            said = f"Left out {name!r}, which looks like {what}. {sigma}If it is a cause, name it with --inputs."
            checks += (Concern(said, CODE),)
    return with_copies_named(
        replace(
            data, x=np.ascontiguousarray(data.x[:, kept]), inputs=tuple(data.inputs[index] for index in kept),
            missing={name: rows for name, rows in data.missing.items() if name not in found},
            checks=(*data.checks, *checks),
        )
    )  # fmt: skip


def with_doubts(data: Dataset) -> Dataset:
    """For inputs that must stay, such as a model's or an array's."""
    return _doubted(data, dict(_derived(data)))


def _doubted(data: Dataset, suspects: dict[str, str]) -> Dataset:
    if not any(suspects.values()) and (named := with_copies_named(data)).checks != data.checks:
        return named
    checks = (
        Concern(f"The input {name!r} looks like {what}, and so cannot explain it. Leave it out with --ignore.", CODE)
        if what
        else Note(f"A target follows {name!r} exactly. If {name!r} was worked out from it, use --ignore.", CODE)
        for name, what in suspects.items()
    )
    return replace(data, checks=(*data.checks, *checks))


def with_copies_named(data: Dataset) -> Dataset:
    """A Concern for each input that nearly equals a target, in the same units or, beside other inputs, in others."""
    rows = slice(None, None, max(1, len(data) // 20_000))
    x, concerns, several = data.x[rows], [], len(data.inputs) > 1  # a lone input is meant to follow the target
    for target, y in zip(data.outputs, data.y[rows].T, strict=True):
        with np.errstate(all="ignore"):  # constant or huge columns give NaN, which passes no test below
            correlations = (x - x.mean(0)).T @ (y - y.mean()) / (len(y) * x.std(0) * y.std())
            gaps = np.sqrt(((x - y[:, None]) ** 2).mean(0)) / y.std()
        for name, correlation, gap in zip(data.inputs, correlations, gaps, strict=True):
            if gap < NEARLY_EQUAL / 10 or (several and (gap < NEARLY_EQUAL or abs(correlation) > SAME_BUT_FOR_UNITS)):
                said = (
                    f"The input {name!r} nearly equals the target {target!r}"
                    f"{'' if gap < NEARLY_EQUAL else ' but for its scale'} (correlation {correlation:.4f}). "
                    "If it is another result and not a cause, leave it out with --ignore."
                )
                concerns.append(Concern(said, CODE))
    return replace(data, checks=(*data.checks, *concerns))


def _derived(data: Dataset) -> Iterator[tuple[str, str]]:
    """Each such input, with what it looks like. That is empty where it may as well be the only cause."""
    if len(data.inputs) < 2:
        return
    rows = sample(len(data))
    x = data.x[rows]
    known = [~data.missing[name][rows] if name in data.missing else np.ones(len(x), bool) for name in data.inputs]
    for output, (target, y) in enumerate(zip(data.outputs, data.y[rows].T, strict=True)):
        exact = np.ones(len(y), bool) if data.censoring is None else data.censoring[rows, output] == 0
        follows = np.array([_follows(c[k & exact], y[k & exact]) for c, k in zip(x.T, known, strict=True)])
        for index, name in enumerate(data.inputs):
            column, rests = x[:, index], _rests(name, target)
            if _is_error_bar(name, rests, x, index, y, follows[index]):
                yield name, f"the error bar of {target!r}"
            elif follows[index] and any(re.fullmatch(_TRANSFORM, rest) for rest in rests):
                yield name, f"{target!r} itself on another scale"
            elif follows[index] and _is_free(column) and not follows.all():
                explained = share_predicted(x[:, ~follows], y) > PREDICTS
                yield name, f"{target!r} itself on another scale" * explained


def _is_error_bar(name: str, rests: set[str], x: Array, index: int, y: Array, follows: bool) -> bool:
    """A name such as `y_err` is enough. `sigma` or `dT` may be a cause, so it must also match the scatter."""
    column = x[:, index]

    def named(pattern: str, texts: set[str]) -> bool:
        return any(re.fullmatch(_QUALIFIED.format(pattern), text) for text in texts)

    bare = _squashed(name) | _rests(name, "y")
    if column.min() < 0 or not named(f"{_ERROR}|{_SPREAD}|{_LETTER}", rests | bare):
        return False
    if named(_ERROR, rests) or named(_ERROR, bare) or named(_SPREAD, rests):
        return bool(np.median(column) < np.ptp(y))
    if not (named(_SPREAD, bare) or rests) or column.min() == 0:  # a letter alone is too common a name
        return False
    without, beside = (np.median(misses(part, y) / column) for part in (np.delete(x, index, axis=1), x))
    return bool(0.15 < without < 2.5 and (beside > without / 2 or (follows and len(y) >= FEWEST_VALUES)))


def _follows(column: Array, y: Array) -> bool:
    """Whether the column only rises, or only falls, with the target or with its size. Rounding keeps that so."""
    if len(np.unique(column)) < 4:
        return False
    signed = (column, -column)
    return any((np.diff(c[np.lexsort((c, key))]) >= 0).all() for key in (y, np.abs(y)) for c in signed)


def _is_free(column: Array) -> bool:
    """Whether the values fall where they may. Those that somebody set are few, or evenly spaced."""
    values = np.unique(column)
    if len(values) < FEWEST_VALUES:
        return False
    gaps = [np.diff(values) / np.ptp(values), *([np.diff(np.log(values))] if values[0] > 0 else [])]
    return all(gap.std() > 0.3 * gap.mean() for gap in gaps)


def _squashed(name: str) -> set[str]:
    """Its letters and digits, with and without a unit in brackets."""
    text = folded(name).replace("+/-", "±").replace("+-", "±")
    return {re.sub(r"[^\w±]|_", "", each) for each in (text, re.sub(r"[(\[][^(\[]*$", "", text))} - {""}


def _rests(name: str, target: str) -> set[str]:
    """What the name has besides the target's, before it or after."""
    pairs = [(whole, stem) for whole in _squashed(name) for stem in _squashed(target)]
    return {whole.removeprefix(stem) for whole, stem in pairs if whole.startswith(stem)} | {
        whole.removesuffix(stem) for whole, stem in pairs if whole.endswith(stem)
    }
