"""Writing a data directory of a pretrained network's embeddings."""

import functools
import itertools
from collections.abc import Iterable, Sequence
from dataclasses import replace
from pathlib import Path

import numpy as np

from svkit.arrays import Arrays
from svkit.config import AudioOptions, Device
from svkit.data.audio_scan import read_or_compute_scan
from svkit.data.datasets import AudioDataset, open_dataset
from svkit.data.unusable_utterances import check_unusable_utterances
from svkit.data.utterance import Utterance
from svkit.io.ark import append_array
from svkit.runtime.shards import Shards
from svkit.runtime.task import Task
from svkit.systems.extractors.network_cache import open_local_extractor
from svkit.systems.extractors.pretrained import PretrainedExtractor
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.embedding_extraction import write_embedding_tables
from svkit.workflows.pretrained_model import list_network_files, resolve_neural_config
from svkit.workflows.settings import load_settings


def write_network_embeddings(
    data_directory: Path,
    output_directory: Path,
    *,
    extractor_name: str | None,
    device: Device | None,
    config_paths: Sequence[Path],
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write xvector.scp, with each embedding as the network returns it."""
    config = resolve_neural_config(load_settings(config_paths).neural, extractor_name, device)
    extractor = open_local_extractor(config)
    dataset = open_dataset(
        data_directory, extractor.input_spec, audio_options, allow_unlabeled=True
    )
    assert isinstance(dataset, AudioDataset)
    task = create_dataset_task(
        "extract_embeddings",
        output_directory,
        dataset,
        inputs=list_network_files(config),
        config_paths=config_paths,
        is_directory=True,
        job_count=job_count,
    )
    task.run(lambda: _write_embeddings(task, dataset, extractor))


def _write_embeddings(task: Task, dataset: AudioDataset, extractor: PretrainedExtractor) -> None:
    """Check all the audio before the network runs, and keep finished blocks for resumption."""
    scan = read_or_compute_scan(dataset.data_dir, dataset.audio_options, task.workers)
    dataset = replace(dataset, computed_scan=scan)
    check_unusable_utterances(dataset.data_dir, dataset.unusable, dataset.audio_options)
    utterance_ids = sorted(dataset.seconds)
    loaders = [dataset.create_loader(block) for block in dataset.split_into_blocks(utterance_ids)]
    shards = Shards(loaders, task.workers, task.scratch_directory).store_blocks(
        functools.partial(_embed_block, extractor), "embeddings"
    )
    vectors = itertools.chain.from_iterable(
        load_shard()["vectors"] for load_shard in shards.loaders
    )

    archive_name = f"xvector-{task.key[:8]}.1.ark"
    with (task.staged_output / archive_name).open("wb") as file:
        entries = {
            key: f"{task.output_directory / archive_name}:{append_array(file, key, vector)}"
            for key, vector in zip(utterance_ids, vectors, strict=True)
        }
    write_embedding_tables(task, dataset, "xvector.scp", entries)


def _embed_block(extractor: PretrainedExtractor, utterances: Iterable[Utterance]) -> Arrays:
    return {"vectors": np.array([extractor.extract_embedding(item).vector for item in utterances])}
