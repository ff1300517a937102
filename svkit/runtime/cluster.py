"""An executor that sends jobs to a dask.distributed scheduler.

dask is an optional dependency and slow to import, so each function imports what it uses.
"""

import functools
import logging
import pickle
from collections.abc import Callable, Iterator
from concurrent.futures import Executor, Future
from contextlib import contextmanager
from typing import Any, NamedTuple, override

from svkit.errors import InputError, quote_text
from svkit.runtime.threads import limit_worker_blas_threads

CLUSTER_VARIABLE = "SVKIT_CLUSTER"  # Holds the scheduler's address.
_CONNECT_TIMEOUT_SECONDS = 20
_MIN_WORKER_COUNT = 8  # Assumed while a batch system's workers are still queued.

_limit_blas_threads_once = functools.cache(limit_worker_blas_threads)


class ClusterConnection(NamedTuple):
    """A scheduler's executor, and the number of jobs that it is assumed to run at once."""

    executor: Executor
    worker_count: int


class _SingleThreadedExecutor(Executor):
    """Runs each job on one BLAS thread, even on workers that svkit did not start."""

    def __init__(self, dask_executor: Executor) -> None:
        self._dask_executor = dask_executor

    @override
    def submit[**P, R](self, fn: Callable[P, R], /, *args: P.args, **kwargs: P.kwargs) -> Future[R]:
        # The job is sent as one pickle. Otherwise dask would search the arguments for its own
        # tasks, and leave arrays unaligned in memory, where NumPy's products round differently.
        pickled_job = pickle.dumps(functools.partial(fn, *args, **kwargs))
        return self._dask_executor.submit(_run_pickled_job, pickled_job)


def _run_pickled_job(pickled_job: bytes) -> Any:
    job = pickle.loads(pickled_job)
    _limit_blas_threads_once()
    return job()


@contextmanager
def connect_to_cluster(scheduler_address: str) -> Iterator[ClusterConnection]:
    """Provide a connection to a running scheduler."""
    initialize_dask(uses_tls=scheduler_address.startswith("tls:"))
    import distributed

    try:
        client = distributed.Client(
            scheduler_address, timeout=_CONNECT_TIMEOUT_SECONDS, set_as_default=False
        )
    except (OSError, ValueError, TypeError, RuntimeError) as error:
        message = f"cannot reach the scheduler {quote_text(scheduler_address)}: {error}"
        raise InputError(message) from None
    with client:
        try:
            executor = _SingleThreadedExecutor(client.get_executor(pure=False))
            thread_count = sum(client.nthreads().values())
            yield ClusterConnection(executor, max(_MIN_WORKER_COUNT, thread_count))
        except (distributed.KilledWorker, distributed.CancelledError) as error:
            raise InputError(
                "workers were killed repeatedly by one job, or the scheduler was lost"
                f" ({type(error).__name__}).\n"
                "  Run the command again to resume, with more memory if necessary."
            ) from None


def initialize_dask(*, uses_tls: bool) -> None:
    """Check that dask is installed, and configure its TLS sockets and its logging."""
    try:
        import distributed  # noqa: F401
    except ImportError:
        raise InputError("a cluster needs svkit's extra `cluster`; see docs/clusters.md") from None
    if uses_tls:
        from svkit.runtime import tls

        tls.dask_setup()
    # These log retries and cancellations with tracebacks. Fatal errors are also raised.
    for logger_name in ("distributed", "distributed.client", "tornado.application"):
        logging.getLogger(logger_name).setLevel(logging.CRITICAL)
