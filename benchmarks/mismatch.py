"""EERs on the mismatch grid: speech in conditions, and from corpora, that training lacked."""

import logging
import math
from pathlib import Path
from statistics import mean
from typing import Annotated

import numpy as np
import soundfile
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
from benchmarks.steps import enroll_speakers, measure_eer, train_model
from svkit.cli import run
from svkit.config import AudioOptions
from svkit.data.audio_segments import Waveform, decode_segments, locate_audio_segments
from svkit.data.data_dir import DataDir
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.file_discovery import build_data_dir_from_files
from svkit.io.text import write_lines

TRAINING_PROTOCOLS = ("an4", "speechocean762")

_SAMPLE_RATE = 16_000
_MAX_TEST_COUNT = 700


def write_condition(protocol_directory: Path, condition: str) -> Path:
    """Write enroll/, and a sample of test/ in `condition` with its trials, all at 16 kHz."""
    directory = create_empty_directory(protocol_directory / condition)
    _write_audio(read_data_dir(protocol_directory / "enroll"), "unchanged", directory / "enroll")
    test = read_data_dir(protocol_directory / "test")
    stride = math.ceil(len(test.utt2spk) / _MAX_TEST_COUNT)
    test = test.select_utterances(list(test.utt2spk)[::stride])
    _write_audio(test, condition, directory / "test")
    trials = (protocol_directory / "trials").read_text().splitlines()
    write_lines(directory / "trials", [line for line in trials if line.split()[1] in test.utt2spk])
    return directory


def _write_audio(data_dir: DataDir, condition: str, output_directory: Path) -> None:
    output_directory.mkdir()
    files = {}
    segments = locate_audio_segments(data_dir, AudioOptions())
    for segment, waveform in decode_segments(list(segments.values())):
        assert isinstance(waveform, Waveform), waveform
        utterance_id = segment.utterance_id
        samples = soxr.resample(waveform.samples, waveform.sample_rate, _SAMPLE_RATE)
        samples = apply_condition(condition, samples, _SAMPLE_RATE, utterance_id)
        path = output_directory / f"{utterance_id}.wav"
        soundfile.write(path, np.rint(samples).clip(-32768, 32767).astype(np.int16), _SAMPLE_RATE)
        files[utterance_id] = str(path), data_dir.utt2spk[utterance_id]
    build_data_dir_from_files(output_directory, files).write_tables(output_directory)


def measure_mismatch(
    audio_root: AudioRootArgument,
    /,
    *,
    systems: Annotated[tuple[str, ...], Parameter(name="--system")] = ("default", "accurate"),
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Print the EER with each condition on the test alone, and on the other corpora.

    Args:
        systems: The systems to run.
    """
    logging.getLogger("svkit").setLevel(logging.ERROR)
    protocols = {
        name: build_protocol(name, audio_root, work_directory) for name in DEVELOPMENT_PROTOCOLS
    }
    unchanged = {name: write_condition(path, "unchanged") for name, path in protocols.items()}
    changes = [condition for condition in CONDITIONS if condition != "unchanged"]
    columns = {}
    for name in TRAINING_PROTOCOLS:
        changed = {condition: write_condition(protocols[name], condition) for condition in changes}
        for system in systems:
            directory = create_empty_directory(work_directory / "mismatch" / name / system)
            model = train_model(protocols[name] / "background", system, directory)
            stores, eers = {}, {}
            for corpus, data in unchanged.items():
                stores[corpus] = enroll_speakers(model, data, directory / corpus)
                eers[f"{corpus}, unchanged"] = measure_eer(model, stores[corpus], data)
            for condition, data in changed.items():
                eers[condition] = measure_eer(model, stores[name], data)
            eers["Mean of the conditions"] = mean(eers[condition] for condition in changes)
            columns[f"`{system}` trained on {name}"] = eers
    titles = next(iter(columns.values()))
    rows = [[title, *(f"{eers[title]:.1f}" for eers in columns.values())] for title in titles]
    print_table(["EER %", *columns], rows)


if __name__ == "__main__":
    run(measure_mismatch)
