"""The utilities on a hundred thousand and a million utterances."""

import wave
from pathlib import Path

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    WorkOption,
    create_empty_directory,
    measure_script,
    print_table,
)
from svkit.cli import run

COMMANDS = {
    "validate_data_dir": "validate_data_dir.py data",
    "fix_data_dir": "fix_data_dir.py data",
    "subset_data_dir": "subset_data_dir.py --per-spk data 50 half",
    "copy_data_dir": "copy_data_dir.py --utt-prefix x- --spk-prefix x- data copy",
    "combine_data": "combine_data.py both data half",
    "utt2spk_to_spk2utt": "utt2spk_to_spk2utt.py data/utt2spk >groups",
    "spk2utt_to_utt2spk": "spk2utt_to_utt2spk.py groups >/dev/null",
    "make_trials": "make_trials.py --sample $size data data trials",
    "get_utt2dur": "get_utt2dur.py data",
    "make_data_dir": "make_data_dir.py audio found",
}
UTTERANCE_COUNTS = (100_000, 1_000_000)
_UTTERANCES_PER_SPEAKER = 100
_SHUFFLE_PRIME = 7919  # Multiplying indices by it leaves the tables unsorted.


def measure_utility_speed(*, work_directory: WorkOption = DEFAULT_WORK_DIRECTORY) -> None:
    """Time each utility. Every utterance is a hard link to a file with 50 ms of audio."""
    usages = []
    for count in UTTERANCE_COUNTS:
        directory = create_empty_directory(work_directory / f"tables/{count}")
        _write_corpus(directory, count // _UTTERANCES_PER_SPEAKER)
        usages.append(
            [measure_script(script, directory, size=count) for script in COMMANDS.values()]
        )
    rows = [
        [name, small, large, f"{large.seconds / small.seconds:.1f}"]
        for name, small, large in zip(COMMANDS, *usages)
    ]
    size_columns = [f"{count:,} utterances" for count in UTTERANCE_COUNTS]
    print_table(["Utility", *size_columns, "Times as long"], rows)


def _write_corpus(directory: Path, speaker_count: int) -> None:
    (directory / "data").mkdir()
    with (
        (directory / "data/wav.scp").open("w") as wav_scp,
        (directory / "data/utt2spk").open("w") as utt2spk,
    ):
        for speaker_index in range(speaker_count):
            speaker = f"s{speaker_index * _SHUFFLE_PRIME % speaker_count:05}"
            for path in _write_audio_files(directory / "audio" / speaker):
                print(f"{speaker}-{path.stem} {path}", file=wav_scp)
                print(f"{speaker}-{path.stem} {speaker}", file=utt2spk)


def _write_audio_files(directory: Path) -> list[Path]:
    directory.mkdir(parents=True)
    paths = [directory / f"{index}.wav" for index in range(_UTTERANCES_PER_SPEAKER)]
    with wave.open(str(paths[0]), "wb") as writer:
        writer.setparams((1, 2, 8000, 0, "NONE", ""))
        writer.writeframes(bytes(range(200)) * 4)
    for path in paths[1:]:
        path.hardlink_to(paths[0])
    return paths


if __name__ == "__main__":
    run(measure_utility_speed)
