"""Where formulas meet kernels: a formula's own smoother, and error bars that pass through a network's."""

from dataclasses import dataclass
from functools import cached_property, partial

import numpy as np
from torch import Tensor

from pellucid.data.columns import Array
from pellucid.errors import PellucidError
from pellucid.formulas.fit import FormulaFit
from pellucid.formulas.uncertainty import ErrorBars
from pellucid.kernels import network_smoothers
from pellucid.kernels.base import FittedRows, KernelEstimate
from pellucid.kernels.results import Smoother
from pellucid.kernels.weight_space import WeightSpace
from pellucid.numerics.blocks import tensor


@dataclass(frozen=True, eq=False)
class ThroughNetwork:
    """For a form that was fitted to a network's values, which themselves rest on the measurements."""

    fit: FormulaFit

    @cached_property
    def smoother(self) -> Smoother:
        return network_smoothers(self.fit.task.require_model(), self.fit.task.data)[0]

    @cached_property
    def kernel(self) -> Array:
        task, link = self.fit.task, self.smoother.link
        through = self.smoother.kernels.pull_back(self.fit.kernel * link.slope(task.predictions)[:, None])
        return through / link.slope(task.data.y)

    def bars(self) -> ErrorBars | None:
        smoother, method = self.smoother, "through the network's kernels"
        if smoother.rows == "held-out":
            return None
        kernel, clusters = self.kernel * smoother.link.slope(self.fit.task.data.y), smoother.calibration.clusters
        if clusters is None or self.fit.errors == "classical":
            return ErrorBars.of(kernel * smoother.row_noise[:, None], len(kernel) - smoother.dof, method)
        return ErrorBars.of(smoother.calibration.shifts(kernel), clusters.count - 1, f"{method}, over {clusters}")


def own_smoother(fitted: FormulaFit) -> Smoother:
    task, form, to_basis = fitted.task, fitted.finding.form, fitted.design.to_constants.T
    if task.source != "data":
        raise PellucidError("This formula was not fitted to the rows themselves. Find it with source='data'.")
    to_basis = to_basis.toarray() if form.is_sparse else to_basis
    fit = FittedRows(task.x, task.targets, fitted.working.weights + 1e-12, partial(form.values, inputs=task.inputs))

    def features(x: Array) -> Tensor:
        return tensor(form.linearise(x, task.inputs)[1] @ to_basis)

    kernels = WeightSpace(fit, features, tensor(np.eye(to_basis.shape[1])))
    return Smoother(
        task.data, KernelEstimate(kernels, "closed form", "near its best constants, a formula is linear in them")
    )
