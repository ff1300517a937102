"""Timing whole commands, and printing tables."""

import json
import os
import shlex
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Annotated, Any, NamedTuple

from cyclopts import Parameter

from svkit.errors import InputError

REPOSITORY_ROOT = Path(__file__).resolve().parent.parent
DEFAULT_WORK_DIRECTORY = REPOSITORY_ROOT / "benchmarks/work"
PROTOCOL_PARTS = ("background", "enroll", "test")

_MEASURING_PROGRAM = """
import resource, subprocess, sys, time
start_time = time.perf_counter()
result = subprocess.run(sys.argv[1:], capture_output=True, text=True)
if result.returncode not in (0, 1):
    sys.exit(result.stderr)
kilobytes = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(time.perf_counter() - start_time, kilobytes / 1024)
"""

AudioRootArgument = Annotated[
    Path, Parameter(help="The directory that holds the corpora; see docs/systems.md.")
]
WorkOption = Annotated[
    Path, Parameter(name="--work", help="The output directory.", show_default=False)
]

type Results = dict[str, Any]  # The content of a results.json.


class ResourceUsage(NamedTuple):
    """Wall time, and the peak memory of the largest process."""

    seconds: float
    megabytes: float

    def __str__(self) -> str:
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def combine_usages(*usages: ResourceUsage) -> ResourceUsage:
    """Return the usage of commands that ran in sequence."""
    return ResourceUsage(
        sum(usage.seconds for usage in usages), max(usage.megabytes for usage in usages)
    )


def measure_script(script: str, working_directory: Path, **variables: object) -> ResourceUsage:
    """Run a bash script with `variables` in its environment."""
    environment = os.environ | {name: str(value) for name, value in variables.items()}
    command = ["bash", "-euo", "pipefail", "-c", script]
    with tempfile.TemporaryFile("w+") as output:
        start_time = time.perf_counter()
        with subprocess.Popen(
            command, cwd=working_directory, env=environment, stdout=output, stderr=output
        ) as process:
            _, status, usage = os.wait4(process.pid, 0)
        seconds = time.perf_counter() - start_time
        if status:
            output.seek(0)
            raise InputError(
                f"this script failed in {working_directory}:\n{script}\n{output.read()[-2000:]}"
            )
    return ResourceUsage(seconds, usage.ru_maxrss / 1024)


def measure_isolated_command(arguments: Sequence[str]) -> ResourceUsage:
    """Measure from a small process, since a child's peak memory includes its parent's.

    Status 1, a rejection by `svkit verify`, is not an error.
    """
    output = subprocess.check_output([sys.executable, "-c", _MEASURING_PROGRAM, *arguments])
    return ResourceUsage(*map(float, output.split()))


def measure_fastest_run(
    run_count: int, script: str, working_directory: Path, **variables: object
) -> ResourceUsage:
    return min(measure_script(script, working_directory, **variables) for _ in range(run_count))


@contextmanager
def pin_to_one_core() -> Iterator[None]:
    """Restrict this process and its children, and so every pipeline, to one core."""
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, [min(cores)])
    try:
        yield
    finally:
        os.sched_setaffinity(0, cores)


def create_empty_directory(directory: Path) -> Path:
    """Create `directory`. An existing one is deleted only if this function created it."""
    marker_path = directory / ".benchmark"
    if marker_path.exists():
        shutil.rmtree(directory)
    directory.mkdir(parents=True)
    marker_path.touch()
    return directory.resolve()


def run_custom_recipe(
    protocol_directory: Path, work_directory: Path, *options: object
) -> tuple[ResourceUsage, Results]:
    """Run egs/custom on a protocol, in an empty `work_directory`."""
    work_directory = create_empty_directory(work_directory)
    inputs = [f"--{part}={protocol_directory / part}" for part in (*PROTOCOL_PARTS, "trials")]
    command = [REPOSITORY_ROOT / "egs/custom/run.sh", "--work", work_directory, *inputs, *options]
    usage = measure_script(shlex.join(map(str, command)), work_directory)
    return usage, json.loads((work_directory / "exp/results.json").read_text())


def evaluate_scores(trials_path: Path, scores_path: Path) -> Results:
    command = ["svkit", "step", "evaluate", "--json", str(trials_path), str(scores_path)]
    results: Results = json.loads(subprocess.check_output(command))
    return results


def format_error_rate(results: Results, metric_name: str = "eer") -> str:
    """Format a percentage with its confidence interval."""
    low, high = results[f"{metric_name}_percent_interval"]
    return f"{results[f'{metric_name}_percent']:.2f} [{low:.2f}, {high:.2f}]"


def print_table(columns: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Print a Markdown table."""
    for row in (columns, ["---"] * len(columns), *rows):
        print(f"| {' | '.join(map(str, row))} |")
    print(flush=True)
