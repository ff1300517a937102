"""The evaluation protocols, rebuilt from the public corpora."""

from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import soundfile

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    PROTOCOL_PARTS,
    AudioRootArgument,
    WorkOption,
    create_empty_directory,
)
from benchmarks.harper_valley import Turn, split_turns
from svkit.cli import run
from svkit.data.data_dir import DataDir
from svkit.data.data_dir_operations import IdAffixes, add_id_affixes, combine_data_dirs
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.file_discovery import build_data_dir_from_files, find_audio_files
from svkit.data.trial_generation import generate_trials
from svkit.errors import InputError, quote_text
from svkit.io.trials import write_trials

DEVELOPMENT_PROTOCOLS = ("an4", "speechocean762", "librispeech", "harper-valley")

_LIBRISPEECH_ENROLLMENT_CENTISECONDS = 2000
_LIBRISPEECH_MIN_SEGMENT_CENTISECONDS = 50
_LIBRISPEECH_TEST_CENTISECONDS = 300


class ProtocolData(NamedTuple):
    background: DataDir
    enrollment: DataDir
    test: DataDir


def split_an4(audio_root: Path) -> ProtocolData:
    """Alternate speakers are background; the others enroll on their first four utterances."""
    pattern = "**/{speaker}/{item}-{speaker}-b.audio"
    files = {
        f"{fields['speaker']}-{fields['item']}": (path, fields["speaker"])
        for path, fields in find_audio_files(audio_root / "an4", pattern)
    }
    sexes = {speaker: speaker[0] for _, speaker in files.values()}
    corpus = build_data_dir_from_files(audio_root, files, spk2gender=sexes)
    speakers = list(corpus.spk2utt)
    enrollment, test = _split_first_utterances(corpus.select_speakers(speakers[::2]), 4)
    return ProtocolData(corpus.select_speakers(speakers[1::2]), enrollment, test)


def split_speechocean762(audio_root: Path) -> ProtocolData:
    """The training set is background; test speakers enroll on their first three utterances."""
    enrollment, test = _split_first_utterances(_read_speechocean762(audio_root, "test"), 3)
    return ProtocolData(_read_speechocean762(audio_root, "train"), enrollment, test)


def split_librispeech(audio_root: Path) -> ProtocolData:
    """Speakers of dev-clean enroll on 20 s of one chapter; tests are 3 s from other chapters."""
    corpus = _read_librispeech(audio_root, "dev-clean")
    enrollment_segments, test_segments = {}, {}
    for utterance_ids in corpus.spk2utt.values():
        chapters = [utterance_id.split("-")[1] for utterance_id in utterance_ids]
        if len(set(chapters)) == 1:
            continue
        remaining_centiseconds = _LIBRISPEECH_ENROLLMENT_CENTISECONDS
        for utterance_id, chapter in zip(utterance_ids, chapters):
            audio_path = corpus.tables["wav.scp"][utterance_id]
            centiseconds = int(soundfile.info(audio_path).duration * 100)
            if chapter != chapters[0]:
                if centiseconds >= _LIBRISPEECH_TEST_CENTISECONDS:
                    end = _LIBRISPEECH_TEST_CENTISECONDS / 100
                    test_segments[utterance_id] = f"{utterance_id} 0.00 {end:.2f}"
            elif remaining_centiseconds >= _LIBRISPEECH_MIN_SEGMENT_CENTISECONDS:
                end = min(centiseconds, remaining_centiseconds) / 100
                enrollment_segments[utterance_id] = f"{utterance_id} 0.00 {end:.2f}"
                remaining_centiseconds -= centiseconds
    enrollment, test = (
        corpus.select_utterances(segments).replace_tables({"segments": segments})
        for segments in (enrollment_segments, test_segments)
    )
    background, _ = combine_data_dirs(
        [_read_speechocean762(audio_root, "train"), _read_librispeech(audio_root, "train-clean-5")]
    )
    return ProtocolData(background, enrollment, test)


def split_harper_valley(audio_root: Path) -> ProtocolData:
    """Speakers enroll on four turns of one day, and are tested on single turns of other days."""
    parts = split_turns(audio_root / "harper-valley/data")
    return ProtocolData(*(_build_turn_data_dir(audio_root, turns) for turns in parts))


def split_dspspeech20(audio_root: Path) -> ProtocolData:
    """Sixteen speakers are background; the next 16 enroll and are tested on different words."""
    pattern = "**/{speaker}/{speaker}-{word}-{take}.audio"
    files = {
        "-".join(fields.values()): (path, fields["speaker"])
        for path, fields in find_audio_files(audio_root / "dspspeech20", pattern)
    }
    corpus = build_data_dir_from_files(audio_root, files)
    speakers = list(corpus.spk2utt)
    enrollment_ids, test_ids = [], []
    for utterance_id in corpus.select_speakers(speakers[16:32]).utt2spk:
        word, take = map(int, utterance_id.split("-")[1:])
        if word < 12 and take == 1:
            enrollment_ids.append(utterance_id)
        elif word >= 12 and 2 <= take <= 4:
            test_ids.append(utterance_id)
    return ProtocolData(
        corpus.select_speakers(speakers[:16]),
        corpus.select_utterances(enrollment_ids),
        corpus.select_utterances(test_ids),
    )


PROTOCOL_SPLITTERS: dict[str, Callable[[Path], ProtocolData]] = {
    "an4": split_an4,
    "speechocean762": split_speechocean762,
    "librispeech": split_librispeech,
    "harper-valley": split_harper_valley,
    "dspspeech20": split_dspspeech20,
}


def build_protocol(name: str, audio_root: Path, work_directory: Path) -> Path:
    """Write background/, enroll/, test/ and trials, which are same-sex where sexes are known."""
    if name not in PROTOCOL_SPLITTERS:
        expected = ", ".join(PROTOCOL_SPLITTERS)
        raise InputError(f"unknown protocol {quote_text(name)}; expected one of {expected}")
    directory = create_empty_directory(work_directory / "protocols" / name)
    data = PROTOCOL_SPLITTERS[name](audio_root.absolute())
    for part, data_dir in zip(PROTOCOL_PARTS, data):
        data_dir.write_tables(directory / part)
    trials = generate_trials(
        directory,
        data.enrollment.spk2utt,
        data.enrollment,
        data.test,
        same_sex="spk2gender" in data.test.tables,
    )
    write_trials(directory / "trials", trials)
    return directory


def write_protocols(
    audio_root: AudioRootArgument,
    names: list[str],
    /,
    *,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Write protocols for egs/custom.

    Args:
        names: Any of an4, speechocean762, librispeech, harper-valley and dspspeech20.
    """
    for name in names:
        print(build_protocol(name, audio_root, work_directory))


def _split_first_utterances(data_dir: DataDir, utterance_count: int) -> tuple[DataDir, DataDir]:
    """Return each speaker's first `utterance_count` utterances, and the remaining ones."""
    first_ids = {
        utterance_id
        for utterance_ids in data_dir.spk2utt.values()
        for utterance_id in utterance_ids[:utterance_count]
    }
    return data_dir.select_utterances(first_ids), data_dir.exclude_utterances(first_ids)


def _build_turn_data_dir(audio_root: Path, turns: list[Turn]) -> DataDir:
    segments = {
        turn.utterance_id: f"{turn.recording_id} {turn.start_seconds:.2f} {turn.end_seconds:.2f}"
        for turn in turns
    }
    tables = {
        "wav.scp": {turn.recording_id: str(turn.audio_path) for turn in turns},
        "utt2spk": {turn.utterance_id: turn.speaker for turn in turns},
        "segments": segments,
    }
    return DataDir(audio_root, tables)


def _read_speechocean762(audio_root: Path, subset_name: str) -> DataDir:
    corpus_directory = audio_root / "speechocean762"
    source = read_data_dir(corpus_directory / subset_name)
    files = {}
    for utterance_id, speaker in source.utt2spk.items():
        audio_path = corpus_directory / source.tables["wav.scp"][utterance_id]
        files[f"{speaker}-{utterance_id}"] = str(audio_path), speaker
    data_dir = build_data_dir_from_files(audio_root, files, spk2gender=source.tables["spk2gender"])
    return add_id_affixes(data_dir, IdAffixes("so", "so"))


def _read_librispeech(audio_root: Path, subset_name: str) -> DataDir:
    pattern = "{speaker}/{chapter}/{speaker}-{chapter}-{number}.flac"
    files = {}
    for path, fields in find_audio_files(audio_root / "LibriSpeech" / subset_name, pattern):
        speaker = f"ls{int(fields['speaker']):04d}"
        files[f"{speaker}-{fields['chapter']}-{fields['number']}"] = path, speaker
    lines = (audio_root / "LibriSpeech/SPEAKERS.TXT").read_text().splitlines()
    rows = [line.split("|") for line in lines if not line.startswith(";")]
    sexes = {f"ls{int(row[0]):04d}": row[1].strip().lower() for row in rows}
    data_dir = build_data_dir_from_files(audio_root, files, spk2gender=sexes)
    return data_dir.select_utterances(files)  # Drops the sexes of the other subsets' speakers.


if __name__ == "__main__":
    run(write_protocols)
