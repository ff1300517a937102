"""FA and FR after `svkit init` alone, with each corpus left out of the shipped parameters."""

from collections.abc import Iterator

from benchmarks.conditions import CONDITIONS
from benchmarks.harness import DEFAULT_WORK_DIRECTORY, AudioRootArgument, WorkOption
from benchmarks.neural_cache import open_cached_extractor
from benchmarks.neural_parameters import fit_held_out_parameters, select_evenly, select_speakers
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from benchmarks.threshold_trials import ScoredCell
from benchmarks.thresholds import (
    TRAINING_PROTOCOLS,
    Corpus,
    iter_scored_cells,
    measure_cell,
    print_results,
    read_corpus,
)
from svkit.cli import run
from svkit.cli.options import ExtractorOption
from svkit.config import DEFAULT_EXTRACTOR
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.pretrained_model import create_pretrained_model

_MAX_CHANGED_TEST_COUNT = 250


def measure_decisions(
    audio_root: AudioRootArgument,
    /,
    *,
    extractor_name: ExtractorOption = None,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Print the error rates of the verifier's rule on the four protocols and the mismatch grid."""
    extractor = open_cached_extractor(extractor_name or DEFAULT_EXTRACTOR, work_directory)
    directories = [build_protocol(n, audio_root, work_directory) for n in DEVELOPMENT_PROTOCOLS]
    results = {}
    for directory, shipped in zip(directories, fit_held_out_parameters(extractor, directories)):
        model, name = create_pretrained_model(extractor, shipped), directory.name
        for condition, cell in iter_corpus_cells(model, name, read_corpus(directory)):
            results[name, condition] = measure_cell(cell, model.create_decision_rule())
    print_results("`svkit init`", results, TRAINING_PROTOCOLS[0])


def iter_corpus_cells(
    model: TrainedModel, protocol_name: str, corpus: Corpus
) -> Iterator[tuple[str, ScoredCell]]:
    """Yield the unchanged cell and, for the grid's protocols, a sample in each other condition."""
    for condition, (cell,) in iter_scored_cells([model], corpus, ["unchanged"]):
        yield condition, cell
    if protocol_name not in TRAINING_PROTOCOLS:
        return
    speakers = select_speakers({recording.speaker for recording in corpus.enrollments})
    tests = [recording for recording in corpus.tests if recording.speaker in speakers]
    sample = corpus._replace(
        enrollments=[
            recording for recording in corpus.enrollments if recording.speaker in speakers
        ],
        tests=select_evenly(tests, _MAX_CHANGED_TEST_COUNT),
    )
    changes = [condition for condition in CONDITIONS if condition != "unchanged"]
    for condition, (cell,) in iter_scored_cells([model], sample, changes):
        yield condition, cell


if __name__ == "__main__":
    run(measure_decisions)
