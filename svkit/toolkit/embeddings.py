"""Extracting embeddings with a model, and a scikit-learn estimator for the PLDA scorer."""

import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted, validate_data

from svkit.arrays import Array, create_rng
from svkit.config import Channel, ScorerConfig
from svkit.data.audio_input import Audio
from svkit.data.utterance import InputSpec, Utterance
from svkit.errors import InputError
from svkit.runtime.parallel import Workers
from svkit.runtime.shards import Shards
from svkit.systems.base import score_all_pairs
from svkit.systems.embedding import EmbeddingSystem, EncodedUtterance
from svkit.systems.extractors.base import TrainingEmbeddings
from svkit.systems.extractors.precomputed import PrecomputedExtractor
from svkit.systems.scorer_training import train_scorer
from svkit.systems.serialization import load_model
from svkit.toolkit.files import PathLike
from svkit.toolkit.signals import parse_options
from svkit.verifier.audio_encoding import encode_audio


def extract_embeddings(
    model_directory: PathLike, recordings: Iterable[Audio], *, channel: Channel | None = None
) -> Array:
    """Return the extractor's output for each recording, as (recordings, dimension) float32.

    A recording without speech raises NoDecision.

    Args:
        model_directory: A model or verifier directory of a system that has embeddings.
        recordings: Paths, bytes, binary file objects, or pairs (samples, sample_rate).
        channel: The channel to read, from 0, or "mix", where the channels differ.
    """
    if isinstance(recordings, str | bytes):
        raise InputError("recordings must be a list of audio, even for one recording")
    model = load_model(Path(model_directory))
    if model.input_spec.sample_rate is None:
        raise InputError("this model cannot read audio", model_directory)
    vectors = []
    for number, audio in enumerate(recordings, 1):
        recording, _ = encode_audio(model, audio, channel, f"recording {number}")
        embedding = model.system.get_raw_embedding(recording.representation)
        if embedding is None:
            raise InputError("this model has no embedding extractor", model_directory)
        vectors.append(embedding.vector)
    return np.array(vectors, np.float32)


class PldaScorer(TransformerMixin, BaseEstimator):  # type: ignore[misc]
    """The scorer of the system `vectors`: centering, PCA, length normalization and PLDA.

    Args:
        lda_dimension: The number of discriminant directions to keep. Default: all.
        shrinkage: Of the covariances toward the identity, in [0, 1]. Default: 0.3.
    """

    def __init__(self, lda_dimension: int | None = None, *, shrinkage: float | None = None) -> None:
        self.lda_dimension = lda_dimension
        self.shrinkage = shrinkage

    def fit(self, X: ArrayLike, y: ArrayLike) -> Self:
        """Train on (embeddings, dimension) vectors, with each one's speaker in `y`."""
        vectors, speakers = validate_data(self, X, y, dtype=np.float32)
        speaker_names, labels = np.unique(speakers, return_inverse=True)
        config = parse_options(self.get_params(), ScorerConfig)
        with tempfile.TemporaryDirectory() as checkpoint_directory:
            shard = {"vectors": vectors, "labels": labels}
            shards = Shards([lambda: shard], Workers(), Path(checkpoint_directory))
            embeddings = TrainingEmbeddings(shards, len(speaker_names))
            scorer = train_scorer(embeddings, config, "scorer", warn=False)
        input_spec = InputSpec(kind="embeddings", dimension=vectors.shape[1])
        self._system = EmbeddingSystem(PrecomputedExtractor(input_spec), (scorer,))
        return self

    def transform(self, X: ArrayLike) -> Array:
        """Map embeddings to PLDA's space, in which the within-speaker covariance is I."""
        return np.array([encoded.transformed for encoded in self._encode_vectors(X)])

    def score_pairs(self, enrollments: Sequence[ArrayLike], tests: ArrayLike) -> Array:
        """Return the (enrollments, tests) log-likelihood ratios, uncalibrated.

        Args:
            enrollments: For each speaker, one embedding or a matrix of several.
            tests: (tests, dimension) embeddings.
        """
        encoded_tests = self._encode_vectors(tests)
        rng = create_rng()
        voiceprints = [
            self._system.update_voiceprint(self._encode_vectors(np.atleast_2d(vectors)), None, rng)
            for vectors in enrollments
        ]
        speaker_models = self._system.prepare_speaker_models(np.array(voiceprints))
        return score_all_pairs(self._system, speaker_models, encoded_tests)

    def _encode_vectors(self, X: ArrayLike) -> list[EncodedUtterance]:
        check_is_fitted(self)
        vectors = validate_data(self, X, dtype=np.float32, reset=False)
        return self._system.encode_utterances(map(Utterance, vectors))
