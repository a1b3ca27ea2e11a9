"""Compiling the inner loops: once for an installation where a cache can be kept, and otherwise once for a process."""

from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any, TypeVar, cast

from numba import boolean, config, float64, int64, njit

from pellucid.progress import tracked

Loop = TypeVar("Loop", bound=Callable[..., Any])

_TYPES = {
    "int": int64, "float": float64, "vector": float64[::1], "matrix": float64[:, ::1],
    "steps": int64[::1], "code": int64[:, ::1], "flags": boolean[::1],
}  # fmt: skip
_loops: list[tuple[Any, tuple[Any, ...]]] = []  # each after those that it calls


def compiled(arguments: str) -> Callable[[Loop], Loop]:
    """`arguments` names the type of each, as in "matrix vector"."""

    def register(function: Loop) -> Loop:
        if config.DISABLE_JIT:  # type: ignore[attr-defined]
            return function
        loop = njit(error_model="numpy")(function)  # with fastmath, results would depend on the state of the cache
        with suppress(RuntimeError):  # neither the package's folder nor the home folder can be written
            loop.enable_caching()
        _loops.append((loop, tuple(_TYPES[name] for name in arguments.split())))
        return cast(Loop, loop)

    return register


@cache
def prepare_loops() -> None:
    """Loads the loops. From the first that the cache lacks, the wait is announced."""
    pending = list(_loops)
    while pending and _load(*pending.pop(0)):
        pass
    for loop, arguments in tracked("Compiling the search", pending, len(pending)) if pending else ():
        _load(loop, arguments)


def _load(loop: Any, arguments: tuple[Any, ...]) -> bool:
    """Whether it came from the cache."""
    with suppress(OSError):  # on a full disk the loop is compiled, and only saving it fails
        loop.compile(arguments)
    return not loop.stats.cache_misses
