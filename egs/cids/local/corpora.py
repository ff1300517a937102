"""The file layout of each corpus."""

from pathlib import Path
from typing import NamedTuple

from svkit.recipe import InputError, Settings
from svkit.recipe.corpus import (
    SYNTHETIC_CORPUS_LABEL,
    Corpus,
    SyntheticPrompt,
    build_data_dir_from_files,
    find_audio_files,
    read_table,
    synthesize_corpus,
)

# CIDS, the paper's corpus, numbers its speakers and its items from 1.
LAST_FEMALE_SPEAKER = 40
LAST_MALE_SPEAKER = 70
LAST_TRAINING_ITEM = 30
LAST_ITEM = 60

DEFAULT_SYNTHETIC_SPEAKER_COUNT = 100
# Ten digits and twenty digit strings make 21 s of training speech; thirty tests last 1.1 s each.
SYNTHETIC_SYLLABLE_COUNTS = [1] * 10 + [2, 3] * 10 + [4] * 30


class SourceCorpus(NamedTuple):
    """A corpus, its speakers' sexes, and its training utterances if its layout defines them."""

    corpus: Corpus
    sex_by_speaker: dict[str, str]
    training_ids: set[str] | None = None


def load_corpus(
    name: str, directory: Path, settings: Settings, job_count: int | None
) -> SourceCorpus:
    """List the corpus in `directory`; the synthetic one is generated there first."""
    if name == "synthetic":
        write_synthetic_corpus(directory, settings, job_count)
        return read_cids(directory, SYNTHETIC_CORPUS_LABEL)
    if name == "cids":
        return read_cids(directory, "CIDS")
    if name == "an4":
        return read_an4(directory)
    return read_speechocean(directory)


def write_synthetic_corpus(directory: Path, settings: Settings, job_count: int | None) -> None:
    speaker_count = settings.protocol.synthetic_speakers or DEFAULT_SYNTHETIC_SPEAKER_COUNT
    numbers = list(range(1, speaker_count + 1))
    if speaker_count < LAST_MALE_SPEAKER:  # Ensure that there are four men.
        numbers[-4:] = range(LAST_FEMALE_SPEAKER + 1, LAST_FEMALE_SPEAKER + 5)
    sex_by_speaker = {
        f"{number:03d}": get_cids_sex(number) or ("m" if number % 2 else "f") for number in numbers
    }
    prompts = [
        SyntheticPrompt(f"{item:02d}.wav", syllable_count)
        for item, syllable_count in enumerate(SYNTHETIC_SYLLABLE_COUNTS, start=1)
    ]
    synthesize_corpus(directory, sex_by_speaker, prompts, settings.seed, job_count)


def get_cids_sex(speaker_number: int) -> str:
    """Return "f" or "m", or "" for a speaker who takes part in neither experiment."""
    if speaker_number <= LAST_FEMALE_SPEAKER:
        return "f"
    return "m" if speaker_number <= LAST_MALE_SPEAKER else ""


def read_cids(directory: Path, label: str) -> SourceCorpus:
    """Read SPEAKER/ITEM.wav, where both are numbers."""
    files: dict[str, tuple[str, str]] = {}
    sex_by_speaker = {}
    training_ids = set()
    for path, fields in find_audio_files(directory, "{speaker}/{item}.audio"):
        speaker, item = fields["speaker"], fields["item"]
        if not (speaker.isdecimal() and item.isdecimal() and 1 <= int(item) <= LAST_ITEM):
            message = f"expected SPEAKER/ITEM.wav: a number, then one from 1 to {LAST_ITEM}"
            raise InputError(message, path)
        speaker_id = f"{int(speaker):03d}"
        utterance_id = f"{speaker_id}-{int(item):02d}"
        if utterance_id in files:
            previous_path, _ = files[utterance_id]
            raise InputError(f"this is the same speaker and item as {previous_path}", path)
        files[utterance_id] = path, speaker_id
        sex_by_speaker[speaker_id] = get_cids_sex(int(speaker))
        if int(item) <= LAST_TRAINING_ITEM:
            training_ids.add(utterance_id)
    corpus = build_corpus(directory, files, label, example_path="SPEAKER/ITEM.wav")
    return SourceCorpus(corpus, sex_by_speaker, training_ids)


def read_an4(directory: Path) -> SourceCorpus:
    """Read AN4, whose speaker ids start with the speaker's sex."""
    audio_directory = select_subdirectory(directory, "wav")
    files = find_speaker_files(audio_directory, "**/{speaker}/{item}-{speaker}-b.audio")
    label = "AN4, a development corpus standing in for CIDS"
    corpus = build_corpus(directory, files, label, example_path="wav/*/SPEAKER/ITEM-SPEAKER-b.wav")
    return SourceCorpus(corpus, {speaker_id: speaker_id[0] for _, speaker_id in files.values()})


def read_speechocean(directory: Path) -> SourceCorpus:
    audio_directory = select_subdirectory(directory, "WAVE")
    files = find_speaker_files(audio_directory, "**/SPEAKER{speaker}/{item}.audio")
    label = "speechocean762, a development corpus standing in for CIDS"
    corpus = build_corpus(directory, files, label, example_path="WAVE/SPEAKER0001/000010011.WAV")
    sex_by_speaker = read_table(directory / "train/spk2gender")
    sex_by_speaker |= read_table(directory / "test/spk2gender")
    return SourceCorpus(corpus, sex_by_speaker)


def select_subdirectory(directory: Path, name: str) -> Path:
    """Return the subdirectory if it exists, so that the files beside it cause no warnings."""
    return directory / name if (directory / name).is_dir() else directory


def find_speaker_files(directory: Path, pattern: str) -> dict[str, tuple[str, str]]:
    """Return (path, speaker id) by utterance id, for a pattern with {speaker} and {item}."""
    return {
        f"{fields['speaker']}-{fields['item']}": (path, fields["speaker"])
        for path, fields in find_audio_files(directory, pattern)
    }


def build_corpus(
    directory: Path, files: dict[str, tuple[str, str]], label: str, *, example_path: str
) -> Corpus:
    if not files:
        raise InputError(f"no audio here is laid out like {example_path}", directory)
    return Corpus(build_data_dir_from_files(directory, files), label, notes=[])
