"""What all plots share: their Axes, their colours, and labels in which a column's name is never read as TeX."""

from collections.abc import Mapping, Sequence
from typing import Any, TypeVar

import matplotlib.pyplot as plt
from matplotlib.axes import Axes
from matplotlib.text import Text

from pellucid.data.columns import find_column
from pellucid.display import quoted, with_unit
from pellucid.errors import PellucidError
from pellucid.outputs import ByOutput

FORMULA, NETWORK, GUIDE = "#d4570f", "#2a72c9", "0.55"
LITERAL: dict[str, Any] = {"parse_math": False, "usetex": False}
Result = TypeVar("Result")


def axes(ax: Axes | None) -> Axes:
    return plt.subplots(layout="constrained")[1] if ax is None else ax


def label(ax: Axes, across: str, up: str, units: Mapping[str, str] | None = None) -> Axes:
    """A column's name gets its unit."""
    ax.set_xlabel(with_unit(across, (units or {}).get(across)), **LITERAL)
    ax.set_ylabel(with_unit(up, (units or {}).get(up)), **LITERAL)
    return ax


def legend(ax: Axes, entries: Sequence[tuple[Any, str]], **options: Any) -> None:
    made = ax.legend(*zip(*entries, strict=True), fontsize="small", **options)
    for text in made.findobj(Text):
        text.set(**LITERAL)


def one(result: Any, kind: type[Result], made_by: str) -> Result:
    """The result itself, or the only output's."""
    if isinstance(result, ByOutput):
        if len(result) > 1:
            first = next(iter(result))
            raise PellucidError(f"There are several outputs: {quoted(result)}. Plot one, as in result[{first!r}].")
        (result,) = result.values()
    if not isinstance(result, kind):
        raise PellucidError(f"This plot cannot draw a {type(result).__name__}. Give what {made_by} returns.")
    return result


def position(name: str | None, inputs: Sequence[str], default: int = 0) -> int:
    return default if name is None else list(inputs).index(find_column(name, list(inputs)))
