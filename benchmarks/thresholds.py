"""The verifier's FA and FR on the mismatch grid, with enrollment and test in one condition."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Annotated, NamedTuple

import numpy as np
import soxr
from cyclopts import Parameter

from benchmarks.conditions import CONDITIONS, apply_condition
from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    AudioRootArgument,
    WorkOption,
    create_empty_directory,
    print_table,
)
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from benchmarks.threshold_trials import (
    SAMPLE_RATE,
    ErrorRates,
    Recording,
    ScoredCell,
    enroll_speakers,
    score_cell,
)
from svkit.cli import run
from svkit.config import AudioOptions
from svkit.data.audio_segments import Waveform, decode_segments, locate_audio_segments
from svkit.data.data_dir import DataDir
from svkit.data.data_dir_reading import read_data_dir
from svkit.models.decision_rule import DecisionRule
from svkit.systems.serialization import load_model
from svkit.systems.trained_model import TrainedModel
from svkit.verifier.training import train

TRAINING_PROTOCOLS = ("an4", "speechocean762")
_MAX_TEST_COUNT = 500
_UNCHANGED = "unchanged"


class Corpus(NamedTuple):
    enrollments: list[Recording]
    tests: list[Recording]
    sex_by_speaker: dict[str, str]


class CellResult(NamedTuple):
    """The fields are the columns of the table."""

    fixed: ErrorRates
    one: ErrorRates
    nine_unchanged: ErrorRates
    three: ErrorRates
    ten: ErrorRates
    everyone: ErrorRates
    oracle: ErrorRates
    identify: ErrorRates


_COLUMN_TITLES = (
    "Trained threshold",
    "1 enrolled",
    "1, and 9 unchanged",
    "3 enrolled",
    "10 enrolled",
    "All enrolled",
    "Own 1 % threshold",
    "`identify`",
)

type Results = dict[tuple[str, str], CellResult]  # By corpus and condition.


def read_corpus(protocol_directory: Path) -> Corpus:
    """Read a protocol's enrollments, and an even sample of its tests."""
    enrollment_data = read_data_dir(protocol_directory / "enroll")
    test_data = read_data_dir(protocol_directory / "test")
    stride = math.ceil(len(test_data.utt2spk) / _MAX_TEST_COUNT)
    test_data = test_data.select_utterances(list(test_data.utt2spk)[::stride])
    sex_by_speaker = dict(enrollment_data.tables.get("spk2gender", {}))
    return Corpus(_read_recordings(enrollment_data), _read_recordings(test_data), sex_by_speaker)


def iter_scored_cells(
    models: Sequence[TrainedModel], corpus: Corpus, conditions: Sequence[str]
) -> Iterator[tuple[str, list[ScoredCell]]]:
    """Yield each condition with each model's cell. The audio is converted once for all models."""
    unchanged_speakers = [enroll_speakers(model, corpus.enrollments) for model in models]
    for condition in conditions:
        enrollments = _convert_recordings(corpus.enrollments, condition)
        tests = _convert_recordings(corpus.tests, condition)
        cells = []
        for model, unchanged in zip(models, unchanged_speakers):
            speakers = unchanged if condition == _UNCHANGED else enroll_speakers(model, enrollments)
            cells.append(score_cell(model, speakers, unchanged, tests, corpus.sex_by_speaker))
        yield condition, cells


def measure_cell(cell: ScoredCell, rule: DecisionRule) -> CellResult:
    return CellResult(
        fixed=cell.measure_fixed_threshold(rule.trained_threshold),
        one=cell.measure_verification(rule, 1),
        nine_unchanged=cell.measure_verification(rule, 1, unchanged_count=9),
        three=cell.measure_verification(rule, 3),
        ten=cell.measure_verification(rule, 10),
        everyone=cell.measure_verification(rule, None),
        oracle=cell.measure_oracle(rule.fa),
        identify=cell.measure_identification(rule),
    )


def print_results(title: str, results: Results, own_corpus: str) -> None:
    """Print every cell, and then the worst figures against their limits."""
    rows = [
        [", ".join(key), *(f"{rates.fa:.1f} / {rates.fr:.0f}" for rates in result)]
        for key, result in results.items()
    ]
    print_table([f"{title}: FA / FR %", *_COLUMN_TITLES], rows)
    cells, matched = results.values(), results[own_corpus, _UNCHANGED]
    checks = [
        ("FA with 3, 10 or all", 3, max(r.fa for c in cells for r in (c.three, c.ten, c.everyone))),
        ("FA without references", 5, max(r.fa for c in cells for r in (c.one, c.nine_unchanged))),
        (
            "FR with all, above the own threshold's",
            15,
            max(c.everyone.fr - c.oracle.fr for c in cells),
        ),
        ("Unenrolled speakers named", 5, max(c.identify.fa for c in cells)),
        (f"FR on {own_corpus} with 10", 15, matched.ten.fr),
        (f"FR on {own_corpus} with 1", 35, matched.one.fr),
    ]
    prefixed = [
        result for (_, condition), result in results.items() if condition.endswith("-first")
    ]
    if prefixed:
        change = np.abs(np.array(prefixed) - np.array(matched))[:, 1:6].max()
        checks.append(("Change of FA or FR by a tone or noise first", 2, change))
    rows = [
        [name, f"{value:.1f}", str(limit), "yes" if value <= limit else "NO"]
        for name, limit, value in checks
    ]
    print_table([title, "Worst, %", "Limit", "Met"], rows)


def measure_thresholds(
    audio_root: AudioRootArgument,
    /,
    *,
    systems: Annotated[tuple[str, ...], Parameter(name="--system")] = ("default", "accurate"),
    verifier: Path | None = None,
    protocols: Annotated[tuple[str, ...], Parameter(name="--protocol")] = TRAINING_PROTOCOLS,
    corpora: Annotated[tuple[str, ...], Parameter(name="--corpus")] = DEVELOPMENT_PROTOCOLS,
    conditions: Annotated[tuple[str, ...], Parameter(name="--condition")] = tuple(CONDITIONS),
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Train for 1 % FA, and print the error rates of the verifier's rule in every cell.

    Args:
        systems: The systems to train.
        verifier: Measure this verifier directory instead of training.
        protocols: The protocols to train on, whose other speakers are tested in every condition.
        corpora: The protocols that are also tested unchanged.
        conditions: The conditions.
    """
    logging.getLogger("svkit").setLevel(logging.ERROR)
    directory = create_empty_directory(work_directory / "thresholds")
    for protocol in protocols:
        if verifier:
            model_directories = {f"{verifier}, on {protocol}": verifier}
        else:
            background = build_protocol(protocol, audio_root, work_directory) / "background"
            model_directories = {
                f"`{system}` trained on {protocol}": train(
                    background, directory / protocol / system, system=system
                ).directory
                for system in systems
            }
        models = [load_model(path) for path in model_directories.values()]
        results: list[Results] = [{} for _ in models]
        for name in dict.fromkeys([protocol, *corpora]):
            corpus = read_corpus(build_protocol(name, audio_root, work_directory))
            changes = conditions if name == protocol else ()
            used_conditions = list(dict.fromkeys([_UNCHANGED, *changes]))
            for condition, cells in iter_scored_cells(models, corpus, used_conditions):
                for model, cell, model_results in zip(models, cells, results):
                    rule = model.create_decision_rule()
                    model_results[name, condition] = measure_cell(cell, rule)
        for title, model_results in zip(model_directories, results):
            print_results(title, model_results, protocol)


def _read_recordings(data_dir: DataDir) -> list[Recording]:
    recordings = []
    segments = locate_audio_segments(data_dir, AudioOptions())
    for segment, waveform in decode_segments(list(segments.values())):
        assert isinstance(waveform, Waveform), waveform
        samples = np.rint(soxr.resample(waveform.samples, waveform.sample_rate, SAMPLE_RATE))
        utterance_id = segment.utterance_id
        recordings.append(Recording(utterance_id, data_dir.utt2spk[utterance_id], samples))
    return recordings


def _convert_recordings(recordings: Sequence[Recording], condition: str) -> list[Recording]:
    return [
        r._replace(samples=apply_condition(condition, r.samples, SAMPLE_RATE, r.utterance_id))
        for r in recordings
    ]


if __name__ == "__main__":
    run(measure_thresholds)
