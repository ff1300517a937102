"""Running jobs in this process, in a process pool or on a cluster."""

import collections
import itertools
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future
from contextlib import contextmanager
from dataclasses import dataclass

from svkit.errors import InputError
from svkit.runtime.cluster import CLUSTER_VARIABLE, connect_to_cluster
from svkit.runtime.threads import (
    SINGLE_THREADED_VARIABLE,
    limit_blas_threads,
    limit_worker_blas_threads,
)


@dataclass(frozen=True)
class Workers:
    """An executor and its number of workers. Without an executor, jobs run in this process."""

    executor: Executor | None = None
    count: int = 1


def run_jobs[T, R](
    workers: Workers, job: Callable[[T], R], items: Sequence[T], progress_label: str
) -> Iterator[R]:
    """Yield job(item) for each item in order, holding a bounded number of results in memory."""
    results: Iterator[R]
    if workers.executor and len(items) > 1:
        results = _map_in_order(workers.executor, job, items, max_pending=2 * workers.count + 1)
    else:
        results = map(job, items)
    if sys.stderr.isatty() or os.environ.get("SVKIT_PROGRESS"):
        from tqdm import tqdm

        tqdm.monitor_interval = 0  # Its monitor thread would make forking unsafe.
        yield from tqdm(results, progress_label, len(items), leave=False, unit="job")
    else:
        yield from results


def _map_in_order[T, R](
    executor: Executor, job: Callable[[T], R], items: Sequence[T], max_pending: int
) -> Iterator[R]:
    submissions = (executor.submit(job, item) for item in items)
    pending_futures: collections.deque[Future[R]] = collections.deque()
    try:
        pending_futures.extend(itertools.islice(submissions, max_pending))
        while pending_futures:
            result = pending_futures.popleft().result()
            pending_futures.extend(itertools.islice(submissions, 1))
            yield result
    except BrokenExecutor:
        raise InputError(
            "a worker was killed, possibly because memory ran out.\n"
            "  Run the command again to resume, with a lower --nj if necessary."
        ) from None
    finally:
        for future in pending_futures:
            future.cancel()


def check_job_count(job_count: int | None) -> None:
    """Reject a value of --nj that is less than 1."""
    if job_count is not None and job_count < 1:
        raise InputError(f"--nj must be 1 or more, got {job_count}")


@contextmanager
def start_workers(job_count: int | None) -> Iterator[Workers]:
    """Provide the cluster that SVKIT_CLUSTER names, or at most one local process per core.

    Every job runs on one BLAS thread, so that results do not depend on `job_count`.
    """
    check_job_count(job_count)
    core_count = os.process_cpu_count() or 1
    process_count = min(job_count or core_count, core_count)
    with limit_blas_threads():
        if scheduler_address := os.environ.get(CLUSTER_VARIABLE):
            with connect_to_cluster(scheduler_address) as connection:
                yield Workers(connection.executor, max(connection.worker_count, job_count or 1))
        elif process_count == 1:
            yield Workers()
        else:
            with _start_process_pool(process_count) as pool:
                yield Workers(pool, process_count)


@contextmanager
def _start_process_pool(process_count: int) -> Iterator[Executor]:
    import multiprocessing
    from concurrent.futures import ProcessPoolExecutor

    # Forking avoids repeating the imports in each worker, but is unsafe with other threads.
    can_fork = sys.platform == "linux" and threading.active_count() == 1
    context = multiprocessing.get_context("fork" if can_fork else "spawn")
    with ProcessPoolExecutor(process_count, context, _initialize_worker) as pool:
        try:
            yield pool
        except BaseException:
            pool.kill_workers()
            raise


def _initialize_worker() -> None:
    signal.signal(signal.SIGINT, signal.SIG_IGN)  # The parent reports Ctrl-C and kills the pool.
    signal.signal(signal.SIGTERM, signal.SIG_DFL)
    if not os.environ.get(SINGLE_THREADED_VARIABLE):
        limit_worker_blas_threads()
    threading.Thread(target=_exit_with_parent, daemon=True).start()


def _exit_with_parent() -> None:
    import multiprocessing

    if parent_process := multiprocessing.parent_process():
        parent_process.join()
        os._exit(1)
