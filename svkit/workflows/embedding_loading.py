"""Loading the raw embeddings of a dataset, averaged over groups of utterances."""

import functools
import itertools
import logging
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from svkit.arrays import Array, create_rng, iter_weighted_batches
from svkit.data.datasets import Dataset, EmbeddingDataset
from svkit.data.embedding_blocks import EmbeddingBlock
from svkit.data.loaders import Loader
from svkit.data.unusable_utterances import UnusableReason, check_unusable_utterances
from svkit.runtime.parallel import Workers, run_jobs
from svkit.systems.extractors.base import EmbeddingExtractor

logger = logging.getLogger("svkit")

_EMBEDDINGS_PER_JOB = 8192

type _Groups = list[Sequence[str]]


class _BlockResult(NamedTuple):
    means: list[Array]
    unusable: dict[str, UnusableReason]


def sample_groups(
    groups: Mapping[str, Sequence[str]], max_count: int
) -> Mapping[str, Sequence[str]]:
    """Return at most `max_count` groups. The sample depends on the keys alone."""
    keys = sorted(groups)
    indices = np.sort(create_rng("group sample").permutation(len(keys))[:max_count])
    return {keys[index]: groups[keys[index]] for index in indices}


def load_stored_means(
    dataset: EmbeddingDataset, groups: Mapping[str, Sequence[str]], dimension: int, workers: Workers
) -> Array:
    """Return the mean stored embedding of each group of utterance ids that is usable."""
    _warn_about_unusable_utterances(dataset, dataset.unusable)
    usable_groups = _select_usable_utterances(dataset, groups)
    weighted_groups = ((ids, len(ids)) for ids in usable_groups.values())
    jobs = [
        (EmbeddingBlock.from_dataset(dataset, list(itertools.chain(*block))), block)
        for block in iter_weighted_batches(weighted_groups, _EMBEDDINGS_PER_JOB)
    ]
    job = functools.partial(_average_stored_block, dimension)
    return np.concatenate(list(run_jobs(workers, job, jobs, "reading embeddings")))


def extract_group_means(
    dataset: Dataset,
    groups: Mapping[str, Sequence[str]],
    extractor: EmbeddingExtractor,
    workers: Workers,
) -> Array:
    """Return the mean embedding, with its streams concatenated, of each group that is usable."""
    usable_groups = _select_usable_utterances(dataset, groups)
    jobs = []
    for names in dataset.split_groups_into_blocks(usable_groups):
        block: _Groups = [usable_groups[name] for name in names]
        jobs.append((dataset.create_loader(list(itertools.chain(*block))), block))
    means: list[Array] = []
    unusable = dict(dataset.unusable)
    job = functools.partial(_average_extracted_block, extractor)
    for result in run_jobs(workers, job, jobs, "extracting embeddings"):
        means += result.means
        unusable |= result.unusable
    check_unusable_utterances(dataset.data_dir, unusable, dataset.audio_options)
    _warn_about_unusable_utterances(dataset, unusable)
    return np.array(means, np.float32)


def _select_usable_utterances(
    dataset: Dataset, groups: Mapping[str, Sequence[str]]
) -> dict[str, Sequence[str]]:
    """Drop the utterances that are known to be unusable, and the groups that have no others."""
    usable_groups: dict[str, Sequence[str]] = {}
    for name, utterance_ids in groups.items():
        if usable_ids := [key for key in utterance_ids if key in dataset.seconds]:
            usable_groups[name] = usable_ids
    return usable_groups


def _warn_about_unusable_utterances(
    dataset: Dataset, unusable: Mapping[str, UnusableReason]
) -> None:
    if unusable:
        logger.warning("skipped %d unusable utterances of %s", len(unusable), dataset.data_dir.path)


def _average_stored_block(dimension: int, job: tuple[EmbeddingBlock, _Groups]) -> Array:
    block, groups = job
    sizes = np.array(list(map(len, groups)))
    starts: Array = np.cumsum(sizes) - sizes
    vectors = block.read_vectors(dimension)
    sums = np.add.reduceat(vectors, starts, dtype=float)
    return np.asarray(sums / sizes[:, None], np.float32)


def _average_extracted_block(
    extractor: EmbeddingExtractor, job: tuple[Loader, _Groups]
) -> _BlockResult:
    loader, groups = job
    vector_by_id = {
        utterance.utterance_id: np.hstack(extractor.extract_embeddings([utterance]).streams)[0]
        for utterance in loader()
        if utterance.seconds  # Audio without speech has no embedding.
    }
    members = ([vector_by_id[key] for key in ids if key in vector_by_id] for ids in groups)
    means = [np.mean(vectors, axis=0) for vectors in members if vectors]
    return _BlockResult(means, loader.unusable)
