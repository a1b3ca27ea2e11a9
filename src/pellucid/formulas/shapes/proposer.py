"""Sums of shapes as a proposer. They learn from the measurements and from the network, at the rows and between them."""

import math
from dataclasses import replace

import numpy as np

from pellucid.expressions.tree import symbols
from pellucid.formulas.labels import labels_among
from pellucid.formulas.ladder import Ladder
from pellucid.formulas.readability import MOST_CONSTANTS
from pellucid.formulas.shapes.axes import axes_of
from pellucid.formulas.shapes.candidates import Scales, ShapesCandidate
from pellucid.formulas.shapes.caution import ExtrapolationPenalty
from pellucid.formulas.shapes.dictionary import Dictionary
from pellucid.formulas.shapes.growth import FloatingSearch
from pellucid.formulas.shapes.kinds import SHAPES
from pellucid.formulas.shapes.model import Lesson, Shapes, ShapeTerm
from pellucid.formulas.shapes.plain import plain_models
from pellucid.numerics.neighbours import mixtures
from pellucid.numerics.samples import some_rows
from pellucid.numerics.scores import spread

ROWS, BETWEEN = 1300, (300, 900)  # points of a lesson: rows, and the least and most between them
MOST_INPUTS = 16
LINK_CONSTANTS, LINK_PRICES = 8, {"sum": 1.0, "product": 1.01, "bounded": 1.05}  # where and how a link is chosen
RUNGS = (*range(2, 16), 17, 19, 21, 24, 27, 30, 37, 46, 60)  # constants
WORTH, WORTH_WHEN_LONG = 2.0, 0.004  # what a constant must cut from the error's logarithm: over the rows, and at least
GRIPS = (2.0, 16.0, 128.0)
DECADES = 50.0  # the ratio of the targets' ends from which an approximation is judged by relative errors


def sums_of_shapes(ladder: Ladder) -> bool:
    if ladder.has_clear_law():
        return False
    ladder.widen()
    low, high = np.quantile(np.abs(ladder.task.targets), [0.05, 0.95])
    if ladder.errors.power and high < DECADES * low and not ladder.has_clear_law(imprecise=True):
        ladder.assume(replace(ladder.errors, weighted=False))
    scales = _scales(ladder)
    ladder.offer(ShapesCandidate(shapes, scales, 0.0) for shapes in plain_models(scales.of(ladder.problem)))
    if not scales.axes or ladder.is_exact(ladder.best()):
        return False
    if ladder.requirements is not None:  # to tell what the shape costs, and to be made to pass through known values
        for each in ladder.offer(ShapesCandidate(shapes, scales, GRIPS[0]) for shapes in _grown(ladder, scales, False)):
            ladder.is_sound(each)
    for shapes in _grown(ladder, scales, ladder.is_constrained):
        for grip in GRIPS:  # the rows alone may let it run wild between them
            fitted = ShapesCandidate(shapes, scales, grip).fitted(ladder.problem)
            if fitted and ladder.wildness(fitted) <= 1 and ladder.admits(fitted.form):
                ladder.keep([fitted])
                break
    return False


def _grown(ladder: Ladder, scales: Scales, constrained: bool) -> list[Shapes]:
    """The most accurate of each size. The link is the one under which the first few constants do best."""
    lesson, allowed = _lesson(ladder, scales), set(ladder.request.allowed)
    words = Dictionary(lesson, [shape for shape in SHAPES if allowed.issuperset(shape.calls)])
    caution, worth = ExtrapolationPenalty(ladder, scales, constrained), WORTH / min(lesson.rows, len(lesson.y))
    searches = [FloatingSearch(start, lesson, words, caution) for start in _starts(lesson, "exp" in allowed)]
    sizes = {search: LINK_CONSTANTS + len(search.shapes.ends) + sum(map(np.max, lesson.labels)) for search in searches}
    for search, size in sizes.items():
        search.grow(size, worth)
    chosen = min(searches, key=lambda search: search.least_error(sizes[search]) * LINK_PRICES[search.shapes.link])
    room = max(lesson.rows // 3, LINK_CONSTANTS)
    for search in searches if constrained else [chosen]:  # under a stated shape, any link may come to a dead end
        search.grow(min(MOST_CONSTANTS, room), worth)
    chosen.prune(MOST_CONSTANTS)
    chosen.grow(min(RUNGS[-1] - 4, room), max(worth, WORTH_WHEN_LONG))
    found = sorted((pair for search in searches for pair in search.best.values()), key=lambda pair: pair[1])
    rungs = (next((each for each, _ in found if each.count <= min(size, lesson.rows - 3)), None) for size in RUNGS)
    return [shapes for shapes in dict.fromkeys(rungs) if shapes and shapes.count > 1]


def _scales(ladder: Ladder) -> Scales:
    task, problem = ladder.task, ladder.problem
    labels = [by for by in labels_among(task.data.inputs).values() if len(by.names) > 2]
    tabled = {name for by in labels for name in symbols(by.index)}
    columns = [column for column, name in enumerate(task.data.inputs) if name not in tabled]
    x = problem.x[:, : len(task.data.inputs)]
    if ladder.measurements.network is not None:
        effects = np.abs(task.slopes(x[some_rows(len(x), 300)])).mean(0) * x.std(0)
    else:
        effects = np.abs((problem.targets - problem.targets.mean()) @ (x - x.mean(0))) / x.std(0)
    columns = sorted(columns, key=lambda column: -np.nan_to_num(effects[column]))[:MOST_INPUTS]
    unit = (spread(problem.targets, problem.weights) or 1.0) * (-1 if problem.targets.max() <= 0 else 1)
    return Scales(axes_of(x, columns), labels, task.inputs, task.target, unit, problem)


def _lesson(ladder: Ladder, scales: Scales) -> Lesson:
    """In random order, so that its first points can stand for all.

    A row's target is half its measurement and half the network's value, and more the network's where that knows of
    rows which the lesson has no room for.
    """
    problem, network, rng = ladder.problem, ladder.measurements.network, np.random.default_rng(ladder.task.seed)
    kept = np.flatnonzero(problem.weights)
    rows = rng.permutation(kept)[: round(ROWS * max(ladder.request.effort, 1))]
    x, y, weights = problem.x[rows], problem.targets[rows], problem.weights[rows]
    if network is not None:
        count = int(np.clip(ROWS - len(rows), BETWEEN[0], min(BETWEEN[1], 4 * len(rows))))
        leverage = np.square(np.linalg.qr(problem.x - problem.x.mean(0))[0]).sum(1)
        mixed = mixtures(problem.x, count, rng, list(dict.fromkeys(axis.column for axis in scales.axes)), leverage)
        points = np.vstack([mixed[: 2 * count // 3], ladder.probes.segments.points])[:count]
        points = points[_have_one_label(points, scales)]
        taught = ladder.task.network(points)
        order = np.argsort(network[rows])
        between = np.interp(taught, network[rows][order], weights[order]) if ladder.errors.power else weights.mean()
        x, y = np.vstack([x, points]), np.r_[network[rows] + (y - network[rows]) * len(rows) / len(kept) / 2, taught]
        weights = np.r_[weights, np.broadcast_to(between, len(points))]
    order = rng.permutation(np.flatnonzero(np.isfinite(y)))
    return scales.lesson(x[order], y[order], weights[order])


def _have_one_label(points: np.ndarray, scales: Scales) -> np.ndarray:
    marks = (points[:, [scales.inputs.index(name) for name in symbols(by.index)]].sum(1) for by in scales.labels)
    return np.all([np.ones(len(points), bool), *(each <= 1 for each in marks)], axis=0)


def _starts(lesson: Lesson, with_exp: bool) -> list[Shapes]:
    y, mean = lesson.y, float(lesson.y @ np.square(lesson.root))
    starts = [Shapes((), (ShapeTerm((), (mean,)),))]
    if with_exp and y.min() > -0.1 and mean > 0:
        starts.append(Shapes((), (ShapeTerm((), (math.log(mean),)),), "product"))
    if with_exp and lesson.rows >= 100:
        starts.append(Shapes((), (ShapeTerm((), (0.0,)),), "bounded", (float(y.min()), float(y.max()))))
    return starts
