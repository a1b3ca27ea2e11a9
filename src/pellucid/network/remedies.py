"""The search for what a model's file left out: a scaler, a logarithm or the order of the columns.

A treatment of the inputs costs a pass through the network, so those are searched greedily within a budget.
Treatments of the target cost nothing, so the best one is found for every pass.
"""

import math
from collections.abc import Iterator
from dataclasses import replace
from itertools import combinations, permutations
from typing import Any

import numpy as np

from pellucid.data.categories import Indicator
from pellucid.data.columns import Array
from pellucid.data.dataset import Dataset
from pellucid.network.graph import Graph
from pellucid.network.links import IDENTITY, Link
from pellucid.network.model import Model
from pellucid.network.operations import Scale
from pellucid.network.scaler_fit import with_fitted_scalers
from pellucid.network.treatments import FITTED, LOGS, RARE, SCALERS, USUAL, Feed, Reading, Remedy, statistics
from pellucid.numerics.samples import some_rows
from pellucid.numerics.scores import rms, spread

ROWS = 256
MOST_PASSES = 1500
MOST_ARITHMETIC = 4e9  # rows × weights, over all passes
GAIN = 0.9  # a step must leave no more than this share of the error
MANY_ROWS = 2000  # for the last choice among scalers, which differ less than other treatments do
RARITY = 1.25  # the error under a rare scaler counts as so much larger
CLEAR = math.log(20)  # the likelihood ratio by which the best scaler must lead


def spread_rows(count: int, most: int) -> Any:
    """At most `most` rows. They are drawn, since every nth row of a grid would hold some inputs fixed."""
    return slice(None) if count <= most else some_rows(count, most)


def unexplained(y: Array, predicted: Array, weights: Array) -> float:
    """1 - R². Infinite if a prediction is not finite."""
    with np.errstate(all="ignore"):
        share = np.square(np.divide(rms(y - predicted, weights), spread(y, weights)))
    return float(share) if np.isfinite(share) else math.inf


def find_remedy(model: Model, data: Dataset, outputs: list[int], keep_inputs: bool) -> Remedy:
    """The treatment under which the model best predicts these outputs of the table. It may still be a poor one."""
    with np.errstate(all="ignore"):
        search, judge = _Search(model, data, outputs, ROWS), _Search(model, data, outputs, MANY_ROWS)
        remedy = judge.settled([judge.start]) if keep_inputs else judge.simplest(search.best())
        remedy = replace(remedy, passes=len(search.tried) + 1)
        return with_fitted_scalers(remedy, model, data if len(data) <= MANY_ROWS else data.take(judge.rows))


class _Search:
    def __init__(self, model: Model, data: Dataset, outputs: list[int], rows: int) -> None:
        self.model, self.data, self.rows = model, data, spread_rows(len(data), rows)
        self.weights = data.weights[self.rows]
        self.columns = {index: model.outputs.index(data.outputs[index]) for index in outputs}
        self.x = {link: link.apply(np.where(data.x > 0, data.x, 1.0)) for link in LOGS} | {IDENTITY: data.x}
        self.positive = [int(column) for column in np.flatnonzero((data.x > 0).all(0))]
        self.scales: dict[tuple[Link, str | None], Array] = {}
        self.targets = {index: self._targets(index) for index in outputs}
        size = len(self.weights) * sum(len(member.network.weights) for member in model.members)
        self.budget = min(MOST_PASSES, max(int(MOST_ARITHMETIC / max(size, 1)), 20))
        self.tried: dict[Feed, float] = {}
        self.start = Feed(tuple(range(data.x.shape[1])), (IDENTITY,) * data.x.shape[1])
        self.flags = np.isin(data.x, (0, 1)).all(0)

    def best(self) -> Feed:
        feed = self.climb(self.start)
        # A wrong order hides which scaler is right, so the others get their turn.
        starts = [replace(self.start, scaler=scaler) for scaler in (None, *list(USUAL)[:2])]
        for start in [*starts, *([replace(starts[1], spares_flags=True)] if self.flags.any() else [])]:
            other = self.climb(start, same_scaler=True) if self.error(feed) > 0.01 else feed
            feed = self.climb(other) if self.error(other) < GAIN * self.error(feed) else feed
        return self.simplified(feed, self.start)

    def simplest(self, feed: Feed) -> Remedy:
        """Some logarithm or swap always improves an undertrained network, so these have to halve the error."""
        best = self.settled(self.rivals(feed))
        for part, change in (("links", "logarithms were taken"), ("order", "the columns were in another order")):
            if (plain := replace(feed, **{part: getattr(self.start, part)})) == feed:
                continue
            simpler = self.settled(self.rivals(plain))
            if _cost(simpler) < RARITY * _cost(best):
                feed, best = plain, simpler
            elif _cost(simpler) < 2 * _cost(best) and simpler.feed.scaler:
                return replace(best, doubt=f"the table cannot tell whether {change} too")
        return best

    def rivals(self, feed: Feed) -> list[Feed]:
        """The feed under each scaler. Without one, the base of its logarithms matters."""
        based = (tuple(IDENTITY if link == IDENTITY else base for link in feed.links) for base in LOGS)
        return list(dict.fromkeys([*self.rescaled(feed), *(Feed(feed.order, links) for links in based)]))

    def settled(self, feeds: list[Feed]) -> Remedy:
        """The best of these feeds, with a doubt unless it clearly is.

        Given a free offset and factor for its target, a nearly linear network fits under any scaler of its inputs. So
        those are left free only if no usual treatment of the target comes near.
        """
        predictions = [self.predict(feed) for feed in feeds]

        def ranked(any_scaler: bool) -> list[Remedy]:
            found = []
            for feed, predicted in zip(feeds, predictions, strict=True):
                readings = {i: self.reading(i, predicted[:, column], any_scaler) for i, column in self.columns.items()}
                offset, factor = self.scale(feed)
                found.append(Remedy(feed, (offset, factor), readings, 1))
            return sorted(found, key=_cost)

        usual, free = ranked(False), ranked(True)
        best, *others = free if _cost(free[0]) < _cost(usual[0]) / 2 else usual
        for other in others:
            offset, factor = best.x_scale
            alike = np.allclose((np.array(other.x_scale) - [offset, factor]) / factor, 0, atol=0.05)
            if not alike and len(self.weights) / 2 * math.log(_cost(other) / _cost(best)) < CLEAR:
                names = (remedy.feed.scaler or "left as they are" for remedy in (best, other))
                return replace(best, doubt="the table cannot tell whether the inputs were {} or {}".format(*names))
        return best

    def climb(self, feed: Feed, same_scaler: bool = False) -> Feed:
        kinds = [self.orders, self.logs] if same_scaler else [self.scalings, self.orders, self.logs]
        while True:
            before = feed
            for moves in kinds:
                best = min(moves(feed), key=self.error, default=feed)
                if self.error(best) < (GAIN if moves != self.orders else 0.97) * self.error(feed):
                    feed = best
            if feed == before:
                return feed

    def simplified(self, feed: Feed, start: Feed) -> Feed:
        """Without the steps that later ones made needless."""
        self.budget = len(self.tried) + 3 + min(len(feed.links), self.budget)
        for change in ({"order": start.order}, {"links": start.links}, {"scaler": None}):
            simpler = replace(feed, **change)
            feed = simpler if GAIN * self.error(simpler) <= self.error(feed) else feed
        for column in self.positive:
            simpler = replace(feed, links=_changed(feed.links, {column: IDENTITY}))
            feed = simpler if GAIN * self.error(simpler) <= self.error(feed) else feed
        return feed

    def scalings(self, feed: Feed) -> Iterator[Feed]:
        wide = [column for column in self.positive if self.data.x[:, column].max() > 30 * self.data.x[:, column].min()]
        yield from self.rescaled(feed)
        for scaler in (None, *SCALERS):
            for columns in (self.positive, wide):
                for link in LOGS[: 1 if scaler else 2]:
                    yield replace(feed, links=_changed(feed.links, dict.fromkeys(columns, link)), scaler=scaler)

    def rescaled(self, feed: Feed) -> Iterator[Feed]:
        yield replace(feed, scaler=None, spares_flags=False)
        for scaler in SCALERS:
            for spares_flags in dict.fromkeys([False, bool(self.flags.any())]):
                yield replace(feed, scaler=scaler, spares_flags=spares_flags)

    def logs(self, feed: Feed) -> Iterator[Feed]:
        for column in self.positive:
            for link in (IDENTITY, *LOGS[: 1 if feed.scaler else 2]):
                yield replace(feed, links=_changed(feed.links, {column: link}))

    def orders(self, feed: Feed) -> Iterator[Feed]:
        order, width = feed.order, len(feed.order)
        if width <= 4:
            yield from (replace(feed, order=other) for other in permutations(order))
            return
        yield from (replace(feed, order=other) for other in self.encoded_apart())
        by_name = tuple(sorted(range(width), key=self.data.inputs.__getitem__))
        for other in (*self.matched_to_scaler(), order[::-1], by_name, order[1:] + order[:1], order[-1:] + order[:-1]):
            yield replace(feed, order=other)
        for a, b in combinations(range(width), 2):
            if len(self.tried) >= self.budget:
                return
            yield replace(feed, order=_changed(order, {a: order[b], b: order[a]}))

    def encoded_apart(self) -> Iterator[tuple[int, ...]]:
        """pandas puts the indicators of text columns last, and a ColumnTransformer often puts them first."""
        coded = [isinstance(name, Indicator) for name in self.data.inputs]
        for first in (False, True) if any(coded) else ():
            yield tuple(sorted(range(len(coded)), key=coded.__getitem__, reverse=first))

    def matched_to_scaler(self) -> Iterator[tuple[int, ...]]:
        """The order in which the columns best suit the scaler that the model starts with, if it has one."""
        from scipy.optimize import linear_sum_assignment

        network = self.model.members[0].network
        first = network.steps[0].operation if isinstance(network, Graph) and network.steps else None
        if isinstance(first, Scale) and network.input_width <= ROWS:
            scaled = first(first.centre.new_tensor(self.data.x[self.rows, :, None])).numpy()
            misfit = np.log1p(scaled.mean(0) ** 2) + np.log(scaled.std(0) + 1e-12) ** 2
            yield tuple(linear_sum_assignment(np.nan_to_num(misfit.T, nan=1e9, posinf=1e9))[1].tolist())

    def scale(self, feed: Feed) -> Array:
        """Offsets and factors, shape (2, columns)."""
        for link in set(feed.links):
            if (link, feed.scaler) not in self.scales:
                self.scales[link, feed.scaler] = statistics(self.x[link], feed.scaler)
        scale = np.column_stack([self.scales[link, feed.scaler][:, i] for i, link in enumerate(feed.links)])
        return np.where(self.flags & feed.spares_flags, [[0.0], [1.0]], scale)

    def predict(self, feed: Feed) -> Array:
        offset, factor = self.scale(feed)
        x = np.column_stack([self.x[link][self.rows, i] for i, link in enumerate(feed.links)])
        return self.model.evaluate(((x - offset) / factor)[:, feed.order])

    def error(self, feed: Feed) -> float:
        """The mean over the outputs, each with the offset and factor that suit it best."""
        if feed not in self.tried and len(self.tried) < self.budget:
            predicted = self.predict(feed)
            errors = [
                min(self.fitted(y, predicted[:, column], link).error for link, (y, _) in self.targets[index].items())
                for index, column in self.columns.items()
            ]
            self.tried[feed] = max(float(np.mean(errors)), 1e-12)
        return self.tried.get(feed, math.inf)

    def fitted(self, y: Array, predicted: Array, link: Link) -> Reading:
        shares = self.weights / self.weights.sum()
        centred = predicted - shares @ predicted
        factor = (shares @ (centred * y)) / (shares @ centred**2)
        if not 0 < factor < math.inf:
            return Reading(1.0)
        offset = shares @ (y - factor * predicted)
        return Reading(unexplained(y, offset + factor * predicted, shares), link, FITTED, offset, factor)

    def reading(self, index: int, predicted: Array, any_scaler: bool) -> Reading:
        """The simplest treatment that is nearly as good as any."""

        def cost(reading: Reading) -> float:
            """Errors on different scales cannot be compared, so each reading is judged on both."""
            y = self.targets[index][IDENTITY][0]
            natural = reading.link.undo(reading.offset + reading.factor * predicted)
            error = unexplained(y, natural, self.weights)
            if (y > 0).all():
                error = math.sqrt(error * unexplained(np.log(y), np.log(natural.clip(y.min())), self.weights))
            error *= RARITY if reading.scaler in RARE else 1
            return float(f"{error:.6g}") * (1 if reading.link == IDENTITY else 1.25)  # rounded, so that ties go to log

        plain: list[Reading] = []
        usual: list[Reading] = []
        free: list[Reading] = []
        for link, (y, scales) in self.targets[index].items():
            for scaler, (offset, factor) in scales.items():
                found = Reading(unexplained(y, offset + factor * predicted, self.weights), link, scaler, offset, factor)
                (usual if scaler else plain).append(found)
            free.append(self.fitted(y, predicted, link))
        if self.model.links[self.columns[index]] != IDENTITY:
            return replace(plain[0], error=min(reading.error for reading in plain))
        best = plain[0]
        for group, gain in ((plain, 0.7), (usual, 0.7), (free, 0.5 if any_scaler else 0.0)):
            other = min(group, key=cost)
            best = other if cost(other) < gain * cost(best) else best
        return best

    def _targets(self, index: int) -> dict[Link, tuple[Array, dict[str | None, Array]]]:
        y = self.data.y[:, index]
        linked = {link: link.apply(y) for link in (IDENTITY, *(LOGS if (y > 0).all() else ()))}
        if self.model.links[self.columns[index]] != IDENTITY:
            linked = {IDENTITY: y}
        return {
            link: (
                values[self.rows],
                {scaler: statistics(values[:, None], scaler)[:, 0] for scaler in (None, *SCALERS)},
            )
            for link, values in linked.items()
        }


def _cost(remedy: Remedy) -> float:
    """Its error, with a handicap for having a scaler, for a rare one, and for a target's that had to be fitted."""
    error = max(float(np.mean([min(reading.error, 1.0) for reading in remedy.readings.values()])), 1e-12)
    fitted = any(reading.scaler == FITTED for reading in remedy.readings.values())
    return error * RARITY ** (bool(remedy.feed.scaler) + (remedy.feed.scaler in RARE) + fitted)


def _changed(values: tuple[Any, ...], changes: dict[int, Any]) -> tuple[Any, ...]:
    return tuple(changes.get(index, value) for index, value in enumerate(values))
