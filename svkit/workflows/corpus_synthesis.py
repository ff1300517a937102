"""Writing a synthetic corpus."""

import functools
from collections.abc import Mapping, Sequence
from pathlib import Path

from svkit.data.synthetic import SyntheticPrompt, SyntheticSpeaker, write_speaker_audio
from svkit.runtime.parallel import run_jobs
from svkit.runtime.task import Task


def synthesize_corpus(
    output_directory: Path,
    sex_by_speaker: Mapping[str, str],
    prompts: Sequence[SyntheticPrompt],
    seed: int,
    job_count: int | None,
) -> None:
    """Write output_directory/SPEAKER/FILE for each prompt and each speaker, of sex "f" or "m"."""
    task = Task(
        "synthesize",
        output_directory,
        settings=[sex_by_speaker, prompts, seed],
        is_directory=True,
        job_count=job_count,
    )

    def build() -> None:
        speakers = [
            SyntheticSpeaker(speaker_id, is_female=sex == "f")
            for speaker_id, sex in sex_by_speaker.items()
        ]
        job = functools.partial(write_speaker_audio, task.staged_output, prompts, seed)
        for _ in run_jobs(task.workers, job, speakers, "synthesizing"):
            pass

    task.run(build)
