"""Direct scoring of embeddings, AS-norm, and adaptation to unlabeled data."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    assert_same_scores,
    compute_eer_percent,
    read_arrays,
    read_score_map,
    requires_program,
    run_command,
    run_failing_command,
    run_shell,
    write_archive,
    write_lines,
)
from recipe_helpers import run_recipe

from svkit.io.kaldi_models import format_kaldi_plda, read_kaldi_model
from svkit.models.plda import Plda, accumulate_scatter
from svkit.models.plda_adaptation import adapt_plda, apply_coral
from svkit.systems.serialization import load_model

DIMENSION = 24
TRIAL_ARGUMENTS = ("enroll", "test", "trials")


@pytest.fixture(autouse=True)
def _write_two_domains(_use_temporary_working_directory):
    """Write background/, and enroll/, test/ and unlabeled/ with a shift and 3 nuisance axes."""
    rng = np.random.default_rng(0)
    shift, nuisance_axes = rng.normal(0, 2, DIMENSION), rng.normal(0, 1.5, (3, DIMENSION))

    def generate_vectors(prefix, speaker_count, takes, is_shifted=True):
        vectors = {}
        for speaker, mean in enumerate(rng.normal(size=(speaker_count, DIMENSION))):
            for take in range(takes):
                offset = shift + rng.normal(size=3) @ nuisance_axes if is_shifted else 0
                vectors[f"{prefix}{speaker}-{take}"] = rng.normal(mean + offset, 0.5)
        return vectors

    write_archive("background", "xvector.scp", generate_vectors("b", 60, 5, is_shifted=False))
    write_archive("unlabeled", "xvector.scp", generate_vectors("u", 40, 6))
    Path("unlabeled/utt2spk").unlink()
    vectors = generate_vectors("s", 15, 7)
    tests = {key: vector for key, vector in vectors.items() if key[-1] >= "3"}
    enrollments = {key: vectors[key] for key in vectors if key not in tests and key != "s0-0"}
    write_archive("enroll", "xvector.scp", enrollments)
    write_archive("test", "xvector.scp", tests)
    models = [*(f"s{speaker}" for speaker in range(15)), "s1-0"]
    pairs = [(model, test) for model in models for test in tests]
    write_lines("trials", (f"{m} {t} {int(m.split('-')[0] == t.split('-')[0])}" for m, t in pairs))


def normalize(vectors):
    return vectors / np.linalg.norm(vectors, axis=-1, keepdims=True)


class TestDirectScoring:
    @pytest.mark.parametrize("cohort_name", [None, "unlabeled", "background"])
    def test_cosine_and_as_norm_match_their_definitions(self, cohort_name):
        write_lines("conf", ["adaptation: {cohort_top: 20}"])
        options = ["--cohort", cohort_name, "--config", "conf"] if cohort_name else []
        run_command("score_embeddings", *TRIAL_ARGUMENTS, "scores", *options)

        enrollments = read_arrays("enroll/xvector.scp")
        test = normalize(read_arrays("test/xvector.scp")["s2-4"])
        for model_id, keys in (("s0", ["s0-1", "s0-2"]), ("s1-0", ["s1-0"])):
            model = normalize(sum(normalize(enrollments[key]) for key in keys))
            expected = model @ test
            if cohort_name:
                cohort = np.array(list(read_arrays(f"{cohort_name}/xvector.scp").values()))
                if cohort_name == "background":
                    cohort = cohort.reshape(60, 5, -1).mean(axis=1)
                tops = [np.sort(normalize(cohort) @ side)[-20:] for side in (model, test)]
                expected = np.mean([(expected - top.mean()) / top.std() for top in tops])
            assert read_score_map("scores")[model_id, "s2-4"] == pytest.approx(expected, abs=1e-3)

    @pytest.mark.parametrize("options", ["", "--adapt unlabeled --cohort unlabeled"])
    def test_scores_equal_those_of_enroll_and_score(self, options):
        run_command("train", "--system", "vectors", "background", "model", *options.split())
        write_lines("models", [*(f"s{speaker}" for speaker in range(15)), "s1-0"])
        run_command("enroll", "--models", "models", "model", "enroll", "speakers")
        run_command("score", "model", "speakers", "test", "trials", "expected")
        run_command("score_embeddings", *TRIAL_ARGUMENTS, "scores", "--model", "model")
        assert_same_scores("scores", "expected", tolerance=1e-3)

    def test_plda_as_norm_equals_that_from_score_tables(self):
        write_lines("conf", ["adaptation: {cohort_top: 20}"])
        run_command("train", "--system", "vectors", "background", "model")
        cohort_ids = list(read_arrays("unlabeled/xvector.scp"))
        write_lines("trials", ["s0 s2-4", "s1 s2-4"])
        write_lines("z", (f"{model} {key}" for model in ("s0", "s1") for key in cohort_ids))
        write_lines("t", (f"{key} s2-4" for key in cohort_ids))
        score = ("score_embeddings", "--model", "model")
        run_command(*score, *TRIAL_ARGUMENTS, "raw")
        run_command(*score, "enroll", "unlabeled", "z", "z_scores")
        run_command(*score, "unlabeled", "test", "t", "t_scores")
        run_command(
            "normalize_scores", "raw", "expected", "--z=z_scores", "--t=t_scores", "--top=20"
        )
        run_command(*score, *TRIAL_ARGUMENTS, "scores", "--cohort=unlabeled", "--config=conf")
        assert_same_scores("scores", "expected", tolerance=1e-3)

    def test_text_and_matrix_entries_give_the_same_scores(self):
        run_command("score_embeddings", *TRIAL_ARGUMENTS, "expected")
        vectors = read_arrays("test/xvector.scp")
        write_archive("test", "xvector.scp", {key: vector[None] for key, vector in vectors.items()})
        write_lines("text", [f"[ {' '.join(map(str, vectors['s0-3']))} ]"])
        _, *other_lines = Path("test/xvector.scp").read_text().splitlines()
        write_lines("test/xvector.scp", ["s0-3 text", *other_lines])
        run_command("score_embeddings", *TRIAL_ARGUMENTS, "scores")
        assert_same_scores("scores", "expected", tolerance=1e-6)

    @pytest.mark.parametrize(
        ("vector", "expected_message"),
        [
            (np.ones(DIMENSION + 1), "has 25 dimensions"),
            (np.full(DIMENSION, np.nan), "NaN"),
            (np.zeros(DIMENSION), "all zeros"),
        ],
    )
    def test_invalid_embedding_is_named(self, vector, expected_message):
        write_archive("test", "xvector.scp", read_arrays("test/xvector.scp") | {"s3-4": vector})
        message = run_failing_command("score_embeddings", *TRIAL_ARGUMENTS, "scores")
        assert expected_message in message
        assert "s3-4" in message

    def test_test_data_is_refused_as_the_cohort(self):
        message = run_failing_command("score_embeddings", *TRIAL_ARGUMENTS, "s", "--cohort=test")
        assert "in the cohort and in the trials" in message

    @pytest.mark.parametrize("options", [[], ["--model=model", "--cohort=unlabeled"]])
    def test_threshold_of_a_model_is_not_applied_to_scores_on_another_scale(self, options):
        run_command("train", "--system", "vectors", "background", "model")
        run_command("score_embeddings", *TRIAL_ARGUMENTS, "scores", *options)
        message = run_failing_command("evaluate", "trials", "scores", "--model", "model")
        assert "does not apply" in message


class TestAdaptation:
    @pytest.mark.parametrize(
        "arguments", ["vectors background", "vectors", "kaldi-plda background"]
    )
    def test_default_settings_remove_most_errors_of_a_domain_shift(self, arguments):
        run_command("train", "--adapt", "unlabeled", "--system", *arguments.split(), "adapted")
        run_command("enroll", "adapted", "enroll", "speakers")
        write_lines("trials", Path("trials").read_text().splitlines()[:900])
        run_command("score", "adapted", "speakers", "test", "trials", "adapted_scores")
        run_command("score_embeddings", *TRIAL_ARGUMENTS, "cosine_scores")
        cosine_eer = compute_eer_percent("trials", "cosine_scores")
        assert compute_eer_percent("trials", "adapted_scores") < cosine_eer / 4

    def test_adapting_a_trained_model_keeps_enrollments_and_drops_calibration(self):
        write_lines("trials", ["s0 s0-4", "s0 s1-4"])
        run_command("train", "--system=vectors", "background", "original")
        run_command("enroll", "original", "enroll", "speakers")
        run_command("adapt_model", "original", "adapted", "--adapt=unlabeled")
        run_command("score", "adapted", "speakers", "test", "trials", "scores")
        run_command("train", "--system=vectors", "background", "direct", "--adapt=unlabeled")
        run_command("score_embeddings", *TRIAL_ARGUMENTS, "expected", "--model=direct")
        assert_same_scores("scores", "expected", tolerance=1e-3)
        assert load_model(Path("adapted")).threshold is None

    @pytest.mark.parametrize("system_name", ["default", "ivector"])
    def test_audio_and_feature_systems_are_adapted(self, corpus_directory, system_name):
        shutil.copytree(corpus_directory / "test", "speech", ignore=shutil.ignore_patterns("*spk*"))
        write_lines("conf", ["ubm: {components: 4, iterations: 2}"])
        options = f"--system={system_name} --config=conf --adapt=speech --cohort=speech"
        result = run_command("train", corpus_directory / "background", "model", *options.split())
        assert "Adapted to 24 unlabeled utterances" in result.stderr
        run_command("enroll", "model", corpus_directory / "enroll", "speakers")
        write_lines("trials", ["s08 s08-0", "s08 s09-0"])
        run_command("score", "model", "speakers", corpus_directory / "enroll", "trials", "scores")
        target_score, nontarget_score = read_score_map("scores").values()
        assert target_score > nontarget_score
        run_command("make_verifier", "model", "speakers", "system")
        assert "has no threshold; use it" in run_failing_command("svkit", "identify", "system", "a")

    @pytest.mark.parametrize(
        ("arguments", "expected_message"),
        [
            ("--system=vectors model", "nothing to train"),
            ("--system=vectors --adapt=unlabeled background", "expected DATA and MODEL"),
            ("--adapt=unlabeled model", "expected DATA and MODEL"),
            ("--system=kaldi-plda --cohort=unlabeled background model", "does not support"),
            ("--system=vectors --adapt=few model", "at least 10"),
        ],
    )
    def test_invalid_arguments_are_refused(self, arguments, expected_message):
        write_archive("few", "xvector.scp", {"a": np.ones(DIMENSION)})
        assert expected_message in run_failing_command("train", *arguments.split())

    def test_audit_finds_a_renamed_test_vector_in_unlabeled_data(self):
        copy = read_arrays("test/xvector.scp")["s4-5"]
        write_archive(
            "unlabeled", "xvector.scp", read_arrays("unlabeled/xvector.scp") | {"x": copy}
        )
        Path("unlabeled/utt2spk").unlink()
        options = "--system vectors --enroll enroll --test test --trials trials --adapt unlabeled"
        assert '"x" shares audio with "s4-5"' in run_recipe("custom", options, ".", 2).stderr

    def test_recipe_never_reports_scores_of_other_data_options(self):
        options = "--system vectors --enroll enroll --test test --trials trials"
        run_recipe("custom", f"{options} --adapt unlabeled --stop-stage 4")
        result = run_recipe("custom", f"{options} --stage 5", expected_status=2)
        assert "out of date" in result.stderr


def fit_background_plda(transform=None):
    vectors = np.array(list(read_arrays("background/xvector.scp").values()), float)
    vectors = vectors if transform is None else vectors @ transform
    return Plda.fit(accumulate_scatter(vectors, np.repeat(np.arange(60), 5)), shrinkage=0)


def compute_covariances(plda):
    """Return the within- and between-speaker covariances in the space of the embeddings."""
    inverse = np.linalg.inv(plda.rotation)
    return np.array([inverse.T @ inverse, inverse.T * plda.psi @ inverse])


@requires_program("ivector-adapt-plda")
@pytest.mark.parametrize(("within_scale", "between_scale"), [(0.3, 0.7), (0.75, 0.25)])
def test_plda_adaptation_agrees_with_kaldi(within_scale, between_scale):
    plda = fit_background_plda()
    write_lines("plda", format_kaldi_plda(plda))
    scales = f"--within-covar-scale={within_scale} --between-covar-scale={between_scale}"
    run_shell(f"ivector-adapt-plda {scales} plda scp:unlabeled/xvector.scp adapted", ".")
    expected = read_kaldi_model(Path("adapted"))

    vectors = np.array(list(read_arrays("unlabeled/xvector.scp").values()), float)
    moments = vectors.mean(axis=0), np.cov(vectors.T, bias=True)
    adapted = adapt_plda(plda, *moments, within_scale=within_scale, between_scale=between_scale)
    np.testing.assert_allclose(adapted.mean, expected.mean, atol=1e-6)
    np.testing.assert_allclose(adapted.psi, expected.psi, atol=1e-6)
    np.testing.assert_allclose(
        compute_covariances(adapted), compute_covariances(expected), atol=1e-6
    )


def test_coral_equals_training_on_aligned_vectors():
    plda = fit_background_plda()
    total = compute_covariances(plda).sum(axis=0)
    target = np.cov(np.array(list(read_arrays("unlabeled/xvector.scp").values())).T)
    factor = np.linalg.cholesky(total)
    whitening = np.linalg.inv(factor).T
    variances, axes = np.linalg.eigh(whitening.T @ (0.4 * total + 0.6 * target) @ whitening)
    retrained = fit_background_plda(whitening @ (axes * np.sqrt(variances)) @ axes.T @ factor.T)
    aligned = apply_coral(plda, target, weight=0.6)
    np.testing.assert_allclose(
        compute_covariances(aligned), compute_covariances(retrained), atol=1e-5
    )
