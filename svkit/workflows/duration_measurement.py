"""Writing a data directory's utt2dur."""

from pathlib import Path

from svkit.config import AudioOptions
from svkit.data.audio_segments import (
    batch_by_recording,
    list_audio_files,
    locate_audio_segments,
    measure_durations,
)
from svkit.data.data_dir import FEATURE_TABLES
from svkit.data.data_dir_reading import read_data_dir
from svkit.data.unusable_utterances import UnusableReason, locate_errors
from svkit.errors import raise_combined_errors
from svkit.io.tables import write_table
from svkit.runtime.parallel import run_jobs
from svkit.runtime.task import Task


def write_utt2dur(directory: Path, *, audio_options: AudioOptions, job_count: int | None) -> None:
    """Measure each utterance from its file's header, backing up any previous utt2dur."""
    data_dir = read_data_dir(directory, ignored_tables=["utt2dur", *FEATURE_TABLES])
    audio_segments = locate_audio_segments(data_dir, audio_options).values()
    task = Task(
        "get_utt2dur",
        directory / "utt2dur",
        inputs=[directory / "wav.scp", directory / "segments"],
        referenced_files=list_audio_files(audio_segments),
        updates_tables=True,
        job_count=job_count,
    )

    def build() -> None:
        utt2dur, unusable = {}, {}
        batches = batch_by_recording(audio_segments)
        for durations in run_jobs(task.workers, measure_durations, batches, "durations"):
            for utterance_id, duration in durations.items():
                if isinstance(duration, UnusableReason):
                    unusable[utterance_id] = duration
                else:
                    utt2dur[utterance_id] = f"{duration:.7g}"
        errors = locate_errors(data_dir, unusable)
        raise_combined_errors(errors, "Drop them with fix_data_dir.py --skip-bad.")
        write_table(task.staged_output, utt2dur)

    task.run(build)
