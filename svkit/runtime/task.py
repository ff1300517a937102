"""One run of a step: its log, its lock, its scratch directory and its atomic output."""

import fcntl
import logging
import shutil
import sys
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path

from msgspec.structs import replace

from svkit.errors import InputError
from svkit.runtime.manifest import (
    MANIFEST_FORMAT,
    TaskManifest,
    get_log_path,
    load_file_list,
    read_manifest,
    write_file_list,
    write_manifest,
)
from svkit.runtime.parallel import Workers, start_workers
from svkit.runtime.provenance import list_absent_companions, require_fresh_inputs
from svkit.runtime.publication import (
    Publication,
    create_input_overwrite_error,
    require_regular_file,
)
from svkit.runtime.signatures import (
    compute_code_signature,
    compute_content_hashes,
    compute_digest,
    compute_file_signature,
)

logger = logging.getLogger("svkit")


class Task:
    """Builds one output, a file or a directory, unless it is up to date.

        task = Task("score", output_path, inputs=[...], settings=...)
        task.run(lambda: write_scores(task.staged_output, ...))

    Attributes:
        key: A digest of everything that determines the output.
        output_path: The absolute path of the output.
        output_directory: The output if it is a directory, and otherwise its parent.
        display_path: The path that messages show.
        staging_directory: Its files move to `output_directory` when the build succeeds.
        staged_output: The counterpart of `output_path` in `staging_directory`.
        scratch_directory: Survives an interruption, so that a run with the same key resumes.
        workers: Runs parallel jobs; available only during the build.
    """

    workers: Workers

    def __init__(
        self,
        step_name: str,
        output_path: Path,
        *,
        inputs: Iterable[Path] = (),
        referenced_files: Iterable[str] = (),
        config_paths: Iterable[Path] = (),
        settings: object = None,
        is_directory: bool = False,
        updates_tables: bool = False,
        job_count: int | None = 1,
    ) -> None:
        """Describe the work, and reject inputs that are out of date.

        Args:
            step_name: The program's name, for messages.
            output_path: The file or directory to build.
            inputs: The files that it is built from, including optional ones that are absent.
            referenced_files: The audio and archives that those files refer to.
            config_paths: Settings files. Later steps detect a change in them, but only
                `settings` determines whether this step runs again.
            settings: All other values that the output depends on.
            is_directory: The output is a directory. Files that others put there are preserved.
            updates_tables: The step's job is to replace tables of a data directory. Those that
                it did not write are kept in .backup; without this flag, it refuses them.
            job_count: The maximum number of worker processes; None for one per core.
        """
        self.display_path = output_path
        self.output_path = output_path.resolve()
        self.output_directory = self.output_path if is_directory else self.output_path.parent
        self._is_directory = is_directory
        self._job_count = job_count
        self._updates_tables = updates_tables

        input_paths = list(inputs)
        resolved_paths = [path.resolve() for path in input_paths]
        if self.output_path in resolved_paths:
            raise create_input_overwrite_error(step_name, output_path)
        if not is_directory:
            require_regular_file(output_path)
        require_fresh_inputs(resolved_paths)
        self._previous_references = list(load_file_list(self.output_path))
        input_signatures = _compute_signatures(input_paths)
        referenced_paths = list(dict.fromkeys(referenced_files))
        referenced_hashes = compute_content_hashes(referenced_paths)
        self._hash_by_referenced_path = dict(zip(referenced_paths, referenced_hashes))
        referenced_signature = compute_digest(referenced_hashes)
        self.key = compute_digest(
            [
                step_name,
                compute_code_signature(),
                list(input_signatures.values()),
                referenced_signature,
                settings,
            ]
        )
        watched_paths = [*config_paths, *list_absent_companions(input_paths)]
        self._manifest = TaskManifest(
            step_name=step_name,
            output_path=str(self.output_path),
            key=self.key,
            input_signatures=input_signatures | _compute_signatures(watched_paths),
            referenced_signature=referenced_signature,
            output_signatures={},
            format_version=MANIFEST_FORMAT,
        )

        self._work_directory = self.output_path.with_name(f".{self.output_path.name}.partial")
        self.scratch_directory = self._work_directory / self.key
        self.staging_directory = self._work_directory / "staged"
        self.staged_output = self.staging_directory
        if not is_directory:
            self.staged_output = self.staging_directory / self.output_path.name

    def is_stale(self) -> bool:
        """Return whether the output is missing, modified, or built from other inputs."""
        previous = read_manifest(self.output_path)
        if not previous or previous.key != self.key:
            return True
        has_moved_files = previous.output_path != str(self.output_path) or (
            self._previous_references != list(self._hash_by_referenced_path)
        )
        if has_moved_files and any(name.endswith(".scp") for name in previous.output_signatures):
            return True  # An scp table contains absolute paths.
        for relative_path, signature in previous.output_signatures.items():
            if compute_file_signature(self.output_directory / relative_path) != signature:
                return True
        # An input may have moved, or a settings file changed, without affecting the key.
        self._write_records(previous.output_signatures, previous)
        logger.info("%s: %s is up to date", previous.step_name, self.display_path)
        return False

    def run(self, build: Callable[[], object], *, force: bool = False) -> bool:
        """Call `build` and publish what it staged, if the output is stale or `force` is set.

        Returns:
            Whether `build` was called.
        """
        if not force and not self.is_stale():
            return False
        with self._lock_and_open_log():
            self._prepare_work_directory()
            start_time = time.perf_counter()
            self._build_and_publish(build)
            shutil.rmtree(self._work_directory)
            logger.info(
                "%s: made %s in %.1f s",
                self._manifest.step_name,
                self.display_path,
                time.perf_counter() - start_time,
            )
        return True

    @contextmanager
    def _lock_and_open_log(self) -> Iterator[None]:
        """Log to log/NAME.log, which is also the lock that excludes concurrent runs."""
        log_path = get_log_path(self.output_path, ".log")
        log_path.parent.mkdir(parents=True, exist_ok=True)
        with log_path.open("a", encoding="utf-8") as log_file:
            try:
                fcntl.lockf(log_file, fcntl.LOCK_EX | fcntl.LOCK_NB)
            except BlockingIOError, PermissionError:
                raise InputError("another run is writing this output", self.display_path) from None
            if read_manifest(self.output_path):  # Otherwise the log may be another program's.
                log_file.truncate(0)
            handler = logging.StreamHandler(log_file)
            handler.setFormatter(logging.Formatter("%(asctime)s %(message)s"))
            logger.addHandler(handler)
            try:
                logger.debug("%s", " ".join(sys.argv))
                yield
            finally:
                logger.removeHandler(handler)

    def _prepare_work_directory(self) -> None:
        """Remove what earlier runs left, except the scratch directory for the current key."""
        for subdirectory in self._work_directory.glob("*"):
            if subdirectory != self.scratch_directory:
                shutil.rmtree(subdirectory)
        self._work_directory.mkdir(mode=0o700, exist_ok=True)
        self.scratch_directory.mkdir(exist_ok=True)
        self.staging_directory.mkdir()

    def _build_and_publish(self, build: Callable[[], object]) -> None:
        """Call `build` with workers, and publish. After a failure, keep only the scratch files."""
        try:
            with start_workers(self._job_count) as workers:
                self.workers = workers
                build()
            self._publish_output()
        except BaseException as error:
            logger.debug("stopped: %s", error if isinstance(error, InputError) else repr(error))
            shutil.rmtree(self.staging_directory, ignore_errors=True)
            if not any(self.scratch_directory.iterdir()):
                shutil.rmtree(self._work_directory, ignore_errors=True)
            raise

    def _publish_output(self) -> None:
        """Move the staged files into the output directory, and record them in the manifest."""
        present_inputs = {path for path, value in self._manifest.input_signatures.items() if value}
        publication = Publication(
            manifest=self._manifest,
            staging_directory=self.staging_directory,
            output_directory=self.output_directory,
            display_directory=self.display_path if self._is_directory else self.display_path.parent,
            input_paths=present_inputs.union(self._hash_by_referenced_path),
            updates_tables=self._updates_tables,
        )
        self._write_records(publication.publish_files())

    def _write_records(
        self, output_signatures: dict[str, str], previous: TaskManifest | None = None
    ) -> None:
        """Write log/NAME.files, and log/NAME.json unless it equals `previous`."""
        output_paths = dict.fromkeys(
            f"{self.output_directory}/{name}" for name in output_signatures
        )
        # An optional table that was absent may be one that this task writes.
        input_signatures = {
            path: signature
            for path, signature in self._manifest.input_signatures.items()
            if path not in output_paths
        }
        other_paths = [*input_signatures, *output_paths]
        write_file_list(self.output_path, self._hash_by_referenced_path, other_paths)
        manifest = replace(
            self._manifest, input_signatures=input_signatures, output_signatures=output_signatures
        )
        if manifest != previous:
            write_manifest(manifest)


def _compute_signatures(paths: Iterable[Path]) -> dict[str, str]:
    return {str(path.resolve()): compute_file_signature(path) for path in paths}
