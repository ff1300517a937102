"""Writing a data directory of embeddings."""

import functools
from collections.abc import Iterable
from pathlib import Path

from svkit.arrays import Array
from svkit.config import AudioOptions
from svkit.data.data_dir import DataDir
from svkit.data.datasets import Dataset
from svkit.data.utterance import Utterance
from svkit.errors import InputError
from svkit.runtime.task import Task
from svkit.systems.embedding import EmbeddingSystem
from svkit.workflows.archive_writing import write_archives
from svkit.workflows.dataset_tasks import create_dataset_task
from svkit.workflows.kaldi_import import check_cmn_option
from svkit.workflows.model_handle import ModelHandle
from svkit.workflows.speaker_ivectors import stage_speaker_ivectors


def write_projected_embeddings(
    model_directory: Path,
    data_directory: Path,
    output_directory: Path,
    *,
    apply_cmn: bool | None,
    audio_options: AudioOptions,
    job_count: int | None,
) -> None:
    """Write ivector.scp, with each embedding centered and projected by the model's scorer."""
    handle = ModelHandle.open(model_directory)
    if not isinstance(handle.model.system, EmbeddingSystem):
        raise InputError("this model has no embedding extractor", model_directory)
    check_cmn_option(apply_cmn, handle.model, model_directory)
    dataset = handle.open_dataset(data_directory, audio_options)
    task = create_dataset_task(
        "extract_ivectors",
        output_directory,
        dataset,
        inputs=handle.files,
        is_directory=True,
        job_count=job_count,
    )

    def write_output() -> None:
        project = functools.partial(_project_utterances, handle)
        entries = write_archives(task, dataset, project, "ivector")
        stage_speaker_ivectors(task, entries, dataset.data_dir.utt2spk)
        write_embedding_tables(task, dataset, "ivector.scp", entries)

    task.run(write_output)


def write_embedding_tables(
    task: Task, dataset: Dataset, table_name: str, entries: dict[str, str]
) -> None:
    """Write an scp table of embeddings, with the speaker tables of its utterances."""
    source_tables = dataset.data_dir.select_utterances(entries).tables
    tables = {
        name: source_tables[name] for name in source_tables.keys() & {"utt2spk", "spk2gender"}
    }
    DataDir(task.display_path, tables | {table_name: entries}).write_tables(task.staged_output)


def _project_utterances(handle: ModelHandle, utterances: Iterable[Utterance]) -> Iterable[Array]:
    assert isinstance(handle.model.system, EmbeddingSystem)
    return handle.model.system.project_utterances(utterances)
