"""The plain linear and quadratic models, which a small or designed table often supports best."""

from collections.abc import Iterator
from itertools import combinations

from pellucid.formulas.shapes.kinds import LINE, PARABOLA
from pellucid.formulas.shapes.model import Factor, Lesson, Shapes, ShapeTerm

MOST_CONSTANTS = 60


def plain_models(lesson: Lesson) -> Iterator[Shapes]:
    """A line; with squares; with products; and with both. A label, or an input of two values, only shifts the level."""
    axes = [index for index, axis in enumerate(lesson.axes) if axis.centred and not axis.logarithmic]
    graded = [place for place, index in enumerate(axes) if lesson.axes[index].levels > 2]
    factors = (*(Factor(LINE, (axis,)) for axis in axes), *(Factor(PARABOLA, (axes[place],)) for place in graded))
    levels = [ShapeTerm((), (0.0,) * (int(codes.max()) + 1), by) for by, codes in enumerate(lesson.labels)]
    lines = [(place,) for place in range(len(axes))]
    squares, products = [(place,) for place in range(len(axes), len(factors))], list(combinations(graded, 2))
    for terms in dict.fromkeys((*lines, *more) for more in ([], squares, products, [*squares, *products])):
        parts = (*(levels or [ShapeTerm((), (0.0,))]), *(ShapeTerm(term, (0.0,)) for term in terms))
        if (shapes := Shapes(factors, parts).tidied()).count <= min(MOST_CONSTANTS, lesson.rows - 3):
            yield shapes
