"""A row with a missing input is lost only to the formulas that use that input."""

from dataclasses import replace

import numpy as np

from pellucid.data.dataset import FEWEST_ROWS
from pellucid.expressions.tree import symbols
from pellucid.formulas.form import Form
from pellucid.formulas.task import Task

ROWS_PER_CONSTANT = 3


def needs_gaps(task: Task, form: Form) -> bool:
    return any(name in task.data.missing for name in symbols(form.expanded))


def complete_for(task: Task, form: Form) -> Task:
    return replace(task, data=task.data.complete_in(symbols(form.expanded))) if needs_gaps(task, form) else task


def can_fit(task: Task, form: Form) -> bool:
    """Whether enough rows have the form's inputs, and it is defined at all of those."""
    lost = task.data.lacking(symbols(form.expanded))
    enough = not lost.any() or np.sum(~lost) >= max(ROWS_PER_CONSTANT * len(form.constants), FEWEST_ROWS)
    return bool(enough and (np.isfinite(form.values(task.x, task.inputs)) | lost).all())
