"""The file layout of each corpus. A layout's utt2role table marks utterances "train" or "test"."""

from pathlib import Path

from svkit.recipe import InputError, Settings, quote_text
from svkit.recipe.corpus import (
    SYNTHETIC_CORPUS_LABEL,
    Corpus,
    SyntheticPrompt,
    build_data_dir_from_pattern,
    read_data_dir,
    synthesize_corpus,
)

ROLE_BY_KIND = {"sentence": "train", "phrase": None, "digits": "test"}

DEFAULT_SYNTHETIC_SPEAKER_COUNT = 32  # The paper's 22, and a cohort of 10.
SYNTHETIC_SYLLABLE_COUNTS = {"sentence": 9, "phrase": 3, "digits": 4}

DSPSPEECH_MANDARIN_WORD_COUNT = 12  # Words with higher numbers are English.
DSPSPEECH_TRAINING_WORDS = {*range(5), *range(12, 17)}  # Five of each language.

# The recipe computes its own features and roles, so it ignores these in a user's data directory.
IGNORED_TABLES = (
    *("feats.scp", "vad.scp", "cmvn.scp", "utt2num_frames", "skipped"),
    *("xvector.scp", "ivector.scp", "embedding.scp", "utt2role"),
)


def load_corpus(
    name: str, directory: Path, output_directory: Path, settings: Settings, job_count: int | None
) -> Corpus:
    """List the corpus in `directory`; the synthetic one is generated there first."""
    if name == "synthetic":
        write_synthetic_corpus(directory, settings, job_count)
        return read_sichuan(directory, SYNTHETIC_CORPUS_LABEL)
    if name == "sichuan":
        return read_sichuan(directory, "the Mandarin and Sichuan corpus")
    if name == "dspspeech20":
        return read_dspspeech(directory)
    return read_user_corpus(name, directory, output_directory)


def write_synthetic_corpus(directory: Path, settings: Settings, job_count: int | None) -> None:
    speaker_count = settings.protocol.synthetic_speakers or DEFAULT_SYNTHETIC_SPEAKER_COUNT
    sex_by_speaker = {
        f"s{number:02d}": "f" if number % 2 else "m" for number in range(1, speaker_count + 1)
    }
    prompts = [
        SyntheticPrompt(f"{variety}/{kind}_{number:02d}.wav", syllable_count, dialect)
        for dialect, variety in enumerate(("mandarin", "sichuan"))
        for kind, syllable_count in SYNTHETIC_SYLLABLE_COUNTS.items()
        for number in range(1, 11)
    ]
    synthesize_corpus(directory, sex_by_speaker, prompts, settings.seed, job_count)


def read_sichuan(directory: Path, label: str) -> Corpus:
    """Read the paper's layout, in which sentences enroll, digits test and phrases are unused."""
    data_dir = build_data_dir_from_pattern(directory, "{speaker}/{lang}/{kind}_{utterance}.audio")
    utt2role = {}
    for utterance_id, kind in data_dir.tables["utt2kind"].items():
        if kind.lower() not in ROLE_BY_KIND:
            message = f"the file name must start with one of {', '.join(ROLE_BY_KIND)}"
            raise InputError(message, data_dir.tables["wav.scp"][utterance_id])
        if role := ROLE_BY_KIND[kind.lower()]:
            utt2role[utterance_id] = role
    data_dir = data_dir.select_utterances(utt2role).remove_tables(["utt2kind"])
    return Corpus(data_dir.replace_tables({"utt2role": utt2role}), label, notes=[])


def read_dspspeech(directory: Path) -> Corpus:
    if (directory / "speech_data").is_dir():  # The files beside it would cause warnings.
        directory /= "speech_data"
    pattern = "**/{speaker}/{speaker}-{word}-{utterance}.audio"
    data_dir = build_data_dir_from_pattern(directory, pattern)
    utt2lang, utt2role = {}, {}
    for utterance_id, word in data_dir.tables["utt2word"].items():
        if word.isdecimal():
            is_mandarin = int(word) < DSPSPEECH_MANDARIN_WORD_COUNT
            utt2lang[utterance_id] = "mandarin" if is_mandarin else "english"
            utt2role[utterance_id] = "train" if int(word) in DSPSPEECH_TRAINING_WORDS else "test"
    tables = {"utt2lang": utt2lang, "utt2role": utt2role}
    label = "DSPSpeech-20, a stand-in: the second variety is English, not Sichuan dialect"
    note = "This recipe was built on DSPSpeech-20, and svkit's speech detector was checked on it."
    return Corpus(data_dir.select_utterances(utt2role).replace_tables(tables), label, [note])


def read_user_corpus(name: str, directory: Path, output_directory: Path) -> Corpus:
    if not (directory / "utt2spk").exists():
        raise InputError(
            f"{quote_text(name)} is not sichuan or dspspeech20, and this is not a data directory:"
            " there is no utt2spk",
            directory,
        )
    if output_directory.resolve().is_relative_to(directory.resolve()):
        message = "the recipe would write into this directory; choose another --work"
        raise InputError(message, directory)
    data_dir = read_data_dir(directory, include_extra_tables=True, ignored_tables=IGNORED_TABLES)
    return Corpus(data_dir, name, notes=[])
