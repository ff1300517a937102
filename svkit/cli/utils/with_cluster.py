"""utils/with_cluster.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter


def with_cluster(
    cluster: str,
    command: Annotated[list[str], Parameter(allow_leading_hyphen=True)],
    /,
    *,
    worker_count: Annotated[int, Parameter(name="--nj")] = 2,
    config_path: Annotated[Path | None, Parameter(name="--config")] = None,
) -> int:
    """Run a command whose steps send their jobs to dask workers. `run.sh --cluster` calls this.

    A cluster that this program starts uses TLS, has no dashboard, and stops with the command.

    Args:
        cluster: slurm, sge, pbs or local to start one, or a running scheduler's address.
        command: The command and its arguments, after --.
        worker_count: The number of workers to start.
        config_path: YAML options of dask-jobqueue, such as queue, account, memory and walltime.
    """
    from svkit.workflows.cluster_execution import run_command_with_cluster

    return run_command_with_cluster(
        command, cluster, worker_count=worker_count, config_path=config_path
    )
