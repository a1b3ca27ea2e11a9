"""Short searches on part of the rows, or with further columns, whose forms another proposer then puts together."""

from collections.abc import Iterable, Mapping
from dataclasses import replace

import numpy as np

from pellucid.data.columns import Array, Positions
from pellucid.expressions.tree import Expression, Symbol, substitute, symbols
from pellucid.formulas.form import Form, Parameter, constant_names
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.search.proposer import Search
from pellucid.formulas.search.restarts import schedule


def searched(
    ladder: Ladder, rows: Positions, inputs: Iterable[str], more: Mapping[str, Array] | None = None,
    targets: Array | None = None, restarts: int = 0,
) -> Ladder:  # fmt: skip
    """A ladder of its own for some of this one's rows, in those `inputs` that vary there and in `more` columns."""
    task, x = ladder.task, ladder.problem.x
    columns = {name: x[:, task.inputs.index(name)] for name in inputs} | dict(more or {})
    columns = {name: c[rows] for name, c in columns.items() if np.ptp(c[rows])} or {"\0": np.zeros(len(rows))}
    data = task.data.take(ladder.rows[rows])
    y = ladder.measurements.observations.y if targets is None else targets
    data = replace(
        data, x=np.column_stack(list(columns.values())), y=y[rows, None], inputs=tuple(columns), outputs=(task.target,),
        numbered={}, units={}, censoring=data.censoring if ladder.measured else None,
    )  # fmt: skip
    request = replace(ladder.request, shape=None, max_size=None, n_jobs=1)
    part = Ladder(replace(task, model=None, data=data, source="data"), request, ladder.measured)
    if np.ptp(y[rows]) and "\0" not in columns:
        Search(part).settles(schedule(request)[:restarts], lambda _: False)
    return part


def shortlist(part: Ladder, count: int) -> list[Form]:
    """The best few, and the best that is cheaper than them."""
    best = sorted(dict.fromkeys([part.best(), *part.front()]), key=part.length)
    cheaper = [each for each in best[count:] if each.cost < min(other.cost for other in best[:count])]
    first = best[0].finished(part.problem, part.criterion) if part.is_exact(best[0]) else best[0].form
    return [first, *(each.form for each in [*best[1:count], *cheaper[:1]])]


def joined(expression: Expression, parts: Mapping[str, Form], taken: Iterable[str]) -> Form:
    """The expression with each of `parts` in place of its symbol. Their constants are numbered anew."""
    pieces, constants, parameters = {}, dict[str, float](), dict[str, Parameter]()
    for symbol, form in parts.items():
        names = {name: f"\0{symbol}.{name}" for name in form.symbols}
        pieces[symbol] = substitute(form.expression, {name: Symbol(new) for name, new in names.items()})
        constants |= {names[name]: value for name, value in form.constants.items()}
        parameters |= {names[name]: each for name, each in form.parameters.items() if name in names}
    return renumbered(Form(substitute(expression, pieces), constants, parameters), taken)


def renumbered(form: Form, taken: Iterable[str]) -> Form:
    """As c0, c1, ... in the order of reading, without those that no longer appear. None may differ by label."""
    present = (name for name in symbols(form.expression) if name in form.constants)
    names = dict(zip(present, constant_names(tuple(taken)), strict=False))
    return Form(
        substitute(form.expression, {name: Symbol(new) for name, new in names.items()}),
        {new: form.constants[name] for name, new in names.items()},
        {new: form.parameters[name] for name, new in names.items() if name in form.parameters},
    )
