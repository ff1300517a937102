"""The peer of `neural`: sherpa-onnx on the same ONNX file, used as its documentation shows."""

from pathlib import Path

import numpy as np
import sherpa_onnx

from svkit.arrays import Array
from svkit.config import AudioOptions
from svkit.data.audio_segments import Waveform, decode_segments, locate_audio_segments
from svkit.data.data_dir_reading import read_data_dir
from svkit.io.audio import FULL_SCALE


def load_peer_embeddings(model_path: Path, data_directory: Path, cache_directory: Path) -> Array:
    """Return the embeddings of one part of a protocol, computing them on the first call."""
    cache_path = cache_directory / f"peer.{data_directory.parent.name}.{data_directory.name}.npy"
    if not cache_path.exists():
        np.save(cache_path, compute_peer_embeddings(model_path, data_directory))
    return np.asarray(np.load(cache_path))


def compute_peer_embeddings(model_path: Path, data_directory: Path) -> Array:
    """Embed each whole utterance of a data directory, in order of utterance id."""
    config = sherpa_onnx.SpeakerEmbeddingExtractorConfig(model=str(model_path), num_threads=1)
    extractor = sherpa_onnx.SpeakerEmbeddingExtractor(config)
    segments = locate_audio_segments(read_data_dir(data_directory), AudioOptions())
    embeddings = []
    for _, waveform in decode_segments(segments.values()):
        assert isinstance(waveform, Waveform), waveform
        stream = extractor.create_stream()
        stream.accept_waveform(waveform.sample_rate, waveform.samples / FULL_SCALE)
        stream.input_finished()
        embeddings.append(extractor.compute(stream))
    return np.array(embeddings, np.float32)
