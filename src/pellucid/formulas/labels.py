"""Constants that differ by a column's labels: giving each label its own, and sharing them again."""

from collections.abc import Iterable, Sequence
from dataclasses import replace

import numpy as np

from pellucid.data.categories import Indicator, LabelNumber
from pellucid.data.labels import label_sources
from pellucid.expressions.tree import Symbol, add, multiply, plain_number
from pellucid.formulas.constants import Problem, refit
from pellucid.formulas.form import Form, Labels
from pellucid.formulas.uncertainty import design_of

FEWEST_LENDERS = 2  # labels whose own rows settle their constants
FEW_ROWS = 0.6  # as a share of what those have


def labels_among(inputs: Sequence[str]) -> dict[str, Labels]:
    """By column, for each whose labels the inputs can tell apart."""
    found = {}
    for column, names in label_sources(inputs).items():
        marked = {name.label: name for name in names if isinstance(name, Indicator)}
        others = [label for label in names[0].labels if label not in marked]
        if isinstance(names[0], LabelNumber):
            found[column] = Labels(column, names[0].labels, Symbol(names[0]))
        elif len(others) <= 1:
            order = (*others, *marked)
            terms = (multiply([plain_number(order.index(label)), Symbol(name)]) for label, name in marked.items())
            found[column] = Labels(column, order, add(terms))
    return found


def split(form: Form, names: Iterable[str], labels: Labels) -> Form:
    """Each label starts from the value that they shared."""
    parameters = {
        **form.parameters,
        **{name: replace(form.parameter(name), labels=labels, prior=None) for name in names},
    }
    new = replace(form, parameters=parameters)
    values = {
        key: form.constants[key if key in form.constants else name] for name in form.symbols for key in new.keys(name)
    }
    return replace(new, constants=values)


def shared(form: Form, name: str) -> Form:
    """With one value of this constant for all labels."""
    new = replace(form, parameters={**form.parameters, name: replace(form.parameter(name), labels=None, prior=None)})
    typical = form.typical(name)
    values = {key: form.constants.get(key, typical) for each in form.symbols for key in new.keys(each)}
    return replace(new, constants=values)


def with_borrowed_strength(form: Form, problem: Problem) -> Form:
    """Labels whose own rows say less than the other labels do are drawn towards the typical constants.

    This is empirical Bayes, with the mean and spread of the labels that are well settled. Those are left alone,
    and so is a label that has its share of the rows and stands apart from the rest.
    """
    if not form.labelled:
        return form
    design = design_of(form, problem)
    noise = problem.noise(form, design.freedom)
    errors = dict(zip(form.constants, np.where(design.determined, noise * design.unit_errors, np.inf), strict=True))
    parameters = dict(form.parameters)
    for name in form.labelled:
        values, own = (np.array([table[key] for key in form.keys(name)]) for table in (form.constants, errors))
        lenders = own <= min(2 * np.median(own[np.isfinite(own)]) if np.isfinite(own).any() else 0, 1e300)
        if lenders.sum() >= FEWEST_LENDERS and (spread := float(values[lenders].std(ddof=1))):
            centre, codes = float(values[lenders].mean()), form.labelled[name].codes(problem.x, problem.inputs)
            rows = np.bincount(codes[problem.weights > 0], minlength=len(values))
            unsure = (rows <= FEW_ROWS * np.median(rows[lenders])) | (np.abs(values - centre) < own)
            weights = np.where(~lenders & unsure & (own > spread / 2), noise / spread, 0.0)
            if weights.any():
                parameters[name] = replace(parameters[name], prior=(centre, tuple(weights.tolist())))
                form = form.with_values(form.keys(name), np.where(weights > 0, centre, values))
    return form if parameters == form.parameters else refit(replace(form, parameters=parameters), problem)
