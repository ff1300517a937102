"""One EM iteration compared with gmm-global-acc-stats, on one thread."""

import functools
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    AudioRootArgument,
    WorkOption,
    measure_fastest_run,
    pin_to_one_core,
    print_table,
)
from benchmarks.kaldi import KaldiPipeline
from benchmarks.protocols import build_protocol
from svkit.arrays import Array, create_rng, iter_weighted_batches
from svkit.cli import run
from svkit.io.ark import ArchiveReader
from svkit.io.tables import read_table
from svkit.models.gmm import Gmm
from svkit.models.gmm_statistics import accumulate_em_statistics, update_gmm
from svkit.models.gmm_training import train_gmm

_FRAMES_PER_BATCH = 4000


def measure_em_speed(
    audio_root: AudioRootArgument, /, *, work_directory: WorkOption = DEFAULT_WORK_DIRECTORY
) -> None:
    """Time one iteration over speechocean762's background: a million frames of 60 dimensions.

    Both toolkits read the same archive. svkit's time is that of the call, without start-up.
    """
    protocol_directory = build_protocol("speechocean762", audio_root, work_directory)
    kaldi = KaldiPipeline.create(protocol_directory, work_directory / "em")
    kaldi.compute_mfcc("background")
    kaldi.run_script("add-deltas ark:background.mfcc ark,scp:$PWD/all.ark,all.scp")
    scp_path = kaldi.directory / "all.scp"
    with ArchiveReader() as reader:
        frames = np.concatenate(list(map(reader.read_array, read_table(scp_path).values())))

    rows = []
    with pin_to_one_core():
        for component_count in (64, 512):
            kaldi.run_script(
                "gmm-global-init-from-feats --num-gauss=$size --num-gauss-init=$size"
                " --num-frames=30000 --num-iters=3 --num-threads=1 ark:all.ark model",
                size=component_count,
            )
            script = "gmm-global-acc-stats model ark:all.ark acc"
            kaldi_seconds = measure_fastest_run(2, script, kaldi.directory).seconds
            gmm = train_gmm(frames[::30], component_count, 3, 0.01, create_rng("em"))
            svkit_seconds = _time_call(functools.partial(_run_em_iteration, gmm, scp_path))
            product_seconds = _time_call(functools.partial(_compute_dense_products, gmm, frames))
            durations = kaldi_seconds, svkit_seconds, product_seconds
            rows.append(
                [
                    component_count,
                    *(f"{seconds:.2f} s" for seconds in durations),
                    f"{kaldi_seconds / svkit_seconds:.1f}",
                    f"{svkit_seconds / product_seconds:.1f}",
                ]
            )
    print(f"{len(frames):,} frames\n")
    ratio_columns = "Times Kaldi's speed", "Times the products' time"
    print_table(["Components", "Kaldi", "svkit", "Two dense products alone", *ratio_columns], rows)


def _time_call(call: Callable[[], object]) -> float:
    return min(timeit.repeat(call, number=1, repeat=3))


def _run_em_iteration(gmm: Gmm, scp_path: Path) -> Gmm:
    with ArchiveReader() as reader:
        matrices = map(reader.read_array, read_table(scp_path).values())
        weighted_matrices = ((matrix, len(matrix)) for matrix in matrices)
        blocks = map(np.concatenate, iter_weighted_batches(weighted_matrices, _FRAMES_PER_BATCH))
        moments = sum(accumulate_em_statistics(gmm, block)["moments"] for block in blocks)
    return update_gmm(gmm, np.asarray(moments), np.array(1e-3))


def _compute_dense_products(gmm: Gmm, frames: Array) -> None:
    """Run only the two matrix products of an iteration, as a lower bound on its time."""
    _, block = next(gmm.iter_expanded_blocks(frames))
    for _ in range(len(frames) // len(block)):
        (gmm.coefficients @ block.T) @ block


if __name__ == "__main__":
    run(measure_em_speed)
