"""Training data in fixed blocks, which lets training stream, run in parallel and resume."""

import io
import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path

import numpy as np

from svkit.arrays import Array, Arrays
from svkit.runtime.atomic_write import stage_directory, write_bytes_atomically
from svkit.runtime.parallel import Workers, run_jobs

type BlockLoader[T] = Callable[[], T]

# sum_blocks uses 4 groups for every 48 blocks. Changing these changes the rounding of sums.
_SUM_GROUP_MULTIPLE = 4
_BLOCKS_PER_GROUP_MULTIPLE = 48
_STORE_GROUPS_PER_WORKER = 8


@dataclass(frozen=True)
class Shards[T]:
    """Blocks of type T that are loaded on demand. No result depends on the number of workers.

    Attributes:
        loaders: One picklable call per block, which returns the block.
        workers: Runs the jobs, which must be picklable too.
        scratch_directory: Holds stored blocks and checkpoints, under their checkpoint keys.
    """

    loaders: Sequence[BlockLoader[T]]
    workers: Workers
    scratch_directory: Path

    def map_blocks[R](self, job: Callable[[T], R], progress_label: str) -> Iterator[R]:
        """Yield job(block) for each block, in order."""
        return run_jobs(self.workers, partial(_apply_job, job), self.loaders, progress_label)

    def sum_blocks(self, job: Callable[[T], Arrays], progress_label: str) -> Arrays:
        """Return the sum of job(block) over all blocks, key by key and in float64."""
        # Each worker sums a group of blocks, so that fewer statistics are transferred. The groups
        # depend only on the block count, which fixes the order of the additions.
        multiple_count = math.ceil(len(self.loaders) / _BLOCKS_PER_GROUP_MULTIPLE)
        groups = _partition_round_robin(self.loaders, _SUM_GROUP_MULTIPLE * multiple_count)
        return _sum_arrays(run_jobs(self.workers, partial(_sum_group, job), groups, progress_label))

    def store_blocks(self, job: Callable[[T], Arrays], checkpoint_key: str) -> Shards[Arrays]:
        """Save job(block) for each block that is not saved yet, and return the saved blocks."""
        block_directories = [
            self.scratch_directory / f"{checkpoint_key}.{index}"
            for index in range(len(self.loaders))
        ]
        missing_blocks = [
            (loader, directory)
            for loader, directory in zip(self.loaders, block_directories)
            if not directory.exists()
        ]
        # The job, which may hold a model, is transferred and initialized once per group.
        group_count = _STORE_GROUPS_PER_WORKER * self.workers.count
        groups = _partition_round_robin(missing_blocks, group_count)
        for _ in run_jobs(self.workers, partial(_store_group, job), groups, checkpoint_key):
            pass
        loaders = [partial(_load_block, directory) for directory in block_directories]
        return Shards(loaders, self.workers, self.scratch_directory)

    def select_blocks[R](self, block_indices: Sequence[int], job: Callable[[T], R]) -> Shards[R]:
        """Return the blocks at `block_indices`, with `job` applied whenever one is loaded."""
        loaders = [partial(_apply_job, job, self.loaders[index]) for index in block_indices]
        return Shards(loaders, self.workers, self.scratch_directory)

    def load_or_compute(self, checkpoint_key: str, compute: Callable[[], Arrays]) -> Arrays:
        """Return the checkpoint that an interrupted run saved, or else compute and save it."""
        checkpoint_path = self.scratch_directory / f"{checkpoint_key}.npz"
        if checkpoint_path.exists():
            with np.load(checkpoint_path) as checkpoint:
                return dict(checkpoint)
        arrays = compute()
        buffer = io.BytesIO()
        np.savez(buffer, allow_pickle=False, **arrays)
        write_bytes_atomically(checkpoint_path, buffer.getvalue())
        return arrays


def save_array(path: Path, blocks: Iterable[Array], row_count: int) -> None:
    """Write the concatenation of `blocks`, which has `row_count` rows, as an .npy file.

    Unlike np.save, this holds one block in memory, and its OSError identifies a full disk.
    """
    with path.open("wb") as file:
        for index, block in enumerate(map(np.ascontiguousarray, blocks)):
            if index == 0:
                header = np.lib.format.header_data_from_array_1_0(block)
                header["shape"] = (row_count, *block.shape[1:])
                np.lib.format.write_array_header_1_0(file, header)
            file.write(block.reshape(-1).data)


def _partition_round_robin[T](items: Sequence[T], max_group_count: int) -> list[Sequence[T]]:
    return [items[start::max_group_count] for start in range(min(max_group_count, len(items)))]


def _apply_job[T, R](job: Callable[[T], R], loader: BlockLoader[T]) -> R:
    return job(loader())


def _sum_group[T](job: Callable[[T], Arrays], loaders: Sequence[BlockLoader[T]]) -> Arrays:
    return _sum_arrays(job(loader()) for loader in loaders)


def _sum_arrays(terms: Iterable[Arrays]) -> Arrays:
    totals: Arrays = {}
    for term in terms:
        for key, value in term.items():
            if key in totals:
                totals[key] += value
            else:
                totals[key] = np.array(value, np.float64)
    return totals


def _store_group[T](
    job: Callable[[T], Arrays], group: Sequence[tuple[BlockLoader[T], Path]]
) -> None:
    for loader, directory in group:
        _save_block(directory, job(loader()))


def _save_block(directory: Path, arrays: Arrays) -> None:
    # The directory may exist already, because a cluster can run a job twice.
    with stage_directory(directory, keep_existing=True) as staging_directory:
        for key, array in arrays.items():
            save_array(staging_directory / f"{key}.npy", [array], len(array))


def _load_block(directory: Path) -> Arrays:
    return {path.stem: np.asarray(np.load(path, mmap_mode="r")) for path in directory.iterdir()}
