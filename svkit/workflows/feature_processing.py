"""Deriving VAD decisions and model-ready frames from stored features."""

import functools
import logging
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import msgspec

from svkit.arrays import Array
from svkit.config import FeatureTransformConfig
from svkit.data.data_dir import FEATURE_METADATA_FILE, FEATURE_TABLES
from svkit.data.datasets import open_feature_dataset
from svkit.data.utterance import Utterance, get_voiced_features
from svkit.io.tables import write_table
from svkit.io.text import write_lines
from svkit.runtime.task import Task
from svkit.workflows.archive_writing import write_archives
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.output_locations import OutputLocations
from svkit.workflows.settings import load_settings
from svkit.workflows.unused_settings import warn_about_unused_settings

logger = logging.getLogger("svkit")


def write_vad_decisions(
    data_directory: Path,
    locations: OutputLocations,
    *,
    config_paths: Sequence[Path],
    job_count: int | None,
) -> None:
    """Write vad.scp from feats.scp, keeping a previous vad.scp in .backup.

    feats.json records the new settings, so that a model applies the same VAD to new audio.
    """
    settings = load_settings(config_paths)
    warn_about_unused_settings(config_paths, settings, ["vad"])
    dataset = open_feature_dataset(data_directory, settings.vad)
    dataset = replace(dataset, data_dir=dataset.data_dir.remove_tables(["vad.scp"]))
    metadata = dataset.feature_metadata
    if metadata and metadata.features.kind == "fbank" and not metadata.features.use_energy:
        logger.warning("%s has no energy column, so the VAD uses the lowest filter", data_directory)
    task = Task(
        "compute_vad_decision",
        data_directory / "vad.scp",
        inputs=[data_directory / "feats.scp"],
        referenced_files=dataset.list_referenced_files(),
        config_paths=config_paths,
        settings=[settings.vad, locations.get_task_settings()],
        updates_tables=True,
        job_count=job_count,
    )

    def write_output() -> None:
        write_table(task.staged_output, write_archives(task, dataset, _get_vad_decisions, "vad"))
        if metadata:
            metadata_json = msgspec.json.encode(msgspec.structs.replace(metadata, vad=settings.vad))
            write_lines(task.staging_directory / FEATURE_METADATA_FILE, [metadata_json.decode()])

    locations.run_task(task, write_output)


def write_transformed_features(
    data_directory: Path,
    output_directory: Path,
    *,
    config_paths: Sequence[Path],
    job_count: int | None,
) -> None:
    """Write a data directory of the voiced frames, after deltas and normalization."""
    settings = load_settings(config_paths)
    warn_about_unused_settings(config_paths, settings, ["pipeline", "vad"])
    dataset = open_feature_dataset(data_directory, settings.vad)
    task = create_dataset_task(
        "prepare_feats",
        output_directory,
        dataset,
        config_paths=config_paths,
        settings=[settings.pipeline, settings.vad],
        is_directory=True,
        job_count=job_count,
    )

    def write_output() -> None:
        transform = functools.partial(_transform_utterances, settings.pipeline)
        entries = write_archives(task, dataset, transform, "feats")
        data_dir = dataset.data_dir.select_utterances(entries).remove_tables(FEATURE_TABLES)
        data_dir.replace_tables({"feats.scp": entries}).write_tables(task.staged_output)

    task.run(write_output)


def _get_vad_decisions(utterances: Iterable[Utterance]) -> Iterable[Array]:
    return (utterance.is_voiced for utterance in utterances if utterance.is_voiced is not None)


def _transform_utterances(
    config: FeatureTransformConfig, utterances: Iterable[Utterance]
) -> Iterable[Array]:
    return (get_voiced_features(utterance, config) for utterance in utterances)
