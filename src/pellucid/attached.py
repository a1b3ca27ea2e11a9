"""Conveniences such as `.export`, which a result offers but a higher layer carries out.

A result only names the job. `pellucid/__init__.py` says who does it.
"""

from collections.abc import Callable
from typing import Any

JOBS: dict[str, Callable[..., Any]] = {}
