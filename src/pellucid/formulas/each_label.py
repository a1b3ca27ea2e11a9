"""A form with constants by label, taken apart into a small problem for each label."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from pellucid.data.columns import Positions
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form, Labels


@dataclass(frozen=True, eq=False)
class OneLabel:
    """A label's own constants on its own rows. All other constants are among the problem's inputs."""

    keys: list[str]  # the names of its constants in the whole form
    form: Form
    problem: Problem
    rows: Positions


def each_label(form: Form, problem: Problem, labels: Labels) -> Iterator[OneLabel]:
    """For each of the labels that has a row of some weight."""
    own = [name for name, by in form.labelled.items() if by == labels]
    known, codes = form.known(problem.x, problem.inputs), labels.codes(problem.x, problem.inputs)
    others = [name for name in form.symbols if name not in own]
    x = np.column_stack([problem.x, *(np.broadcast_to(known[name], len(codes)) for name in others)])
    whole = Problem(x, (*problem.inputs, *others), problem.targets, problem.weights)
    order = np.argsort(codes, kind="stable")
    parts = np.split(order, np.searchsorted(codes[order], range(len(labels.names))))[1:]
    for rows, *keys in zip(parts, *map(form.keys, own), strict=True):
        if problem.weights[rows].any():
            names = dict(zip(own, keys, strict=True))
            values = {name: form.constants[key] for name, key in names.items()}
            facts = {name: replace(form.parameter(key), labels=None, prior=None) for name, key in names.items()}
            yield OneLabel(keys, Form(form.expression, values, facts), whole.take(rows), rows)


def label_by_label(form: Form, problem: Problem, change: Callable[[Form, Problem], Form]) -> Form:
    """With each label's constants changed in turn, while the shared ones stay as they are."""
    for labels in dict.fromkeys(form.labelled.values()):
        changed: dict[str, float] = {}
        for label in each_label(form, problem, labels):
            changed |= zip(label.keys, change(label.form, label.problem).constants.values(), strict=True)
        form = form.with_values(list(changed), np.array(list(changed.values())))
    return form
