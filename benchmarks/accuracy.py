"""Error rates on the protocols, through egs/custom, compared with Kaldi's."""

from pathlib import Path
from typing import Annotated, NamedTuple

from cyclopts import Parameter

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    PROTOCOL_PARTS,
    AudioRootArgument,
    WorkOption,
    evaluate_scores,
    format_error_rate,
    print_table,
    run_custom_recipe,
)
from benchmarks.kaldi import KaldiPipeline
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from svkit.cli import run


class KaldiBaseline(NamedTuple):
    eer_percent: float
    component_count: int
    ivector_dimension: int


# egs/aishell/v1 in Kaldi 5.5.1172, with a full-covariance UBM.
QUOTED_BASELINES = {
    "an4": KaldiBaseline(9.95, 64, 40),
    "speechocean762": KaldiBaseline(3.91, 256, 100),
    "librispeech": KaldiBaseline(13.78, 256, 100),
}


def measure_accuracy(
    audio_root: AudioRootArgument,
    /,
    *,
    protocols: Annotated[tuple[str, ...], Parameter(name="--protocol")] = DEVELOPMENT_PROTOCOLS,
    systems: Annotated[tuple[str, ...], Parameter(name="--system")] = ("default", "accurate"),
    kaldi: bool = True,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Print EERs with their intervals, and the error rates at each system's stored threshold.

    Args:
        protocols: The protocols to run. No default was chosen on dspspeech20.
        systems: The systems to run.
        kaldi: Also run Kaldi's diagonal chain, which takes about 15 minutes.
    """
    directories = {name: build_protocol(name, audio_root, work_directory) for name in protocols}
    quoted_eers = [
        QUOTED_BASELINES[name].eer_percent if name in QUOTED_BASELINES else ""
        for name in directories
    ]
    eer_rows: list[list[object]] = [["Kaldi's i-vector recipe, quoted", *quoted_eers]]
    if kaldi:
        kaldi_eers = [_measure_kaldi_eer(path, work_directory) for path in directories.values()]
        eer_rows.append(["Kaldi's diagonal chain", *kaldi_eers])

    decision_rows = []
    for system in systems:
        eers = []
        for name, protocol_directory in directories.items():
            output_directory = work_directory / "accuracy" / name / system
            usage, results = run_custom_recipe(
                protocol_directory, output_directory, "--system", system
            )
            eers.append(format_error_rate(results))
            fa = format_error_rate(results, "fa_at_system")
            fr = format_error_rate(results, "fr_at_system")
            cllr = f"{results['cllr']:.3f} / {results['min_cllr']:.3f}"
            decision_rows.append([system, name, fa, fr, cllr, f"{usage.seconds:.0f} s"])
        eer_rows.append([system, *eers])
    print_table(["EER %", *directories], eer_rows)
    print_table(
        ["System", "Protocol", "FA %", "FR %", "Cllr / minimum", "Whole run"], decision_rows
    )


def _measure_kaldi_eer(protocol_directory: Path, work_directory: Path) -> str:
    name = protocol_directory.name
    pipeline = KaldiPipeline.create(
        protocol_directory, work_directory / "accuracy" / name / "kaldi"
    )
    baseline = QUOTED_BASELINES.get(name, QUOTED_BASELINES["an4"])
    for part in PROTOCOL_PARTS:
        pipeline.compute_mfcc(part)
        pipeline.prepare_features(part)
    pipeline.train_ubm(baseline.component_count)
    pipeline.train_and_extract_ivectors(baseline.component_count, baseline.ivector_dimension)
    pipeline.score_with_plda()
    scores_path = pipeline.directory / "plda.scores"
    return format_error_rate(evaluate_scores(protocol_directory / "trials", scores_path))


if __name__ == "__main__":
    run(measure_accuracy)
