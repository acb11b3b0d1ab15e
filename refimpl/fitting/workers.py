"""Tasks that depend on nothing but their arguments, run in this process, in a pool of processes, or on an executor."""

import multiprocessing
import os
import signal
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, ProcessPoolExecutor, as_completed
from contextlib import contextmanager
from threading import Thread
from typing import Any

from threadpoolctl import threadpool_limits

from refimpl.numerics.checks import as_count

Run = Callable[[Sequence[Callable[[], Any]]], list[Any]]  # calls each task, and returns their results in order

MAX_JOBS = 61  # Windows can wait on no more processes


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


@contextmanager
def workers(jobs: int, executor: Any = None) -> Iterator[Executor | None]:
    """The user's executor, or a pool of our own that leaves Ctrl-C to this process and stops at once after it."""
    if as_count(jobs, "jobs") == 1 or executor is not None:
        yield executor.get_executor() if hasattr(executor, "get_executor") else executor  # as a Dask client has
        return
    if getattr(multiprocessing.current_process(), "_inheriting", False):
        os._exit(1)  # this is a new worker, running the user's script again; the process that started it will say so
    others = set(multiprocessing.active_children())
    with ProcessPoolExecutor(min(jobs, MAX_JOBS), initializer=_follow_parent) as pool:
        try:
            _check_start(pool)
            yield pool
        except BrokenExecutor:
            raise ValueError("a worker process died, perhaps for lack of memory; try fewer --jobs") from None
        except BaseException:
            for worker in set(multiprocessing.active_children()) - others:
                worker.terminate()
            # One that died while it sent a result would leave the pool waiting for the rest, unless the pipe ends.
            pool._result_queue._writer.close()  # type: ignore[attr-defined]
            raise


def _check_start(pool: Executor) -> None:
    try:
        pool.submit(int).result()
    except (BrokenExecutor, EOFError, ConnectionError):
        raise ValueError(
            'the main guard is missing: with jobs above 1, put the call under `if __name__ == "__main__":` in a file'
        ) from None


def _follow_parent() -> None:
    """A worker ignores Ctrl-C, and ends when the process that started it does, even if that one is killed."""

    def wait() -> None:
        if parent := multiprocessing.parent_process():
            parent.join()
            os._exit(1)

    signal.signal(signal.SIGINT, signal.SIG_IGN)
    Thread(target=wait, daemon=True).start()


def run_tasks(
    executor: Executor | None, finished: Callable[[int, int], None], tasks: Sequence[Callable[[], Any]]
) -> list[Any]:
    """Each task's result, in order. After each, `finished` is told how many are done, and of how many."""
    if executor is None:
        results = []
        for task in tasks:
            results.append(task())
            finished(len(results), len(tasks))
        return results
    futures = [executor.submit(_on_one_thread, task) for task in tasks]
    try:
        for done, future in enumerate(as_completed(futures), 1):
            future.result()  # raises what the task raised
            finished(done, len(tasks))
    finally:
        # In Python 3.11 a process pool trips over cancelled work as it stops.
        if not isinstance(executor, ProcessPoolExecutor):
            for future in futures:
                future.cancel()
    return [future.result() for future in futures]


def _on_one_thread(task: Callable[[], Any]) -> Any:
    """More BLAS threads would fight the other workers for the cores, and would change the last bits of sums."""
    with threadpool_limits(1):
        return task()
