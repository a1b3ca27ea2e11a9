"""PMML's fields: the table's columns, and the values that transformations derive from them."""

import functools
import operator
from collections import Counter, defaultdict
from collections.abc import Callable
from typing import Any
from xml.etree.ElementTree import Element

import numpy as np

from pellucid.data.categories import Indicator, indicators
from pellucid.network.readers import layers, limits
from pellucid.network.readers.tracing import TracedValue, Tracer, Unsupported

FOLDED: dict[str, Callable[[Any, Any], Any]] = {
    **dict.fromkeys(["+", "sum"], operator.add),
    **dict.fromkeys(["*", "product"], operator.mul),
    "-": operator.sub,
    "/": operator.truediv,
    "pow": operator.pow,
    "min": layers.minimum,
    "max": layers.maximum,
}
ELEMENTWISE = {"ln": "log", "ln1p": "log1p"} | {
    name: name for name in ("log10", "exp", "expm1", "sqrt", "abs", "sin", "cos", "tan", "atan", "sinh", "cosh", "tanh")
}


class Fields:
    """A column whose labels are told apart becomes an indicator for each label but one."""

    def __init__(self, root: Element, network: Element) -> None:
        self.columns = {field.attrib["name"]: field for field in root.iterfind("DataDictionary/DataField")}
        derived = [*root.iterfind("TransformationDictionary/*"), *network.iterfind("LocalTransformations/*")]
        self.derived = {field.attrib["name"]: field for field in derived if field.tag == "DerivedField"}
        mined = network.iterfind("MiningSchema/MiningField")
        self.active = {field.attrib["name"]: field for field in mined if field.get("usageType", "active") == "active"}
        limits.OPERATIONS.check(len(self.active))
        told, labels = self._told_apart(root), limits.ReadingBudget(limits.LABELS)
        self.flags: dict[str, list[Indicator]] = {}
        taken = set(self.active)
        for name in (name for name in self.active if name in told):
            labels.spend(len(found := self._labels(name, told[name])))
            self.flags[name] = indicators(name, Counter(found), taken)
            taken.update(self.flags[name])
        self.names = tuple(each for name in self.active for each in self.flags.get(name, [name]))
        self.tracer, self._values = Tracer(len(self.names)), dict[str, Any]()

    def _told_apart(self, root: Element) -> dict[str, list[str]]:
        """The columns that are read by label, with the labels that are asked about."""
        told: dict[str, list[str]] = defaultdict(list)
        for part in (*root.iter("NormDiscrete"), *root.iter("FieldColumnPair")):
            told[self._source(part.attrib["field"])] += [part.attrib["value"]] if "value" in part.attrib else []
        return told

    def _source(self, name: str) -> str:
        """The field that this one is only another name for."""
        for _ in range(limits.NESTING.most):
            if name not in self.derived or (source := self.derived[name].find("FieldRef")) is None:
                return name
            name = source.attrib["field"]
        raise limits.NESTING.refusal()

    def _labels(self, name: str, asked_about: list[str]) -> list[str]:
        column = self.columns[name]
        labels = [each.attrib["value"] for each in column.iterfind("Value") if each.get("property", "valid") == "valid"]
        labels = labels or (["false", "true"] if column.get("dataType") == "boolean" else asked_about)
        if len(set(labels)) < 2:
            raise Unsupported(f"it does not list the labels of {name!r}")
        return list(dict.fromkeys(labels))

    def ranges(self) -> dict[str, tuple[float, float]]:
        found = {name: self.columns[name].findall("Interval") for name in self.active if name not in self.flags}
        return {
            name: (float(intervals[0].attrib["leftMargin"]), float(intervals[0].attrib["rightMargin"]))
            for name, intervals in found.items()
            if len(intervals) == 1 and {"leftMargin", "rightMargin"} <= intervals[0].attrib.keys()
        }

    def value(self, node: Element, depth: int = 0) -> Any:
        """A TracedValue of shape (rows, 1), or a number."""
        limits.NESTING.check(depth // 3)
        self.tracer.operations.spend()
        match node.tag:
            case "DerivedField":
                return self.value(expressions(node)[0], depth + 1)
            case "Constant":
                return np.float64(node.text or "")
            case "FieldRef":
                return self._field(node.attrib["field"], depth)
            case "NormContinuous":
                return _interpolated(self._field(node.attrib["field"], depth), node, "orig", "norm")
            case "NormDiscrete":
                return self._by_label(node.attrib["field"], {node.attrib["value"]: 1.0}, 0.0)
            case "MapValues":
                return self._mapped(node)
            case "Apply":
                return self._applied(node.attrib["function"], expressions(node), depth + 1)
        raise Unsupported(f"it uses the transformation {node.tag}")

    def restored(self, y: TracedValue, node: Element, depth: int = 0) -> tuple[str, TracedValue]:
        """The target that `node` derives a value from, and what it must be for that value to be `y`."""
        limits.NESTING.check(depth)
        (node,) = expressions(node)
        if node.tag not in ("FieldRef", "NormContinuous"):
            raise Unsupported(f"its target goes through {node.tag}")
        name, y = node.attrib["field"], y if node.tag == "FieldRef" else _interpolated(y, node, "norm", "orig")
        return self.restored(y, self.derived[name], depth + 1) if name in self.derived else (name, y)

    def _field(self, name: str, depth: int) -> Any:
        if name not in self._values:
            self._values[name] = (
                self.value(self.derived[name], depth + 1) if name in self.derived else self._column(name)
            )
        return self._values[name]

    def _column(self, name: str) -> TracedValue:
        if name in self.flags:
            return self._by_label(name, {label: float(label) for label in self.flags[name][0].labels}, 0.0)
        x, field = self.tracer.input[:, [self.names.index(name)]], self.active[name]
        if field.get("outliers") != "asExtremeValues":
            return x
        return layers.clipped(x, float(field.get("lowValue", "-inf")), float(field.get("highValue", "inf")))

    def _by_label(self, name: str, values: dict[str, float], default: float) -> TracedValue:
        if (name := self._source(name)) not in self.flags:
            raise Unsupported(f"it derives the labels of {name!r} from other fields")
        flags = self.flags[name]
        known = {flags[0].known_as(label): value for label, value in values.items()}
        baseline, start = known.get(flags[0].labels[0], default), self.names.index(flags[0])
        steps = np.array([known.get(flag.label, default) - baseline for flag in flags])
        x = self.tracer.input[:, start : start + len(flags)]
        if baseline == 0 and steps[steps != 0].tolist() == [1]:
            return x[:, steps != 0]
        return x.dense(steps[None], np.array([baseline]), trained=False)

    def _mapped(self, node: Element) -> TracedValue:
        pairs, rows = node.findall("FieldColumnPair"), node.findall("InlineTable/row")
        if len(pairs) != 1 or not rows:
            raise Unsupported("it looks values up by several fields, or in another file")
        keys = (name.rpartition(":")[2] for name in (pairs[0].attrib["column"], node.attrib["outputColumn"]))
        labels, values = ([row.findtext(key, "") for row in rows] for key in keys)
        table = dict(zip(labels, map(float, values), strict=True))
        return self._by_label(pairs[0].attrib["field"], table, float(node.get("defaultValue", "nan")))

    def _applied(self, function: str, parts: list[Element], depth: int) -> Any:
        if function == "if" and (test := parts[0].get("function")) in ("isMissing", "isNotMissing"):
            return self.value(parts[2 if test == "isMissing" else 1], depth)  # rows with missing values are left out
        if function not in FOLDED and function not in ELEMENTWISE:
            raise Unsupported(f"it uses the function {function!r}")
        values = [self.value(part, depth) for part in parts]
        if function in FOLDED:
            return functools.reduce(FOLDED[function], values)
        name, (x,) = ELEMENTWISE[function], values
        return layers.ELEMENTWISE[name](x) if isinstance(x, TracedValue) else getattr(np, name)(x)


def expressions(node: Element) -> list[Element]:
    return [child for child in node if child.tag not in ("Extension", "Value", "Interval")]


def _interpolated(x: TracedValue, node: Element, along: str, onto: str) -> TracedValue:
    """NormContinuous: straight lines between its points, which go on beyond the ends unless it says otherwise."""
    points = sorted((float(each.attrib[along]), float(each.attrib[onto])) for each in node.iterfind("LinearNorm"))
    knots, values = np.array(points).T
    slopes = np.diff(values) / np.diff(knots)
    if not (len(slopes) and np.isfinite(slopes).all()):
        raise Unsupported(f"the scaler of {node.get('field')!r} has no range")
    if node.get("outliers") == "asExtremeValues" and along == "orig":
        x = layers.clipped(x, knots[0], knots[-1])
    line = x.scaled(knots[0], slopes[0], values[0])
    bends = zip(knots[1:-1], np.diff(slopes), strict=True)
    return sum(((x - knot).apply("relu") * bend for knot, bend in bends if abs(bend) > 1e-12 * abs(slopes[0])), line)
