"""Encoding each recording once, however many claims of a batch it is tested on."""

import hashlib
import os
from collections import OrderedDict
from collections.abc import Callable, Hashable
from pathlib import Path

import numpy as np

from svkit.data.audio_input import Audio
from svkit.workflows.decisions import EncodedTest

# A GMM system's representation holds the frames, so memory grows with the amount of speech.
_MAX_CACHED_SECONDS = 2 * 3600


class EncodingCache:
    """A least-recently-used cache, keyed by content, since a caller may reuse a file or buffer."""

    def __init__(self, encode_test: Callable[[Audio], EncodedTest]) -> None:
        self._encode_test = encode_test
        self._tests: OrderedDict[Hashable, EncodedTest] = OrderedDict()
        self._cached_seconds = 0.0

    def encode_test(self, audio: Audio) -> EncodedTest:
        key = _compute_content_key(audio)
        if key is None:
            return self._encode_test(audio)
        if key in self._tests:
            self._tests.move_to_end(key)
            return self._tests[key]
        test = self._tests[key] = self._encode_test(audio)
        self._cached_seconds += test.seconds
        while self._cached_seconds > _MAX_CACHED_SECONDS:
            _, evicted_test = self._tests.popitem(last=False)
            self._cached_seconds -= evicted_test.seconds
        return test


def _compute_content_key(audio: Audio) -> Hashable | None:
    """Return None for a stream, which can be read only once, and for invalid input."""
    match audio:
        case bytes() | bytearray():
            return hashlib.sha256(audio).digest()
        case (np.ndarray() as samples, int() as sample_rate):
            digest = hashlib.sha256(samples.tobytes()).digest()
            return digest, samples.dtype, samples.shape, sample_rate
        case str() | os.PathLike() if Path(audio).is_file() and os.access(audio, os.R_OK):
            with Path(audio).open("rb") as file:
                # Messages name the file, so equal files with different paths are distinct.
                return hashlib.file_digest(file, "sha256").digest(), os.fspath(audio)
    return None
