"""Running a command, typically a recipe, with a cluster that lasts as long as the command."""

import os
import signal
import subprocess
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from svkit.errors import InputError
from svkit.io.cluster_options import read_cluster_options
from svkit.runtime.cluster_startup import start_cluster
from svkit.runtime.parallel import check_job_count

_POLL_INTERVAL_SECONDS = 0.1
_TERMINATION_TIMEOUT_SECONDS = 10


def run_command_with_cluster(
    command: list[str], kind_or_address: str, *, worker_count: int, config_path: Path | None
) -> int:
    """Run `command` with the cluster's address in its environment, and return its exit status."""
    check_job_count(worker_count)
    job_options = read_cluster_options(config_path) if config_path else {}
    with (
        start_cluster(kind_or_address, worker_count, job_options) as cluster,
        _record_interrupts() as received_signals,
    ):
        # A separate process group lets one signal terminate the command and its descendants.
        process = subprocess.Popen(command, env=os.environ | cluster.environment, process_group=0)
        try:
            while cluster.has_workers():
                if received_signals:
                    raise KeyboardInterrupt
                with suppress(subprocess.TimeoutExpired):
                    return process.wait(timeout=_POLL_INTERVAL_SECONDS)
            raise InputError(
                "all the cluster's workers have exited, possibly at their walltime.\n"
                "  Run the command again to resume."
            )
        finally:
            _terminate_process_group(process)


@contextmanager
def _record_interrupts() -> Iterator[list[int]]:
    """Record SIGINT and SIGTERM: a KeyboardInterrupt inside Popen would orphan the command."""
    received_signals: list[int] = []

    def record_signal(signal_number: int, _frame: object) -> None:
        received_signals.append(signal_number)

    with ExitStack() as stack:
        for signal_number in (signal.SIGINT, signal.SIGTERM):
            if signal.getsignal(signal_number) is signal.default_int_handler:
                previous_handler = signal.signal(signal_number, record_signal)
                stack.callback(signal.signal, signal_number, previous_handler)
        yield received_signals


def _terminate_process_group(leader: subprocess.Popen[bytes]) -> None:
    """Terminate the command, and wait for its steps to disconnect before the cluster closes."""
    with suppress(ProcessLookupError):
        os.killpg(leader.pid, signal.SIGTERM)
        leader.wait()
        deadline = time.monotonic() + _TERMINATION_TIMEOUT_SECONDS
        while time.monotonic() < deadline:
            os.killpg(leader.pid, 0)  # Raises ProcessLookupError once the group is empty.
            time.sleep(_POLL_INTERVAL_SECONDS / 2)
