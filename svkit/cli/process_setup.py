"""Process-wide configuration, which only the command line may apply; the Python API never does."""

import ctypes
import gc
import logging
import os
import signal
import sys

from svkit.runtime.threads import SINGLE_THREADED_VARIABLE, THREAD_COUNT_VARIABLES

_GC_ALLOCATION_THRESHOLD = 200_000  # Tables and imports create many objects but few cycles.
# Parameter numbers of glibc's mallopt.
_M_TRIM_THRESHOLD = -1
_M_MMAP_THRESHOLD = -3
_TRIM_THRESHOLD_BYTES = 1 << 27
_MMAP_THRESHOLD_BYTES = 1 << 25


def configure_process() -> None:
    """Configure threads, memory management, logging and signals before a command runs."""
    # Parallel jobs are single-threaded processes. The variables have no effect once NumPy loads.
    if "numpy" not in sys.modules:
        os.environ |= dict.fromkeys((*THREAD_COUNT_VARIABLES, SINGLE_THREADED_VARIABLE), "1")
    _retain_freed_memory()
    gc.set_threshold(_GC_ALLOCATION_THRESHOLD)
    _configure_logging()
    signal.signal(signal.SIGTERM, signal.default_int_handler)


def skip_final_garbage_collection() -> None:
    """Exempt all existing objects from the collection that the interpreter runs on exit."""
    gc.freeze()


def _retain_freed_memory() -> None:
    """Stop glibc from returning freed arrays to the kernel, which causes repeated page faults."""
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(_M_TRIM_THRESHOLD, _TRIM_THRESHOLD_BYTES)
        mallopt(_M_MMAP_THRESHOLD, _MMAP_THRESHOLD_BYTES)


def _configure_logging() -> None:
    """Print INFO messages to standard error. DEBUG messages reach only a task's log file."""
    console_handler = logging.StreamHandler()
    console_handler.setLevel(logging.INFO)
    logger = logging.getLogger("svkit")
    logger.addHandler(console_handler)
    logger.setLevel(logging.DEBUG)
