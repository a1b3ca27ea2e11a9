"""The `pellucid` command. Each subcommand has a module, which imports the heavy libraries only when it runs."""

import atexit
import gc
import signal
import sys
from concurrent.futures import BrokenExecutor
from typing import Annotated

import typer

from pellucid.cli.compile import compile_command
from pellucid.cli.explain import explain_command
from pellucid.cli.export import export_command
from pellucid.cli.fit import fit_command
from pellucid.cli.formula import formula_command
from pellucid.cli.kernels import kernels_command
from pellucid.cli.optimum import optimum_command
from pellucid.cli.output import write, write_error
from pellucid.cli.predict import predict_command
from pellucid.cli.solve import solve_command
from pellucid.cli.suggest import suggest_command
from pellucid.cli.table_options import NamesCommand
from pellucid.cli.taylor import taylor_command
from pellucid.errors import PellucidError

app = typer.Typer(
    help="Open a regression network: the formula it learned, and how far to trust it.",
    no_args_is_help=True,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
for command in (
    explain_command,
    fit_command,
    formula_command,
    taylor_command,
    kernels_command,
    predict_command,
    solve_command,
    optimum_command,
    suggest_command,
    compile_command,
    export_command,
):
    app.command(command.__name__.removesuffix("_command"), cls=NamesCommand)(command)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        write(f"pellucid {version('pellucid')}")
        raise typer.Exit


@app.callback()
def _common(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")] = False,
) -> None:
    pass


def main() -> None:
    gc.set_threshold(100_000)  # importing PyTorch makes a million objects, and little garbage
    atexit.register(gc.freeze)  # or the last collection would walk through them all
    # By default SIGTERM ends Python on the spot, and would leave workers running and a draft of a file behind.
    before = signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    try:
        app(prog_name="pellucid")
    except PellucidError as error:
        problem = str(error)
    except MemoryError:
        problem = "The memory ran out. Use fewer rows, inputs or --jobs."
    except BrokenExecutor:
        problem = "A worker was ended from outside, most likely for lack of memory. Use fewer --jobs."
    except OSError as error:  # in a library, such as one that needs a temporary folder
        problem = f"The system refused: {error}. Check the room on the disk, and your permissions."
    finally:
        signal.signal(signal.SIGTERM, before)
    write_error(f"pellucid: {problem}")
    sys.exit(2)
