"""Decoded samples in a temporary file, so that a long recording does not have to fit in memory."""

import tempfile

import numpy as np
import soxr

from svkit.arrays import Array, iter_slices

_MAX_MEMORY_BYTES = 32 << 20
_BLOCK_SAMPLES = 1 << 18
_SAMPLE_BYTES = 4


class DecodedAudio:
    """Appendable (samples, channels) float32 audio. Its owner must close it."""

    def __init__(self, sample_rate: int, channel_count: int) -> None:
        self.sample_rate = sample_rate
        self.channel_count = channel_count
        self.sample_count = 0
        self._file = tempfile.SpooledTemporaryFile(_MAX_MEMORY_BYTES)  # noqa: SIM115

    def close(self) -> None:
        self._file.close()

    def append_samples(self, samples: Array) -> None:
        """Append interleaved samples. All appends must precede the first read."""
        self._file.write(samples.tobytes())
        self.sample_count += samples.size // self.channel_count

    def append_converted(self, source: DecodedAudio) -> None:
        """Append `source` at this sample rate. Mono audio is copied to every channel."""
        resampler = soxr.ResampleStream(source.sample_rate, self.sample_rate, source.channel_count)
        for rows in iter_slices(source.sample_count, _BLOCK_SAMPLES):
            block = source.read_range(rows.start, rows.stop)
            if source.sample_rate != self.sample_rate:
                block = resampler.resample_chunk(block, last=rows.stop == source.sample_count)
            self.append_samples(np.broadcast_to(block, (len(block), self.channel_count)))

    def read_range(self, first_index: int, stop_index: int) -> Array:
        samples = np.empty((stop_index - first_index, self.channel_count), np.float32)
        self._file.seek(first_index * self.channel_count * _SAMPLE_BYTES)
        self._file.readinto(samples.data)
        return samples
