"""Settings files: YAML's spellings, and keys that are used or named as unused."""

from pathlib import Path

import pytest
from helpers import run_command, run_failing_command, write_lines

from svkit.errors import InputError
from svkit.io.cluster_options import read_cluster_options
from svkit.workflows.settings import load_settings


def load_text(text):
    return load_settings([write_lines("conf", text)])


@pytest.mark.parametrize(
    ("text", "expected"), [(".5", 0.5), ("5.", 5), ("+5.5", 5.5), ("05", 5), ("+.5E+1", 5)]
)
def test_yaml_numbers_are_read(text, expected):
    assert load_text(f"map: {{relevance: {text}}}").map.relevance == expected


def test_yaml_numbers_are_read_in_lists():
    assert load_text("protocol: {speaker_sizes: [+4, 08]}").protocol.speaker_sizes == (4, 8)


@pytest.mark.parametrize("text", ["~", "null", "Null", "auto", ""])
def test_null_means_auto(text):
    paths = [write_lines("base", "ubm: {components: 8}")]
    paths.append(write_lines("conf", f"ubm:\n  components: {text}"))
    assert load_settings(paths).ubm.components is None


def test_a_no_break_space_is_a_space():
    assert load_text("ubm:\n\xa0\xa0components:\xa08").ubm.components == 8


def test_dotted_keys_combine_with_sections():
    settings = load_text(["ubm.components: 8", "ubm: {iterations: 3}", "ubm.variance_floor: .5"])
    assert settings.ubm == type(settings.ubm)(components=8, iterations=3, variance_floor=0.5)


def test_a_key_in_both_spellings_is_set_twice():
    with pytest.raises(InputError, match=r'conf:2: error: "ubm.components" is set twice'):
        load_text(["ubm.components: 8", "ubm: {components: 4}"])


def test_an_invalid_cluster_option_names_its_line():
    with pytest.raises(InputError, match=r"conf:2: error: nanny cannot be"):
        read_cluster_options(write_lines("conf", ["queue: cpu", "nanny: sometimes"]))


def test_the_verifier_names_unused_settings_before_training():
    write_lines("conf", ["features.kind: lpcc", "features.sample_frequency: 8000", "seed: 3"])
    message = run_failing_command("svkit", "train", "--config", "conf", "no_speech", "system")
    assert "conf: settings unused with default: features.kind\n" in message


def test_unused_settings_are_not_stored(corpus_directory):
    write_lines("conf", ["ubm: {components: 2, iterations: 1}", "ivector.softness: 0.123"])
    run_command("train_diag_ubm", "--config", "conf", corpus_directory / "enroll", "ubm")
    assert "softness" not in Path("ubm/model.json").read_text()


@pytest.mark.parametrize(
    ("line", "is_used"),
    [
        ("features.num_ceps: 13", True),
        ("features.num_ceps: 20", False),  # The stored features have 13.
        ("pipeline.cmn_window: 100", False),  # There is no sliding normalization.
        ("training.calibrate: true", False),  # This step never calibrates.
        ("system: ivector", False),
        ("ivector.dimension: 5", False),
    ],
)
def test_a_training_step_names_the_settings_without_effect(corpus_directory, line, is_used):
    write_lines("conf", ["ubm: {components: 2, iterations: 1}", line])
    result = run_command("train_diag_ubm", "--config", "conf", corpus_directory / "enroll", "ubm")
    key = line.partition(":")[0]
    assert (f"settings unused with gmm-ubm: {key}\n" in result.stderr) != is_used


def test_an_explicit_size_wins_over_the_search(corpus_directory):
    lines = ["speaker_gmm.components: 3", "protocol: {speaker_sizes: [1, 2], pooled_sizes: [4]}"]
    data_directory = corpus_directory / "enroll"
    run_command("choose_sizes", "--config", write_lines("conf", lines), data_directory, "sizes")
    settings = load_settings([Path("conf"), Path("sizes")])
    assert (settings.speaker_gmm.components, settings.ubm.components) == (3, 4)
