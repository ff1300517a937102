"""Models that move between svkit and Kaldi, checked with its programs where they are on PATH."""

from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_same_scores,
    read_arrays,
    requires_program,
    run_command,
    run_failing_command,
    run_shell,
    write_archive,
    write_lines,
)

from svkit.data.utterance import Utterance
from svkit.io.kaldi_models import read_kaldi_model
from svkit.io.tables import read_table
from svkit.models.gmm import exponentiate_in_place
from svkit.systems.serialization import load_model

requires_kaldi = requires_program("ivector-plda-scoring")

DIMENSION = 12
NORMALIZE = "ivector-normalize-length ark:- ark:-"
KALDI_FEATURES = (
    "ark:add-deltas {delta_options} scp:{data}/feats.scp ark:-"
    " | apply-cmvn-sliding --center=true --cmn-window=300 ark:- ark:-"
    " | select-voiced-frames ark:- scp:{data}/vad.scp ark:- |"
)
TEXT_PLDA = "<Plda> [ 0 0 ]\n [\n 1 0\n 0 1 ]\n [ 2 1 ]\n</Plda> "


@pytest.fixture(autouse=True)
def _write_embeddings(_use_temporary_working_directory):
    """background/, enroll/ (1 to 4 vectors of each speaker), test/ and trials."""
    rng = np.random.default_rng(0)
    mixing = rng.normal(size=(DIMENSION, DIMENSION))
    means = rng.normal(size=(34, DIMENSION)) * np.linspace(0.2, 2, DIMENSION)
    counts_by_subset = {
        "background": {speaker: 3 + speaker % 4 for speaker in range(4, 34)},
        "enroll": {speaker: 1 + speaker for speaker in range(4)},
        "test": dict.fromkeys(range(4), 2),
    }
    for subset, counts in counts_by_subset.items():
        vectors = {
            f"s{speaker:02d}-{subset}{index}": 3 + rng.normal(means[speaker]) @ mixing
            for speaker, count in counts.items()
            for index in range(count)
        }
        write_archive(subset, "ivector.scp", vectors)
        spk2utt = run_command("utt2spk_to_spk2utt", f"{subset}/utt2spk").stdout
        write_lines(f"{subset}/spk2utt", spk2utt)
    write_lines("trials", [f"s{speaker:02d} {key}" for speaker in range(4) for key in vectors])


def score_trials(model_directory):
    run_command("enroll", model_directory, "enroll", f"{model_directory}.db")
    output_path = f"{model_directory}.scores"
    run_command("score", model_directory, f"{model_directory}.db", "test", "trials", output_path)
    return output_path


def score_with_usual_pipeline(directory):
    """Write kaldi.scores as Kaldi's sre16 and voxceleb recipes do."""
    steps = (
        f"ivector-subtract-global-mean {directory}/mean.vec ark:- ark:-"
        f" | transform-vec {directory}/transform.mat ark:- ark:- | {NORMALIZE}"
    )
    run_shell(
        f"""ivector-mean ark:enroll/spk2utt scp:enroll/ivector.scp ark:means ark,t:counts
        ivector-plda-scoring --num-utts=ark:counts {directory}/plda "ark:cat means | {steps} |" \
          "ark:copy-vector scp:test/ivector.scp ark:- | {steps} |" trials kaldi.scores""",
        ".",
    )
    return "kaldi.scores"


def compute_log_likelihoods(model_directory, data_directory):
    system = load_model(Path(model_directory)).system
    decisions = read_arrays(data_directory / "vad.scp")
    log_likelihoods = {}
    for key, features in read_arrays(data_directory / "feats.scp").items():
        (frames,) = system.encode_utterances([Utterance(features, decisions[key] > 0)])
        log_densities = system.ubm.coefficients @ system.ubm.expand_frames(frames).T
        _, log_likelihoods[key] = exponentiate_in_place(log_densities)
    return log_likelihoods


def assert_same_log_likelihoods(model_directory, gmm_path, features, data_directory):
    run_shell(f'gmm-global-get-frame-likes {gmm_path} "{features}" ark,scp:l.ark,l.scp', ".")
    expected = read_arrays("l.scp")
    for key, actual in compute_log_likelihoods(model_directory, data_directory).items():
        np.testing.assert_allclose(actual, expected[key], rtol=0, atol=1e-3)


@requires_kaldi
@pytest.mark.parametrize("binary", ["true", "false"])
def test_imported_plda_gives_kaldis_scores(binary):
    vectors = "ivector-subtract-global-mean mean.vec scp:background/ivector.scp ark:-"
    run_shell(
        f"""ivector-mean --binary={binary} scp:background/ivector.scp mean.vec
        ivector-compute-lda --binary={binary} --dim=8 "ark:{vectors} |" \
          ark:background/utt2spk transform.mat
        ivector-compute-plda --binary={binary} ark:background/spk2utt \
          "ark:{vectors} | transform-vec transform.mat ark:- ark:- | {NORMALIZE} |" plda""",
        ".",
    )
    run_command("import_kaldi_model", "plda", "model")
    assert_same_scores(score_trials("model"), score_with_usual_pipeline("."), tolerance=1e-3)


@requires_kaldi
def test_plda_scoring_step_and_import_match_kaldis_sre10_pipeline():
    def normalize(subset):
        return f"ivector-normalize-length scp:{subset}/ivector.scp ark:-"

    center = f"ivector-subtract-global-mean mean.vec ark:- ark:- | {NORMALIZE}"
    run_shell(
        f"""ivector-mean "ark:{normalize("background")} |" mean.vec
        ivector-compute-plda ark:background/spk2utt "ark:{normalize("background")} |" plda
        {normalize("enroll")} | ivector-mean ark:enroll/spk2utt ark:- ark:- \
          ark,t:enroll/num_utts.ark |
          ivector-normalize-length ark:- ark,scp:speakers.ark,enroll/spk_ivector.scp
        ivector-plda-scoring --num-utts=ark:enroll/num_utts.ark plda \
          "ark:cat speakers.ark | {center} |" "ark:{normalize("test")} | {center} |" \
          trials kaldi.scores""",
        ".",
    )
    run_command("plda_scoring", *["background", "enroll", "test"] * 2, "trials", "scores")
    assert_same_scores("scores/plda_scores", "kaldi.scores", tolerance=1e-3)
    run_command("import_kaldi_model", "--normalize-first", "plda", "model")
    assert_same_scores(score_trials("model"), "kaldi.scores", tolerance=1e-3)


@requires_kaldi
@pytest.mark.parametrize(
    "settings", ["system: vectors", "system: vectors\nscorer: {lda_dimension: 5}"]
)
def test_exported_script_gives_the_calibrated_scores(settings):
    run_command("train", "--config", write_lines("conf", settings), "background", "model")
    run_command("export_kaldi_model", "model", "exported")
    script = "exported/score.sh enroll/ivector.scp enroll/spk2utt test/ivector.scp trials"
    run_shell(f"{script} >kaldi.scores", ".")
    assert_same_scores(score_trials("model"), "kaldi.scores", tolerance=1e-3)


@requires_kaldi
def test_exported_kaldi_plda_system_needs_only_the_usual_pipeline():
    config_path = write_lines("conf", "system: kaldi-plda\ntraining: {calibrate: false}")
    run_command("train", "--config", config_path, "background", "model")
    run_command("export_kaldi_model", "model", "exported")
    assert_same_scores(score_trials("model"), score_with_usual_pipeline("exported"), tolerance=1e-3)
    script = "exported/score.sh enroll/ivector.scp enroll/spk2utt test/ivector.scp trials"
    run_shell(f"{script} >script.scores", ".")
    assert_same_scores("model.scores", "script.scores", tolerance=1e-3)


def test_model_without_a_plda_is_not_exported():
    config_path = write_lines("conf", "system: vectors\nscorer: {kind: cosine}")
    run_command("train", "--config", config_path, "background", "model")
    assert "scorer.kind: plda" in run_failing_command("export_kaldi_model", "model", "exported")


def test_exported_plda_imports_with_the_same_scores():
    config_path = write_lines("conf", "system: kaldi-plda\ntraining: {calibrate: false}")
    run_command("train", "--config", config_path, "background", "model")
    run_command("export_kaldi_model", "model", "exported")
    run_command("import_kaldi_model", "exported/plda", "imported")
    assert_same_scores(score_trials("imported"), score_trials("model"))


@requires_kaldi
def test_imported_gmm_gives_kaldis_log_likelihoods(corpus_directory):
    data = corpus_directory / "test"
    features = KALDI_FEATURES.format(delta_options="--delta-order=1", data=data)
    run_shell(
        f'gmm-global-init-from-feats --num-gauss=4 --num-iters=2 "{features}" final.dubm', "."
    )
    write_lines("delta_opts", ["--delta-order=1"])
    run_command("import_kaldi_model", "final.dubm", "model")
    assert_same_log_likelihoods("model", "final.dubm", features, data)


@requires_kaldi
def test_exported_gmm_gives_our_log_likelihoods(corpus_directory):
    data = corpus_directory / "test"
    run_command("train_diag_ubm", "--num-iters-init", 2, "--num-iters", 1, data, 4, "model")
    run_command("export_kaldi_model", "model", "exported")
    features = KALDI_FEATURES.format(delta_options="$(<exported/delta_opts)", data=data)
    assert_same_log_likelihoods("model", "exported/final.dubm", features, data)


@requires_kaldi
@pytest.mark.parametrize(
    "pipeline", ["{}", "{cmvn: utterance, norm_vars: true, drop_energy: true}"]
)
def test_exported_speaker_gmms_give_our_scores(corpus_directory, pipeline):
    enroll, test, trials = (corpus_directory / name for name in ("enroll", "test", "trials"))
    write_lines("conf", [f"pipeline: {pipeline}", "ubm: {components: 8, iterations: 2}"])
    run_command("train_diag_ubm", "--config", "conf", enroll, "model")
    run_command("enroll", "model", enroll, "speakers")
    run_command("score", "model", "speakers", test, trials, "scores")
    run_command("export_kaldi_model", "--speakers", "speakers", "model", "exported")
    run_shell(f"exported/score.sh {test} {trials} >kaldi.scores", ".")
    assert_same_scores("scores", "kaldi.scores", tolerance=1e-3)


@requires_kaldi
def test_exported_ivector_plda_gives_our_scores(corpus_directory):
    enroll, test, trials = (corpus_directory / name for name in ("enroll", "test", "trials"))
    run_command("train_diag_ubm", "--num-iters-init", 2, enroll, 4, "ubm")
    run_command("train_ivector_extractor", "--ivector-dim", 5, "ubm/final.dubm", enroll, "model")
    run_command("enroll", "model", enroll, "speakers")
    run_command("score", "model", "speakers", test, trials, "scores")
    run_command("extract_ivectors", "model", enroll, "e")
    run_command("extract_ivectors", "model", test, "t")
    run_command("export_kaldi_model", "model", "exported")
    run_shell(
        f"exported/score.sh e/ivector.scp e/spk2utt t/ivector.scp {trials} >kaldi.scores", "."
    )
    assert_same_scores("scores", "kaldi.scores", tolerance=1e-3)


def test_ivectors_come_from_a_foreign_ubm_with_speaker_means(corpus_directory):
    data = corpus_directory / "enroll"
    run_command("train_diag_ubm", "--num-iters-init", 2, data, 4, "ubm")
    assert read_kaldi_model(Path("ubm/final.dubm")).means.shape == (4, 39)
    run_command("export_kaldi_model", "ubm", "kaldi")
    run_command("train_ivector_extractor", "--ivector-dim", 5, "kaldi/final.dubm", data, "model")
    run_command("extract_ivectors", "model", data, "ivectors")
    vectors = np.array(list(read_arrays("ivectors/ivector.scp").values())[:4])
    mean = (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).mean(axis=0)
    expected = mean / np.linalg.norm(mean) * np.sqrt(5)
    np.testing.assert_allclose(read_arrays("ivectors/spk_ivector.scp")["s08"], expected, atol=1e-5)
    assert read_table(Path("ivectors/num_utts.ark"))["s08"] == "4"


@pytest.mark.parametrize(
    ("content", "expected_text"),
    [
        ("\0B<FullGMM> ", "fgmm-global-to-gmm"),
        ("\0B<Plda> DV \x04\x09\0\0\0", "truncated"),
        (TEXT_PLDA[:-12], "truncated"),
        (TEXT_PLDA.replace("[ 2 1 ]", "[ 2 ]"), "sizes"),
        (TEXT_PLDA.replace("[ 2 1 ]", "[ nan 1 ]"), "NaN"),
        ("utterance speaker", "not a complete Kaldi model"),
    ],
)
def test_invalid_model_file_is_reported(content, expected_text):
    message = run_failing_command("import_kaldi_model", write_lines("file", content), "model")
    assert message.startswith("file: error")
    assert expected_text in message


def test_mean_of_another_dimension_asks_for_the_transform():
    write_lines("mean.vec", "[ 1 2 3 ]")
    plda_path = write_lines("plda", TEXT_PLDA)
    assert "--transform" in run_failing_command("import_kaldi_model", plda_path, "model")
