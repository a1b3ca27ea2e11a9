"""Runs a script with little memory and time, for a parser that a damaged file can crash or hang."""

import runpy
import sys
from contextlib import suppress
from pathlib import Path


def command(script: Path, memory: int, seconds: int, *arguments: object) -> list[str]:
    return [sys.executable, "-P", __file__, *map(str, (memory, seconds, script, *arguments))]


def _limit(memory: int, seconds: int) -> None:
    if sys.platform != "win32":
        import resource

        for kind, most in ((resource.RLIMIT_AS, memory), (resource.RLIMIT_CPU, seconds), (resource.RLIMIT_CORE, 0)):
            with suppress(ValueError, OSError):  # a lower limit is already in force
                resource.setrlimit(kind, (most, most))


if __name__ == "__main__":
    _limit(int(sys.argv[1]), int(sys.argv[2]))
    del sys.argv[:3]
    runpy.run_path(sys.argv[0], run_name="__main__")
