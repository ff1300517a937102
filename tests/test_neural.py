"""The system `neural`, svkit init, svkit compare and extract_embeddings.py, on a tiny network."""

import json
import sys
from pathlib import Path
from unittest import mock

import msgspec
import numpy as np
import pytest
import soundfile
import soxr
from helpers import (
    call_command,
    read_arrays,
    read_score_map,
    requires_onnxruntime,
    requires_program,
    run_command,
    run_failing_command,
    run_shell,
    write_data_dir,
)
from tiny_network import TINY_DIMENSION, write_tiny_network

import svkit
from svkit.data.audio_input import create_utterance
from svkit.io.onnx_network import OnnxNetwork
from svkit.systems import shipped_parameters
from svkit.systems.extractors.pretrained import PretrainedExtractor
from svkit.systems.serialization import load_model

pytestmark = requires_onnxruntime


@pytest.fixture
def network_path():
    """A network for which svkit ships no parameters."""
    return write_tiny_network("tiny.onnx").absolute()


@pytest.fixture
def shipped_network_path(network_path, monkeypatch):
    """The same network, with the shipped parameters replaced by a copy that names it."""
    parameters = json.loads(shipped_parameters.SHIPPED_PARAMETERS_PATH.read_text())
    parameters["probe_embedding"] = PretrainedExtractor.from_file(
        network_path
    ).probe_embedding.tolist()
    parameters["condition_directions"] = np.eye(1, TINY_DIMENSION).tolist()
    parameters["threshold"] |= {"value": 0.0, "impostor_std": 1.0}
    parameters["condition_profile"]["mismatch_slope"] = 0.0  # Synthetic voices are unusual audio.
    parameters["calibration"] = {"weights": [100.0], "offset": -115.0}  # Its voices are all alike.
    parameters_path = Path("shipped.json").absolute()
    parameters_path.write_bytes(msgspec.json.encode(parameters))
    monkeypatch.setattr(shipped_parameters, "SHIPPED_PARAMETERS_PATH", parameters_path)
    return network_path


@pytest.fixture
def speech_samples(voices_directory):
    """About 2 s of a synthetic voice, at 16 kHz on the 16-bit scale."""
    return 32768 * soundfile.read(voices_directory / "s00/0.wav", dtype="float32")[0]


def embed_samples(network_path, samples):
    extractor = PretrainedExtractor.from_file(network_path)
    return extractor.extract_embedding(create_utterance(samples, extractor.input_spec, ""))


@requires_program("compute-fbank-feats")
@pytest.mark.parametrize(
    ("network_options", "window_type", "sample_scale"),
    [
        ({}, "povey", 1 / 32768),
        ({"names": ("feats", "embs")}, "hamming", 1),
        ({"names": ("a", "b"), "framework": "wespeaker", "normalize_samples": "0"}, "hamming", 1),
    ],
)
def test_features_match_kaldi(speech_samples, network_options, window_type, sample_scale):
    # Without noise, Kaldi's rounding error in weak bands exceeds the tolerance.
    noise = np.random.default_rng(0).normal(100, 300, len(speech_samples))
    samples = (speech_samples + noise).astype(np.int16)
    soundfile.write("a.wav", samples, 16000)
    write_data_dir("data", {"a": "a.wav"})
    options = f"--dither=0 --num-mel-bins=80 --window-type={window_type}"
    run_shell(f"compute-fbank-feats {options} scp:data/wav.scp ark,scp:$PWD/k.ark,k.scp", ".")
    # Kaldi reads only the 16-bit scale; another scale shifts the log energies above its floor.
    expected = np.maximum(read_arrays("k.scp")["a"] + 2 * np.log(sample_scale), np.log(2.0**-23))
    extractor = PretrainedExtractor.from_file(write_tiny_network("a.onnx", **network_options))
    features = extractor.compute_features(samples.astype(np.float32))
    np.testing.assert_allclose(features, expected, rtol=0, atol=1e-3)


def test_long_recording_is_embedded_in_bounded_windows(network_path, speech_samples):
    window = np.resize(speech_samples, 20 * 16000)
    expected = embed_samples(network_path, window)
    with mock.patch.object(
        OnnxNetwork, "compute_embedding", autospec=True, side_effect=OnnxNetwork.compute_embedding
    ) as compute_embedding:
        embedding = embed_samples(network_path, np.tile(window, 3))
    frame_counts = [len(call.args[1]) for call in compute_embedding.call_args_list]
    assert len(frame_counts) == 3
    assert max(frame_counts) <= 2000
    np.testing.assert_allclose(embedding.vector, expected.vector, atol=1e-5)
    assert embedding.weight == pytest.approx(3 * expected.weight, rel=0.01)


def test_tone_before_the_speech_does_not_reach_the_network(network_path, speech_samples):
    tone = 8000 * np.sin(2 * np.pi * np.arange(32000, dtype=np.float32) / 16)
    silence = np.zeros(16000, np.float32)
    expected = embed_samples(network_path, np.concatenate([silence, speech_samples]))
    embedding = embed_samples(network_path, np.concatenate([tone, silence, speech_samples]))
    np.testing.assert_allclose(embedding.vector, expected.vector, atol=1e-3)


def test_audio_shorter_than_a_frame_is_embedded(network_path, speech_samples):
    assert np.isfinite(embed_samples(network_path, speech_samples[8000:8300]).vector).all()


def test_initialized_verifier_is_self_contained(shipped_network_path, voices_directory):
    run_command("svkit", "init", "system", "--extractor", shipped_network_path)
    shipped_network_path.unlink()
    Path("system").rename("moved")
    run_command("svkit", "enroll", "moved", "ann", voices_directory / "s00/0.wav")
    run_command("svkit", "verify", "moved", "ann", voices_directory / "s00/0.wav")
    assert Path("moved").stat().st_mode & 0o077 == 0


def test_init_keeps_an_existing_directory(shipped_network_path):
    svkit.init("system", extractor=shipped_network_path)
    message = run_failing_command("svkit", "init", "system", "--extractor", shipped_network_path)
    assert "exists already" in message


def test_other_weights_do_not_inherit_the_shipped_calibration(shipped_network_path):
    other_path = write_tiny_network("other.onnx", seed=1)
    assert "svkit train" in run_failing_command(
        "svkit", "init", "system", "--extractor", other_path
    )


def test_another_export_of_the_weights_has_the_shipped_calibration(shipped_network_path):
    export_path = write_tiny_network("export.onnx", names=("a", "b"), framework="3d-speaker")
    assert "calibration that svkit ships" in str(svkit.init("system", extractor=export_path))


def write_truncated_network(path):
    Path(path).write_bytes(write_tiny_network(path).read_bytes()[:3000])


@pytest.mark.parametrize(
    ("write_file", "expected_message"),
    [
        (write_truncated_network, "damaged"),
        (Path.touch, "damaged"),
        (lambda path: write_tiny_network(path, names=("image", "logits")), "not a 3D-Speaker"),
        (lambda path: write_tiny_network(path, framework="nemo"), "not a 3D-Speaker"),
        (lambda path: write_tiny_network(path, input_shape=["N", 80]), "damaged|not a 3D-Speaker"),
        (lambda path: write_tiny_network(path, input_shape=[1, 7, 80]), "failed on 200 frames"),
    ],
)
def test_unusable_network_is_refused(write_file, expected_message, capfd):
    write_file(Path("bad.onnx"))
    with pytest.raises(svkit.ModelFormatError, match=expected_message):
        svkit.init("system", extractor="bad.onnx")
    assert [path.name for path in Path().iterdir()] == ["bad.onnx"]
    assert capfd.readouterr().err == ""


def test_missing_onnxruntime_is_explained(network_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "onnxruntime", None)
    message = run_failing_command("svkit", "init", "system", "--extractor", network_path)
    assert "need onnxruntime" in message
    assert not Path("system").exists()


def test_cuda_without_its_provider_is_refused(network_path, small_data_directory):
    arguments = "--extractor", network_path, "--device", "cuda", small_data_directory, "out"
    with mock.patch("onnxruntime.get_available_providers", return_value=["CPUExecutionProvider"]):
        assert "onnxruntime-gpu" in run_failing_command("extract_embeddings", *arguments)


def test_extractor_option_needs_the_neural_system(network_path, small_data_directory):
    message = run_failing_command("train", "--extractor", network_path, small_data_directory, "out")
    assert "--system neural" in message


def test_compare_has_the_score_of_verify_in_either_order(shipped_network_path, voices_directory):
    first, second = voices_directory / "s00/0.wav", voices_directory / "s01/0.wav"
    verifier = svkit.init("system", extractor=shipped_network_path)
    verifier.enroll("ann", first)
    forward = svkit.compare(first, second, extractor=shipped_network_path)
    backward = svkit.compare(second, first, extractor=shipped_network_path)
    assert forward.score == pytest.approx(verifier.verify("ann", second).score, abs=1e-4)
    assert (backward.score, backward.threshold) == pytest.approx(
        (forward.score, forward.threshold), abs=1e-4
    )


@pytest.mark.parametrize(("second_name", "status"), [("s00/0.wav", 0), ("s01/0.wav", 1)])
def test_compare_has_the_exit_statuses_of_verify(
    shipped_network_path, voices_directory, second_name, status
):
    paths = voices_directory / "s00/0.wav", voices_directory / second_name
    result = call_command("svkit", "compare", *paths, "--extractor", shipped_network_path, "--json")
    assert result.status == status
    assert json.loads(result.stdout)["decision"] == ("accept", "reject")[status]


def test_compare_gives_no_decision_on_silence(shipped_network_path, speech_samples):
    silence = np.zeros(16000), 16000
    with pytest.raises(svkit.NoDecision, match="recording 2"):
        svkit.compare((speech_samples / 32768, 16000), silence, extractor=shipped_network_path)


def test_8_khz_audio_is_upsampled_and_lower_rates_are_refused(shipped_network_path, speech_samples):
    verifier = svkit.init("system", extractor=shipped_network_path)
    narrowband = soxr.resample(speech_samples / 32768, 16000, 8000)
    verifier.enroll("ann", (narrowband, 8000))
    assert verifier.verify("ann", (soxr.resample(narrowband, 8000, 16000), 16000))
    with pytest.raises(svkit.InvalidAudioError, match=r"6000 Hz.*8000 Hz"):
        verifier.verify("ann", (narrowband, 6000))


def test_file_verified_alone_has_its_batch_score(network_path, corpus_directory, voices_directory):
    options = "--system", "neural", "--extractor", network_path
    run_command("train", *options, corpus_directory / "background", "model")
    assert load_model(Path("model")).system.scorer.adaptation
    run_command("enroll", "model", corpus_directory / "enroll", "store")
    run_command(
        "score", "model", "store", corpus_directory / "test", corpus_directory / "trials", "scores"
    )
    run_command("make_verifier", "model", "store", "system")
    verifier = svkit.Verifier("system")
    verifier.enroll("alone", *(voices_directory / f"s08/{index}.wav" for index in range(4)))
    score = verifier.verify("alone", voices_directory / "s09/5.wav", threshold=0).score
    assert score == pytest.approx(read_score_map("scores")["s08", "s09-5"], abs=1e-4)


def test_three_training_speakers_get_the_shipped_calibration(
    shipped_network_path, small_data_directory
):
    options = {"system": "neural", "extractor": shipped_network_path, "nj": 1}
    svkit.train(small_data_directory, "strict", fa_percent=0.1, **options)
    svkit.init("initialized", extractor=shipped_network_path)
    strict, initialized = load_model(Path("strict")), load_model(Path("initialized"))
    assert strict.calibration == initialized.calibration
    assert strict.threshold.value == initialized.create_decision_rule(0.1).trained_threshold


def test_extracted_embeddings_do_not_depend_on_the_job_count(network_path, corpus_directory):
    for job_count in 1, 2:
        options = "--extractor", network_path, "--nj", job_count
        run_command("extract_embeddings", *options, corpus_directory / "test", f"out{job_count}")
    embeddings = read_arrays("out1/xvector.scp")
    np.testing.assert_equal(read_arrays("out2/xvector.scp"), embeddings)
    assert len(embeddings) == 24


def test_extracted_embedding_is_that_of_its_utterance(
    network_path, small_data_directory, speech_samples
):
    run_command("extract_embeddings", "--extractor", network_path, small_data_directory, "out")
    expected = embed_samples(network_path, speech_samples).vector
    np.testing.assert_allclose(read_arrays("out/xvector.scp")["s00-0"], expected, atol=1e-6)


def test_interrupted_extraction_resumes(network_path, corpus_directory):
    arguments = "--extractor", network_path, corpus_directory / "background", "out"
    extract_embedding = PretrainedExtractor.extract_embedding
    extracted_ids = []

    def extract_until_interrupted(extractor, utterance):
        extracted_ids.append(utterance.utterance_id)
        if len(extracted_ids) == 50:
            raise KeyboardInterrupt
        return extract_embedding(extractor, utterance)

    with mock.patch.object(PretrainedExtractor, "extract_embedding", extract_until_interrupted):
        assert call_command("extract_embeddings", *arguments).status == 130
        assert not Path("out/xvector.scp").exists()
        run_command("extract_embeddings", *arguments)
    assert len(read_arrays("out/xvector.scp")) == 64
    assert extracted_ids.count("s00-0") == 1


def test_changed_network_is_extracted_again(network_path, small_data_directory):
    arguments = "--extractor", network_path, small_data_directory, "out"
    run_command("extract_embeddings", *arguments)
    previous = read_arrays("out/xvector.scp")["s00-0"]
    write_tiny_network(network_path, seed=1)
    run_command("extract_embeddings", *arguments)
    assert not np.allclose(read_arrays("out/xvector.scp")["s00-0"], previous)
