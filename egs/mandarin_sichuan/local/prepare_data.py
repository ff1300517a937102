#!/usr/bin/env python3
"""The command of stage 0."""

from pathlib import Path

from svkit.recipe import (
    DEFAULT_AUDIO_OPTIONS,
    AudioOption,
    ConfigOption,
    JobCountOption,
    load_settings,
    run,
)


def prepare_data(
    corpus_name: str,
    corpus_directory: Path,
    output_directory: Path,
    /,
    *,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Write the speech that enrollments are drawn from, the tests, and each fold's speakers.

    Args:
        corpus_name: synthetic, sichuan, dspspeech20, or any name for a data directory.
        corpus_directory: Its directory; the synthetic corpus is written there.
        output_directory: The directory to write.
    """
    from corpora import load_corpus
    from data_preparation import write_folds

    settings = load_settings(config_paths)
    corpus = load_corpus(corpus_name, corpus_directory, output_directory, settings, job_count)
    write_folds(corpus, output_directory, settings, audio_options, job_count, config_paths)
    models_path, tests_path = output_directory / "models", output_directory / "tests"
    print(f"Trials may name the models in {models_path} and the tests in {tests_path}")


if __name__ == "__main__":
    run(prepare_data)
