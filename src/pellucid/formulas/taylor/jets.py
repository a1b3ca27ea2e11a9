"""A smooth network's Taylor coefficients at a point, by running it on truncated polynomials in place of numbers.

The cost grows with the number of terms. That of repeated differentiation grows exponentially with the order.
"""

from collections.abc import Callable
from math import factorial, prod

import numpy as np
import torch
from torch import Tensor

from pellucid.data.columns import Array
from pellucid.formulas.taylor.monomials import Powers, divisors, raised, up_to
from pellucid.formulas.taylor.series import PowerSeries
from pellucid.network.graph import Graph
from pellucid.network.model import Model
from pellucid.network.operations import Activation, Dense, Extreme, Multiply, Operation, Scale
from pellucid.numerics.blocks import row_blocks, tensor
from pellucid.numerics.torch_state import in_default_state


@in_default_state
def taylor_series(model: Model, point: Array, order: int) -> PowerSeries:
    """For a Model of one output."""
    terms = up_to(order, range(len(point)), len(point))
    jets = Jets(terms)
    networks = [member.network for member in model.members]
    graph = model.graph() if all(isinstance(network, Graph) for network in networks) else None
    if graph is not None:
        jet = jets.through(graph, point)
    else:
        jet = torch.stack([differentiated(network, point, terms) for network in networks]).mean(0)
        if (log_base := model.links[0].log_base) is not None:
            jet = jets.composed(Activation("exp"), jet * log_base)
            jet[0] -= model.links[0].shift
    return PowerSeries(dict(zip(terms, jet[:, 0].tolist(), strict=True)), point)


class Jets:
    """Arithmetic on values of shape (terms, width), which hold a coefficient for each monomial, lowest first."""

    def __init__(self, terms: list[Powers]) -> None:
        self._terms, place = terms, {powers: index for index, powers in enumerate(terms)}
        splits = [
            (place[whole], place[part], place[tuple(a - b for a, b in zip(whole, part, strict=True))])
            for whole in terms
            for part in divisors(whole)
        ]
        self._splits = torch.tensor(splits)

    def through(self, graph: Graph, point: Array) -> Tensor:
        values = [tensor(np.vstack([point, *(np.multiply(powers, sum(powers) == 1) for powers in self._terms[1:])]))]
        for step in graph.steps:
            values.append(self._applied(step.operation, [values[source] for source in step.sources]))
        return values[-1]

    def times(self, left: Tensor, right: Tensor) -> Tensor:
        product = torch.zeros_like(left)
        for rows in row_blocks(len(self._splits), left.shape[1]):
            whole, first, second = self._splits[rows].T
            product.index_add_(0, whole, left[first] * right[second])
        return product

    def composed(self, function: Activation, jet: Tensor) -> Tensor:
        """The function's own series in the jet's change from its value, by Horner's rule."""
        derivatives, change = _elementwise_derivatives(function, jet[0], sum(self._terms[-1])), jet.clone()
        change[0] = 0
        result = torch.zeros_like(jet)
        for degree, derivative in reversed(list(enumerate(derivatives))):
            result = self.times(result, change)
            result[0] = derivative / factorial(degree)
        return result

    def _applied(self, operation: Operation, jets: list[Tensor]) -> Tensor:
        match operation:
            case Activation():
                return self.composed(operation, *jets)
            case Multiply():
                return self.times(*jets)
            case Extreme():
                return torch.where(operation.takes_left(jets[0][0], jets[1][0]), jets[0], jets[1])
            case Dense(weight):
                return torch.cat([operation(jets[0][:1]), jets[0][1:] @ weight.T])
            case Scale(_, factor):
                return torch.cat([operation(jets[0][:1]), jets[0][1:] * factor])
        return operation(*jets)


def differentiated(network: Callable[[Tensor], Tensor], point: Array, terms: list[Powers]) -> Tensor:
    """The coefficients, (terms, 1), by repeated differentiation: for a module whose operations cannot be seen."""
    with torch.enable_grad():
        x = tensor(point).requires_grad_()
        found = {terms[0]: network(x[None])[0, 0]}
        for powers in (powers for powers in terms if sum(powers) < sum(terms[-1])):
            for index, slope in enumerate(_slope(found[powers], x)):
                found.setdefault(raised(powers, index), slope)
    return torch.stack([found[powers].detach() / prod(map(factorial, powers)) for powers in terms])[:, None]


def _elementwise_derivatives(function: Activation, z: Tensor, order: int) -> list[Tensor]:
    with torch.enable_grad():
        z = z.detach().requires_grad_()
        found = [function(z)]
        for _ in range(order):
            found.append(_slope(found[-1].sum(), z))
    return [derivative.detach() for derivative in found]


def _slope(value: Tensor, x: Tensor) -> Tensor:
    if not value.requires_grad:
        return torch.zeros_like(x)
    return torch.autograd.grad(value, x, create_graph=True, materialize_grads=True)[0]
