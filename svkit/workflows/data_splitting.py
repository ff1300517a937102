"""Splitting one labeled corpus into background, enrollment and test data, with trials."""

from collections.abc import Sequence
from pathlib import Path

from svkit.arrays import create_rng
from svkit.config import AudioOptions
from svkit.data.audio_scan import read_or_compute_scan, write_scanned_data_dir
from svkit.data.data_dir_reading import read_dropped_utterances, read_source_data_dir
from svkit.data.splitting import CorpusSplit, find_duplicate_utterances, split_corpus
from svkit.data.trial_generation import generate_trials
from svkit.io.text import write_lines
from svkit.io.trials import write_trials
from svkit.runtime.task import Task
from svkit.workflows.settings import load_settings
from svkit.workflows.unused_settings import warn_about_unused_settings

_MAX_TRIAL_COUNT = 2_000_000
_MIN_SPEAKERS_FOR_SAME_SEX_TRIALS = 3  # Two speakers of different sexes give no nontargets.


def write_corpus_split(
    data_directory: Path,
    output_directory: Path,
    *,
    config_paths: Sequence[Path],
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write `background`, `enroll`, `test`, `trials` and `about` in `output_directory`."""
    settings = load_settings(config_paths)
    warn_about_unused_settings(config_paths, settings, ["seed", "protocol.enroll_seconds"])
    corpus = read_source_data_dir(data_directory, include_extra_tables=True)
    enrollment_seconds = settings.protocol.enroll_seconds
    task = Task(
        "split_data",
        output_directory,
        inputs=corpus.list_files(),
        config_paths=config_paths,
        settings=[settings.seed, enrollment_seconds],
        is_directory=True,
        job_count=job_count,
    )

    def build() -> None:
        infos = read_or_compute_scan(corpus, audio_options, task.workers).usable
        duplicate_ids = find_duplicate_utterances(infos, corpus.utt2spk)
        unique_data = corpus.select_utterances(infos.keys() - duplicate_ids)
        rng = create_rng("split", settings.seed)
        split = split_corpus(unique_data, infos, enrollment_seconds, rng)
        write_scanned_data_dir(split.background, infos, task.staged_output / "background")
        write_scanned_data_dir(split.enrollment, infos, task.staged_output / "enroll")
        write_scanned_data_dir(split.test, infos, task.staged_output / "test")

        model_count = len(split.enrollment.spk2utt)
        pair_count = model_count * len(split.test.utt2spk)
        same_sex = (
            "spk2gender" in corpus.tables and model_count >= _MIN_SPEAKERS_FOR_SAME_SEX_TRIALS
        )
        trials = generate_trials(
            output_directory,
            split.enrollment.spk2utt,
            split.enrollment,
            split.test,
            same_sex=same_sex,
            sample_size=_MAX_TRIAL_COUNT if pair_count > _MAX_TRIAL_COUNT else None,
            seed=settings.seed,
        )
        write_trials(task.staged_output / "trials", trials)

        dropped_count = len(read_dropped_utterances(data_directory))
        label = f"{dropped_count} unusable utterances left out" if dropped_count else ""
        note = _describe_split(split, same_sex=same_sex, duplicate_count=len(duplicate_ids))
        write_lines(task.staged_output / "about", [label, note])

    task.run(build)


def _describe_split(split: CorpusSplit, *, same_sex: bool, duplicate_count: int) -> str:
    description = (
        f"One corpus, split into {len(split.background.spk2utt)} background and"
        f" {len(split.enrollment.spk2utt)} test speakers,"
        f" with {'same-sex' if same_sex else 'all'} pairs as trials."
    )
    if duplicate_count:
        description += f" {duplicate_count} identical copies were dropped."
    return description
