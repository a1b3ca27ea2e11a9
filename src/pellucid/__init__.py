"""Opens a regression network: the formula it learned, and how far to trust it."""

from functools import partial
from importlib import import_module
from typing import TYPE_CHECKING, Any

from pellucid.attached import JOBS
from pellucid.errors import PellucidError, RangeWarning

if TYPE_CHECKING:
    from pellucid import plots
    from pellucid.data.tables import read_table
    from pellucid.estimators import FormulaRegressor, NetworkRegressor
    from pellucid.explanation import explain
    from pellucid.explanation.results import Explanation
    from pellucid.formulas.discovery import formula
    from pellucid.formulas.formula import Formula
    from pellucid.formulas.own_form import fit_form
    from pellucid.formulas.storage import load_formula
    from pellucid.formulas.taylor import taylor
    from pellucid.formulas.taylor.exact import interpolate
    from pellucid.formulas.taylor.orders import find_order
    from pellucid.formulas.taylor.polynomial import Polynomial
    from pellucid.kernels import smoother
    from pellucid.kernels.comparison import Comparison, compare
    from pellucid.kernels.local_regression import LocalRegression
    from pellucid.kernels.results import Smoother
    from pellucid.kernels.sweep import decay_sweep
    from pellucid.network.fitting import fit
    from pellucid.network.model import Model
    from pellucid.network.pieces import knots, linear_piece
    from pellucid.network.readers import load
    from pellucid.relu import compile_relu
    from pellucid.relu.model import CompiledNetwork

# Public names load on first use, so that `import pellucid` and `pellucid --help` do not wait for PyTorch.
_HOMES = {
    "Formula": "formulas.formula",
    "formula": "formulas.discovery",
    "taylor": "formulas.taylor",
    "Polynomial": "formulas.taylor.polynomial",
    "find_order": "formulas.taylor.orders",
    "interpolate": "formulas.taylor.exact",
    "knots": "network.pieces",
    "linear_piece": "network.pieces",
    "smoother": "kernels",
    "LocalRegression": "kernels.local_regression",
    "explain": "explanation",
    "read_table": "data.tables",
    "compare": "kernels.comparison",
    "decay_sweep": "kernels.sweep",
    "fit_form": "formulas.own_form",
    "load_formula": "formulas.storage",
    "Model": "network.model",
    "compile_relu": "relu",
    "fit": "network.fitting",
    "Explanation": "explanation.results",
    "Smoother": "kernels.results",
    "Comparison": "kernels.comparison",
    "CompiledNetwork": "relu.model",
    "load": "network.readers",
    "FormulaRegressor": "estimators",
    "NetworkRegressor": "estimators",
}
__all__ = [
    "Comparison",
    "CompiledNetwork",
    "Explanation",
    "Formula",
    "FormulaRegressor",
    "LocalRegression",
    "Model",
    "NetworkRegressor",
    "PellucidError",
    "Polynomial",
    "RangeWarning",
    "Smoother",
    "compare",
    "compile_relu",
    "decay_sweep",
    "explain",
    "find_order",
    "fit",
    "fit_form",
    "formula",
    "interpolate",
    "knots",
    "linear_piece",
    "load",
    "load_formula",
    "plots",
    "read_table",
    "smoother",
    "taylor",
]


def _call(module: str, function: str, *arguments: Any, **options: Any) -> Any:
    return getattr(import_module(f"pellucid.{module}"), function)(*arguments, **options)


JOBS["export"] = partial(_call, "exports", "export")
JOBS["notebook"] = partial(_call, "report.notebook", "html")
JOBS["report"] = partial(_call, "report", "page")
JOBS["save formula"] = partial(_call, "formulas.storage", "save_formula")


def __getattr__(name: str) -> Any:
    if name == "plots":
        return import_module("pellucid.plots")
    if name not in _HOMES:
        raise AttributeError(f"module 'pellucid' has no attribute {name!r}")
    return getattr(import_module(f"pellucid.{_HOMES[name]}"), name)


def __dir__() -> list[str]:
    return __all__
