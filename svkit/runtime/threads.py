"""Limiting BLAS to one thread, so that results do not depend on the number of jobs."""

import os
from collections.abc import Iterator
from contextlib import contextmanager

# Numerical libraries read these variables once, when they are loaded.
THREAD_COUNT_VARIABLES = (
    "OMP_NUM_THREADS",
    "OPENBLAS_NUM_THREADS",
    "MKL_NUM_THREADS",
    "VECLIB_MAXIMUM_THREADS",
)
# Set when all THREAD_COUNT_VARIABLES were 1 before NumPy was loaded.
SINGLE_THREADED_VARIABLE = "SVKIT_SINGLE_THREADED"


@contextmanager
def limit_blas_threads() -> Iterator[None]:
    """Limit BLAS to one thread within the block."""
    if os.environ.get(SINGLE_THREADED_VARIABLE):
        yield
        return
    from threadpoolctl import threadpool_limits

    with threadpool_limits(1):
        yield


def limit_worker_blas_threads() -> None:
    """Limit BLAS to one thread for the lifetime of a worker process."""
    import numpy  # noqa: F401 - threadpoolctl affects only libraries that are loaded
    from threadpoolctl import threadpool_limits

    threadpool_limits(1)
