"""Following an input's manifests back to the user's files, to reject inputs that are stale."""

import functools
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path

from svkit.errors import InputError
from svkit.runtime.manifest import (
    MANIFEST_FORMAT,
    RecordedOutput,
    get_log_path,
    iter_recorded_outputs,
    load_file_list,
)
from svkit.runtime.signatures import (
    compute_content_hashes,
    compute_digest,
    get_size_and_mtime,
    has_signature,
)

# The tables that change how another table of the same data directory is read.
_COMPANION_TABLES = {
    "wav.scp": ("segments",),
    "utt2spk": ("spk2gender",),
    "feats.scp": ("vad.scp", "utt2num_frames", "feats.json", "frame_shift"),
}
# The tables without which a step still runs, with another result.
_OPTIONAL_TABLES = {"dropped", "model2seed", "skipped", "utt2dur", "utt2lang", "utt2word"}.union(
    *_COMPANION_TABLES.values()
)

type _SignatureTest = Callable[[Path, str], bool]


def list_absent_companions(input_paths: Iterable[Path]) -> list[Path]:
    """Return the absent tables, such as `segments`, that would change how the inputs are read."""
    companions = (
        path.with_name(name)
        for path in input_paths
        if path.name in _COMPANION_TABLES and path.exists()
        for name in _COMPANION_TABLES[path.name]
    )
    return [path for path in companions if not path.exists()]


def iter_upstream_outputs(paths: Iterable[Path]) -> Iterator[RecordedOutput]:
    """Yield, once each, the outputs that the files at `paths` belong to or were built from."""
    is_unchanged = functools.cache(has_signature)
    pending_paths = [path.resolve() for path in paths]
    visited_paths: set[Path] = set()
    visited_outputs: set[Path] = set()
    while pending_paths:
        path = pending_paths.pop()
        if path in visited_paths:
            continue
        visited_paths.add(path)
        for output in iter_recorded_outputs(path):
            if output.path in visited_outputs:
                continue
            load_file_list(output.path)
            # A file that the user replaced is no longer the step's.
            signature = output.get_output_signature(path) or ""
            if not output.manifest.key or is_unchanged(path, signature):
                visited_outputs.add(output.path)
                yield output
                pending_paths += _get_input_signatures(output)


def require_fresh_inputs(paths: Iterable[Path]) -> None:
    """Reject inputs that an interrupted step wrote, or whose own inputs have changed since."""
    is_unchanged = functools.cache(has_signature)
    for output in iter_upstream_outputs(paths):
        step_name = output.manifest.step_name
        if change := _find_input_change(output, is_unchanged) or _find_referenced_change(output):
            cause = f"{change} since {step_name} wrote it"
        elif not output.manifest.key:
            cause = f"{step_name} was interrupted while writing it"
        else:
            continue
        advice = f"Run {step_name} again, or the recipe from --stage 0; valid outputs are reused."
        if output.is_relocated:
            advice += f"\n  To use this copy as it is, delete {get_log_path(output.path, '.json')}."
        raise InputError(f"out of date: {cause}.\n  {advice}", output.path)


def _get_input_signatures(output: RecordedOutput) -> dict[Path, str]:
    return {
        Path(output.relocate_path(path)): signature
        for path, signature in output.manifest.input_signatures.items()
    }


def _find_input_change(output: RecordedOutput, is_unchanged: _SignatureTest) -> str | None:
    """Describe an input that has changed, or an optional table that was added or removed.

    An output stays valid if a required input is deleted, so that users can free disk space.
    """
    deleted_paths = []
    for path, signature in _get_input_signatures(output).items():
        if not path.exists():
            if signature:
                deleted_paths.append(path)
        elif not signature:
            return f"{path} was added"
        elif not is_unchanged(path, signature):
            return f"{path} has changed"
    cleared_directories = {
        path.parent for path in deleted_paths if path.name not in _OPTIONAL_TABLES
    }
    for path in deleted_paths:
        if path.parent not in cleared_directories:
            return f"{path} was removed"
    return None


def _find_referenced_change(output: RecordedOutput) -> str | None:
    """Describe a change in the audio or the archives, unless all of them were deleted."""
    if output.manifest.format_version < MANIFEST_FORMAT:
        return _find_format_1_change(output)
    recorded_hashes = load_file_list(output.path)
    paths = [output.relocate_path(path) for path in recorded_hashes]
    current_hashes = compute_content_hashes(paths)
    if not any(current_hashes):
        return None
    for path, recorded_hash, current_hash in zip(paths, recorded_hashes.values(), current_hashes):
        if current_hash != recorded_hash:
            return f"{path} has changed" if current_hash else f"{path} was removed"
    return None


def _find_format_1_change(output: RecordedOutput) -> str | None:
    list_path = get_log_path(output.path, ".files")
    paths = list_path.read_text().splitlines() if list_path.exists() else []
    if not paths or not get_size_and_mtime(paths[0]):
        return None
    signature = compute_digest([(path, get_size_and_mtime(path)) for path in paths])
    if signature != output.manifest.referenced_signature:
        return "the audio or an archive has changed"
    return None
