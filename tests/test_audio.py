"""Reading audio: encodings, channels, sample rates, segments, commands and corrupt files."""

import io
import json
import struct
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import (
    read_arrays,
    requires_program,
    run_command,
    run_failing_command,
    write_data_dir,
    write_lines,
)

from svkit.errors import InvalidAudioError
from svkit.io.audio import Recording, SegmentOutOfRangeError
from svkit.io.wav_scp import AudioSource


@pytest.fixture
def samples(voices_directory):
    samples, _ = soundfile.read(voices_directory / "s00/0.wav", dtype="float32")
    return samples


def encode_audio(samples, sample_rate=16000, *, format="WAV", subtype="FLOAT"):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, sample_rate, format=format, subtype=subtype)
    return buffer.getvalue()


def encode_pcm(samples, sample_rate=16000, *, format="WAV", subtype="PCM_16"):
    integer_samples = (samples * 32768).astype(np.int16)
    return encode_audio(integer_samples, sample_rate, format=format, subtype=subtype)


def write_recordings(content_by_id):
    """Write a data directory whose audio files have a space in their names."""
    paths = {recording_id: Path(f"{recording_id} file.wav") for recording_id in content_by_id}
    for recording_id, content in content_by_id.items():
        paths[recording_id].write_bytes(content)
    return write_data_dir("data", paths)


def write_segmented_recording(samples, segments):
    Path("r.wav").write_bytes(encode_pcm(samples))
    utt2spk = dict.fromkeys(segments, "speaker")
    return write_data_dir("data", {"r": "r.wav"}, segments=segments, utt2spk=utt2spk)


def compute_features(data_directory, *options):
    run_command("make_mfcc", *options, data_directory)
    return read_arrays(data_directory / "feats.scp")


def test_every_encoding_gives_the_same_features(samples):
    canonical = encode_pcm(samples)
    with_list = canonical[:36] + b"LIST" + struct.pack("<I", 5) + b"12345\0" + canonical[36:]
    content_by_id = {
        "canonical": canonical,
        "extensible": encode_pcm(samples, format="WAVEX"),
        "list_chunk": with_list[:4] + struct.pack("<I", len(with_list) - 8) + with_list[8:],
        "pcm24": encode_pcm(samples, subtype="PCM_24"),
        "float": encode_audio(samples),
        "flac": encode_pcm(samples, format="FLAC"),
        "sphere": encode_pcm(samples, format="NIST"),
        "identical_channels": encode_pcm(np.c_[samples, samples]),
    }
    for placeholder_size in (0, 0xFFFFFFFF, 0x7FFFF000):
        content = canonical[:40] + struct.pack("<I", placeholder_size) + canonical[44:]
        content_by_id[f"streamed{placeholder_size}"] = content
    features = compute_features(write_recordings(content_by_id))
    assert features.keys() == content_by_id.keys()
    for matrix in features.values():
        np.testing.assert_array_equal(matrix, features["canonical"])


@pytest.fixture
def expected_message_by_id(samples):
    """Write data/ with one valid recording and then ten unusable ones, whose errors it returns."""
    valid_content = encode_pcm(samples)
    cases = [
        ("empty", b"", "is empty"),
        ("truncated", valid_content[:9000], "is truncated"),
        ("truncated_flac", encode_pcm(samples, format="FLAC")[:9000], "truncated"),
        ("codec", b"\0\0\0\x20ftypM4A " + bytes(99), "M4A"),
        ("text", b"hello there" * 9, "is not audio"),
        ("short", encode_pcm(samples[:100]), "shorter than one frame"),
        ("zeros", encode_pcm(np.zeros_like(samples)), "silent"),
        ("stereo", encode_pcm(np.c_[samples, samples[::-1]]), "--channel"),
        ("nan", encode_audio(samples * np.nan), "NaN"),
        ("missing", b"", "No such file"),
    ]
    content_by_id = {recording_id: content for recording_id, content, _ in cases}
    write_recordings({"valid": valid_content, **content_by_id})
    Path("missing file.wav").unlink()
    return {recording_id: message for recording_id, _, message in cases}


def test_unusable_recordings_are_reported_together(expected_message_by_id):
    lines = run_failing_command("make_mfcc", "data").splitlines()
    for line_number, recording_id in enumerate(expected_message_by_id, start=2):
        location = f'wav.scp:{line_number}: error: "{recording_id}"'
        (line,) = [line for line in lines if location in line]
        _, _, cause = line.rpartition(".wav" if ".wav" in line else location)
        assert expected_message_by_id[recording_id] in cause
    assert not Path("data/feats.scp").exists()


def test_validation_counts_unusable_recordings(expected_message_by_id):
    message = run_failing_command("validate_data_dir", "data")
    assert f"{len(expected_message_by_id)} errors" in message


def test_skip_bad_excludes_and_lists_unusable_recordings(expected_message_by_id):
    assert list(compute_features(Path("data"), "--skip-bad")) == ["valid"]
    skipped_ids = {line.split()[0] for line in Path("data/skipped").read_text().splitlines()}
    assert skipped_ids == expected_message_by_id.keys()


def test_the_channel_option_selects_a_channel(samples):
    stereo_samples = np.c_[np.zeros_like(samples), samples]
    content_by_id = {"mono": encode_pcm(samples), "stereo": encode_pcm(stereo_samples)}
    features = compute_features(write_recordings(content_by_id), "--channel", 1)
    np.testing.assert_array_equal(features["mono"], features["stereo"])


@pytest.fixture
def mixed_rate_directory(samples):
    return write_recordings(
        {
            f"r{sample_rate}": encode_audio(soxr.resample(samples, 16000, sample_rate), sample_rate)
            for sample_rate in (8000, 48000)
        }
    )


def test_mixed_sample_rates_are_resampled_to_the_lowest(mixed_rate_directory):
    features = compute_features(mixed_rate_directory)
    metadata = json.loads((mixed_rate_directory / "feats.json").read_text())
    assert metadata["features"]["sample_frequency"] == 8000
    assert np.abs(features["r8000"] - features["r48000"]).mean() < 0.3


def test_upsampling_is_rejected(mixed_rate_directory):
    write_lines("conf", "features: {sample_frequency: 16000}")
    message = run_failing_command("make_mfcc", "--config", "conf", mixed_rate_directory)
    assert "8000 Hz, below the model's 16000 Hz" in message


def test_segments_select_their_time_range(samples):
    duration = len(samples) / 16000
    segments = {
        "exact": f"r 0 {duration}",
        "overshoot": f"r 0 {duration + 0.02}",
        "open_ended": "r 0 -1",
        "middle": "r 0.5 1.5",
    }
    features = compute_features(write_segmented_recording(samples, segments))
    np.testing.assert_array_equal(features["overshoot"], features["exact"])
    np.testing.assert_array_equal(features["open_ended"], features["exact"])
    np.testing.assert_allclose(features["middle"], features["exact"][50:148], atol=1e-3)


def test_a_segment_outside_its_recording_is_located_in_the_segments_table(samples):
    data_directory = write_segmented_recording(samples, {"a": "r 0 1", "b": "r 0 9"})
    message = run_failing_command("make_mfcc", data_directory)
    assert 'segments:2: error: "b": the segment from 0 s to 9 s is outside' in message


def test_error_types_distinguish_an_invalid_segment_from_invalid_audio():
    Path("a.wav").write_bytes(encode_audio(np.full(16000, np.nan)))
    with Recording(AudioSource("a.wav")) as recording:
        with pytest.raises(SegmentOutOfRangeError):
            recording.read_samples(start=2, end=3)
        with pytest.raises(InvalidAudioError) as raised:
            recording.read_samples(start=0, end=1)
    assert raised.type is InvalidAudioError


@requires_program("sox")
def test_decoder_commands_run_without_allow_commands(samples):
    Path("a.wav").write_bytes(encode_pcm(samples))
    Path("a.flac").write_bytes(encode_pcm(samples, format="FLAC"))
    wav_scp = {
        "direct": "a.wav",
        "flac": "flac -c -d -s a.flac |",
        "sox": "sox a.flac -t wav -b 16 - |",
    }
    features = compute_features(write_data_dir("data", wav_scp))
    np.testing.assert_array_equal(features["flac"], features["direct"])
    np.testing.assert_array_equal(features["sox"], features["direct"])


@pytest.mark.parametrize(
    "command",
    [
        "touch executed; cat a.wav",
        "sox a.wav -t wav - ; touch executed",
        "sox a.wav executed.wav",
        "sox $(touch executed) -t wav -",
    ],
)
def test_other_commands_are_reported_and_not_run(command):
    message = run_failing_command("make_mfcc", write_data_dir("data", {"a": f"{command} |"}))
    assert command in message
    assert "--allow-commands" in message
    assert not list(Path().glob("executed*"))


def test_allow_commands_runs_any_command(samples):
    Path("a.wav").write_bytes(encode_pcm(samples))
    data_directory = write_data_dir("data", {"direct": "a.wav", "command": "cat a.wav |"})
    features = compute_features(data_directory, "--allow-commands")
    np.testing.assert_array_equal(features["command"], features["direct"])


def test_a_failing_command_is_reported_with_its_status(samples):
    Path("a.wav").write_bytes(encode_pcm(samples))
    data_directory = write_data_dir("data", {"a": "cat a.wav; exit 3 |"})
    message = run_failing_command("make_mfcc", "--allow-commands", data_directory)
    assert "failed with status 3" in message


def test_an_overlong_utterance_is_rejected_by_its_header(samples):
    sample_rate = 4000
    data_size = 5 * 3600 * sample_rate * 2
    with Path("long.wav").open("wb") as file:
        file.write(encode_pcm(samples, sample_rate)[:40] + struct.pack("<I", data_size))
        file.truncate(44 + data_size)
    data_directory = write_data_dir("data", {"a": "long.wav"})
    assert "limit of 4 hours" in run_failing_command("make_mfcc", data_directory)


def test_lpc_cepstra_with_deltas_have_33_dimensions(small_data_directory):
    config_lines = [
        "features: {kind: lpcc, num_ceps: 17}",
        "pipeline: {delta_order: 1, drop_energy: true}",
    ]
    write_lines("conf", config_lines)
    run_command("make_mfcc", "--config", "conf", small_data_directory)
    run_command("prepare_feats", "--config", "conf", small_data_directory, "output")
    assert {matrix.shape[1] for matrix in read_arrays("output/feats.scp").values()} == {33}


def test_the_vad_can_be_recomputed_from_stored_features(small_data_directory):
    run_command("make_mfcc", small_data_directory)
    default_vad = read_arrays(small_data_directory / "vad.scp")
    write_lines("conf", "vad: {energy_threshold: 11}")
    run_command("compute_vad_decision", "--config", "conf", small_data_directory)
    strict_vad = read_arrays(small_data_directory / "vad.scp")
    assert len(strict_vad) == 6
    for utterance_id, is_voiced in strict_vad.items():
        assert 0 < is_voiced.sum() < default_vad[utterance_id].sum()
