"""dask-jobqueue's options for a worker's job: the user's, else the site's, else svkit's."""

import math
import sys
from collections.abc import Mapping
from pathlib import Path
from typing import Any

from svkit.errors import InputError
from svkit.runtime import tls
from svkit.runtime.threads import THREAD_COUNT_VARIABLES

NO_DASHBOARD_OPTIONS = {"dashboard": False, "dashboard_address": "127.0.0.1:0"}
_RESERVED_OPTIONS = ("protocol", "security", "n_workers")
_GIGABYTES_PER_CORE = 2


def build_job_options(batch_system: str, user_options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the arguments of the cluster class. dask-jobqueue reads the site's other values."""
    for name in _RESERVED_OPTIONS:
        if name in user_options:
            raise InputError(f"the cluster option {name} is set by svkit; remove it")
    site_options = _read_site_options(user_options.get("config_name", batch_system))
    given = site_options | dict(user_options)
    core_count = given.get("cores", 1)
    process_count = min(site_options.get("processes", core_count), core_count)
    # The second name of each pair is dask-jobqueue's deprecated one.
    prologue = given.get("job_script_prologue") or given.get("env_extra")
    worker_arguments = given.get("worker_extra_args") or given.get("extra")
    options: dict[str, Any] = dict(user_options) | {
        "cores": core_count,
        "processes": user_options.get("processes", process_count),
        "memory": given.get("memory", f"{_GIGABYTES_PER_CORE * core_count}GB"),
        "walltime": given.get("walltime", "12:00:00"),
        "python": given.get("python", sys.executable),
        "log_directory": given.get("log_directory", str(Path.cwd() / "log")),
        "shared_temp_directory": given.get("shared_temp_directory", str(Path.cwd())),
        "job_script_prologue": [
            *_convert_to_list(prologue),
            *(f"export {variable}=1" for variable in THREAD_COUNT_VARIABLES),
        ],
        "worker_extra_args": [
            "--no-dashboard",
            "--dashboard-address=127.0.0.1:0",
            f"--preload={tls.__name__}",
            f"--preload-nanny={tls.__name__}",
            *_convert_to_list(worker_arguments),
        ],
        "scheduler_options": NO_DASHBOARD_OPTIONS
        | _normalize_names(site_options.get("scheduler_options", {}))
        | user_options.get("scheduler_options", {}),
        "job_extra_directives": _convert_to_list(given.get("job_extra_directives")),
    }
    if batch_system == "sge":
        _add_sge_options(options, given.get("resource_spec"))
    elif batch_system == "slurm" and "memory" in user_options and "job_mem" in site_options:
        options.setdefault("job_mem", _format_megabytes(options["memory"]))
    return options


def _read_site_options(config_name: str) -> dict[str, Any]:
    """Return what dask's files and variables set, without dask-jobqueue's own defaults."""
    import dask

    options = dask.config.get(f"jobqueue.{config_name}", {}, config=dask.config.collect())
    return _normalize_names(options or {})


def _normalize_names(options: Mapping[str, Any]) -> dict[str, Any]:
    return {name.replace("-", "_"): value for name, value in options.items() if value is not None}


def _convert_to_list(value: str | list[str] | None) -> list[str]:
    return [value] if isinstance(value, str) else list(value or ())


def _add_sge_options(options: dict[str, Any], resource_spec: str | None) -> None:
    """Request the memory and name the account, which dask-jobqueue does only for other systems."""
    if not resource_spec:
        options["resource_spec"] = f"mem_free={_format_megabytes(options['memory'])}"
    if account := options.pop("account", None):
        options["job_extra_directives"].append(f"-A {account}")


def _format_megabytes(memory: str | int) -> str:
    from dask.utils import parse_bytes

    return f"{math.ceil(parse_bytes(memory) / 2**20)}M"
