"""A sum of shapes as a form in the user's units, with the largest term first."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from math import exp, inf

import numpy as np

from pellucid.expressions.tree import ONE, ZERO, Call, Expression, Symbol, add, call, multiply, negate, power, shifted
from pellucid.formulas.form import Form, Labels, Parameter
from pellucid.formulas.shapes import kinds
from pellucid.formulas.shapes.axes import Axis
from pellucid.formulas.shapes.model import Evaluation, Factor, Lesson, Shapes, ShapeTerm

Own = dict[str, tuple[float, tuple[float, float]]]  # a shape's rate and place, each with its bounds


@dataclass(eq=False)
class ShapeWriter:
    """Each constant keeps its bounds, and is drawn towards its present value with `weight` for each standard unit."""

    lesson: Lesson
    inputs: Sequence[str]
    labels: Sequence[Labels]
    names: Iterator[str]
    unit: float  # of the targets
    weight: float
    constants: dict[str, float] = field(default_factory=dict)
    parameters: dict[str, Parameter] = field(default_factory=dict)
    _written: dict[int, tuple[Expression, float]] = field(default_factory=dict)

    def form(self, shapes: Shapes) -> Form:
        at = Evaluation(shapes, self.lesson)
        spreads = [float(np.std(size * each)) for size, each in zip(at.sizes, at.products, strict=True)]
        level, *terms = (shapes.terms[place] for place in [0, *1 + np.argsort(spreads[1:], kind="stable")[::-1]])
        if shapes.link == "sum":
            expression = add([self._term(term, shapes, self.unit) for term in (level, *terms)])
        elif shapes.link == "product":
            sizes = self.unit * np.exp(level.sizes)
            scale = self._constant(sizes, float(np.abs(sizes).mean()), by=level.by)
            powers = [self._power(term, shapes) for term in terms if self._is_power(term, shapes)]
            rest = [self._term(term, shapes, 1.0) for term in terms if not self._is_power(term, shapes)]
            expression = multiply([scale, *powers, *([call("exp", add(rest))] if rest else [])])
        else:
            low, span = (
                self._constant([self.unit * end], self.unit) for end in (shapes.ends[0], np.diff(shapes.ends)[0])
            )
            total = add([self._term(term, shapes, 1.0) for term in (level, *terms)])
            expression = add([low, call("div", span, add([ONE, call("exp", negate(total))]))])
        return Form(expression, self.constants, self.parameters)

    def _term(self, term: ShapeTerm, shapes: Shapes, unit: float) -> Expression:
        name = next(self.names)  # before those of its factors, as it is read
        for index in term.factors:
            if index not in self._written:
                self._written[index] = self._factor(shapes.factors[index])
        scale = unit * float(np.prod([self._written[index][1] for index in term.factors]))
        size = self._constant(scale * np.array(term.sizes), scale, by=term.by, name=name)
        above, below = list[Expression]([size]), []
        for factor in (self._written[index][0] for index in term.factors):
            is_scaled = isinstance(factor, Call) and factor.function == "div"
            above.append(factor.arguments[0] if isinstance(factor, Call) and is_scaled else factor)
            below += [factor.arguments[1]] if isinstance(factor, Call) and is_scaled else []
        return call("div", multiply(above), multiply(below)) if below else multiply(above)

    def _is_power(self, term: ShapeTerm, shapes: Shapes) -> bool:
        factor = shapes.factors[term.factors[0]] if len(term.factors) == 1 else None
        plain = factor is not None and factor.shape is kinds.LINE and len(factor.axes) == 1
        return factor is not None and plain and self.lesson.axes[factor.axes[0]].logarithmic

    def _power(self, term: ShapeTerm, shapes: Shapes) -> Expression:
        axis = self.lesson.axes[shapes.factors[term.factors[0]].axes[0]]
        exponent = self._constant(np.array(term.sizes) / axis.unit, 1 / axis.unit, by=term.by)
        return call("pow", axis.base(self.inputs), exponent)

    def _factor(self, factor: Factor) -> tuple[Expression, float]:
        """The expression, and what it must be multiplied by."""
        shape, (axis, *others) = factor.shape, (self.lesson.axes[index] for index in factor.axes)
        own = dict(zip(shape.constants, zip(factor.constants, factor.bounds(self.lesson), strict=False), strict=False))
        if not others and "place" in own:
            return self._placed(shape, axis, own)
        unit, terms = axis.step, [axis.expression(self.inputs)]
        for other, multiple in zip(others, factor.multiples, strict=True):
            size = self._constant([multiple * unit / other.step], unit / other.step)
            terms.append(multiply([size, other.expression(self.inputs)]))
        if "place" in own:
            place, bounds = own["place"]
            terms.append(self._constant([-place * unit], unit, [-end * unit for end in bounds]))
        if shape is not kinds.GROWTH:
            return self._shaped(shape, add(terms), unit, own)
        rate, ends = own["rate"][0] / unit, [end / unit for end in own["rate"][1]]
        if axis.levels == 2 and not others and abs(rate) < 20:  # a factor where the input has its higher value
            return call("pow", self._constant([exp(rate)], exp(rate) / unit, (0, inf)), terms[0]), 1.0
        if axis.logarithmic and not others:
            return call("pow", axis.base(self.inputs), self._constant([rate], 1 / unit, ends)), 1.0
        return call("exp", multiply([self._constant([rate], 1 / unit, ends), add(terms)])), 1.0

    def _placed(self, shape: kinds.Shape, axis: Axis, own: Own) -> tuple[Expression, float]:
        """A threshold, step or peak of one input, whose place is then a value of that input."""
        (place, bounds), symbol, unit = own["place"], Symbol(self.inputs[axis.column]), axis.unit
        if axis.logarithmic:
            at, *ends = (axis.reference * exp(each * unit) for each in (place, *bounds))
            ratio = call("div", shifted(symbol, -axis.shift), self._constant([at], at * unit, ends))
            return self._shaped(shape, call("log", ratio), unit, own)
        at, *ends = (axis.reference + each * unit for each in (place, *bounds))
        knot = self._constant([at], unit, ends)
        if "rate" in own:
            return self._shaped(shape, add([symbol, negate(knot)]), unit, own)
        past = add([symbol, negate(knot)] if shape is kinds.ABOVE else [knot, negate(symbol)])
        return axis.scaled(call("max", ZERO, past)), 1 / axis.step

    def _shaped(self, shape: kinds.Shape, argument: Expression, unit: float, own: Own) -> tuple[Expression, float]:
        if shape in (kinds.LINE, kinds.PARABOLA):
            return (argument, 1 / unit) if shape is kinds.LINE else (power(argument, 2), unit**-2)
        if shape in (kinds.ABOVE, kinds.BELOW):
            return (
                (call("max", ZERO, argument), 1 / unit)
                if shape is kinds.ABOVE
                else (call("min", ZERO, argument), -1 / unit)
            )
        rate, bounds = own["rate"]
        scaled = call("div", argument, self._constant([unit / rate], unit / rate**2, [unit / end for end in bounds]))
        return call("tanh", scaled) if shape is kinds.STEP else call("exp", negate(power(scaled, 2))), 1.0

    def _constant(
        self, values: Sequence[float] | np.ndarray, unit: float, bounds: Sequence[float] = (-inf, inf),
        by: int | None = None, name: str | None = None,
    ) -> Symbol:  # fmt: skip
        name, labels = name or next(self.names), None if by is None else self.labels[by]
        keys = [name] if labels is None else [f"{name}[{label}]" for label in labels.names]
        self.constants |= dict(zip(keys, map(float, values), strict=True))
        prior = (float(values[0]), (self.weight / abs(unit),)) if labels is None and self.weight else None
        self.parameters[name] = Parameter(float(min(bounds)), float(max(bounds)), labels=labels, prior=prior)
        return Symbol(name)
