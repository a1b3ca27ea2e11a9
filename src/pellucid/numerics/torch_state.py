"""pellucid's work set apart from the modes that the caller has switched on in PyTorch."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from functools import cached_property
from inspect import isfunction
from typing import Any, TypeVar

import torch

Callee = TypeVar("Callee", bound=Callable[..., Any])


@contextmanager
def _default_state() -> Iterator[None]:
    """Only what differs is changed, since a device context slows every call of PyTorch."""
    with ExitStack() as stack:
        if torch.is_inference_mode_enabled():
            stack.enter_context(torch.inference_mode(False))
        if torch.get_default_device().type != "cpu":
            stack.enter_context(torch.device("cpu"))
        for device in ("cpu", "cuda"):
            if torch.is_autocast_enabled(device):
                stack.enter_context(torch.autocast(device, enabled=False))
        yield


def in_default_state(callee: Callee) -> Callee:
    """Run a function, or a class's public methods and properties, outside inference mode and autocast, on the CPU."""
    if not isinstance(callee, type):
        return _default_state()(callee)
    for name, member in vars(callee).items():
        if name.startswith("_") and name != "__init__":
            continue
        if isinstance(member, cached_property):
            member.func = in_default_state(member.func)
        elif isinstance(member, property) and member.fget:
            setattr(callee, name, member.getter(in_default_state(member.fget)))
        elif isfunction(member):
            setattr(callee, name, in_default_state(member))
    return callee
