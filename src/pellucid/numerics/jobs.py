"""Independent jobs through joblib, with the same result on any number of threads, processes or Dask workers."""

import warnings
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from numbers import Integral
from pickle import PicklingError
from typing import Any, Literal, TypeVar

import cloudpickle
from joblib import Parallel, delayed, effective_n_jobs, parallel_config
from joblib.parallel import get_active_backend

from pellucid.errors import PellucidError
from pellucid.progress import tracked

Item = TypeVar("Item")
Result = TypeVar("Result")

SHARE_WORK = 3e10  # floating-point operations that are worth a job of their own
MOST_SHARES = 256
THREAD_BYTES = 2 * 10**9  # for the blocks and sums of all threads together


def check_jobs(n_jobs: object) -> None:
    if n_jobs is not None and not (isinstance(n_jobs, Integral) and n_jobs):
        raise PellucidError(f"n_jobs={n_jobs!r} is not a number of workers. Give 1 or more, or -1 for all cores.")


@contextmanager
def one_thread() -> Iterator[None]:
    """Sums split over threads round differently, and training would magnify that into another network."""
    import torch  # not at the top, so that a formula which needs no network is spared it

    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


def run_jobs(
    task: str,
    work: Callable[[Item], Result],
    items: Sequence[Item],
    n_jobs: int | None,
    prefer: Literal["threads", "processes"] = "threads",
) -> list[Result]:
    """`work` on each item, in order. It should hold all that is large, as it goes to each worker of a cluster once.

    Threads suit jobs that spend their time in PyTorch, which releases the GIL. A process takes seconds to start.
    """
    return list(_results(task, work, items, n_jobs, prefer))


def each_output(task: str, work: Callable[[Item], Result], outputs: Sequence[Item], n_jobs: int | None) -> list[Result]:
    """Several outputs take a worker each. One output, or a lone worker, leaves the workers and threads to `work`."""
    check_jobs(n_jobs)
    if len(outputs) > 1 and effective_n_jobs(n_jobs) > 1 and _pickled(work) is not None:
        return run_jobs(task, work, outputs, n_jobs, "processes")
    return [work(output) for output in tracked(task, outputs, len(outputs))]


def over_rows(
    task: str, work: Callable[[slice], Result], rows: int, width: int, n_jobs: int | None
) -> Iterator[Result]:
    """`work` on each share of the rows, where a row costs `width²`. The shares depend on the sizes alone.

    Without `n_jobs` they are spread over the threads that PyTorch would have used, as far as memory allows.
    """
    import torch

    from pellucid.numerics.blocks import BLOCK_ELEMENTS

    count = int(min(rows * width**2 / SHARE_WORK, rows / (4 * width + 1), MOST_SHARES))
    if count < 2:
        return iter([work(slice(0, rows))])
    shares = [slice(rows * share // count, rows * (share + 1) // count) for share in range(count)]
    threads = min(torch.get_num_threads(), max(THREAD_BYTES // (24 * width**2 + 24 * BLOCK_ELEMENTS), 1))
    return _results(task, work, shares, n_jobs or max(effective_n_jobs(None), threads), "threads")


def _results(
    task: str, work: Callable[[Item], Result], items: Sequence[Item], n_jobs: int | None, prefer: str
) -> Iterator[Result]:
    check_jobs(n_jobs)
    backend = get_active_backend()[0]
    workers = min(effective_n_jobs(n_jobs), len(items))
    with one_thread():
        if hasattr(backend, "client"):
            results = _on_cluster(backend, work, items)
        elif workers > 1 and not backend.supports_return_generator:
            results = _in_one_batch(work, items, workers)
        elif workers > 1:
            pool = Parallel(workers, prefer=prefer, return_as="generator")
            results = pool(delayed(_alone)(work, item) for item in items)
        else:
            results = map(work, items)
        yield from tracked(task, results, len(items))


def _alone(work: Callable[[Item], Result], item: Item) -> Result:
    with one_thread(), parallel_config(backend="sequential"):
        return work(item)


def _pickled(work: Callable[..., Any]) -> bytes | None:
    """None if it cannot leave this process, as TorchScript cannot."""
    try:
        return cloudpickle.dumps(work)
    except (PicklingError, RuntimeError, TypeError):
        return None


def _in_one_batch(work: Callable[[Item], Result], items: Sequence[Item], workers: int) -> Iterator[Result]:
    """For a backend such as "multiprocessing", which returns all results at once and cannot pickle a closure."""
    if (payload := _pickled(work)) is None:
        return map(work, items)
    return map(cloudpickle.loads, Parallel(workers)(delayed(_from_pickle)(payload, item) for item in items))


def _from_pickle(payload: bytes, item: object) -> bytes:
    return cloudpickle.dumps(_alone(cloudpickle.loads(payload), item))


def _on_cluster(backend: Any, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result]:
    """`work` travels as a task, which the scheduler can run again. Scattered, it would die with its worker."""
    if (payload := _pickled(work)) is None:
        raise PellucidError(
            "This model cannot be pickled, so it cannot go to a cluster. Export it to ONNX, or work here."
        )
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Sending large graph")
        shared = backend.client.submit(cloudpickle.loads, payload, pure=False)
    waiting = deque(backend.client.map(_alone, [shared] * len(items), items, pure=False))
    with backend.retrieval_context():  # a task that waits here gives up its thread, which the jobs may need
        while waiting:
            yield waiting.popleft().result()
