#!/usr/bin/env python3
"""The command of stage 0."""

from pathlib import Path
from typing import Literal

from svkit.recipe import (
    DEFAULT_AUDIO_OPTIONS,
    AudioOption,
    ConfigOption,
    JobCountOption,
    load_settings,
    run,
)


def prepare_data(
    corpus_name: Literal["synthetic", "cids", "an4", "speechocean762"],
    corpus_directory: Path,
    output_directory: Path,
    /,
    *,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Write the data directories, and each experiment's models and trials.

    Args:
        corpus_name: The corpus's name.
        corpus_directory: Its directory; the synthetic corpus is written there.
        output_directory: The directory to write.
    """
    from corpora import load_corpus
    from data_preparation import write_experiments

    settings = load_settings(config_paths)
    source = load_corpus(corpus_name, corpus_directory, settings, job_count)
    write_experiments(source, output_directory, settings, audio_options, job_count, config_paths)


if __name__ == "__main__":
    run(prepare_data)
