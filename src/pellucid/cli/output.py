"""What every subcommand shares at the terminal: progress on stderr, results on stdout, and care with files."""

import io
import json
import os
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, TextIO

from typer import Exit, Option

from pellucid.checks import Checks, is_routine
from pellucid.display import plain_data, with_checks
from pellucid.errors import PellucidError
from pellucid.files import as_path, require_writable
from pellucid.progress import listening

CONTROL = re.compile(r"[\x00-\x08\x0b-\x1f\x7f-\x9f]")  # a column's name must not steer the terminal
CLOSED_PIPE = 141  # the status that a shell reports for SIGPIPE
Writer = tuple[Path | None, Callable[[Path], object]]


@dataclass(frozen=True)
class OutputOptions:
    as_json: Annotated[bool, Option("--json", help="Print the result as JSON.")] = False
    quiet: Annotated[bool, Option("--quiet", help="Print no summary and no progress.")] = False
    verbose: Annotated[bool, Option("--verbose", help="Also print the routine notes on what was done.")] = False

    def with_checks(self, text: str, checks: Checks) -> str:
        """The answer, and under it the checks that could change what the user does."""
        return with_checks(text, tuple(check for check in checks if self.verbose or not is_routine(check)))

    def deliver(self, summary: str, record: Mapping[str, Any], *writers: Writer, product: str | None = None) -> None:
        """Write each file that has a path, and print the result. One that fails does not cost the others.

        product: text that the command exists to make, which is printed even with --quiet.
        """
        written, failures = [], []
        for path, writer in writers:
            if path is not None:
                try:
                    writer(path)
                    written.append(path)
                except PellucidError as error:
                    failures.append(str(error))
        try:
            if self.as_json:
                write(json.dumps(plain_data(record), indent=2))
            elif product is not None:
                write(product.rstrip("\n"))
            elif summary and not self.quiet:
                write(summary)
        finally:
            for path in written:
                self.note(f"Wrote {path}.")
            if failures:
                raise PellucidError(" ".join(failures))

    def note(self, text: str) -> None:
        if not self.quiet:
            write_error(text)

    @contextmanager
    def progress(self) -> Iterator[None]:
        """Bars for long work, and early results, where stderr is a terminal."""
        from rich.console import Console
        from rich.progress import BarColumn, Progress, TaskID, TextColumn, TimeElapsedColumn

        console = Console(stderr=True)
        if self.quiet or not console.is_terminal:
            yield
            return
        columns = TextColumn("{task.description}", markup=False), BarColumn(), TimeElapsedColumn()
        with Progress(*columns, console=console, transient=True) as bars:
            running: dict[str, TaskID] = {}

            def update(task: str, done: int, total: int) -> None:
                if task not in running:
                    running[task] = bars.add_task(CONTROL.sub("?", task), total=total if total > 1 else None)
                bars.update(running[task], completed=done)
                if done >= total:
                    bars.remove_task(running.pop(task))

            def show(result: str) -> None:
                line = CONTROL.sub("?", f"So far: {result.splitlines()[0]}")
                console.print(line, markup=False, highlight=False, emoji=False, no_wrap=True, overflow="ellipsis")

            with listening(update, show):
                yield


def write(text: str) -> None:
    try:
        _print(text, sys.stdout)
    except BrokenPipeError:
        raise Exit(CLOSED_PIPE) from None
    except OSError as error:
        raise PellucidError(f"Cannot print the result: {error.strerror}. Send it somewhere else.") from error


def write_error(text: str) -> None:
    with suppress(OSError):  # there is nowhere left to say so
        _print(text, sys.stderr)


def _print(text: str, stream: TextIO | None) -> None:
    if stream is None:  # the shell closed it
        return
    try:
        if isinstance(stream, io.TextIOWrapper):  # Windows gives a file or a pipe a code page that lacks most letters
            stream.reconfigure(encoding=None if stream.isatty() else "utf-8", errors="backslashreplace")
        print(CONTROL.sub("?", text), file=stream, flush=True)
    except OSError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())  # or Python would fail on the same text as it exits
        raise


def check_destinations(outputs: Iterable[Path | None], inputs: Iterable[Path | None]) -> None:
    """Before any work is done: each file can be written, and is neither read by the command nor named twice."""
    written, read = ([as_path(path) for path in paths if path is not None] for paths in (outputs, inputs))
    for path in written:
        require_writable(path)
        if path.is_file() and any(other.exists() and path.samefile(other) for other in read):
            raise PellucidError(f"{str(path)!r} is an input of this command, and would be lost. Choose another name.")
    files = [path.resolve() for path in written if path.is_file() or not path.exists()]
    if len(set(files)) < len(files):
        raise PellucidError("Two outputs have the same file name, so one would be lost. Give each its own.")
