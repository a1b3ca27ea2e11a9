"""Long loops announce their steps here. Nothing is shown unless a caller listens, as the command does."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import TypeVar

Step = TypeVar("Step")
Listener = Callable[[str, int, int], None]  # task, steps done, steps in all

_listener: ContextVar[Listener | None] = ContextVar("listener", default=None)
_viewer: ContextVar[Callable[[str], None] | None] = ContextVar("viewer", default=None)


@contextmanager
def listening(listener: Listener | None, viewer: Callable[[str], None] | None = None) -> Iterator[None]:
    """`viewer` is given each early result as text."""
    tokens = _listener.set(listener), _viewer.set(viewer)
    try:
        yield
    finally:
        _listener.reset(tokens[0])
        _viewer.reset(tokens[1])


def preview(result: object) -> None:
    """Offer a result that may still change. It is put into words only if someone is watching."""
    if (viewer := _viewer.get()) is not None:
        viewer(str(result))


def tracked(task: str, steps: Iterable[Step], total: int) -> Iterator[Step]:
    announce = _listener.get() or (lambda *_: None)
    announce(task, 0, total)
    for done, step in enumerate(steps, 1):
        yield step
        announce(task, done, total)
