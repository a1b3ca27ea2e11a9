"""A formula that behaves like one: it evaluates, prints and says how far its constants can be trusted."""

import warnings
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import reduce
from typing import TYPE_CHECKING, Any, Protocol

import numpy as np
import pandas as pd

from pellucid.attached import JOBS
from pellucid.checks import Checks
from pellucid.data.columns import Array, query_points
from pellucid.data.labels import with_numbered_labels
from pellucid.display import Displayed, counted, naturally, quoted, with_checks, with_error, with_unit
from pellucid.errors import PellucidError, RangeWarning
from pellucid.expressions.functions import FUNCTIONS
from pellucid.expressions.latex import Latex
from pellucid.expressions.printing import Notation, text
from pellucid.expressions.tree import ONE, ZERO, Expression, Symbol, add, multiply, substitute, symbols
from pellucid.files import PathLike
from pellucid.formulas.bands import ConfidenceBand
from pellucid.formulas.decisions.coverage import Coverage
from pellucid.formulas.decisions.optimum import optimum
from pellucid.formulas.decisions.solving import solve
from pellucid.formulas.decisions.suggestion import suggest
from pellucid.formulas.form import Form
from pellucid.formulas.identities import identities
from pellucid.formulas.label_tests import LabelTest
from pellucid.formulas.legend import legend
from pellucid.formulas.quoting import quoted_values
from pellucid.formulas.task import Task
from pellucid.formulas.terms import SUM, FormulaTerm, columns_of, outline
from pellucid.formulas.uncertainty import NO_ERROR_BARS, ErrorBars, column_lengths
from pellucid.numerics.noise import check_interval
from pellucid.numerics.scores import Score
from pellucid.outputs import ByOutput

if TYPE_CHECKING:
    import sympy

    from pellucid.kernels.results import Smoother

MOST_PRINTED_LABELS, LONGEST_LINE, WIDEST_TERM = 24, 70, 60
RANGE_MARGIN = 0.1  # of an input's range; new rows from the same source stray a little past the old ones


class Evidence(Protocol):
    """What the rows say of a form. It is worked out from them on first use, or else read from a file."""

    @property
    def typical(self) -> Array: ...
    @property
    def score(self) -> Score: ...
    @property
    def dof(self) -> float: ...
    @property
    def bars(self) -> ErrorBars: ...
    @property
    def determined(self) -> np.ndarray: ...
    @property
    def limits(self) -> Array: ...
    @property
    def label_tests(self) -> tuple[LabelTest, ...]: ...
    @property
    def coverage(self) -> Coverage: ...
    @property
    def band(self) -> ConfidenceBand | None: ...
    @property
    def checks(self) -> Checks: ...
    @property
    def printed(self) -> Expression: ...
    @property
    def terms(self) -> tuple[FormulaTerm, ...]: ...
    @property
    def candidates(self) -> tuple["Formula | None", ...]:
        """With None in the formula's own place."""

    # A file does not hold these.
    @property
    def task(self) -> Task: ...
    def kernel(self) -> Array: ...
    def smoother(self) -> "Smoother": ...


class Portable(Displayed):
    """The ways out of Python, which one formula and a set of them share."""

    def save(self, path: PathLike) -> None:
        """Write JSON that `load_formula` opens with its error bars, intervals and candidates. It holds no rows."""
        JOBS["save formula"](self, path)

    def export(self, format: Any = None, path: PathLike | None = None, **options: Any) -> Any:
        """As "excel", "xlsx", "python", "c", "matlab", "latex", "sympy", "torch" or "onnx"; or to a named file."""
        return JOBS["export"](self, format, path, **options)


@dataclass(frozen=True, eq=False, repr=False)
class Formula(Portable):
    """One output as an expression in the user's inputs and units. Its error bars hold given its form."""

    target: str
    """The output's name."""
    source: str
    """What the constants were fitted to: "data" or "network"."""
    inputs: tuple[str, ...]
    """The columns that `predict` takes, in order, whether the formula uses them or not."""
    inputs_named: bool
    ranges: dict[str, tuple[float, float]]
    """Each input's lowest and highest value, between which the formula is valid."""
    form: Form
    approximate: bool
    """Whether the rows or the network show structure that the formula misses."""
    evidence: Evidence
    units: Mapping[str, str] = field(default_factory=dict)
    """Of the inputs and the target, where they are known."""
    cells: Mapping[str, str] = field(default_factory=dict)
    """Each column's cell in the first row of the file that was read, which the Excel formula refers to."""

    @property
    def task(self) -> Task:
        """The rows and the network that it came from. A saved formula has none."""
        return self.evidence.task

    @property
    def name(self) -> str | None:
        """That of a standard form, such as "Michaelis-Menten", or None."""
        return self.form.name

    @property
    def score(self) -> Score:
        """Against its source, on the rows that it was fitted to. `.score.worst` is its worst error."""
        return self.evidence.score

    @property
    def dof(self) -> float:
        """The constants that the rows can tell apart."""
        return self.evidence.dof

    @property
    def checks(self) -> Checks:
        """What was read, chosen and noticed, in plain sentences."""
        return self.evidence.checks

    @property
    def candidates(self) -> tuple["Formula", ...]:
        """The runners-up and this formula, from the simplest to the most accurate."""
        return tuple(self if other is None else other for other in self.evidence.candidates)

    @property
    def printed(self) -> Expression:
        """With the fewest digits that keep the reported error true."""
        return self.evidence.printed

    @property
    def printed_constants(self) -> pd.DataFrame:
        """By name: the value as it prints, and its standard error."""
        return self._estimates().assign(value=quoted_values(self.form, self.printed, self.evidence.bars).values())

    @property
    def terms(self) -> pd.DataFrame:
        """A row for each term, the largest first: its text, inputs, shape in words and share of the variation."""
        rows = [(text(self.shortened(t.expression)), t.inputs, t.shape, t.share) for t in self.evidence.terms]
        return pd.DataFrame(rows, columns=["text", "inputs", "shape", "share"])

    @property
    def expression(self) -> Expression:
        """With the constants as symbols."""
        return self.form.expression

    @property
    def numeric(self) -> Expression:
        """With the constants at full precision."""
        return self.form.numeric

    @property
    def used_inputs(self) -> tuple[str, ...]:
        present = set(symbols(self.expression)).union(*(symbols(by.index) for by in self.form.labelled.values()))
        return tuple(name for name in self.inputs if name in present)

    @property
    def legend(self) -> dict[str, str]:
        """The short symbol that stands for each long column name in print, with that name."""
        shown = (self.target, *self.used_inputs)
        everything = legend((*self.inputs, self.target), [*self.form.constants, *FUNCTIONS])
        return {symbol: name for symbol, name in everything.items() if name in shown}

    @property
    def symbolic(self) -> Expression:
        """`printed`, in the symbols of the legend."""
        return self.shortened(self.printed)

    def shortened(self, expression: Expression) -> Expression:
        return substitute(expression, {name: Symbol(symbol) for symbol, name in self.legend.items()})

    def predict(self, X: Any) -> Array:
        """Shape (rows,). Warns with a RangeWarning far outside `.ranges`, or where the formula is undefined."""
        x = self._points(X)
        values = self.form.values(x, self.inputs)
        self._warn_outside(x, values)
        return values

    def interval(self, X: Any, level: float = 0.95, kind: str = "measurement") -> tuple[Array, Array]:
        """Lower and upper bounds for a new measurement at each row, or with kind="mean" for the curve itself.

        Where the form was searched for, the bounds span the other forms that the rows cannot rule out.
        """
        check_interval(level, kind)
        if (band := self.evidence.band) is None or (kind == "mean" and self.error_method == "none"):
            raise PellucidError(NO_ERROR_BARS)
        x = self._points(X)
        lower, upper = band.bounds(x, self.inputs, level, kind)
        self._warn_outside(x, lower)
        return lower, upper

    def outside(self, X: Any) -> np.ndarray:
        """Whether each row is unlike the fitted ones: out of range, with a new label, or an untried combination."""
        x = self._points(X)
        return self._out_of_range(x).any(1) | self.evidence.coverage.is_far(x, self.inputs)

    def solve(
        self, name: str, reading: Any, at: Any = None, level: float = 0.95, kind: str = "measurement"
    ) -> pd.DataFrame:
        """Each value of the input `name`, within its range, that gives a reading: value, lower and upper.

        reading: one, or a column of them. A row's index is that of its reading, which may have several or none.
        at:      a value, or a column, for each other input. A pair (low, high) for `name` replaces its range.
        kind:    "measurement" for a reading with noise of its own, or "mean" for a level of the true curve.
        """
        return solve(self, name, reading, at, level, kind)

    def optimum(self, goal: str = "max", at: Any = None, level: float = 0.95) -> pd.DataFrame:
        """The "max" or "min" among combinations like the rows'. A row for each free input, and one for the target.

        The columns are value, lower, upper, and `edge`: whether the best is held back by where the rows or limits end.
        at: inputs that are fixed or limited, as in `{"metal": "tin", "speed": 3, "load": (10, None)}`.
        """
        return optimum(self, goal, at, level)

    def suggest(self, count: int, at: Any = None, seed: int = 0) -> pd.DataFrame:
        """The runs that would shrink the constants' errors and tell rival forms apart most, the best first.

        at: inputs that are fixed or limited, as in `optimum`. Here limits may also reach beyond the rows.
        """
        return suggest(self, count, at, seed)

    @property
    def error_method(self) -> str:
        """How the standard errors were found, or "none"."""
        return self.evidence.bars.method

    @property
    def constants(self) -> pd.DataFrame:
        """By name: value, stderr, and the 95% interval from lower to upper. Without measurements these are NaN.

        The interval follows the likelihood, so it may be lopsided, open at one end, or cut off at a bound.
        """
        frame = self._estimates().assign(lower=self.evidence.limits[:, 0], upper=self.evidence.limits[:, 1])
        units = [self.form.parameter(name).unit for name in frame.index]
        return frame.assign(unit=units) if self.units else frame

    def test_labels(self) -> pd.DataFrame:
        """For each constant, an F test of its being the same for all labels. It `differs` where `p_value` < 0.05."""
        if not (tests := self.evidence.label_tests):
            raise PellucidError(
                "There are no labels to test. Fit measured rows with a constant by label, such as V[state]."
            )
        frame = pd.DataFrame(map(vars, tests)).set_index("constant").rename_axis(None)
        return frame.assign(differs=frame["p_value"] < 0.05)

    @property
    def covariance(self) -> pd.DataFrame:
        """Of the constants, given the form."""
        names, root = list(self.form.constants), self.evidence.bars.root
        return pd.DataFrame(
            (root.T @ root).toarray() if self.form.is_sparse else root.T @ root, index=names, columns=names
        )

    def kernel(self) -> pd.DataFrame:
        """The rows that each constant rests on: its slope in each row's target, shape (rows, constants)."""
        data = self.task.data
        return pd.DataFrame(data.scatter(self.evidence.kernel(), 0.0), data.given, list(self.form.constants))

    def smoother(self) -> "Smoother":
        """The formula's own kernels and left-out residuals, given its form, to set beside those of other models."""
        return self.evidence.smoother()

    def sympy(self) -> "sympy.Expr":
        """The right-hand side, at full precision."""
        from pellucid.expressions.symbolic import to_sympy

        return to_sympy(self.numeric)

    def latex(self) -> str:
        """The printed equation in LaTeX, with no dollar signs around it."""
        return self._equation(Latex())

    def __str__(self) -> str:
        return "\n".join([self._equation(Notation()), *self._tables()])

    def __repr__(self) -> str:
        fitted = f"{self.score} against the {self.source}, on the {counted(self.score.rows, 'row')} it was fitted to"
        return "\n  ".join([self.with_legend(), fitted, *self.checks])

    def with_legend(self) -> str:
        """For a reader: a long approximation has a line for each term, with its share and what it does."""
        shown = str(self)
        if self.approximate and len(self._equation(Notation())) > LONGEST_LINE and len(self.evidence.terms) > 1:
            shown = "\n".join([*self._by_term(), *self._tables()])
        return "\n    ".join([shown, *(f"{symbol}: {name}" for symbol, name in self.legend.items())])

    def _by_term(self) -> list[str]:
        found, terms = outline(self.printed, columns_of(self.form, self.inputs)), self.evidence.terms
        lines = [f"{text(self.shortened(Symbol(self.target)))} = {text(self.shortened(found.level))}"]
        if found.frame != SUM:
            lines = [
                f"{text(self.shortened(Symbol(self.target)))} = {text(found.frame)}, where",
                f"  S = {text(found.level)}",
            ]
        joined = (self.shortened(term.expression) for term in terms)
        written = [
            f"* {text(multiply([SUM, each]))[2:]}" if found.multiplied else text(add([SUM, each]))[2:]
            for each in joined
        ]
        if found.level == (ONE if found.multiplied else ZERO):
            lines[-1], written[0] = lines[-1][:-2], written[0].removeprefix("+ ").removeprefix("* ")
        width = max((len(each) for each in written if len(each) <= WIDEST_TERM), default=0)
        for each, term in zip(written, terms, strict=True):
            lines += [f"    {each}"] if len(each) > width else []
            lines.append(f"    {each if len(each) <= width else '':{width}}  {term.share:4.0%}  {term.shape}")
        return lines

    def _estimates(self) -> pd.DataFrame:
        stderr = column_lengths(self.evidence.bars.root)
        stderr = np.where(self.evidence.determined | np.isnan(stderr), stderr, np.inf)
        return pd.DataFrame({"value": list(self.form.constants.values()), "stderr": stderr}, list(self.form.constants))

    def _tables(self) -> list[str]:
        """The constants that differ by label, with their standard errors: a table for each column of labels."""
        lines: list[str] = []
        for labels in dict.fromkeys(self.form.labelled.values()):
            table, shown = self.printed_constants, sorted(labels.names, key=naturally)[:MOST_PRINTED_LABELS]
            cells = {
                with_unit(name, self.form.parameter(name).unit): [
                    with_error(table.at[key, "value"], table.at[key, "stderr"], rounded=True)
                    for key in (f"{name}[{label}]" for label in shown)
                ]
                for name, by in self.form.labelled.items()
                if by == labels
            }
            lines += pd.DataFrame(cells, shown).rename_axis(columns=labels.column).to_string().splitlines()
            if more := len(labels.names) - len(shown):
                lines.append(f"and {counted(more, 'more label')}")
        return [f"    {line}" for line in lines]

    def _equation(self, notation: Notation) -> str:
        return f"{notation.write(self.shortened(Symbol(self.target)))} = {notation.write(self.symbolic)}"

    def _points(self, X: Any) -> Array:
        """A frame needs only the columns that the formula uses."""
        if self.inputs_named and isinstance(X, pd.DataFrame | dict):
            X = with_numbered_labels(X, self.inputs, [labels.column for labels in self.form.labelled.values()])
        if not (self.inputs_named and isinstance(X, pd.DataFrame | dict) and self.used_inputs):
            return query_points(X, self.inputs, self.inputs_named)
        try:
            return query_points(X, self.inputs, True)
        except PellucidError:
            used = query_points(X, self.used_inputs, True)
        x = np.tile(self.evidence.typical, (len(used), 1))
        x[:, [self.inputs.index(name) for name in self.used_inputs]] = used
        return x

    def _out_of_range(self, x: Array) -> np.ndarray:
        low, high = np.array(list(self.ranges.values())).T
        margin = RANGE_MARGIN * (high - low)
        return ((x < low - margin) | (x > high + margin)) & np.isin(self.inputs, self.used_inputs)

    def _warn_outside(self, x: Array, values: Array) -> None:
        outside, used = self._out_of_range(x), np.isin(self.inputs, self.used_inputs)
        undefined = ~np.isfinite(values) & np.isfinite(x[:, used]).all(1)
        new = [by.column for by in set(self.form.labelled.values()) if (by.codes(x, self.inputs) < 0).any()]
        if new:
            message = f"{quoted(new)} has a label that the fit has not seen, which takes the typical constants."
            warnings.warn(message, RangeWarning, stacklevel=3)
        if outside.any():
            names = np.compress(outside.any(0), self.inputs)
            verb, rows = "is" if len(names) == 1 else "are", counted(int(outside.any(1).sum()), "row")
            message = f"{quoted(names)} {verb} out of the formula's range in {rows}."
            warnings.warn(f"{message} See .ranges.", RangeWarning, stacklevel=3)
        elif undefined.any():
            message = (
                f"The formula is undefined in {counted(int(undefined.sum()), 'row')}, out of the range of its data."
            )
            warnings.warn(message, RangeWarning, stacklevel=3)


class Formulas(ByOutput[Formula], Portable):
    """A Formula for each output, as in `law["CO"]`. Members are those of Formula, and arrays gain a last axis."""

    def __init__(self, formulas: Mapping[str, Formula], checks: Checks | None = None) -> None:
        super().__init__(formulas)
        self._checks = checks

    @property
    def checks(self) -> Checks:
        """Those of each formula, and the exact identities among the outputs."""
        if self._checks is None:
            self._checks = (*super().checks, *self.identities())
        return self._checks

    def identities(self) -> Checks:
        shared = reduce(np.intersect1d, [formula.task.data.kept for formula in self.values()])
        targets = self._stacked(lambda each: each.task.targets[np.isin(each.task.data.kept, shared)])
        values = self._stacked(lambda f: f.form.values(f.task.x[np.isin(f.task.data.kept, shared)], f.inputs))
        return tuple(identities(list(self), targets, values))

    def __repr__(self) -> str:
        lines = [f"{formula.with_legend()}\n  {formula.score}" for formula in self.values()]
        return with_checks("\n".join(lines), self.checks)

    def predict(self, X: Any) -> Array:
        return self._stacked(lambda formula: formula.predict(X))

    def interval(self, X: Any, level: float = 0.95, kind: str = "measurement") -> tuple[Array, Array]:
        lower, upper = self._stacked(lambda formula: formula.interval(X, level, kind))
        return lower, upper

    @property
    def constants(self) -> pd.DataFrame:
        return pd.concat({name: formula.constants for name, formula in self.items()})

    def sympy(self) -> dict[str, "sympy.Expr"]:
        return {name: formula.sympy() for name, formula in self.items()}

    def latex(self) -> str:
        return " \\\\\n".join(formula.latex() for formula in self.values())

    def __str__(self) -> str:
        return "\n".join(map(str, self.values()))
