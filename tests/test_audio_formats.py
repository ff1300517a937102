"""Containers and codecs: durations, truncation, channels, in-memory audio and file discovery."""

import io
import struct
import subprocess
from pathlib import Path

import av
import numpy as np
import pytest
import soundfile
from helpers import (
    call_command,
    requires_program,
    run_command,
    run_failing_command,
    write_data_dir,
    write_lines,
)

from svkit.data.audio_input import read_waveform
from svkit.errors import InvalidAudioError
from svkit.io.audio import Recording
from svkit.io.tables import read_table
from svkit.io.wav_scp import parse_audio_source

SECONDS = 3
RATE = 16000
# (container, codec, sample rate, container options)
FORMATS = {
    "wav": ("wav", "pcm_s16le", RATE, {}),
    "rf64": ("wav", "pcm_s16le", RATE, {"rf64": "always"}),
    "w64": ("w64", "pcm_s16le", RATE, {}),
    "adpcm": ("wav", "adpcm_ms", RATE, {}),
    "aiff": ("aiff", "pcm_s16be", RATE, {}),
    "au": ("au", "pcm_mulaw", RATE, {}),
    "caf": ("caf", "pcm_s16le", RATE, {}),
    "flac": ("flac", "flac", RATE, {}),
    "mp3": ("mp3", "libmp3lame", RATE, {}),
    "aac": ("adts", "aac", RATE, {}),
    "m4a": ("ipod", "aac", RATE, {}),
    "alac": ("ipod", "alac", RATE, {}),
    "fragmented": ("mp4", "aac", RATE, {"movflags": "empty_moov", "frag_duration": "700000"}),
    "opus": ("ogg", "libopus", RATE, {"page_duration": "200000"}),
    "webm": ("webm", "libopus", 48000, {}),
    "mka": ("matroska", "libmp3lame", RATE, {}),
    "wma": ("asf", "wmav2", RATE, {}),
    "avi": ("avi", "libmp3lame", RATE, {}),
}


def generate_signal(sample_rate=RATE, seed=0):
    """Return int16 noise after a silent start, so that a variable bit rate varies."""
    samples = np.random.default_rng(seed).normal(0, 2000, SECONDS * sample_rate)
    samples = np.convolve(samples, np.hanning(15) / 4, "same")
    samples[: sample_rate // 2] = 0
    return samples.astype(np.int16)


class Pipe:
    """An output that cannot seek, so that an encoder cannot complete its header."""

    def __init__(self, buffer):
        self.write = buffer.write


def encode(container_name, codec, sample_rate, options, *, is_piped=False, video_seconds=0):
    buffer = io.BytesIO()
    output = Pipe(buffer) if is_piped else buffer
    with av.open(output, "w", format=container_name, container_options=options) as container:
        stream = container.add_stream(codec, rate=sample_rate, layout="mono")
        stream.codec_context.bit_rate = 32000
        if codec == "libmp3lame":
            stream.codec_context.options = {"abr": "1"}
        if video_seconds:
            video = container.add_stream("mpeg4", rate=5, width=16, height=16)
            image = np.zeros((16, 16, 3), np.uint8)
            for _ in range(5 * video_seconds):
                container.mux(video.encode(av.VideoFrame.from_ndarray(image)))
            container.mux(video.encode(None))
        frame = av.AudioFrame.from_ndarray(generate_signal(sample_rate)[None], layout="mono")
        frame.sample_rate, frame.pts = sample_rate, 0
        container.mux(stream.encode(frame) + stream.encode(None))
    return buffer.getvalue()


def encode_with_soundfile(samples, format="WAV", subtype=None):
    buffer = io.BytesIO()
    soundfile.write(buffer, samples, RATE, format=format, subtype=subtype)
    return buffer.getvalue()


@pytest.fixture(scope="module")
def content_by_format():
    return {name: encode(*arguments) for name, arguments in FORMATS.items()} | {
        "sphere": encode_with_soundfile(generate_signal(), "NIST"),
        "gsm": encode_with_soundfile(generate_signal(), "WAV", "GSM610"),
        "vorbis": encode_with_soundfile(generate_signal(), "OGG"),
        "video": encode("matroska", "aac", RATE, {}, video_seconds=2 * SECONDS),
    }


every_format = pytest.mark.parametrize("name", [*FORMATS, "sphere", "gsm", "vorbis", "video"])


def read_seconds(content):
    return read_waveform(content, None).seconds


@every_format
def test_every_format_is_decoded_to_its_end_whatever_its_extension(content_by_format, name):
    Path("a.ul").write_bytes(content_by_format[name])
    assert read_seconds("a.ul") == pytest.approx(SECONDS, abs=0.13)


@requires_program("ffmpeg")
def test_durations_agree_with_ffmpeg(content_by_format):
    input_arguments, output_arguments = [], []
    for index, (name, content) in enumerate(content_by_format.items()):
        Path(name).write_bytes(content)
        input_arguments += ["-i", name]
        output_arguments += ["-map", f"{index}:a", "-ar", "8000", "-f", "u8", f"{name}.raw"]
    subprocess.run(["ffmpeg", "-v", "error", *input_arguments, *output_arguments], check=True)
    for name in content_by_format:
        expected_seconds = Path(f"{name}.raw").stat().st_size / 8000
        assert read_seconds(name) == pytest.approx(expected_seconds, abs=0.1), name


@every_format
def test_half_a_file_has_no_duration(content_by_format, name):
    content = content_by_format[name]
    Path("a").write_bytes(content[: len(content) // 2])
    assert "truncated" in run_failing_command("get_utt2dur", write_data_dir("data", {"a": "a"}))


@pytest.mark.parametrize("name", ["wav", "rf64", "au", "caf", "flac", "mp3", "webm", "mka", "avi"])
def test_a_file_written_to_a_pipe_is_read_in_full(name):
    assert read_seconds(encode(*FORMATS[name], is_piped=True)) == pytest.approx(SECONDS, abs=0.13)


@pytest.mark.parametrize("name", ["mp3", "vorbis", "aac"])
def test_concatenated_files_are_read_in_full(content_by_format, name):
    second_content = content_by_format[name]
    if name == "vorbis":  # A chained stream needs another serial number.
        second_content = encode_with_soundfile(generate_signal(seed=1), "OGG")
    seconds = read_seconds(content_by_format[name] + second_content)
    assert seconds == pytest.approx(2 * SECONDS, abs=0.25)


def test_concatenated_sample_rates_are_resampled_to_the_lowest(content_by_format):
    waveform = read_waveform(encode("mp3", "libmp3lame", 32000, {}) + content_by_format["mp3"], 0)
    assert waveform.sample_rate == RATE
    assert waveform.seconds == pytest.approx(2 * SECONDS, abs=0.25)


@pytest.mark.parametrize("name", ["wav", "flac"])
def test_concatenated_lossless_files_are_rejected(content_by_format, name):
    with pytest.raises(InvalidAudioError, match="concatenated"):
        read_seconds(content_by_format[name] * 2)


def test_opus_keeps_the_sample_rate_of_its_input(content_by_format):
    assert read_waveform(content_by_format["opus"], None).sample_rate == RATE


@pytest.mark.parametrize("declared_size", [0, 2000, 32000])
def test_samples_after_the_declared_end_are_read(declared_size):
    content = bytearray(encode_with_soundfile(generate_signal()))
    content[4:8] = struct.pack("<I", declared_size + 36)
    content[40:44] = struct.pack("<I", declared_size)
    np.testing.assert_array_equal(read_waveform(content, None).samples, generate_signal())


@pytest.mark.parametrize(
    "suffix", [b"id3 " + struct.pack("<I", 9000) + b"x" * 9000, b"ID3" + b"x" * 9000, bytes(9000)]
)
def test_metadata_after_the_samples_is_not_audio(suffix):
    content = encode_with_soundfile(generate_signal()) + suffix
    np.testing.assert_array_equal(read_waveform(content, None).samples, generate_signal())


def test_a_playlist_does_not_open_other_files(content_by_format):
    Path("a.mp3").write_bytes(content_by_format["mp3"])
    with pytest.raises(InvalidAudioError):
        read_seconds(write_lines("list", ["ffconcat version 1.0", "file a.mp3"]))


@pytest.mark.parametrize(
    ("gain", "noise_level"), [(1, 0.5), (0.8, 60), (-1, 0.5), (0, 0), (0, 0.5)]
)
def test_one_signal_on_two_channels_is_mono(gain, noise_level):
    signal = generate_signal()
    noise = np.random.default_rng(1).normal(0, noise_level, len(signal))
    stereo = np.c_[np.rint(0.999 * gain * signal + noise).astype(np.int16), signal]
    np.testing.assert_array_equal(read_waveform((stereo, RATE), None).samples, signal)


def test_a_quiet_second_signal_needs_a_channel():
    stereo = np.c_[generate_signal(), generate_signal(seed=1) // 50]
    with pytest.raises(InvalidAudioError, match="--channel mix"):
        read_waveform((stereo, RATE), None)


def test_mix_is_the_mean_of_the_channels():
    stereo = np.c_[generate_signal(), generate_signal(seed=1)]
    np.testing.assert_array_equal(read_waveform((stereo, RATE), "mix").samples, stereo.mean(1))
    Path("a.wav").write_bytes(encode_with_soundfile(stereo))
    run_command("make_mfcc", "--channel", "mix", write_data_dir("data", {"a": "a.wav"}))


@pytest.mark.parametrize("command", ["make_mfcc", "get_utt2dur", "validate_data_dir"])
def test_a_segment_cannot_name_channel_1_of_a_mono_file(content_by_format, command):
    Path("r.wav").write_bytes(content_by_format["wav"])
    write_data_dir("data", {"r": "r.wav"}, segments={"a": "r 0 1 1"}, utt2spk={"a": "s"})
    message = run_failing_command(command, "data")
    assert "segments:1" in message
    assert "no channel 1" in message


def test_every_in_memory_form_gives_the_same_samples():
    signal = generate_signal()
    content = encode_with_soundfile(signal, "FLAC")
    consumed_file = io.BytesIO(content)
    consumed_file.read()
    for audio in [content, consumed_file, (signal[None], RATE), (np.stack([signal] * 2), RATE)]:
        np.testing.assert_array_equal(read_waveform(audio, None).samples, signal)


def test_the_verifier_reads_standard_input(system_directory, voices_directory, monkeypatch):
    path = voices_directory / "s10/0.wav"
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    run_command("svkit", "enroll", system_directory, "ann", "-")
    monkeypatch.setattr("sys.stdin", io.TextIOWrapper(io.BytesIO(path.read_bytes())))
    expected_result = call_command("svkit", "verify", system_directory, "ann", path)
    assert "score" in expected_result.stdout
    assert call_command("svkit", "verify", system_directory, "ann", "-") == expected_result


@requires_program("sox")
@pytest.mark.parametrize(
    "command", ["sox -t wav a -r 8k -t wav - |", "cat a | sox - -r 8k -t au - |"]
)
def test_the_dither_of_sox_is_repeatable(content_by_format, command):
    Path("a").write_bytes(content_by_format["wav"])
    source = parse_audio_source(command, str(Path.cwd()), allow_commands=True)
    with Recording(source) as first_run, Recording(source) as second_run:
        np.testing.assert_array_equal(first_run.read_samples(), second_run.read_samples())


def test_a_decoder_runs_from_its_own_path_only_with_allow_commands(content_by_format):
    Path("a.sph").write_bytes(content_by_format["wav"])
    write_lines("tools/sph2pipe", ["#!/bin/sh", "touch executed", 'cat "$3"']).chmod(0o755)
    value = "tools/sph2pipe -f wav a.sph |"
    assert parse_audio_source(value, str(Path.cwd()), allow_commands=False).command[0] == "sph2pipe"
    run_command("get_utt2dur", "--allow-commands", write_data_dir("data", {"a": value}))
    assert Path("executed").exists()


def write_files(content_by_path):
    for path, content in content_by_path.items():
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        Path(path).write_bytes(content)


def test_discovery_finds_audio_with_any_extension(content_by_format):
    paths = {"in/ann/1.wav": "wav", "in/bob/1.M4A": "m4a", "in/cy/1.dat": "mp3", "in/di/1": "flac"}
    write_files({path: content_by_format[name] for path, name in paths.items()})
    run_command("make_data_dir", "in", "data")
    assert list(read_table(Path("data/utt2spk"))) == ["ann-1", "bob-1", "cy-1", "di-1"]


def test_discovery_names_every_file_that_it_leaves_out(content_by_format):
    skipped_paths = ["ann/notes.txt", "ann/.hidden.wav", "top.wav"]
    write_files({f"in/{path}": b"text" for path in skipped_paths})
    write_files({"in/ann/1.wav": content_by_format["wav"]})
    warnings = run_command("make_data_dir", "in", "data").stderr
    assert warnings.count("left out 1") == len(skipped_paths)
    assert all(path in warnings for path in skipped_paths)


def test_speakers_with_the_same_id_are_both_named(content_by_format):
    write_files(dict.fromkeys(["in/Ann Lee/a.wav", "in/Ann_Lee/b.wav"], content_by_format["wav"]))
    assert '"Ann Lee" and "Ann_Lee"' in run_failing_command("make_data_dir", "in", "data")
