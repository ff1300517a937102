"""Content-defined hashes, which match between recordings that share samples at any offset."""

import numpy as np

from svkit.arrays import Array, compute_hash64

_WINDOW_LENGTH = 24  # Samples per fingerprint.
_POLYNOMIAL_HASH_POWERS = np.cumprod(np.full(_WINDOW_LENGTH, 0x9E3779B97F4A7C15, np.uint64))
_MIN_ANCHOR_HASH = 32768 - 32  # Selects 32 of the 65536 int16 values: 1 position in 2048.
_RECORDING_HASH_SAMPLES = 2000


def compute_fingerprints(samples: Array) -> Array:
    """Return uint64 hashes: first the whole recording's, then that of the window at each anchor.

    Anchors depend only on the local samples. Digital silence has none and near-constant windows
    are dropped, so that the pauses of different recordings do not match.
    """
    pcm = samples.astype(np.int32).astype(np.int16)
    windows = pcm[_find_anchors(pcm)[:, None] + np.arange(_WINDOW_LENGTH)]
    change_counts = (windows[:, 1:] != windows[:, :-1]).sum(axis=1)
    varying_windows = windows[change_counts > _WINDOW_LENGTH // 2]
    window_hashes = varying_windows.astype(np.uint64) @ _POLYNOMIAL_HASH_POWERS

    stride = max(1, len(pcm) // _RECORDING_HASH_SAMPLES)
    recording_hash = compute_hash64(pcm[::stride].tobytes() + str(len(pcm)).encode())
    return np.append(np.uint64(recording_hash), window_hashes)


def _find_anchors(pcm: Array) -> Array:
    """Return the indices at which a hash of three consecutive samples is large."""
    position_count = max(0, len(pcm) - _WINDOW_LENGTH)
    # The products overflow int16 on purpose, so quiet audio hashes as uniformly as loud audio.
    hashes = pcm[:position_count] * np.int16(9973)
    hashes += pcm[1 : position_count + 1] * np.int16(26419)
    hashes += pcm[2 : position_count + 2] * np.int16(-15527)
    return np.flatnonzero(hashes >= _MIN_ANCHOR_HASH)
