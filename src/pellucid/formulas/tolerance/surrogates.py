"""Polynomials and ratios of polynomials, which reach any accuracy at the price of length."""

from collections.abc import Iterable, Iterator

import numpy as np

from pellucid.data.columns import Array
from pellucid.expressions.tree import ONE, Symbol, add, call
from pellucid.formulas.constants import Problem
from pellucid.formulas.form import Form
from pellucid.formulas.parts import joined
from pellucid.formulas.shapes.axes import round_near
from pellucid.formulas.taylor.monomials import Powers, count_up_to, polynomial, scaled_columns, up_to

MOST_TERMS = 60


def polynomials(problem: Problem, allowed: Array) -> Iterator[Form]:
    """For each degree, the full polynomial with one term after another pruned, for as long as it might still do."""
    count = len(problem.inputs)
    rows = np.arange(0, len(problem.x), len(problem.x) // 3000 + 1)
    x, target = problem.x[rows], problem.targets[rows] / allowed[rows]
    far = np.abs(x.mean(0)) > 10 * x.std(0)
    centres = [float(f"{centre:.4g}") for centre in x.mean(0) * far]
    scaled = (x - centres) / (np.abs(x - centres).max(0) + 1e-300)
    seen: set[tuple[Powers, ...]] = set()
    for degree in (d for d in range(1, 13) if count_up_to(d, count) <= min(MOST_TERMS, len(rows) - 1)):
        terms = up_to(degree, range(count), count)
        columns = np.column_stack([np.prod(scaled**powers, axis=1) for powers in terms]) / allowed[rows, None]
        for kept in _pruned(columns, target):
            if (chosen := tuple(terms[index] for index in kept)) not in seen:
                seen.add(chosen)
                yield polynomial(dict.fromkeys(chosen, 0.0), problem.inputs, centres)


def _pruned(columns: Array, target: Array) -> Iterable[list[int]]:
    triangle = np.linalg.qr(np.c_[columns, target], mode="r") / np.sqrt(len(target))

    def error(kept: list[int]) -> float:
        part = triangle[:, kept] / (np.linalg.norm(triangle[:, kept], axis=0) + 1e-300)
        return float(np.linalg.norm(triangle[:, -1] - part @ np.linalg.lstsq(part, triangle[:, -1])[0]))

    kept = list(range(columns.shape[1]))
    yield kept  # even if it will not do, it may come nearest
    while len(kept) > 1 and error(kept) <= 1:
        kept = min(([other for other in kept if other != index] for index in kept), key=error)
        yield kept


def ratios(problem: Problem) -> Iterator[Form]:
    """For each pair of degrees, a ratio fitted by reweighted linear steps (Sanathanan and Koerner, 1963)."""
    rows, count = np.arange(0, len(problem.x), len(problem.x) // 3000 + 1), len(problem.inputs)
    x, y, root = problem.x[rows], problem.targets[rows], np.sqrt(problem.weights[rows])
    centres = [round_near(float(column.mean()), float(column.std()) / 4) for column in x.T]
    sizes = np.abs(x - centres).max(0) + 1e-300
    for above, below in ((a, b) for a in range(1, 9) for b in (a - 1, a) if b):
        if count_up_to(above, count) + count_up_to(below, count) > min(MOST_TERMS, len(rows) / 3):
            return
        top, bottom = up_to(above, range(count), count), up_to(below, range(count), count)[1:]
        upper, lower = (scaled_columns(terms, x - centres) for terms in (top, bottom))
        divisor, columns = np.ones(len(y)), np.column_stack([upper, -y[:, None] * lower])
        for _ in range(6):
            weighted = columns * (root / divisor)[:, None]
            lengths = np.linalg.norm(weighted, axis=0) + 1e-300
            found = np.linalg.lstsq(weighted / lengths, y * root / divisor, rcond=1e-9)[0] / lengths
            divisor = np.maximum(np.abs(1 + lower @ found[len(top) :]), 1e-6)
        parts = {
            name: polynomial(
                {p: c / np.prod(sizes**p) for p, c in zip(terms, values, strict=True)}, problem.inputs, centres
            )
            for name, terms, values in (("\0above", top, found[: len(top)]), ("\0below", bottom, found[len(top) :]))
        }
        yield joined(call("div", Symbol("\0above"), add([ONE, Symbol("\0below")])), parts, problem.inputs)
