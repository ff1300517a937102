"""Importing, splitting and augmenting data directories, and extracting their features."""

from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import read_arrays, run_command, run_failing_command, write_data_dir, write_lines
from hypothesis import given, strategies

from svkit.data.splitting import find_connected_speakers
from svkit.io.tables import read_table
from svkit.io.wav_scp import AudioSource


def write_resampled_copy(source_path, output_path, sample_rate):
    samples, source_sample_rate = soundfile.read(source_path)
    resampled = soxr.resample(samples, source_sample_rate, sample_rate)
    soundfile.write(output_path, resampled, sample_rate)
    return output_path


def search_speaker_groups(speakers_by_session):
    """Return the connected groups by a plain breadth-first search."""
    unvisited_ids = set().union(*speakers_by_session)
    groups = []
    while unvisited_ids:
        group = [min(unvisited_ids)]
        unvisited_ids.remove(group[0])
        for speaker_id in group:
            neighbor_ids = set().union(*(ids for ids in speakers_by_session if speaker_id in ids))
            group += sorted(neighbor_ids & unvisited_ids)
            unvisited_ids -= neighbor_ids
        groups.append(group)
    return groups


@given(
    strategies.lists(
        strategies.sets(strategies.sampled_from("abcdefghijkl"), min_size=1, max_size=3), min_size=1
    )
)
def test_connected_speakers_are_in_breadth_first_order(speakers_by_session):
    sessions = [
        [f"{speaker_id}-{index}" for speaker_id in speaker_ids]
        for index, speaker_ids in enumerate(speakers_by_session)
    ]
    utt2spk = {key: key.partition("-")[0] for session in sessions for key in session}
    assert find_connected_speakers(sessions, utt2spk) == search_speaker_groups(speakers_by_session)


def test_a_split_shares_no_recording_and_no_background_speaker(voices_directory):
    files = {
        f"s{speaker:02d}-{index}": voices_directory / f"s{speaker:02d}/{index}.wav"
        for speaker in range(12)
        for index in range(4)
    }
    segments = {
        f"{recording_id}-{start}": f"{recording_id} {start} {start + 1}"
        for recording_id in files
        for start in (0, 1)
    }
    utt2spk = {key: key.partition("-")[0] for key in segments}
    write_data_dir("corpus", files, segments=segments, utt2spk=utt2spk)
    run_command("import_data", "copies", "corpus=corpus")
    run_command("split_data", "copies/corpus", "split")

    partitions = [Path("split", name) for name in ("background", "enroll", "test")]
    recording_ids = [key for path in partitions for key in read_table(path / "wav.scp")]
    assert sorted(recording_ids) == sorted(files)
    background_ids, enrolled_ids, test_ids = (
        set(read_table(path / "spk2utt")) for path in partitions
    )
    assert enrolled_ids == test_ids
    assert len(background_ids) == 6
    assert background_ids.isdisjoint(test_ids)


def test_import_lists_the_unusable_audio_of_all_directories_once(voices_directory):
    for name in ("first", "second"):
        write_data_dir(name, {"a-0": voices_directory / "s00/0.wav", "a-1": f"{name}-missing.wav"})
    message = run_failing_command("import_data", "copies", "a=first", "b=second", "c=second")
    assert message.count("first/wav.scp:2") == 1
    assert message.count("second/wav.scp:2") == 1
    assert message.count("--skip-bad") == 1


def test_an_unusable_segment_is_located_in_segments_and_a_recording_in_wav_scp(voices_directory):
    files = {"present": voices_directory / "s00/0.wav", "missing": "missing.wav"}
    segments = {
        "a-0": "present 0 1",
        "a-1": "present 60 61",
        "a-2": "present 0 0.01",
        "a-3": "missing 0 1",
    }
    write_data_dir("data", files, segments=segments, utt2spk=dict.fromkeys(segments, "a"))
    message = run_failing_command("validate_data_dir", "data")
    for expected_location in ("segments:2", "segments:3", "wav.scp:2"):
        assert expected_location in message


@pytest.mark.parametrize("sample_rate", [8000, 16000])
@pytest.mark.parametrize(
    "arguments", [["make_mfcc", "data"], ["augment_data_dir", "data", "output"]]
)
def test_a_step_opens_each_audio_file_once(voices_directory, monkeypatch, arguments, sample_rate):
    files = {
        f"s00-{index}": write_resampled_copy(
            voices_directory / f"s00/{index}.wav", f"{index}.wav", sample_rate
        )
        for index in range(2)
    }
    write_data_dir("data", files)
    opened_names = []
    open_source = AudioSource.open

    def record_and_open(source):
        opened_names.append(Path(source.path).name)
        return open_source(source)

    monkeypatch.setattr(AudioSource, "open", record_and_open)
    run_command(*arguments)
    assert opened_names == ["0.wav", "1.wav"]


def test_features_of_mixed_sample_rates_use_the_lowest(voices_directory):
    source_path = voices_directory / "s00/0.wav"
    files = {
        f"s00-{index}": write_resampled_copy(source_path, f"{index}.wav", sample_rate)
        for index, sample_rate in enumerate([16000, 8000, 44100])
    }
    write_lines("narrowband.yaml", ["features: {sample_frequency: 8000}"])
    run_command("make_mfcc", write_data_dir("automatic", files))
    run_command("make_mfcc", "--config", "narrowband.yaml", write_data_dir("configured", files))
    np.testing.assert_equal(read_arrays("automatic/feats.scp"), read_arrays("configured/feats.scp"))


def test_augmentation_names_each_copy_and_its_original(voices_directory):
    write_data_dir("data", {"s00-0": voices_directory / "s00/0.wav"})
    run_command("augment_data_dir", "--speed", 0.9, "--effect", "noise", "data", "output")
    utt2spk = read_table(Path("output/utt2spk"))
    assert utt2spk == {"s00-0": "s00", "s00-0-noise": "s00", "sp0.9-s00-0": "sp0.9-s00"}
    assert read_table(Path("output/utt2uniq")) == dict.fromkeys(utt2spk, "s00-0")
