"""Rebuilding the parameters that svkit ships for the default network."""

from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import msgspec
import numpy as np
from msgspec.structs import replace

from benchmarks.harness import DEFAULT_WORK_DIRECTORY, AudioRootArgument, WorkOption
from benchmarks.neural_cache import (
    LabeledEmbeddings,
    embed_utterances,
    load_utterances,
    open_audio,
    open_cached_extractor,
)
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from svkit.arrays import Array
from svkit.cli import run
from svkit.cli.options import ExtractorOption
from svkit.config import DEFAULT_EXTRACTOR
from svkit.data.datasets import Dataset
from svkit.models.condition_profile import fit_condition_profile
from svkit.models.neural_scoring import NeuralScorer
from svkit.models.pca import normalize_length
from svkit.systems.base import score_all_pairs
from svkit.systems.extractors.pretrained import PretrainedExtractor
from svkit.systems.neural import NeuralSystem
from svkit.systems.shipped_parameters import SHIPPED_PARAMETERS_PATH, ShippedParameters
from svkit.systems.trained_model import DecisionThreshold
from svkit.workflows.acoustic_conditions import measure_condition
from svkit.workflows.held_out_trials import HeldOutTrials, get_speaker_sexes
from svkit.workflows.threshold_estimation import (
    estimate_calibration,
    estimate_threshold,
    select_calibration_trials,
)

_NARROWBAND_PROTOCOL = "harper-valley"
_SHIFT_CONDITIONS = ("8khz", "telephone", "white-noise", "reverberation", "mp3", "clipping")
_DIRECTION_COUNT = 6
_MAX_SPEAKER_COUNT = 42  # With the next limit, this gives the corpora similar weights.
_MAX_TESTS_PER_SPEAKER = 12
_STORED_DECIMALS = 5

# Chosen with benchmarks/neural_decisions.py. The minimum threshold suits the easiest corpus, since
# references raise it on the others; the conservative one suits the hardest.
_TARGET_FA_PERCENT = 1.0
_MINIMUM_THRESHOLD_FA_PERCENT = 4.0
_CONSERVATIVE_THRESHOLD_FA_PERCENT = 0.25
_IMPOSTOR_STD_FRACTION = 0.6  # The pooled spread includes differences between corpora and tests.
# The score already allows for a shared condition, so the rule tolerates more of one.
_DISTANCE_FACTOR = 1.6
_MISMATCH_SLOPE = 0.8


class CorpusSample(NamedTuple):
    """What the parameters are fitted to, from one protocol.

    Attributes:
        enrollment: The enrollment utterances of a sample of the speakers.
        test: A sample of their tests.
        sexes: Each of those speakers' sex, in order of speaker id; empty strings if unknown.
        condition_vectors: For each speaker, those of the enrollment utterances.
        shifts: For each of _SHIFT_CONDITIONS, the mean change of a unit-length embedding.
    """

    enrollment: LabeledEmbeddings
    test: LabeledEmbeddings
    sexes: Array
    condition_vectors: list[Array]
    shifts: list[Array]


def sample_corpus(extractor: PretrainedExtractor, protocol_directory: Path) -> CorpusSample:
    enrollment = open_audio(extractor, protocol_directory / "enroll")
    test = open_audio(extractor, protocol_directory / "test")
    speaker_ids = select_speakers(enrollment.data_dir.spk2utt)
    id_lists = [enrollment.data_dir.spk2utt[speaker_id] for speaker_id in speaker_ids]
    test_ids = [
        key
        for speaker_id in speaker_ids
        for key in select_evenly(test.data_dir.spk2utt[speaker_id], _MAX_TESTS_PER_SPEAKER)
    ]
    # Narrowband speech must stay unusual to the rule, and the conditions would hardly change it.
    shifts, condition_vectors = [], []
    if protocol_directory.name != _NARROWBAND_PROTOCOL:
        condition_vectors = [_measure_conditions(enrollment, ids) for ids in id_lists]
        shifts = _measure_shifts(extractor, enrollment, [ids[0] for ids in id_lists])
    return CorpusSample(
        embed_utterances(extractor, enrollment, [key for ids in id_lists for key in ids]),
        embed_utterances(extractor, test, test_ids),
        get_speaker_sexes(enrollment, speaker_ids),
        condition_vectors,
        shifts,
    )


def fit_parameters(
    extractor: PretrainedExtractor, samples: Sequence[CorpusSample]
) -> ShippedParameters:
    shifts = np.array([shift for sample in samples for shift in sample.shifts], np.float64)
    directions = np.linalg.svd(shifts, full_matrices=False).Vh[:_DIRECTION_COUNT]
    directions = directions.round(_STORED_DECIMALS)
    system = NeuralSystem(extractor, NeuralScorer(directions))
    trial_lists = [
        _score_sample(system, sample, index * _MAX_SPEAKER_COUNT)
        for index, sample in enumerate(samples)
    ]
    trials = HeldOutTrials(*map(np.concatenate, zip(*trial_lists)))
    calibration = estimate_calibration(trials)
    trials = trials._replace(scores=calibration.calibrate_scores(trials.scores))
    profile = fit_condition_profile([rows for s in samples for rows in s.condition_vectors])
    return ShippedParameters(
        calibration=calibration,
        threshold=_estimate_shipped_threshold(trials),
        condition_profile=replace(
            profile,
            typical_distance=_DISTANCE_FACTOR * profile.typical_distance,
            mismatch_slope=_MISMATCH_SLOPE,
        ),
        probe_embedding=extractor.probe_embedding.astype(float).round(_STORED_DECIMALS).tolist(),
        condition_directions=directions.tolist(),
    )


def fit_held_out_parameters(
    extractor: PretrainedExtractor, protocol_directories: Sequence[Path]
) -> list[ShippedParameters]:
    """Return, for each protocol, the parameters that are fitted to all the others."""
    samples = [sample_corpus(extractor, directory) for directory in protocol_directories]
    return [
        fit_parameters(extractor, samples[:index] + samples[index + 1 :])
        for index in range(len(samples))
    ]


def rebuild_parameters(
    audio_root: AudioRootArgument,
    /,
    *,
    extractor_name: ExtractorOption = None,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Fit svkit/systems/campplus.json to the four development protocols, and overwrite it."""
    extractor = open_cached_extractor(extractor_name or DEFAULT_EXTRACTOR, work_directory)
    samples = [
        sample_corpus(extractor, build_protocol(name, audio_root, work_directory))
        for name in DEVELOPMENT_PROTOCOLS
    ]
    parameters = fit_parameters(extractor, samples)
    SHIPPED_PARAMETERS_PATH.write_bytes(msgspec.json.encode(parameters) + b"\n")
    print(f"wrote {SHIPPED_PARAMETERS_PATH}")


def select_speakers(speaker_ids: Iterable[str]) -> list[str]:
    return select_evenly(sorted(speaker_ids), _MAX_SPEAKER_COUNT)


def select_evenly[Item](items: Sequence[Item], max_count: int) -> list[Item]:
    count = min(len(items), max_count)
    return [items[index * len(items) // count] for index in range(count)]


def _measure_shifts(
    extractor: PretrainedExtractor, dataset: Dataset, utterance_ids: list[str]
) -> list[Array]:
    def compute_mean(condition: str) -> Array:
        vectors = embed_utterances(extractor, dataset, utterance_ids, condition).stack_vectors()
        return np.asarray(normalize_length(vectors).mean(axis=0))

    unchanged_mean = compute_mean("unchanged")
    return [compute_mean(condition) - unchanged_mean for condition in _SHIFT_CONDITIONS]


def _measure_conditions(dataset: Dataset, utterance_ids: list[str]) -> Array:
    utterances = load_utterances(dataset, utterance_ids)
    return np.array([measure_condition(item, dataset.input_spec) for item in utterances])


def _score_sample(system: NeuralSystem, sample: CorpusSample, first_index: int) -> HeldOutTrials:
    """Return the targets and the hard impostors, with speakers numbered from `first_index`."""
    speaker_ids, speaker_models = sample.enrollment.enroll_speakers(system)
    test_speakers = np.searchsorted(speaker_ids, sample.test.speaker_ids)
    trials = HeldOutTrials(
        score_all_pairs(system, speaker_models, sample.test.embeddings).ravel(),
        np.repeat(np.arange(len(speaker_ids)), len(test_speakers)),
        np.tile(test_speakers, len(speaker_ids)),
    )
    trials = select_calibration_trials(trials, sample.sexes)
    return HeldOutTrials(
        trials.scores, first_index + trials.model_speakers, first_index + trials.test_speakers
    )


def _estimate_shipped_threshold(trials: HeldOutTrials) -> DecisionThreshold:
    """Derive the rule's parameters from calibrated trials of several corpora."""
    minimum = estimate_threshold(trials, _MINIMUM_THRESHOLD_FA_PERCENT, None)
    conservative = estimate_threshold(trials, _CONSERVATIVE_THRESHOLD_FA_PERCENT, None)
    impostor_std = _IMPOSTOR_STD_FRACTION * minimum.impostor_std
    return replace(
        minimum,
        target_fa_percent=_TARGET_FA_PERCENT,
        impostor_std=impostor_std,
        conservative_margin=(conservative.value - minimum.value) / impostor_std,
        is_shipped=True,
    )


if __name__ == "__main__":
    run(rebuild_parameters)
