"""The checks that apply to any formula, whichever method found it."""

from collections.abc import Iterator

import numpy as np
from scipy import special

from pellucid.checks import Concern, Note
from pellucid.display import counted, listed, number, quoted
from pellucid.expressions.printing import text
from pellucid.expressions.tree import symbols
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.readability import is_readable
from pellucid.formulas.rounding import rounded
from pellucid.numerics.dependence import neighbour_correlation
from pellucid.numerics.least_squares import least_on_tangent
from pellucid.numerics.scores import r2_text, rms, score

POOR_SHARE = 0.8  # of what the network explains
SMOOTH = 0.8  # the correlation of neighbouring residuals from which they are no noise
MOST_LISTED = 200  # slips
UNEVEN = 2.0  # how many times the error elsewhere makes a region worth naming


def remarks(fit: FormulaFit) -> Iterator[str]:
    if not fit.finding.refit and fit.finding.room is None:  # a local expansion is not meant to fit every row
        return
    yield from _standing(fit)
    yield from _error_model(fit)
    if not fit.exact:
        yield from _misses(fit)
    if not fit.task.data.measured:
        yield "The formula describes the network. Error bars need measured rows."
    elif fit.finding.refit:
        yield from _error_bars(fit)


def _standing(fit: FormulaFit) -> Iterator[str]:
    task = fit.task
    own, network = (
        score(values, task.targets, fit.working.weights).r2
        for values in (fit.values, fit.values if task.model is None else task.predictions)
    )
    if own < POOR_SHARE * network and network - own > 0.2:
        against = (
            f"the network's is {r2_text(network)} on the same rows"
            if task.source == "data"
            else "that is against the network"
        )
        yield Concern(
            f"The formula for {task.target!r} is a poor stand-in for the network: its R² is {r2_text(own)}, and "
            f"{against}."
        )
    elif (
        not set(symbols(fit.finding.form.expanded)) & set(task.inputs)
        and fit.finding.candidates
        and fit.finding.room is None
    ):
        yield Concern(f"No relation was found between the inputs and {task.target!r}: the formula is a constant.")


def _error_model(fit: FormulaFit) -> Iterator[str]:
    task, finding = fit.task, fit.finding
    if finding.errors.power and finding.errors.weighted and not fit.exact:
        how = "relative errors" if finding.errors.power == 1 else "errors over the root of the value"
        said = f"The scatter of {task.target!r} grows with its size, so the formula was fitted to {how}."
        yield Note(said, "proportional noise")
    if fit.working.inflation != 1:
        yield Note(f"The noise of {task.target!r} has heavy tails, so far rows count for less.", "heavy tails")
    if (slips := task.data.labels[finding.left_out(task.data)]).size:
        yield Concern(
            f"The fit of {task.target!r} leaves out {counted(len(slips), 'row')} far from the formula: "
            f"{listed(slips, MOST_LISTED)}. Check those measurements. The formula's RMSE is "
            f"{number(rms(task.targets - fit.values))} with them, and "
            f"{number(rms((task.targets - fit.values)[fit.root_weights > 0]))} without.",
            "slips",
        )


def _misses(fit: FormulaFit) -> Iterator[str]:
    task, kept, misses = fit.task, fit.root_weights > 0, fit.task.targets - fit.values
    if (censoring := task.observations.censoring) is not None:
        misses = np.where(censoring * misses < 0, 0.0, misses)  # beyond the limit, as the measurement was
    errors = misses * kept
    present = symbols(fit.finding.form.expression)
    used = [index for index, name in enumerate(task.data.inputs) if name in present]
    row = int(np.argmax(np.abs(misses)))
    place = listed(f"{task.data.inputs[index]} = {number(task.x[row, index], 4)}" for index in used)
    where = (
        f"in row {task.data.labels[row]}" + (f" ({place})" if place else "") if task.data.measured else f"at {place}"
    )
    worst = f"The formula's worst error for {task.target!r} is {number(abs(misses[row]))}, {where}."
    if not kept[row]:
        worst += f" Among the rows that the fit keeps, it is {number(np.abs(errors).max())}."
    if task.source == "data" and neighbour_correlation(errors, task.x) > SMOOTH:
        worst += (
            " Its errors are smooth in the inputs, so they are approximation error, not noise: go by this, not by ±."
        )
    yield Note(worst, "worst error")
    if len(errors) >= 80 and used and not fit.finding.errors.power:
        ratio, index, low, high = max(region for index in used for region in _regions(task.x[:, index], errors, index))
        if ratio > UNEVEN:
            values = f"{number(low, 4)}" if low == high else f"from {number(low, 4)} to {number(high, 4)}"
            yield (
                f"The error for {task.target!r} is uneven: {ratio:.1f} times as large where "
                f"{task.data.inputs[index]} is {values} as elsewhere."
            )


def _regions(column: np.ndarray, errors: np.ndarray, index: int) -> Iterator[tuple[float, int, float, float]]:
    """For each quarter of an input's values: its error over that of the other rows, the input, and its ends."""
    yield 0.0, index, 0.0, 0.0
    quarters = np.searchsorted(np.quantile(column, [0.25, 0.5, 0.75]), column)
    for inside in (quarters == quarter for quarter in range(4)):
        if 20 <= inside.sum() <= len(column) - 20:
            yield (
                rms(errors[inside]) / (rms(errors[~inside]) + 1e-300),
                index,
                column[inside].min(),
                column[inside].max(),
            )


def _limits(fit: FormulaFit) -> Iterator[str]:
    form, names = fit.finding.form, list(fit.finding.form.constants)
    if pressed := [
        name for name in names if form.constants[name] in (form.parameter(name).low, form.parameter(name).high)
    ]:
        said = f"The fit of {fit.task.target!r} puts {quoted(pressed)} on a bound, so the interval is one-sided"
        slopes = fit.problem.linearise(form, names)
        gain = 1 - least_on_tangent(*slopes) / (slopes[0] @ slopes[0] or 1)
        if gain * fit.design.freedom > 10 + 2 * len(pressed) and not fit.exact:
            yield Concern(f"{said}. The rows fit clearly better beyond it: check the bound and the form.", "at a bound")
        else:
            yield Note(f"{said}. Go by it, and not by the standard error.", "at a bound")


def _method(fit: FormulaFit) -> Iterator[str]:
    if fit.errors == "auto" and fit.bars.method.startswith("sandwich"):
        said = f"The rows of {fit.task.target!r} do not scatter evenly and independently, so its error bars are"
        yield Note(f"{said} not the textbook ones. Method: {fit.bars.method}.", "error method")


def _error_bars(fit: FormulaFit) -> Iterator[str]:
    target, design = fit.task.target, fit.design
    if not design.determined.all():
        loose = np.compress(~design.determined, list(fit.finding.form.constants))
        yield Concern(f"The rows cannot settle {quoted(loose)}: other values fit as well. Simplify the form.")
    yield from _limits(fit)
    if fit.task.source == "data" and not (fit.exact or fit.finding.approximate) and design.rank:
        yield from _method(fit)
    if (lone := design.lone_rows).size:
        rows = listed(fit.task.data.labels[lone])
        yield Concern(f"A constant of the formula for {target!r} rests on row {rows} alone. Check that measurement.")
    if fit.task.data.sigma is not None and design.freedom > 0:
        reduced = fit.chi_square
        chance = special.chdtrc(design.freedom, reduced * design.freedom)
        said = f"The reduced χ² for {target!r} is {number(reduced)} on {design.freedom:,} degrees of freedom"
        if chance < 0.01:
            yield Concern(f"{said}: the form misses something, or the stated errors are too small.")
        else:
            yield f"{said}: the stated errors {'look too large' if chance > 0.99 else 'account for the scatter'}."
    if (others := fit.finding.rivals) and not fit.finding.approximate:
        other = next(
            (each for each in others if is_readable(each, fit.task.x[:1000], fit.task.inputs, True)), others[0]
        )
        closest = rounded(other, fit.task.x[:1000], fit.task.inputs, rms(fit.residuals), fit.root_weights[:1000])
        tables = "".join(f", with {name} by {by.column}" for name, by in other.labelled.items())
        said = f"Other forms fit {target!r} about as well, such as {text(closest)}{tables}. The band spans them."
        yield Note(said, "rival forms")
