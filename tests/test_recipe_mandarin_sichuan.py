"""egs/mandarin_sichuan, from run.sh to the report, and the steps that it uses."""

import re
import shutil
from pathlib import Path

import numpy as np
import pytest
from helpers import (
    CORPORA_DIRECTORY,
    HAS_ONNXRUNTIME,
    read_arrays,
    read_score_map,
    requires_data,
    run_command,
    run_failing_command,
    write_data_dir,
    write_lines,
)
from recipe_helpers import (
    load_local_module,
    parse_step_statuses,
    read_finding,
    read_results,
    run_recipe,
    write_neural_settings,
)

from svkit.io.tables import read_groups, read_table

RECIPE = "mandarin_sichuan"


def assert_requested_ratios(mixture_directory):
    """Recount each enrollment's voiced frames from the VAD."""
    vad = read_arrays(mixture_directory / "vad.scp")
    utt2lang = read_table(mixture_directory / "utt2lang")
    totals = set()
    for model_id, utterance_ids in read_groups(mixture_directory / "models").items():
        _, ratio, _ = model_id.split("@")
        dialect_share, mandarin_share = map(int, ratio.split("/"))
        total = sum(vad[key].sum() for key in utterance_ids)
        dialect_total = sum(vad[key].sum() for key in utterance_ids if utt2lang[key] != "mandarin")
        expected_fraction = dialect_share / (dialect_share + mandarin_share)
        assert dialect_total / total == pytest.approx(expected_fraction, abs=0.02)
        totals.add(total)
    assert len(totals) == 1


def assert_no_leakage(data_directory, sweep_directory):
    """No test recording is enrolled, and no scored trial has a speaker in its fold's cohort."""
    enrolled_files = set(read_table(sweep_directory / "data/wav.scp").values())
    assert enrolled_files.isdisjoint(read_table(data_directory / "test/wav.scp").values())
    utt2spk = read_table(data_directory / "test/utt2spk")
    for fold in read_table(data_directory / "state")["folds"].split():
        cohort_speakers = (data_directory / "folds" / fold / "cohort").read_text().split()
        model_ids, test_ids = zip(*read_score_map(sweep_directory / fold / "gmm/cohort"))
        trial_speakers = {model_id.split("@")[0] for model_id in model_ids}
        trial_speakers |= {utt2spk[test_id] for test_id in test_ids}
        assert trial_speakers.isdisjoint(cohort_speakers)


def link_dspspeech_subset(output_directory):
    """Link two takes of each enrollment word, and one take of two test words per language."""
    take_counts = dict.fromkeys([*range(5), *range(12, 17)], 2) | dict.fromkeys([5, 6, 17, 18], 1)
    for path in (CORPORA_DIRECTORY / "dspspeech20/speech_data").glob("*/*"):
        speaker, word, take = path.stem.split("-")
        if int(take) <= take_counts.get(int(word), 0):
            (output_directory / speaker).mkdir(parents=True, exist_ok=True)
            (output_directory / speaker / path.name).symlink_to(path)


def test_degradation_of_the_published_eers_is_the_published_value():
    table = load_local_module(RECIPE, "published").TABLE_2
    mandarin_eers, dialect_eers, expected = np.array(list(table.values())).T
    degradation = load_local_module(RECIPE, "sweep").compute_degradation
    np.testing.assert_allclose(100 * degradation(mandarin_eers, dialect_eers), expected, atol=0.11)


@requires_data("corpora/dspspeech20")
def test_short_sweep_on_dspspeech(subtests):
    link_dspspeech_subset(Path("corpus/speech_data"))
    small_models = ["speaker_gmm: {components: 8}", "ubm: {components: 8, iterations: 3}"]
    write_lines("conf", ["protocol: {draws: 1, compare_with: default}", *small_models])
    stdout = run_recipe(RECIPE, "--config conf --corpus dspspeech20 --corpus-dir corpus").stdout

    with subtests.test("every table names the stand-in"):
        captions = re.findall(r"^(?:Table|Beyond).*", stdout, re.MULTILINE)
        assert ["English, not Sichuan" in caption for caption in captions] == [True] * 5

    with subtests.test("the sweep is valid"):
        assert_requested_ratios(Path("exp/dspspeech20/sweep/data"))
        assert_no_leakage(Path("data/dspspeech20"), Path("exp/dspspeech20/sweep"))

    with subtests.test("the verdict is the lowest worse EER"):
        results = read_results("exp/dspspeech20")
        sweep = results["sweeps"]["cohort"]
        worse_eers = {ratio: entries["worse_eer_percent"] for ratio, entries in sweep.items()}
        assert results["verdict"]["best"] == min(worse_eers, key=worse_eers.get)
        assert max(worse_eers.values()) < 40

    with subtests.test("the report opens with the effect of mixing"):
        expected = [f"{worse_eers[ratio]:.2f}" for ratio in ("0/10", "4/6")]
        assert re.findall(r"([\d.]+) %", read_finding(stdout)) == expected


def test_papers_layout_with_rotating_folds(voices_directory, subtests):
    for speaker in range(9):
        for index in range(8):
            variety = "mandarin" if index < 4 else "sichuan"
            kind = "digits" if index % 4 == 3 else "sentence"
            path = Path(f"corpus/p{speaker}/{variety}/{kind}_{index}.wav")
            path.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(voices_directory / f"s0{speaker}/{index}.wav", path)
    shutil.copy("corpus/p0/mandarin/digits_3.wav", "corpus/p0/mandarin/sentence_9.wav")
    small_models = ["speaker_gmm: {components: 4}", "ubm: {components: 4, iterations: 3}"]
    write_lines("conf", ["protocol: {draws: 2, folds: 2}", *small_models])
    if HAS_ONNXRUNTIME:
        write_neural_settings("conf", "draws: 2, folds: 2", *small_models)
    stdout = run_recipe(RECIPE, "--config conf --corpus sichuan --corpus-dir corpus").stdout

    with subtests.test("the report describes the data"):
        assert "1 recordings repeat others and were dropped" in stdout
        assert "2 rotating folds" in stdout

    with subtests.test("the sweep is valid"):
        assert_requested_ratios(Path("exp/sichuan/sweep/data"))
        assert_no_leakage(Path("data/sichuan"), Path("exp/sichuan/sweep"))

    with subtests.test("neural runs the sweep"):
        if not HAS_ONNXRUNTIME:
            pytest.skip("onnxruntime is not installed")
        results = read_results("exp/sichuan")
        mixed, unmixed = (
            results["sweeps"]["neural"][ratio]["worse_eer_percent"] for ratio in ("4/6", "0/10")
        )
        difference = results["mixing"]["neural"]["0/10"]["difference_percent"]
        assert difference == pytest.approx(mixed - unmixed)
        assert re.search(
            f"from {unmixed:.2f} % to {mixed:.2f} % .* with neural", read_finding(stdout)
        )

    trial_lines = [
        f"p{speaker} {test_id} {int(test_id.startswith(f'p{speaker}'))}"
        for speaker in range(9)
        for test_id in Path("data/sichuan/tests").read_text().split()
    ]
    write_lines("mine", trial_lines)
    result = run_recipe(RECIPE, "--corpus sichuan --trials mine --alpha 4/6 --stage 2")

    with subtests.test("custom trials reuse the models"):
        built_steps, skipped_steps = parse_step_statuses(result)
        assert set(built_steps) == {
            "check_trials",
            "split_trials",
            "score_gmm",
            "score",
            "concatenate_scores",
            "evaluate",
        }
        assert {"mix_enrollment", "train", "enroll"} <= set(skipped_steps)

    with subtests.test("cohort speakers are scored but not counted"):
        assert "80 pairs with a cohort speaker scored but not counted" in result.stdout
        assert len(read_score_map("exp/sichuan/custom/mine/scores/cohort")) == 162
        results = read_results("exp/sichuan/custom/mine")
        assert results["targets"] + results["nontargets"] == 82


def test_any_directory_with_utt2lang_can_be_prepared(voices_directory):
    files, utt2lang = {}, {}
    for speaker in range(6):
        for index in range(6):
            files[f"s0{speaker}-{index}"] = voices_directory / f"s0{speaker}/{index}.wav"
            utt2lang[f"s0{speaker}-{index}"] = "b" if index % 2 else "a"
    write_data_dir("corpus", files, utt2lang=utt2lang)
    run_recipe(RECIPE, "--corpus mine --corpus-dir corpus --stop-stage 0")
    assert len(read_table(Path("data/mine/train/utt2spk"))) == 24
    assert len(read_table(Path("data/mine/test/utt2spk"))) == 12


class TestMixEnrollment:
    @staticmethod
    def write_bilingual_data(corpus_directory, overrides):
        """Copy the enrollment data to ./data, with alternate utterances in varieties a and b."""
        shutil.copytree(corpus_directory / "enroll", "data")
        utterance_ids = read_table(Path("data/utt2spk"))
        utt2lang = {key: "b" if int(key[-1]) % 2 else "a" for key in utterance_ids} | overrides
        write_lines("data/utt2lang", (f"{key} {variety}" for key, variety in utt2lang.items()))

    def test_model2seed_maps_each_model_to_its_speaker(self, corpus_directory):
        self.write_bilingual_data(corpus_directory, {})
        run_command("mix_enrollment", "--alpha", "4/6", "--draws", 2, "data", "out")
        speaker_ids = set(read_table(Path("data/utt2spk")).values())
        expected = {f"{speaker}@4/6@{draw}": speaker for speaker in speaker_ids for draw in (1, 2)}
        assert read_table(Path("out/model2seed")) == expected

    @pytest.mark.parametrize(
        ("overrides", "ratio", "seconds", "expected_pattern"),
        [
            ({"s08-1": "c"}, "4/6", "auto", 'utt2lang:2: error: "c" is a third variety'),
            ({"s08-1": "a", "s08-3": "a"}, "4/6", "auto", '"s08" has no "b" speech'),
            ({}, "0/0", "auto", '"0/0" is malformed'),
            ({}, "4/6", 60, r'"s08" has \d\.\d\d s .* 60\.00 s are needed'),
        ],
    )
    def test_invalid_input_is_rejected(
        self, corpus_directory, overrides, ratio, seconds, expected_pattern
    ):
        self.write_bilingual_data(corpus_directory, overrides)
        write_lines("conf", f"protocol: {{mixed_seconds: {seconds}}}")
        options = ["--config", "conf", "--alpha", ratio]
        message = run_failing_command("mix_enrollment", *options, "data", "out")
        assert re.search(expected_pattern, message)
