"""Sharing the tolerance among the nodes, from the output down, and wiring them from the inputs up."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from graphlib import TopologicalSorter

from pellucid.errors import PellucidError
from pellucid.expressions.intervals import find_singularity
from pellucid.expressions.tree import Expression, substitute
from pellucid.relu.circuit import Circuit, Layer, Signal
from pellucid.relu.labels import Box, as_inputs, reachable, tables_in
from pellucid.relu.limits import beyond_float64
from pellucid.relu.lowering import Lowering, undefined
from pellucid.relu.nodes import Band, Job, Node, constant_signal

ATTEMPTS = 6


@dataclass(frozen=True, eq=False)
class NetworkDesign:
    layers: tuple[Layer, ...]
    error_bound: float
    bands: tuple[Band, ...]

    @property
    def units(self) -> int:
        return sum(layer.rectified for layer in self.layers)


def design(expression: Expression, box: Box, tolerance: float, shallow: bool, max_units: int) -> NetworkDesign:
    """The smaller of two networks: folding a long wave helps `sin(50*x)`, but splits `sin(x)/x` into a product.

    A table by label counts as an input that may take any value between its entries.
    """
    tables = tables_in(expression, list(box))
    expression = as_inputs(expression, tables)
    reached = {name: reachable(table, box) for name, table in tables.items()}
    whole = {**box, **{name: (min(values), max(values)) for name, values in reached.items()}}
    if singularity := find_singularity(expression, whole):
        raise undefined(singularity)
    designs: list[NetworkDesign] = []
    refusals = []
    for fold_waves in (True, False):
        lowering = Lowering(whole, tolerance, fold_waves, tables)
        try:
            root = lowering.node(expression)
            for found in _attempts(root, box, tolerance, shallow, min([max_units, *(2 * d.units for d in designs)])):
                designs.append(found)  # one at a time, since a later attempt may be refused
        except PellucidError as refusal:
            refusals.append(refusal)
        if not lowering.has_folded:
            break
    if not designs:
        raise refusals[0] if refusals else beyond_float64()
    best = min(designs, key=lambda found: (found.units, found.error_bound))
    return replace(best, bands=tuple(replace(band, quantity=substitute(band.quantity, tables)) for band in best.bands))


def _attempts(root: Node, box: Box, tolerance: float, shallow: bool, max_units: int) -> Iterator[NetworkDesign]:
    """The first learns each node's appetite. Later ones use it, and aim lower if the bound came out too high."""
    order, target = _arguments_first(root), tolerance
    for attempt in range(ATTEMPTS):
        found = _attempt(order, target, Job(Circuit(list(box.values()), max_units), shallow))
        if found.error_bound <= tolerance:
            yield found
            if attempt or sum(node.appetite > 0 for node in order) < 2:
                return
        elif found.error_bound < 64 * tolerance:
            target *= (0.98 if attempt < 2 else 0.5) * tolerance / found.error_bound
        else:
            return


def _arguments_first(root: Node) -> list[Node]:
    graph: dict[Node, tuple[Node, ...]] = {}
    pending = [root]
    while pending:
        if (node := pending.pop()) not in graph:
            graph[node] = node.arguments
            pending.extend(node.arguments)
    return list(TopologicalSorter(graph).static_order())


def _attempt(order: list[Node], target: float, job: Job) -> NetworkDesign:
    demand: dict[Node, float] = {}  # the appetite of a node and of all below it
    for node in order:
        demand[node] = node.appetite + sum(demand[argument] for argument in node.arguments)

    allowances, own = {order[-1]: target * 0.9999}, {}
    for node in reversed(order):
        if node in allowances and constant_signal(node.bounds).error > allowances[node]:
            rate = allowances[node] / (demand[node] or 1.0)
            own[node] = rate * node.appetite
            allowed = node.allow(job, own[node], [rate * demand[argument] for argument in node.arguments])
            for argument, allowance in zip(node.arguments, allowed, strict=True):
                allowances[argument] = min(allowance, allowances.get(argument, allowance))

    signals: dict[Node, Signal] = {}
    for node in order:
        if node in own:
            signals[node] = node.wire(job, own[node], allowances[node], *(signals[part] for part in node.arguments))
        elif node in allowances:  # it varies by less than its allowance
            signals[node] = constant_signal(node.bounds)
    return NetworkDesign(*job.circuit.finish(signals[order[-1]]), tuple(dict.fromkeys(job.bands)))
