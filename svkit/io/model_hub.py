"""Locating a pretrained model's file: on disk, or on the Hugging Face hub."""

import hashlib
import re
from pathlib import Path
from typing import NamedTuple

from svkit.config import DEFAULT_EXTRACTOR
from svkit.errors import InputError, quote_text

_HUB_PREFIX = "hf:"
_HUB_NAME = re.compile(
    r"hf:(?://)?(?P<repository>[\w.-]+/[\w.-]+)(?:@(?P<revision>[\w.-]+))?/(?P<file_name>.+)"
)
_SHA256 = re.compile(r"[0-9a-f]{64}")


class HubFile(NamedTuple):
    """A file on the hub. Without `sha256`, the hash that the hub reports is checked."""

    repository: str
    file_name: str
    revision: str | None = None
    sha256: str | None = None


PINNED_MODELS = {
    DEFAULT_EXTRACTOR: HubFile(
        repository="csukuangfj/speaker-embedding-models",
        file_name="3dspeaker_speech_campplus_sv_zh_en_16k-common_advanced.onnx",
        revision="0743f301363dec56491a490f6d6cbc9d67f9a3bf",
        sha256="aa3cfc16963a10586a9393f5035d6d6b57e98d358b347f80c2a30bf4f00ceba2",
    )
}


def fetch_model_file(name: str) -> Path:
    """Return the absolute path of a pinned model, of hf:OWNER/REPOSITORY/FILE or of a local file.

    Only the first two forms use the network, and only if the file is not in the hub's cache.
    """
    if name in PINNED_MODELS:
        return _fetch_hub_file(PINNED_MODELS[name])
    if match := _HUB_NAME.fullmatch(name):
        return _fetch_hub_file(HubFile(**match.groupdict()))
    path = Path(name).expanduser()
    if name.startswith(_HUB_PREFIX) or not path.is_file():
        raise InputError(
            f"unknown extractor {quote_text(name)}; expected {', '.join(PINNED_MODELS)},"
            " the path of an ONNX file, or hf:OWNER/REPOSITORY[@REVISION]/FILE"
        )
    return path.absolute()


def _fetch_hub_file(hub_file: HubFile) -> Path:
    path = _download_unless_cached(hub_file)
    blob_path = path.resolve()  # The cache names a large file after the SHA-256 that the hub sent.
    expected_hash = hub_file.sha256 or blob_path.name
    with path.open("rb") as file:
        actual_hash = hashlib.file_digest(file, "sha256").hexdigest()
    if _SHA256.fullmatch(expected_hash) and actual_hash != expected_hash:
        path.unlink()
        blob_path.unlink(missing_ok=True)
        raise InputError(
            f"{hub_file.file_name} has the SHA-256 {actual_hash}, expected {expected_hash};"
            " it was deleted from the cache, so run the command again to download it"
        )
    return path.absolute()


def _download_unless_cached(hub_file: HubFile) -> Path:
    import huggingface_hub

    repository, file_name, revision, _ = hub_file
    try:
        cached = huggingface_hub.try_to_load_from_cache(repository, file_name, revision=revision)
        if isinstance(cached, str):
            return Path(cached)
        return Path(huggingface_hub.hf_hub_download(repository, file_name, revision=revision))
    except Exception as error:  # The hub's client and its transports share no base exception.
        cause = str(error.__cause__ or error).strip().partition("\n")[0]
        url = f"https://huggingface.co/{repository}/resolve/{revision or 'main'}/{file_name}"
        raise InputError(
            f"cannot download {file_name}: {cause}\n  Run the command again, or fetch {url}"
            " on another machine and pass the file with --extractor FILE."
        ) from None
