"""EERs of `neural` beside sherpa-onnx's, on the same weights."""

import functools
import itertools
from collections.abc import Callable
from dataclasses import replace
from pathlib import Path
from statistics import geometric_mean

import numpy as np

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    AudioRootArgument,
    Results,
    WorkOption,
    evaluate_scores,
    format_error_rate,
    print_table,
)
from benchmarks.neural_cache import (
    embed_utterances,
    get_cache_directory,
    open_audio,
    open_cached_extractor,
)
from benchmarks.neural_parameters import fit_held_out_parameters
from benchmarks.neural_peer import load_peer_embeddings
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from svkit.arrays import Array
from svkit.cli import run
from svkit.cli.options import ExtractorOption
from svkit.config import DEFAULT_EXTRACTOR, Settings
from svkit.data.audio_scan import scan_utterances
from svkit.data.datasets import AudioDataset
from svkit.io.model_hub import fetch_model_file
from svkit.io.text import write_lines
from svkit.models.pca import normalize_length
from svkit.runtime.parallel import Workers
from svkit.systems.base import score_all_pairs
from svkit.systems.neural import NeuralSystem
from svkit.systems.registry import PRETRAINED_SYSTEM_NAME, get_system_spec
from svkit.systems.training_data import TrainingConfiguration
from svkit.workflows.training_selection import select_training_utterances

_ROW_TITLES = ("sherpa-onnx", "`neural` without a background", "`neural` with the background")


def compare_with_peer(
    audio_root: AudioRootArgument,
    /,
    *,
    extractor_name: ExtractorOption = None,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Print EERs with intervals, and their geometric mean ratio to sherpa-onnx's.

    This needs `pip install sherpa-onnx`. On each protocol, the shipped parameters are replaced
    with ones that are fitted to the other three.
    """
    extractor = open_cached_extractor(extractor_name or DEFAULT_EXTRACTOR, work_directory)
    peer_network_path = fetch_model_file(extractor_name or DEFAULT_EXTRACTOR)
    load_peer = functools.partial(
        load_peer_embeddings,
        peer_network_path,
        cache_directory=get_cache_directory(peer_network_path, work_directory),
    )
    directories = [build_protocol(n, audio_root, work_directory) for n in DEVELOPMENT_PROTOCOLS]
    columns = [
        _evaluate_protocol(NeuralSystem.from_extractor(extractor, shipped), path, load_peer)
        for path, shipped in zip(directories, fit_held_out_parameters(extractor, directories))
    ]
    rows = []
    for index, title in enumerate(_ROW_TITLES):
        ratios = [column[index]["eer_percent"] / column[0]["eer_percent"] for column in columns]
        eers = [format_error_rate(column[index]) for column in columns]
        rows.append([title, *eers, f"{geometric_mean(ratios):.2f}"])
    print_table(["EER %", *DEVELOPMENT_PROTOCOLS, "Ratio"], rows)


def _evaluate_protocol(
    system: NeuralSystem, directory: Path, load_peer: Callable[[Path], Array]
) -> list[Results]:
    """Return the results for each of _ROW_TITLES."""
    extractor = system.extractor
    enrollment = embed_utterances(extractor, open_audio(extractor, directory / "enroll"))
    test = embed_utterances(extractor, open_audio(extractor, directory / "test"))
    speaker_ids = np.unique(enrollment.speaker_ids)

    peer_enrollment, peer_test = (
        normalize_length(load_peer(path)) for path in (directory / "enroll", directory / "test")
    )
    peer_sums = (speaker_ids[:, None] == enrollment.speaker_ids) @ peer_enrollment
    score_matrices = [normalize_length(peer_sums) @ peer_test.T]
    for variant in system, _adapt_system(system, directory / "background"):
        _, speaker_models = enrollment.enroll_speakers(variant)
        score_matrices.append(score_all_pairs(variant, speaker_models, test.embeddings))
    return [
        _evaluate_matrix(scores, speaker_ids, test.utterance_ids, directory)
        for scores in score_matrices
    ]


def _adapt_system(system: NeuralSystem, background_directory: Path) -> NeuralSystem:
    """Adapt to the utterances that train.py selects. Its calibration would change no EER."""
    dataset = open_audio(system.extractor, background_directory)
    assert isinstance(dataset, AudioDataset)
    scan = scan_utterances(dataset.data_dir, dataset.audio_options, Workers())
    dataset = replace(dataset, computed_scan=scan)
    spec = get_system_spec(PRETRAINED_SYSTEM_NAME)
    configuration = TrainingConfiguration(spec, Settings(), dataset.input_spec)
    selection = select_training_utterances(dataset, configuration)
    utterance_ids = list(itertools.chain(*selection.values()))
    background = embed_utterances(system.extractor, dataset, utterance_ids)
    scorer = system.scorer.adapt_to_background(background.stack_vectors(), background.speaker_ids)
    return NeuralSystem(system.extractor, scorer)


def _evaluate_matrix(scores: Array, model_ids: Array, test_ids: Array, directory: Path) -> Results:
    model_rows = dict(zip(model_ids, scores))
    test_indices = {key: index for index, key in enumerate(test_ids)}
    trials = map(str.split, (directory / "trials").read_text().splitlines())
    lines = [f"{model} {test} {model_rows[model][test_indices[test]]}" for model, test, _ in trials]
    write_lines(directory / "neural.scores", lines)
    return evaluate_scores(directory / "trials", directory / "neural.scores")


if __name__ == "__main__":
    run(compare_with_peer)
