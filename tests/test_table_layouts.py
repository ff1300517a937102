"""Which columns of scores, trials and Kaldi tables are read, and which bytes are kept."""

import json
import unicodedata
from pathlib import Path

import pytest
from helpers import build_saved_variants, run_command, run_failing_command, write_lines

from svkit.errors import InputError
from svkit.io.scores import read_scores
from svkit.io.tables import read_table
from svkit.io.trials import read_trials

# The scores rank the trials opposite to their labels, so reading a label as the score shows.
ROWS = [("a", "a1", 1, 0.1), ("a", "b1", 0, 0.8), ("b", "b1", 1, -0.25), ("b", "a1", 0, 2.0)]
EXPECTED_SCORES = [score for *_, score in ROWS]
KALDI_TRIALS = "{model} {test} {word}"


def format_list(template):
    """Return ROWS as text. `template` is one line's format, after any header lines."""
    *header_lines, line_format = template.split("\n")
    lines = [
        line_format.format(
            index=index,
            model=model,
            test=test,
            label=label,
            sign=2 * label - 1,
            word="target" if label else "nontarget",
            score=score,
            comma=str(score).replace(".", ","),
        )
        for index, (model, test, label, score) in enumerate(ROWS)
    ]
    return "".join(f"{line}\n" for line in [*header_lines, *lines])


@pytest.fixture
def trials():
    return read_trials(write_lines("trials", format_list(KALDI_TRIALS)))


def read_trial_scores(text, trials, column_spec=None):
    scores = read_scores(write_lines("scores", text), column_spec, trials)
    return scores.get_trial_scores(trials).tolist()


@pytest.mark.parametrize(
    "template",
    [
        "{model} {test} {score}",
        "{model} {test} {score} {word}",
        "{model} {test} {score} {word} 1.5 2.5 0.1 0.2",
        "{model} {test} {label} {score}",
        "{model} {test} {sign} {score}",
        "{model} {test} {label}.0 {score}",
        "{model} {test} {score} {label}",
        "{label} {model} {test} {score}",
        "{score} {model} {test}",
        "{score} {label} {model} {test}",
        "{model} {test} a {score}",
        "{index} {model} {test} {score}",
        "model test label llr\n{model} {test} {label} {score}",
        "modelid segmentid side LLR\n{model} {test} a {score}",
        "score test enroll duration\n{score} {test} {model} 1.5",
        "enroll test target value\n{model} {test} {label} {score}",
        "file1 file2 label score\n{model} {test} {label} {score}",
    ],
)
def test_score_layouts_are_read_in_every_saved_variant(trials, template):
    for name, text in build_saved_variants(format_list(template)).items():
        if name != "reversed" or template.startswith(("{model", "{score", "{label")):
            assert read_trial_scores(text, trials) == EXPECTED_SCORES, name


@pytest.mark.parametrize(
    "template",
    [
        ",model,test,score\n{index},{model},{test},{score}",
        ",0,1,2\n{index},{model},{test},{score}",
        "\tmodel\ttest\tscore\n{index}\t{model}\t{test}\t{score}",
        "Results\n\nModel ID;Test file;Note;Score\n{model};{test};;{comma}",
        "# model test score\n{model} {test} {score}",
        "{comma};{model};{test}",
        "{comma}\t{model}\t{test}",
        "{model} {test} {comma}",
        '{model},{test},"{comma}"',
        ",{model},{test},{score}",
    ],
)
def test_spreadsheet_score_layouts_are_read(trials, template):
    assert read_trial_scores(format_list(template), trials) == EXPECTED_SCORES


@pytest.mark.parametrize("number", ["-1,234.5", "-1.234,5", "-1\u00a0234,5"])
def test_thousands_separators_are_read_beside_a_decimal_mark(number):
    assert read_scores(write_lines("scores", f"a;b;{number}\n")).values.tolist() == [-1234.5]


def test_a_header_alone_is_an_empty_table():
    with pytest.raises(InputError, match="empty"):
        read_table(write_lines("utt2spk", "utterance,speaker\n"))


def test_numeric_ids_are_not_scores():
    scores = read_scores(write_lines("scores", "0.5 19 198\n-1.5 26 198\n"))
    assert scores.values.tolist() == [0.5, -1.5]


def test_the_header_of_a_concatenated_file_is_skipped(trials):
    text = format_list("model,test,score\n{model},{test},{score}")
    assert read_trial_scores(2 * text, trials) == EXPECTED_SCORES


@pytest.mark.parametrize(
    "template",
    ["{model} {test} {label}", "{label} {model} {test}", "model,test,score\n{model},{test},{sign}"],
)
def test_a_column_of_labels_is_not_a_score(trials, template):
    with pytest.raises(InputError, match="equals the trials' labels"):
        read_trial_scores(format_list(template), trials)


def test_binary_decisions_beside_labels_are_scores(trials):
    assert read_trial_scores("a a1 1 0\na b1 0 0\nb b1 1 1\nb a1 0 1\n", trials) == [0, 0, 1, 1]


def test_two_score_columns_need_the_option_that_the_message_names(trials):
    write_lines("scores", format_list("{model} {test} {label}.5 {score}"))
    option = "--score-columns=model,test,-,score"
    assert option in run_failing_command("evaluate", "trials", "scores")
    output = run_command("evaluate", "trials", "scores", option, "--json", "--no-intervals").stdout
    assert json.loads(output)["eer_percent"] == 100


def test_a_decimal_comma_that_splits_a_cell_is_rejected():
    with pytest.raises(InputError, match="decimal comma"):
        read_scores(write_lines("scores", "a,b,0,25\na,c,1,75\n"))


@pytest.mark.parametrize(
    "template",
    [
        "modelid\tsegmentid\tside\ttargettype\tnum_enroll_segs\n{model}\t{test}\ta\t{word}\t1",
        "{model} {test} a {word}",
        ",model,test,label\n{index},{model},{test},{label}",
        ",0,1,2\n{index},{model},{test},{word}",
        "utt1,utt2,same\n{model},{test},{label}",
        "test,model,target\n{test},{model},{word}",
        "model,test,answer,note\n{model},{test},{label},",
        "{model} {test} {score} {word}",
        "{sign} {model} {test}",
    ],
)
def test_trial_layouts_are_read(template):
    trials = read_trials(write_lines("list", format_list(template)))
    columns = trials.models.iter_strings(), trials.tests.iter_strings(), trials.targets
    assert list(zip(*columns)) == [row[:3] for row in ROWS]


def test_the_header_of_an_unlabeled_nist_list_is_not_a_trial():
    trials = read_trials(
        write_lines("list", format_list("modelid\tsegmentid\tside\n{model}\t{test}\ta"))
    )
    assert (len(trials), trials.targets) == (len(ROWS), None)


@pytest.mark.parametrize("first_line", ["file file 1", "key test target", "score audio nontarget"])
def test_a_trial_made_of_heading_words_is_data(first_line):
    assert len(read_trials(write_lines("list", [first_line, "a b target"]))) == 2


@pytest.mark.parametrize(
    "text",
    [
        "speaker\tutterance\nann\ta1\nann\ta2\n",
        "utterance\tspeaker\tnote\na1\tann\tvery quiet\na2\tann\t\n",
        'utterance,note,speaker\na1,"two\nlines, ""quoted""",ann\na2,5" reel,ann\n',
        ",spk_id,utt_id\n0,ann,a1\n1,ann,a2\n",
        "Speakers;;\n\nFile;Age;Speaker\na1;30;ann\na2;30;ann\n",
        "speaker utterance\nann a1\nann a2\n",
    ],
)
def test_the_header_of_utt2spk_decides_its_columns(text):
    assert run_command("utt2spk_to_spk2utt", write_lines("table", text)).stdout == "ann a1 a2\n"


def test_the_header_of_segments_decides_its_columns():
    path = write_lines("segments", "start,end,recording,utterance\n0.5,2,r,u\n")
    assert read_table(path) == {"u": "r 0.5 2"}


def test_a_header_with_two_speaker_columns_is_rejected():
    with pytest.raises(InputError, match="does not say which columns"):
        read_table(write_lines("utt2spk", "utterance,speaker,spk\nu,a,b\n"))


@pytest.mark.parametrize(
    ("table_name", "line"),
    [
        ("utt2spk", "file file"),
        ("utt2spk", "test name"),
        ("wav.scp", "test audio"),
        ("wav.scp", "recording recording.wav"),
        ("text", "utterance text"),
        ("text", "u 你好,世界"),
        ("text", 'u "quoted"'),
        ("text", 'u , she said; "yes",  twice\u3000'),
        ("utt2comment", 'u "a","b"'),
        ("feats.scp", "u a.ark:5[0:99,0:9]"),
        ("feats.scp", "u a.ark:5[:,0:9]"),
        ("wav.scp", "u wav-reverberate --snrs='1,2,3' --start-times=\"0,1,2\" a.wav - |"),
        ("wav.scp", "u /audio/Lee, Ann; 1.wav"),
    ],
)
def test_a_kaldi_line_is_read_verbatim_wherever_it_stands(table_name, line):
    key, value = line.split(" ", 1)
    for lines in ([line], [line, "other x"], ["other x", line]):
        table = read_table(write_lines(table_name, lines))
        assert (table[key], len(table)) == (value, len(lines))


def test_a_range_survives_a_csv_export():
    for text in ('u,"a.ark:5[0:9,0:3]"\n', "u,a.ark:5[0:9,0:3]\n"):
        assert read_table(write_lines("feats.scp", text)) == {"u": "a.ark:5[0:9,0:3]"}


def decompose(text):
    return unicodedata.normalize("NFD", text)


def test_two_unicode_forms_are_one_speaker():
    path = write_lines("table", ["a1 Zoé", decompose("a2 Zoé")])
    assert run_command("utt2spk_to_spk2utt", path).stdout == "Zoé a1 a2\n"


def test_scores_join_trials_in_another_unicode_form():
    trials = read_trials(write_lines("trials", ["Zoé a target", decompose("Zoé b nontarget")]))
    assert trials.models.names == ["Zoé"]
    assert read_trial_scores(decompose("Zoé a 0.5\nZoé b 0.25\n"), trials) == [0.5, 0.25]


def test_breakdown_tables_resolve_path_ids():
    test_paths = {"a1": "test/a-song-1.wav", "b1": "test/b-talk-1.wav"}
    write_lines("trials", [f"{m}-enroll {test_paths[t]} {label}" for m, t, label, _ in ROWS])
    write_lines("scores", [f"{m}-enroll {test_paths[t]} {score}" for m, t, _, score in ROWS])
    write_lines("data/utt2genre", ["a-song-1 song", "b-talk-1 talk"])
    options = ["--by", Path("data/utt2genre"), "--no-intervals"]
    output = run_command("evaluate", "trials", "scores", *options).stdout
    assert "song" in output
    assert "talk" in output


def evaluate_seven_trials(scores, *options):
    labels = [1, 1, 0, 0, 1, 0, 0]
    write_lines("trials", [f"m{index} t{index} {label}" for index, label in enumerate(labels)])
    write_lines("scores", [f"m{index} t{index} {score}" for index, score in enumerate(scores)])
    return run_command("evaluate", "trials", "scores", *options).stdout


def test_the_lower_bound_of_an_eer_is_exactly_zero():
    assert "42.86 [0.00, 100.00]" in evaluate_seven_trials([0.9, 0.5, 0.5, 0.1, 0.4, 0.6, 0.2])


def test_a_printed_threshold_gives_its_printed_rates():
    lines = evaluate_seven_trials([0.5] * 7, "--threshold", 0.5, "--no-intervals").splitlines()
    fa_rows = [line.split()[-3:] for line in lines if line.startswith("  FA % at the")]
    assert fa_rows == [["100.00", "100.00", "0.4999"], ["0.00", "0.00", "0.5000"]]
