"""A user's form beside the units of its columns: refused, converted or passed."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

from pellucid.checks import Checks, Concern, Note
from pellucid.data.units import Unit
from pellucid.errors import PellucidError
from pellucid.expressions.printing import text
from pellucid.expressions.tree import Call, Expression, Symbol, add, rewrite, shifted, substitute, symbols, walk
from pellucid.formulas.form import Form
from pellucid.formulas.units.conversions import times
from pellucid.formulas.units.inference import ALIKE, ARGUMENT, TARGET, Inference, Path

CONVERTED, MISMATCH = "converted units", "mismatched units"  # codes of checks


def consistent(form: Form, units: Mapping[str, str], target: str) -> tuple[Form, Checks]:
    """The form with the conversions that it lacks. It is refused if it adds or compares unlike quantities."""
    if not units:
        return form, ()
    inference = Inference(form, units, target, fitted=False)
    expression, checks = form.expression, list(_doubts(inference))
    for wrong in sorted(inference.mismatches, key=lambda each: -len(each.path)):
        said = f"{text(wrong.part)} is {_in(wrong.unit)}"
        if wrong.rule > ARGUMENT:
            continue
        if not wrong.ratio.dimension:
            expression = _scaled(expression, wrong.path, wrong.ratio.scale)
        elif wrong.rule == ALIKE:
            raise PellucidError(
                f"The form adds or compares unlike quantities: {said}, beside a part that is {_in(wrong.needed)}. "
                "Give one of them a constant of its own, or correct the units."
            )
        else:
            needs = f"{target!r} is {_in(wrong.needed)}" if wrong.rule == TARGET else "its place needs a pure number"
            checks.append(Concern(f"In your form, {said}, but {needs}. A constant may be missing.", MISMATCH))
    expression = _on_one_scale(expression, inference.units)
    if expression != form.expression:
        checks.append(Note(f"To bring its units into line, your form was fitted as {text(expression)}.", CONVERTED))
    return replace(form, expression=expression), tuple(checks)


def _in(unit: Unit) -> str:
    return f"in {unit}" if unit.powers else "a pure number"


def _scaled(node: Expression, path: Path, factor: float) -> Expression:
    if not path:
        is_negated = isinstance(node, Call) and node.function == "neg"
        return _scaled(node, (0,), factor) if is_negated else times(node, factor)
    assert isinstance(node, Call)
    parts = (_scaled(part, path[1:], factor) if place == path[0] else part for place, part in enumerate(node.arguments))
    return Call(node.function, tuple(parts))


def _on_one_scale(expression: Expression, units: Mapping[str, Unit]) -> Expression:
    """Where one temperature is taken from another with a different zero, both count from absolute zero."""

    def zeros(node: Expression) -> dict[str, float]:
        plain = all(not isinstance(n, Call) or n.function in ("add", "neg", "mul", "div") for n in walk(node))
        names = symbols(node)
        if plain and len(names) == 2 and all(name in units and units[name].is_temperature for name in names):
            return {name: units[name].zero for name in names}
        return {}

    def converted(node: Expression) -> Expression | None:
        if not (isinstance(node, Call) and node.function == "add" and len(set(zeros(node).values())) == 2):
            return None
        if len(node.arguments) > 2 or any(len(symbols(part)) != 1 or _has_sum(part) for part in node.arguments):
            return None  # the user has converted already
        absolute = {name: shifted(Symbol(name), -zero) for name, zero in zeros(node).items()}
        return add(substitute(part, absolute) for part in node.arguments)

    return rewrite(expression, converted)


def _has_sum(node: Expression) -> bool:
    return any(isinstance(part, Call) and part.function == "add" for part in walk(node))


def _doubts(inference: Inference) -> Iterator[str]:
    divisors = (n.arguments[1] for n in walk(inference.form.expression) if isinstance(n, Call) and n.function == "div")
    names = dict.fromkeys(name for below in divisors if not _has_sum(below) for name in symbols(below))
    for name in names:
        if name in inference.units and (zero := inference.units[name].zero):
            yield Concern(
                f"Your form divides by {name!r}, which is in {inference.units[name]}. Unless that is a difference of "
                f"temperatures, write ({text(shifted(Symbol(name), -zero))}).",
                MISMATCH,
            )
