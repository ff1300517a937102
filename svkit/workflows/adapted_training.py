"""train.py with --adapt or --cohort: optional training on a background, and then adaptation."""

import logging
from collections.abc import Sequence
from pathlib import Path

from msgspec.structs import replace

from svkit.config import AudioOptions, Settings
from svkit.data.datasets import Dataset, EmbeddingDataset, open_dataset
from svkit.data.utterance import InputSpec
from svkit.errors import InputError
from svkit.runtime.task import Task
from svkit.systems.registry import get_fallback_system_name, get_system_spec
from svkit.systems.serialization import save_model
from svkit.workflows.adaptation import (
    AdaptationData,
    AdaptationDirectories,
    adapt_model,
    create_cosine_model,
    describe_adaptation,
    open_adaptation_data,
    require_adaptable_system,
)
from svkit.workflows.model_training import get_used_settings, train_model

logger = logging.getLogger("svkit")


def train_adapted_system(
    background: Dataset | None,
    model_directory: Path,
    directories: AdaptationDirectories,
    settings: Settings,
    *,
    speaker_list: Path | None,
    config_paths: Sequence[Path],
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write an adapted model. Without a background, it starts from cosine similarity."""
    if background is None:
        _check_arguments_without_background(model_directory, directories, settings, speaker_list)
    require_adaptable_system(settings.system, directories)
    # Held-out background speakers say nothing about the scale of the adapted scores.
    settings = replace(settings, training=replace(settings.training, calibrate=False))
    input_spec = InputSpec(kind=get_system_spec(settings.system).input_kind, vad=settings.vad)
    data = AdaptationData._make(
        open_dataset(path, input_spec, audio_options, allow_unlabeled=True) if path else None
        for path in directories
    )
    task = Task(
        "train",
        model_directory,
        inputs=[
            *(background.data_dir.list_files() if background else ()),
            *data.list_tables(),
            *filter(None, [speaker_list]),
        ],
        referenced_files=[
            *(background.list_referenced_files() if background else ()),
            *data.list_referenced_files(),
        ],
        config_paths=config_paths,
        settings=[
            get_used_settings(settings) if background else None,
            settings.features.sample_frequency,
            describe_adaptation(data, settings.adaptation),
            [audio_options.channel, audio_options.skip_bad],
        ],
        is_directory=True,
        job_count=job_count,
    )

    def write_model() -> None:
        if background:
            model = train_model(task, background, settings)
        else:
            dataset = data.unlabeled or data.cohort
            assert isinstance(dataset, EmbeddingDataset)
            model = create_cosine_model(dataset.read_dimension())
        # The trained model determines the sample rate or features with which the data is read.
        model_data = open_adaptation_data(model, model_directory, directories, audio_options)
        model = adapt_model(model, model_data, settings.adaptation, task.workers)
        save_model(model, task.staged_output)
        logger.info("%s", model.format_summary())

    task.run(write_model)


def _check_arguments_without_background(
    model_directory: Path,
    directories: AdaptationDirectories,
    settings: Settings,
    speaker_list: Path | None,
) -> None:
    system_name = get_fallback_system_name("embeddings")
    if settings.system != system_name or speaker_list or (model_directory / "utt2spk").exists():
        raise InputError(
            f"expected DATA and MODEL; only --system {system_name} with --adapt or --cohort needs"
            " no DATA"
        )
    if not any(directories):
        raise InputError(
            "there is nothing to train without DATA, --adapt or --cohort;"
            " score_embeddings.py computes plain cosine similarity without a model"
        )
