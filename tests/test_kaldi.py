"""Agreement and interoperability with Kaldi's programs. Skipped unless they are on PATH."""

import shutil
from pathlib import Path

import numpy as np
import pytest
import soundfile
from helpers import (
    CORPORA_DIRECTORY,
    read_arrays,
    read_score_map,
    requires_data,
    requires_program,
    run_command,
    run_shell,
    write_archive,
    write_data_dir,
    write_lines,
)

from svkit.config import FeatureConfig, FeatureTransformConfig, VadConfig
from svkit.features.fbank import compute_fbank
from svkit.features.transforms import transform_features
from svkit.features.vad import compute_energy_vad
from svkit.models.plda import Plda

pytestmark = requires_program("compute-mfcc-feats")


def run_kaldi(command, output_name="kaldi"):
    """Append an output specifier to `command`, run it, and return the arrays that it wrote."""
    run_shell(f"{command} ark,scp:$PWD/{output_name}.ark,{output_name}.scp", ".")
    return read_arrays(f"{output_name}.scp")


def format_kaldi_options(options):
    return " ".join(f"--{name}={str(value).lower()}" for name, value in options.items())


def assert_same_arrays(actual, expected):
    assert actual
    assert actual.keys() == expected.keys()
    for key in actual:
        np.testing.assert_allclose(actual[key], expected[key], rtol=0, atol=1e-3)


@pytest.fixture
def noisy_data_directory(voices_directory):
    """One utterance, a.wav. Without noise, Kaldi's rounding error in weak bands exceeds 1e-3."""
    samples, sample_rate = soundfile.read(voices_directory / "s00/0.wav")
    noise = np.random.default_rng(0).normal(0, 0.01, len(samples))
    soundfile.write("a.wav", samples + noise, sample_rate)
    return write_data_dir("noisy", {"a": "a.wav"})


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"num-mel-bins": 40, "num-ceps": 20},
        {"snip-edges": "false", "low-freq": 100, "high-freq": -400, "use-energy": "false"},
        {"frame-length": 32, "frame-shift": 8, "cepstral-lifter": 0},
    ],
)
def test_mfcc_matches_kaldi(noisy_data_directory, options):
    write_lines("conf", ["features:", *(f"  {name}: {value}" for name, value in options.items())])
    run_command("make_mfcc", "--config", "conf", noisy_data_directory)
    expected = run_kaldi(
        f"compute-mfcc-feats --dither=0 {format_kaldi_options(options)}"
        f" scp:{noisy_data_directory}/wav.scp"
    )
    assert_same_arrays(read_arrays(noisy_data_directory / "feats.scp"), expected)


@pytest.mark.parametrize(
    "options",
    [{}, {"num-mel-bins": 80}, {"snip-edges": False, "low-freq": 100, "high-freq": -400}],
)
def test_fbank_matches_kaldi(noisy_data_directory, options):
    samples, sample_rate = soundfile.read("a.wav", dtype="int16")
    fields = {name.replace("-", "_"): value for name, value in options.items()}
    config = FeatureConfig(sample_frequency=sample_rate, **fields)
    expected = run_kaldi(
        f"compute-fbank-feats --dither=0 {format_kaldi_options(options)}"
        f" scp:{noisy_data_directory}/wav.scp"
    )
    assert_same_arrays({"a": compute_fbank(samples, config)}, expected)


@requires_data("corpora/an4")
def test_mfcc_and_vad_of_real_speech_match_kaldi():
    wav_paths = {}
    for flac_path in sorted(CORPORA_DIRECTORY.glob("an4/wav/*/*/*.flac"))[::25]:
        wav_path = Path(f"{flac_path.stem}.wav").absolute()
        soundfile.write(wav_path, *soundfile.read(flac_path, dtype="int16"))
        wav_paths[flac_path.stem] = wav_path
    run_command("make_mfcc", write_data_dir("data", dict(sorted(wav_paths.items()))))
    expected_features = run_kaldi("compute-mfcc-feats --dither=0 scp:data/wav.scp")
    assert_same_arrays(read_arrays("data/feats.scp"), expected_features)
    assert_same_arrays(read_arrays("data/vad.scp"), run_kaldi("compute-vad scp:data/feats.scp"))


@pytest.mark.parametrize(
    ("command", "config"),
    [
        ("add-deltas", FeatureTransformConfig()),
        (
            "add-deltas --delta-order=1 --delta-window=3",
            FeatureTransformConfig(delta_order=1, delta_window=3),
        ),
        (
            "apply-cmvn-sliding --cmn-window=120",
            FeatureTransformConfig(delta_order=0, cmvn="sliding", cmn_window=120, center=False),
        ),
        (
            "apply-cmvn-sliding --cmn-window=120 --center --norm-vars",
            FeatureTransformConfig(delta_order=0, cmvn="sliding", cmn_window=120, norm_vars=True),
        ),
        (
            "compute-cmvn-stats scp:$features ark:- | apply-cmvn --norm-vars ark:-",
            FeatureTransformConfig(delta_order=0, cmvn="utterance", norm_vars=True),
        ),
    ],
)
def test_feature_transforms_match_kaldi(corpus_directory, command, config):
    scp_path = corpus_directory / "test/feats.scp"
    actual = {
        utterance_id: transform_features(features, np.arange(len(features)), config)
        for utterance_id, features in read_arrays(scp_path).items()
    }
    assert_same_arrays(actual, run_kaldi(f"features={scp_path}; {command} scp:$features"))


def test_vad_with_context_matches_kaldi(corpus_directory):
    scp_path = corpus_directory / "test/feats.scp"
    config = VadConfig(energy_threshold=11, frames_context=2)
    actual = {
        utterance_id: compute_energy_vad(features, config)
        for utterance_id, features in read_arrays(scp_path).items()
    }
    command = f"compute-vad --vad-frames-context=2 --vad-energy-threshold=11 scp:{scp_path}"
    assert_same_arrays(actual, run_kaldi(command))


@pytest.mark.parametrize(
    ("options", "archive_type"),
    [
        ("", "ark"),
        ("", "ark,t"),
        ("--compress", "ark"),
        ("--compress --compression-method=3", "ark"),
        ("--compress --compression-method=5", "ark"),
    ],
)
def test_kaldi_archives_are_readable(corpus_directory, options, archive_type):
    scp_path = corpus_directory / "test/feats.scp"
    run_shell(f"copy-feats {options} scp:{scp_path} {archive_type},scp:$PWD/a.ark,a.scp", ".")
    assert_same_arrays(read_arrays("a.scp"), run_kaldi("copy-feats scp:a.scp"))


def test_custom_recipe_accepts_kaldi_features(corpus_directory):
    for subset in ("background", "enroll", "test"):
        Path(subset).mkdir()
        shutil.copy(corpus_directory / subset / "utt2spk", subset)
        run_shell(
            f"""compute-mfcc-feats scp:{corpus_directory}/{subset}/wav.scp ark:- |
              copy-feats --compress ark:- ark,scp:{subset}/raw.ark,{subset}/feats.scp
            compute-vad scp:{subset}/feats.scp ark,t,scp:{subset}/vad.ark,{subset}/vad.scp""",
            ".",
        )
    run_shell(
        "$ROOT/egs/custom/run.sh --work work --system gmm-ubm --background background"
        f" --enroll enroll --test test --trials {corpus_directory}/trials",
        ".",
    )
    assert len(read_score_map("work/exp/scores")) == 144


@requires_program("flac")
def test_kaldi_reads_data_directories_written_by_the_utilities(voices_directory):
    for speaker_id in ("s00", "s01"):
        shutil.copytree(voices_directory / speaker_id, f"audio/{speaker_id}")
    samples, sample_rate = soundfile.read(voices_directory / "s02/0.wav", dtype="int16")
    soundfile.write("audio/s01/a b.flac", samples, sample_rate)
    run_command("make_data_dir", "audio", "all")
    run_command("subset_data_dir", "--per-spk", "all", 3, "subset")
    run_command("copy_data_dir", "--utt-prefix", "x", "--spk-prefix", "x", "all", "copy")
    run_command("combine_data", "combined", "subset", "copy")
    run_command("fix_data_dir", "combined")
    run_command("get_utt2dur", "combined")

    run_shell(
        """for table in combined/{wav.scp,utt2spk,spk2utt}; do sort --check $table; done
        sort --check --key 2 combined/utt2spk""",
        ".",
        LC_ALL="C",
    )
    assert len(run_kaldi("compute-mfcc-feats scp,s:combined/wav.scp", "feats")) == 23
    assert len(run_kaldi("compute-cmvn-stats --spk2utt=ark:combined/spk2utt scp:feats.scp")) == 4
    run_shell("wav-to-duration --read-entire-file scp:combined/wav.scp ark,t:durations", ".")
    np.testing.assert_allclose(
        np.loadtxt("combined/utt2dur", usecols=1), np.loadtxt("durations", usecols=1), rtol=1e-5
    )


def test_plda_score_matches_kaldi():
    plda = Plda(np.zeros(3), np.eye(3), np.array([4, 2, 0.5]))
    write_lines("plda", "<Plda> [ 0 0 0 ]\n[\n1 0 0\n0 1 0\n0 0 1 ]\n[ 4 2 0.5 ]\n</Plda> ")
    speaker_mean, test = np.random.default_rng(0).normal(size=(2, 3)).astype(np.float32)
    write_archive("vectors", "ivector.scp", {"model": speaker_mean, "test": test})
    write_lines("counts", ["model 3"])
    write_lines("trials", ["model test"])
    run_shell(
        "ivector-plda-scoring --normalize-length=false --num-utts=ark:counts"
        " plda scp:vectors/ivector.scp scp:vectors/ivector.scp trials scores",
        ".",
    )
    counts = np.array([3])
    terms = plda.compute_model_terms(speaker_mean[None], counts)
    actual = terms.linear @ test + terms.constant + plda.compute_test_terms(test[None], counts)
    assert actual.item() == pytest.approx(read_score_map("scores")["model", "test"], abs=1e-4)
