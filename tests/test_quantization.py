"""Compiling CAM++ to 8 bits, and the cache of the results."""

import shutil
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
import soundfile
from helpers import (
    read_arrays,
    requires_onnxruntime,
    run_command,
    run_failing_command,
    run_shell,
    write_data_dir,
)
from tiny_campplus import write_tiny_campplus
from tiny_network import write_tiny_network

from svkit import InputError
from svkit.config import NeuralConfig
from svkit.quantization.weight_rounding import round_weights
from svkit.systems.extractors import network_cache
from svkit.systems.extractors.pretrained import PretrainedExtractor

pytestmark = requires_onnxruntime


@pytest.fixture(scope="module")
def campplus_path(tmp_path_factory):
    return write_tiny_campplus(tmp_path_factory.mktemp("network") / "campplus.onnx")


def open_network(path):
    return network_cache.open_local_extractor(NeuralConfig(extractor=str(path)))


@pytest.mark.parametrize("frame_count", [28, 200, 201, 555])
def test_quantized_embeddings_match_onnxruntime(campplus_path, voices_directory, frame_count):
    source, quantized = PretrainedExtractor.from_file(campplus_path), open_network(campplus_path)
    assert quantized.network.path != campplus_path
    paths = [voices_directory / f"s0{index}/0.wav" for index in range(3)]
    samples = np.concatenate([soundfile.read(path, dtype="float32")[0] for path in paths])
    features = source.compute_network_input(32768 * samples)[:frame_count]
    expected = source.network.compute_embedding(features)
    error = quantized.network.compute_embedding(features) - expected
    assert np.linalg.norm(error) < 0.03 * np.linalg.norm(expected)


def test_network_is_compiled_once_and_keeps_its_identity(campplus_path):
    quantized = open_network(campplus_path)
    with mock.patch.object(network_cache, "_compile_extractor", side_effect=AssertionError):
        assert open_network(campplus_path).network.path == quantized.network.path
        assert open_network(quantized.network.path).network.path == quantized.network.path
    expected = PretrainedExtractor.from_file(campplus_path).probe_embedding
    np.testing.assert_array_equal(quantized.probe_embedding, expected)


def test_other_architectures_run_unchanged():
    similar_path = write_tiny_campplus("tanh.onnx", gate_operator="Tanh")
    for path in (similar_path, write_tiny_network("tiny.onnx").absolute()):
        assert open_network(path).network.path == path


def test_setting_keeps_float32(campplus_path, voices_directory):
    write_data_dir("data", {"a": voices_directory / "s00/0.wav"})
    Path("exact.yaml").write_text("neural: {quantize: false}")
    arguments = "extract_embeddings", "--extractor", campplus_path, "data"
    run_command(*arguments, "out")
    quantized = read_arrays("out/xvector.scp")["a"]
    run_command(*arguments, "out", "--config", "exact.yaml")
    exact = read_arrays("out/xvector.scp")["a"]
    assert 0 < np.linalg.norm(quantized - exact) < 0.03 * np.linalg.norm(exact)


def test_model_is_stale_once_its_source_network_changes(campplus_path, corpus_directory):
    shutil.copy(campplus_path, "network.onnx")
    run_command("init_model", "--extractor", "network.onnx", "model")
    write_tiny_network("network.onnx")
    message = run_failing_command("enroll", "model", corpus_directory / "enroll", "speakers")
    assert "network.onnx has changed" in message


def test_two_cluster_workers_give_the_local_embeddings(campplus_path, corpus_directory):
    run_shell(
        """. $ROOT/path.sh
        extract_embeddings.py --extractor $NETWORK --nj 1 $DATA local
        with_cluster.py --nj 2 local -- extract_embeddings.py --extractor $NETWORK $DATA cluster""",
        ".",
        NETWORK=campplus_path,
        DATA=corpus_directory / "test",
    )
    np.testing.assert_equal(read_arrays("cluster/xvector.scp"), read_arrays("local/xvector.scp"))


def test_unwritable_cache_gets_one_message(campplus_path, monkeypatch):
    Path("file").touch()
    monkeypatch.setenv("SVKIT_CACHE_DIR", "file")
    with pytest.raises(InputError, match="set SVKIT_CACHE_DIR to a writable directory"):
        open_network(campplus_path)


def test_rounding_errors_cancel_for_correlated_inputs():
    rng = np.random.default_rng(0)
    inputs = rng.normal(size=(500, 8)) @ rng.normal(size=(8, 64))
    weights = rng.uniform(-60, 60, (64, 10))
    rounded = round_weights(weights, inputs, 64)
    np.testing.assert_array_equal(rounded, rounded.round().clip(-64, 64))
    nearest_error = np.linalg.norm(inputs @ (weights.round() - weights))
    assert np.linalg.norm(inputs @ (rounded - weights)) < nearest_error / 2
