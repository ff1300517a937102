"""The records in log/ of how each output was built, and their paths after a copy or a move."""

import functools
import os
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

import msgspec

from svkit.runtime.atomic_write import write_bytes_atomically
from svkit.runtime.signatures import export_known_hashes, import_known_hashes

MANIFEST_FORMAT = 2
_MAX_OUTPUT_DEPTH = 3  # How far above a file to look for the output directory that contains it.


class TaskManifest(msgspec.Struct):
    """The provenance of the output NAME, stored in log/NAME.json in the same directory.

    Attributes:
        step_name: The program that wrote the output.
        output_path: The absolute path at which it was written.
        key: A digest of everything that determines the output; empty while it is incomplete.
        input_signatures: The signature of each input file, by absolute path; "" if it was absent.
        referenced_signature: One signature for the audio and archives listed in log/NAME.files.
        output_signatures: The signature of each output file, by path in the output directory.
        format_version: In format 1, log/NAME.files is a list of paths, without hashes.
    """

    step_name: str = msgspec.field(name="step")
    output_path: str = msgspec.field(name="output")
    key: str = msgspec.field(name="key")
    input_signatures: dict[str, str] = msgspec.field(name="inputs")
    referenced_signature: str = msgspec.field(name="referenced")
    output_signatures: dict[str, str] = msgspec.field(name="outputs")
    format_version: int = msgspec.field(name="format", default=1)


class _FileList(msgspec.Struct):
    """The content of log/NAME.files."""

    hash_by_referenced_path: dict[str, str] = msgspec.field(name="referenced")
    hash_by_status: dict[str, str] = msgspec.field(name="hashes")


@dataclass(frozen=True)
class RecordedOutput:
    """An output at its current location, which may differ from the one in its manifest."""

    path: Path
    manifest: TaskManifest

    @functools.cached_property
    def directory(self) -> Path:
        """The directory that the manifest's output paths are relative to."""
        return self.path if self.path.is_dir() else self.path.parent

    @property
    def is_relocated(self) -> bool:
        return self.manifest.output_path != str(self.path)

    def get_output_signature(self, path: Path) -> str | None:
        """Return the recorded signature of a file, or None if it is no part of this output."""
        if not path.is_relative_to(self.directory):
            return None
        return self.manifest.output_signatures.get(str(path.relative_to(self.directory)))

    def relocate_path(self, recorded_path: str) -> str:
        """Return the new path of a file that was copied or moved together with the output."""
        if not self.is_relocated:
            return recorded_path
        old_root, new_root = self._roots
        if not recorded_path.startswith(old_root):
            return recorded_path
        relative_path = recorded_path.removeprefix(old_root)
        subdirectory = relative_path.rpartition("/")[0]
        # Testing the subdirectory also relocates a file that was deleted from the copy.
        if os.path.exists(new_root + (subdirectory or relative_path)):  # noqa: PTH110
            return new_root + relative_path
        return recorded_path

    @functools.cached_property
    def _roots(self) -> tuple[str, str]:
        """The directory that was copied or moved, and its destination, each ending with "/"."""
        old_root, new_root = Path(self.manifest.output_path), self.path
        while old_root.name and old_root.name == new_root.name:
            old_root, new_root = old_root.parent, new_root.parent
        return f"{str(old_root).rstrip('/')}/", f"{str(new_root).rstrip('/')}/"


def get_log_path(output_path: Path, suffix: str) -> Path:
    """Return log/NAME`suffix` in the directory that contains the output NAME."""
    return output_path.parent / "log" / f"{output_path.name}{suffix}"


def read_manifest(output_path: Path) -> TaskManifest | None:
    """Return the manifest of an output, or None if it is missing or unreadable."""
    try:
        content = get_log_path(output_path, ".json").read_bytes()
        return msgspec.json.decode(content, type=TaskManifest)
    except OSError, ValueError:
        return None


def write_manifest(manifest: TaskManifest) -> None:
    """Replace the manifest of `manifest.output_path`."""
    manifest_path = get_log_path(Path(manifest.output_path), ".json")
    write_bytes_atomically(manifest_path, msgspec.json.encode(manifest))


def iter_recorded_outputs(path: Path) -> Iterator[RecordedOutput]:
    """Yield the outputs whose manifests list the file at the resolved `path`."""
    output_paths = [path, *path.parents[:_MAX_OUTPUT_DEPTH]]
    if path.name in ("vad.scp", "utt2num_frames"):  # Secondary files of the feature steps.
        output_paths.insert(1, path.with_name("feats.scp"))
    for output_path in output_paths:
        if manifest := read_manifest(output_path):
            output = RecordedOutput(output_path, manifest)
            if output.get_output_signature(path) is not None:
                yield output


def relocate_scp_table(table_path: Path, table: dict[str, str]) -> dict[str, str]:
    """Return an scp table that refers to the files which were copied or moved together with it."""
    for output in iter_recorded_outputs(table_path.resolve()):
        # Without inputs, as from make_data_dir.py, no hash could confirm the relocated files.
        if output.is_relocated and output.manifest.input_signatures:
            return {key: output.relocate_path(value) for key, value in table.items()}
        break
    return table


def load_file_list(output_path: Path) -> dict[str, str]:
    """Import the hashes that a task stored, and return those of its audio and archives by path."""
    try:
        content = get_log_path(output_path, ".files").read_bytes()
        file_list = msgspec.json.decode(content, type=_FileList)
    except OSError, ValueError:
        return {}
    import_known_hashes(file_list.hash_by_status)
    return file_list.hash_by_referenced_path


def write_file_list(
    output_path: Path, hash_by_referenced_path: dict[str, str], other_paths: Iterable[str]
) -> None:
    """Store the hashes of an output's audio and archives, and any known for `other_paths`."""
    list_path = get_log_path(output_path, ".files")
    hash_by_status = export_known_hashes([*hash_by_referenced_path, *other_paths])
    if not hash_by_referenced_path and not hash_by_status:
        list_path.unlink(missing_ok=True)
        return
    content = msgspec.json.encode(_FileList(hash_by_referenced_path, hash_by_status))
    if not list_path.is_file() or list_path.read_bytes() != content:
        write_bytes_atomically(list_path, content)
