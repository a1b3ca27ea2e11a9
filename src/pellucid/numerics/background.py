"""One job beside the caller's own, on a second core.

A thread would starve, as the search holds the interpreter's lock, and a new process takes longer to import PyTorch than
the job takes. So the process is forked, where that is safe. Elsewhere the job runs when its result is asked for.
"""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from typing import NoReturn, TypeVar

import cloudpickle
import torch
from joblib import effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

from pellucid.numerics.jobs import one_thread
from pellucid.progress import listening

Result = TypeVar("Result")


@contextmanager
def in_background(job: Callable[[], Result], n_jobs: int | None) -> Iterator[Callable[[], Result]]:
    """Gives a function that waits for the result. A job that fails there runs again here, and raises here."""
    child, (source, sink) = None, os.pipe()
    if _may_fork(n_jobs):
        with warnings.catch_warnings(), suppress(OSError):
            warnings.simplefilter("ignore", DeprecationWarning)  # of the idle threads of OpenMP and OpenBLAS
            child = os.fork()
    if child == 0:
        os.close(source)
        _answer(job, sink)
    os.close(sink)
    with os.fdopen(source, "rb") as pipe:

        @cache
        def result() -> Result:
            try:
                return cloudpickle.load(pipe)
            except (EOFError, cloudpickle.pickle.UnpicklingError):
                pass
            return job()

        try:
            yield result
        finally:
            if child:
                with suppress(OSError):  # the caller may have the system collect its children
                    os.kill(child, signal.SIGKILL)
                    os.waitpid(child, 0)


def _answer(job: Callable[[], object], sink: int) -> NoReturn:
    try:
        signal.signal(signal.SIGINT, signal.SIG_IGN)  # Ctrl-C ends the search, and the rest is still wanted
        with one_thread(), parallel_config(backend="sequential"), listening(None), os.fdopen(sink, "wb") as pipe:
            pipe.write(cloudpickle.dumps(job()))
    finally:
        os._exit(0)


def _may_fork(n_jobs: int | None) -> bool:
    """More workers than two are of more use within each step. Another thread could hold a lock for ever."""
    workers = effective_n_jobs(n_jobs)
    wanted = workers == 2 or (n_jobs is None and workers == 1 and torch.get_num_threads() > 1)
    others = [each for each in threading.enumerate() if each is not threading.main_thread()]
    alone = all(type(each).__module__.startswith("rich.") for each in others)  # the command's progress bars
    elsewhere = hasattr(get_active_backend()[0], "client") or multiprocessing.parent_process() is not None
    return sys.platform == "linux" and wanted and alone and not elsewhere and not torch.cuda.is_initialized()
