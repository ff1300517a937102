"""Deciding whether an output may replace an existing file."""

import filecmp
from collections.abc import Collection, Iterable
from dataclasses import dataclass
from pathlib import Path

from msgspec.structs import replace

from svkit.errors import InputError
from svkit.runtime.atomic_write import move_staged_files, write_bytes_atomically
from svkit.runtime.backups import back_up_files
from svkit.runtime.manifest import (
    TaskManifest,
    get_log_path,
    read_manifest,
    write_manifest,
)
from svkit.runtime.signatures import compute_file_signature, has_signature


@dataclass(frozen=True, kw_only=True)
class Publication:
    """The move of a task's staged files into its output directory.

    A file may be replaced if an earlier run wrote it, if it is empty, or if it already has the
    new content. One that was edited since that run is backed up first. An input never may.

    Attributes:
        manifest: The task's manifest, without its outputs.
        staging_directory: Holds the new files.
        output_directory: Receives them.
        display_directory: The output directory as messages show it.
        input_paths: The resolved paths of everything that the task read.
        updates_tables: Back up and replace a file of unknown origin, instead of refusing.
    """

    manifest: TaskManifest
    staging_directory: Path
    output_directory: Path
    display_directory: Path
    input_paths: Collection[str]
    updates_tables: bool

    def publish_files(self) -> dict[str, str]:
        """Move the files, or none if one is refused. Return their signatures by relative path."""
        output_path = Path(self.manifest.output_path)
        staged_names = sorted(
            str(path.relative_to(self.staging_directory))
            for path in self.staging_directory.rglob("*")
            if path.is_file()
        )
        recorded_signatures = self._read_recorded_signatures(staged_names)
        obsolete_names = [
            name
            for name in sorted(recorded_signatures.keys() - staged_names)
            if str(self.output_directory / name) not in self.input_paths
        ]
        affected_names = [*staged_names, *obsolete_names]
        backup_names = [
            name
            for name in affected_names
            if self._needs_backup(name, recorded_signatures.get(name))
        ]
        back_up_files(self.output_directory, backup_names)
        manifest_path = get_log_path(output_path, ".json")
        if manifest_path.exists() and not read_manifest(output_path):
            back_up_files(manifest_path.parent, [manifest_path.name])

        # Until all files are in position, an empty key marks the output as incomplete.
        empty_signatures = dict.fromkeys(affected_names, "")
        write_manifest(replace(self.manifest, key="", output_signatures=empty_signatures))
        for name in obsolete_names:
            (self.output_directory / name).unlink(missing_ok=True)
        move_staged_files(
            self.staging_directory, self.output_directory, staged_names, last_name=output_path.name
        )
        return {name: compute_file_signature(self.output_directory / name) for name in staged_names}

    def _read_recorded_signatures(self, staged_names: Iterable[str]) -> dict[str, str]:
        """Return what the last run wrote, and the outputs of other steps that this one supersedes.

        For example, a directory that brings its own feats.scp supersedes the feats.scp and the
        vad.scp that make_mfcc.py wrote into its previous version.
        """
        output_path = Path(self.manifest.output_path)
        previous = read_manifest(output_path)
        signatures = dict(previous.output_signatures) if previous else {}
        if output_path != self.output_directory:
            return signatures
        for name in staged_names:
            path = self.output_directory / name
            if name not in signatures and path.is_file() and (nested := read_manifest(path)):
                for nested_name, signature in nested.output_signatures.items():
                    signatures[str(Path(name).parent / nested_name)] = signature
        return signatures

    def _needs_backup(self, name: str, recorded_signature: str | None) -> bool:
        """Return whether the existing file must be backed up; raise if it must not be replaced."""
        path, staged_path = self.output_directory / name, self.staging_directory / name
        if not path.exists():
            return False
        display_path = self.display_directory / name
        if str(path) in self.input_paths:
            raise create_input_overwrite_error(self.manifest.step_name, display_path)
        if not path.is_file():
            raise _create_overwrite_error(display_path)
        if recorded_signature is not None:
            was_interrupted = recorded_signature == ""
            if was_interrupted or has_signature(path, recorded_signature):
                return False
        if path.stat().st_size == 0:
            return False
        if staged_path.exists() and filecmp.cmp(path, staged_path, shallow=False):
            return False
        if recorded_signature is None and not self.updates_tables:
            raise _create_overwrite_error(display_path)
        return True


def write_headed_output(
    step_name: str, path: Path, content: bytes, input_paths: Iterable[Path]
) -> None:
    """Write a file that has no manifest. Its first line identifies an earlier run's output."""
    resolved_path = path.resolve()
    if resolved_path in {input_path.resolve() for input_path in input_paths}:
        raise create_input_overwrite_error(step_name, path)
    require_regular_file(path)
    if path.exists():
        with path.open("rb") as file:
            first_line = file.readline()
        if not content.startswith(first_line):
            raise _create_overwrite_error(path)
    write_bytes_atomically(resolved_path, content)


def require_regular_file(path: Path) -> None:
    """Reject an output path that names a directory, a device or a pipe."""
    if path.exists() and not path.is_file():
        raise InputError("the output must be a regular file", path)


def create_input_overwrite_error(step_name: str, path: Path) -> InputError:
    return InputError(f"{step_name} would overwrite its own input", path)


def _create_overwrite_error(path: Path) -> InputError:
    return InputError(
        "this file would be overwritten, and log/ has no record that this step wrote it;"
        " choose another output, or remove the file",
        path,
    )
