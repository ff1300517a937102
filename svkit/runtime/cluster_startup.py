"""Starting and stopping a dask cluster, on this machine or through a batch system.

dask is an optional dependency, so each function imports what it uses.
"""

import logging
import signal
import tempfile
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from svkit.errors import InputError, quote_text
from svkit.runtime import tls
from svkit.runtime.batch_options import NO_DASHBOARD_OPTIONS, build_job_options
from svkit.runtime.cluster import CLUSTER_VARIABLE, initialize_dask

logger = logging.getLogger("svkit")

_CLASS_NAME_BY_BATCH_SYSTEM = {"slurm": "SLURMCluster", "sge": "SGECluster", "pbs": "PBSCluster"}
_NO_HTTP_ROUTES_CONFIG: dict[str, list[str]] = {
    "distributed.scheduler.http.routes": [],
    "distributed.worker.http.routes": [],
}


@dataclass(frozen=True)
class Cluster:
    """A running cluster.

    Attributes:
        environment: The variables with which steps connect to it.
        has_workers: Returns whether any worker is running or queued.
    """

    environment: dict[str, str]
    has_workers: Callable[[], bool]


@contextmanager
def start_cluster(
    kind_or_address: str, worker_count: int, job_options: Mapping[str, Any]
) -> Iterator[Cluster]:
    """Provide a cluster for the duration of the block.

    Args:
        kind_or_address: slurm, sge, pbs or local, or the address of a running scheduler.
        worker_count: The number of workers to start.
        job_options: dask-jobqueue's options for each worker's batch job.
    """
    initialize_dask(uses_tls=":" not in kind_or_address)
    if job_options and kind_or_address not in _CLASS_NAME_BY_BATCH_SYSTEM:
        logger.warning("options unused without a batch system: %s", ", ".join(job_options))
    if ":" in kind_or_address:
        yield Cluster({CLUSTER_VARIABLE: kind_or_address}, has_workers=lambda: True)
    elif kind_or_address == "local" or kind_or_address in _CLASS_NAME_BY_BATCH_SYSTEM:
        with _start_private_cluster(kind_or_address, worker_count, job_options) as cluster:
            yield cluster
    else:
        raise InputError(
            f"unknown cluster {quote_text(kind_or_address)}; expected"
            f" {', '.join(_CLASS_NAME_BY_BATCH_SYSTEM)}, local, or an address such as"
            " tls://host:8786"
        )


@contextmanager
def _start_private_cluster(
    kind: str, worker_count: int, job_options: Mapping[str, Any]
) -> Iterator[Cluster]:
    """Start a cluster that uses TLS with new keys and serves no HTTP routes."""
    import dask
    import distributed

    is_local = kind == "local"
    with ExitStack() as stack:
        # Batch workers read their keys from this directory, so it is on the shared file system.
        parent_directory = None
        if not is_local:
            with _convert_startup_errors(kind):
                job_options = build_job_options(kind, job_options)
            parent_directory = Path(job_options["shared_temp_directory"]).expanduser().absolute()
        temporary_directory = tempfile.TemporaryDirectory(prefix=".dask-", dir=parent_directory)
        key_directory = Path(stack.enter_context(temporary_directory))
        security = distributed.Security.temporary()
        tls_environment = _write_client_keys(security, key_directory)
        stack.enter_context(dask.config.set(_NO_HTTP_ROUTES_CONFIG))
        common_options = {
            "protocol": "tls://",
            "security": security,
            "silence_logs": logging.CRITICAL,
        }
        with _convert_startup_errors(kind):
            with _block_sigint():
                if is_local:
                    cluster = _create_local_cluster(worker_count, key_directory, common_options)
                else:
                    cluster = _create_batch_cluster(
                        kind, job_options, key_directory, common_options
                    )
                stack.callback(cluster.close)
            _start_missing_workers(cluster, worker_count)
        if not is_local:
            logger.info(
                "Submitted %d %s job(s). Steps wait until the first one starts.", worker_count, kind
            )
        environment = {CLUSTER_VARIABLE: cluster.scheduler_address, **tls_environment}
        yield Cluster(environment, has_workers=lambda: bool(cluster.workers))


@contextmanager
def _convert_startup_errors(kind: str) -> Iterator[None]:
    try:
        yield
    except (OSError, RuntimeError, TypeError, ValueError) as error:
        # dask-jobqueue's message ends with the standard error of the submit command.
        cause = str(error).rpartition("stderr:")[2].strip()
        raise InputError(f"cannot start the {kind} cluster: {cause}") from None


def _write_client_keys(security: Any, key_directory: Path) -> dict[str, str]:
    """Write the client's certificate and key, and return the variables that give dask both."""
    certificate_path = key_directory / "cert.pem"
    key_path = key_directory / "key.pem"
    certificate_path.write_text(security.tls_client_cert)
    key_path.write_text(security.tls_client_key)
    return {
        "DASK_DISTRIBUTED__COMM__TLS__CA_FILE": str(certificate_path),
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__CERT": str(certificate_path),
        "DASK_DISTRIBUTED__COMM__TLS__CLIENT__KEY": str(key_path),
    }


@contextmanager
def _block_sigint() -> Iterator[None]:
    """Defer Ctrl-C. Threads and processes started in the block inherit the mask and ignore it."""
    previous_mask = signal.pthread_sigmask(signal.SIG_BLOCK, {signal.SIGINT})
    try:
        yield
    finally:
        signal.pthread_sigmask(signal.SIG_SETMASK, previous_mask)


def _create_local_cluster(
    worker_count: int, key_directory: Path, common_options: Mapping[str, Any]
) -> Any:
    import distributed

    return distributed.LocalCluster(
        n_workers=worker_count,
        threads_per_worker=1,
        host="127.0.0.1",
        scheduler_kwargs=NO_DASHBOARD_OPTIONS,
        dashboard_address=None,
        local_directory=str(key_directory),
        preload=[tls.__name__],
        **common_options,
    )


def _create_batch_cluster(
    batch_system: str,
    job_options: Mapping[str, Any],
    key_directory: Path,
    common_options: Mapping[str, Any],
) -> Any:
    import dask_jobqueue
    import distributed

    cluster_class = getattr(dask_jobqueue, _CLASS_NAME_BY_BATCH_SYSTEM[batch_system])

    class ClosingJob(cluster_class.job_cls):  # type: ignore[misc, name-defined]
        """Records that it was canceled, which dask asserts on closing and dask-jobqueue omits."""

        async def close(self) -> None:
            await super().close()
            self.status = distributed.Status.closed

    options = {**job_options, **common_options, "shared_temp_directory": str(key_directory)}
    return cluster_class(job_cls=ClosingJob, **options)


def _start_missing_workers(cluster: Any, worker_count: int) -> None:
    """Like cluster.scale(), but raise the error of a rejected submission instead of logging it."""

    async def start_workers() -> None:
        await cluster

    while len(cluster.worker_spec) < worker_count:
        cluster.worker_spec.update(cluster.new_worker_spec())
    cluster.sync(start_workers)
