"""Embedding systems: an extractor, and one scorer for each of its streams."""

import functools
import itertools
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np
from msgspec import field

from svkit.arrays import (
    Array,
    Arrays,
    add_key_prefix,
    iter_slices,
    iter_weighted_batches,
    select_key_prefix,
)
from svkit.config import ConfigSection
from svkit.data.utterance import InputSpec, Utterance
from svkit.errors import StoreError, quote_text
from svkit.models.pca import normalize_length
from svkit.systems.base import Component, SystemComponents, TrialIndices
from svkit.systems.cohort_normalization import (
    Cohort,
    compute_top_statistics,
    normalize_trial_scores,
)
from svkit.systems.extractors.base import EmbeddingExtractor, Embeddings
from svkit.systems.records import RawEmbedding, RecordingRecord, SpeakerRecord
from svkit.systems.registry import SystemSpec
from svkit.systems.scorer import EmbeddingScorer, ScorerLayout
from svkit.systems.scorer_training import train_scorer
from svkit.systems.training_data import TrainingConfiguration, TrainingData

_UTTERANCES_PER_BATCH = 128
_VALUES_PER_UTTERANCE = 1 << 15  # A larger utterance counts as several, which bounds the memory.
_VOICEPRINT_BLOCK_ROWS = 256  # Bounds the float64 temporaries of a large gallery.


class EncodedUtterance(NamedTuple):
    """An utterance's raw embedding, and its transformed streams concatenated."""

    raw: RawEmbedding
    transformed: Array


class _ScorerConfig(ConfigSection, frozen=True):
    streams: tuple[ScorerLayout, ...] = field(name="streams")
    fixed_enrollment_count: float | None = field(name="fixed_enrollment_count")
    cohort_top_count: int | None = field(name="cohort_top_count", default=None)


@dataclass(frozen=True)
class EmbeddingSystem:
    """The score is the mean of the streams' scores.

    A voiceprint is the sum of the utterances' weights, followed by the weighted sum of their
    transformed embeddings. A speaker model is an enrollment count, followed by each scorer's row
    and, with a cohort, by its two cohort statistics.

    Attributes:
        extractor: Maps utterances to embeddings.
        scorers: One for each stream of the extractor.
        fixed_enrollment_count: The number of embeddings that PLDA assumes behind every
            voiceprint; None for the sum of the weights.
        cohort: If present, normalizes the scores.
    """

    extractor: EmbeddingExtractor
    scorers: tuple[EmbeddingScorer, ...]
    fixed_enrollment_count: float | None = None
    cohort: Cohort | None = None

    @classmethod
    def prepare_training_data(
        cls, configuration: TrainingConfiguration, utterances: Iterable[Utterance]
    ) -> Arrays:
        extractor_class: type[EmbeddingExtractor] = configuration.spec.import_extractor_class()
        return extractor_class.prepare_training_data(configuration, utterances)

    @classmethod
    def train(cls, configuration: TrainingConfiguration, training_data: TrainingData) -> Self:
        extractor_class: type[EmbeddingExtractor] = configuration.spec.import_extractor_class()
        extractor, streams = extractor_class.train(configuration, training_data)
        is_final_model = not training_data.excluded_speakers
        scorers = tuple(
            train_scorer(
                embeddings,
                configuration.settings.scorer,
                f"{training_data.run_name} stream {index + 1}",
                warn=is_final_model and index == 0,
            )
            for index, embeddings in enumerate(streams)
        )
        return cls(extractor, scorers, configuration.spec.fixed_enrollment_count)

    @classmethod
    def from_components(
        cls, spec: SystemSpec, input_spec: InputSpec, components: SystemComponents
    ) -> Self:
        extractor = spec.import_extractor_class().from_component(input_spec, components.extractor)
        config = components.scorer.parse_config(_ScorerConfig)
        scorers = tuple(
            EmbeddingScorer.from_parameters(
                layout, select_key_prefix(f"stream{index}", components.scorer.parameters)
            )
            for index, layout in enumerate(config.streams)
        )
        cohort = None
        if config.cohort_top_count:
            cohort = Cohort(components.scorer.parameters["cohort"], config.cohort_top_count)
        return cls(extractor, scorers, config.fixed_enrollment_count, cohort)

    def get_components(self) -> SystemComponents:
        layouts = tuple(scorer.get_layout() for scorer in self.scorers)
        parameters: Arrays = {}
        for index, scorer in enumerate(self.scorers):
            parameters |= add_key_prefix(f"stream{index}", scorer.get_parameters())
        top_count = None
        if self.cohort:
            parameters["cohort"], top_count = self.cohort.vectors, self.cohort.top_count
        config = _ScorerConfig(layouts, self.fixed_enrollment_count, top_count)
        return SystemComponents(self.extractor.get_component(), Component(config, parameters))

    def project_utterances(self, utterances: Iterable[Utterance]) -> Iterator[Array]:
        """Yield each utterance's embedding, centered and projected but not length-normalized."""
        for embeddings in self._extract_in_batches(utterances):
            streams = zip(self.scorers, embeddings.streams)
            yield from np.hstack(
                [scorer.project_embeddings(vectors) for scorer, vectors in streams]
            )

    def encode_utterances(self, utterances: Iterable[Utterance]) -> list[EncodedUtterance]:
        batches = map(self.encode_embeddings, self._extract_in_batches(utterances))
        return list(itertools.chain.from_iterable(batches))

    def encode_embeddings(self, embeddings: Embeddings) -> list[EncodedUtterance]:
        streams = zip(self.scorers, embeddings.streams)
        transformed = np.hstack(
            [scorer.transform_embeddings(vectors) for scorer, vectors in streams], dtype=np.float64
        )
        raw_embeddings = map(
            RawEmbedding, np.hstack(embeddings.streams), embeddings.weights.tolist()
        )
        return list(map(EncodedUtterance, raw_embeddings, transformed))

    def encode_raw_embeddings(self, raw: Sequence[RawEmbedding]) -> list[EncodedUtterance]:
        """Encode embeddings that were read from the speaker store."""
        vectors = np.array([embedding.vector for embedding in raw])
        weights = np.array([embedding.weight for embedding in raw])
        return self.encode_embeddings(Embeddings(self.split_streams(vectors), weights))

    def split_streams(self, vectors: Array) -> list[Array]:
        """Split raw embeddings whose streams are concatenated."""
        return _split_columns(vectors, self.extractor.stream_dimensions)

    def merge_representations(
        self, parts: Sequence[EncodedUtterance], seconds: Array
    ) -> EncodedUtterance:
        """Average the raw embeddings, at their mean length. One session has one part's weight."""
        fractions = (seconds / seconds.sum()).astype(np.float32)
        means = [
            normalize_length(fractions @ vectors) * (fractions @ np.linalg.norm(vectors, axis=1))
            for vectors in self.split_streams(np.array([part.raw.vector for part in parts]))
        ]
        weight = max(part.raw.weight for part in parts)
        return self.encode_raw_embeddings([RawEmbedding(np.concatenate(means), weight)])[0]

    def get_raw_embedding(self, representation: EncodedUtterance) -> RawEmbedding:
        return representation.raw

    def update_voiceprint(
        self,
        representations: Sequence[EncodedUtterance],
        previous: Array | None,
        rng: np.random.Generator,
    ) -> Array:
        voiceprint = _sum_weighted_embeddings(representations)
        if previous is not None:
            voiceprint += previous
        return voiceprint.astype(np.float32)

    def rebuild_voiceprint(
        self, speaker: SpeakerRecord, recordings: Sequence[RecordingRecord]
    ) -> Array:
        raw = [recording.embedding for recording in recordings if recording.embedding]
        if len(raw) < speaker.recording_count:
            raise StoreError(
                f"{quote_text(speaker.name)} was enrolled in format 1, which keeps no raw"
                " embeddings, and the scorer has changed; enroll the speaker again with --replace"
            )
        return _sum_weighted_embeddings(self.encode_raw_embeddings(raw)).astype(np.float32)

    def prepare_speaker_models(self, voiceprints: Array) -> Array:
        blocks = iter_slices(len(voiceprints), _VOICEPRINT_BLOCK_ROWS)
        return np.concatenate([self._prepare_model_block(voiceprints[rows]) for rows in blocks])

    def _prepare_model_block(self, voiceprints: Array) -> Array:
        total_weights = voiceprints[:, 0].astype(np.float64)
        rows = self.compute_model_rows(voiceprints[:, 1:] / total_weights[:, None], total_weights)
        return np.hstack([rows, self.compute_model_statistics(rows)]) if self.cohort else rows

    def score_trials(
        self, speaker_models: Array, tests: Sequence[EncodedUtterance], trials: TrialIndices
    ) -> Array:
        test_vectors = np.array([test.transformed for test in tests])
        if not self.cohort:
            return self.score_transformed_tests(speaker_models, test_vectors, trials)
        model_rows, model_statistics = np.hsplit(speaker_models, [-2])
        scores = self.score_transformed_tests(model_rows, test_vectors, trials)
        test_statistics = self.compute_test_statistics(test_vectors)
        return normalize_trial_scores(scores, model_statistics, test_statistics, trials)

    def compute_model_rows(self, means: Array, total_weights: Array) -> Array:
        """Convert means of transformed embeddings to speaker models without cohort statistics."""
        enrollment_counts = total_weights
        if self.fixed_enrollment_count is not None:
            enrollment_counts = np.full(len(means), float(self.fixed_enrollment_count))
        columns = [enrollment_counts[:, None]]
        for scorer, stream_means in zip(self.scorers, _split_columns(means, self._dimensions)):
            columns.append(scorer.prepare_speaker_models(stream_means, enrollment_counts))
        return np.concatenate(columns, axis=1, dtype=np.float32)

    def score_transformed_tests(
        self, model_rows: Array, tests: Array, trials: TrialIndices
    ) -> Array:
        """Return the scores before cohort normalization."""
        enrollment_counts = model_rows[:, 0]
        model_widths = [dimension + 1 for dimension in self._dimensions]
        model_streams = _split_columns(model_rows[:, 1:], model_widths)
        test_streams = _split_columns(tests, self._dimensions)
        stream_scores = [
            scorer.score_trials(stream_models, enrollment_counts, stream_tests, trials)
            for scorer, stream_models, stream_tests in zip(
                self.scorers, model_streams, test_streams
            )
        ]
        return np.asarray(sum(stream_scores) / len(stream_scores))

    def compute_model_statistics(self, model_rows: Array) -> Array:
        """Return the (models, 2) statistics of each model's scores on the cohort's members."""
        assert self.cohort
        statistics = np.empty((len(model_rows), 2), np.float32)
        for count in np.unique(model_rows[:, 0]).tolist():
            has_count = model_rows[:, 0] == count
            cohort_rows = self._compute_test_rows(self.cohort.vectors, count)
            statistics[has_count] = compute_top_statistics(
                model_rows[has_count], cohort_rows, self.cohort.top_count
            )
        return statistics

    def compute_test_statistics(self, tests: Array) -> Array:
        """Return the (tests, 2) statistics of the cohort members' scores on each test."""
        assert self.cohort
        test_rows = self._compute_test_rows(tests, float(self._cohort_model_rows[0, 0]))
        return compute_top_statistics(test_rows, self._cohort_model_rows, self.cohort.top_count)

    def _compute_test_rows(self, tests: Array, enrollment_count: float) -> Array:
        """Return rows whose dot product with a model row of that count is the trial's score."""
        streams = _split_columns(tests, self._dimensions)
        test_terms = sum(
            scorer.compute_test_terms(stream, enrollment_count)
            for scorer, stream in zip(self.scorers, streams)
        )
        columns = [np.reshape(test_terms, (-1, 1)) / enrollment_count]
        for stream in streams:
            columns += [stream, np.ones((len(tests), 1))]
        return np.hstack(columns, dtype=np.float32) / len(streams)

    @functools.cached_property
    def _cohort_model_rows(self) -> Array:
        assert self.cohort
        return self.compute_model_rows(self.cohort.vectors, np.ones(len(self.cohort.vectors)))

    @functools.cached_property
    def _dimensions(self) -> list[int]:
        """The dimension of each stream after its scorer's transforms."""
        streams = zip(self.scorers, self.extractor.stream_dimensions)
        return [scorer.get_output_dimension(dimension) for scorer, dimension in streams]

    def _extract_in_batches(self, utterances: Iterable[Utterance]) -> Iterator[Embeddings]:
        weighted = ((item, max(item.values.size / _VALUES_PER_UTTERANCE, 1)) for item in utterances)
        batches = iter_weighted_batches(weighted, _UTTERANCES_PER_BATCH)
        return map(self.extractor.extract_embeddings, batches)


def _sum_weighted_embeddings(representations: Sequence[EncodedUtterance]) -> Array:
    weights = np.array([representation.raw.weight for representation in representations])
    vectors = np.array([representation.transformed for representation in representations])
    return np.concatenate([[weights.sum()], weights @ vectors])


def _split_columns(matrix: Array, widths: Sequence[int]) -> list[Array]:
    boundaries = itertools.accumulate(widths, initial=0)
    return [matrix[:, start:end] for start, end in itertools.pairwise(boundaries)]
