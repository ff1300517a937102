"""The coverage of the confidence intervals, in a simulation whose true EER is known."""

import math
from statistics import NormalDist
from typing import Annotated, NamedTuple

import numpy as np
from cyclopts import Parameter

from benchmarks.harness import print_table
from svkit.arrays import Array, create_rng
from svkit.cli import run
from svkit.estimate import Estimate
from svkit.evaluation.bootstrap import SpeakerBootstrap
from svkit.evaluation.resampling import SpeakerResampler

TESTS_PER_SPEAKER = 10  # Every test is scored against every model.
# A target score is TARGET_MEAN, plus a speaker effect, plus unit noise. A nontarget score is an
# effect of each side's speaker, plus an effect of the pair, plus unit noise. All terms are
# Gaussian, so the EER has a closed form.
TARGET_MEAN = 3.2
TARGET_SPEAKER_STD = 0.7
NONTARGET_SPEAKER_STD = 0.3
NONTARGET_PAIR_STD = 0.4
_TARGET_STD = math.hypot(1, TARGET_SPEAKER_STD)
_NONTARGET_STD = math.hypot(1, NONTARGET_SPEAKER_STD, NONTARGET_SPEAKER_STD, NONTARGET_PAIR_STD)
TRUE_EER = NormalDist().cdf(-TARGET_MEAN / (_TARGET_STD + _NONTARGET_STD))


class SimulationResult(NamedTuple):
    """The fractions of intervals that contain TRUE_EER, and of equal systems called different."""

    coverage: float
    false_positive_rate: float


def simulate_intervals(speaker_count: int, run_count: int) -> SimulationResult:
    test_count = speaker_count * TESTS_PER_SPEAKER
    model_speakers, test_indices = np.indices((speaker_count, test_count)).reshape(2, -1)
    test_speakers = test_indices // TESTS_PER_SPEAKER
    is_target = model_speakers == test_speakers

    def draw_deviations(rng: np.random.Generator) -> Array:
        target_effects, model_effects, test_effects = rng.normal(size=(3, speaker_count))
        upper_triangle = np.triu(rng.normal(size=(speaker_count, speaker_count)))
        pair_effects = (upper_triangle + upper_triangle.T)[model_speakers, test_speakers]
        side_effects = model_effects[model_speakers] + test_effects[test_speakers]
        effects = np.where(
            is_target,
            TARGET_SPEAKER_STD * target_effects[model_speakers],
            NONTARGET_SPEAKER_STD * side_effects + NONTARGET_PAIR_STD * pair_effects,
        )
        return np.asarray(effects + rng.normal(size=len(is_target)))

    covered_count = different_count = 0
    for run_index in range(run_count):
        rng = create_rng("coverage", speaker_count, run_index)
        resampler = SpeakerResampler(speaker_count, run_index)
        bootstrap = SpeakerBootstrap(model_speakers, test_speakers, resampler)
        # Two equally accurate systems, which share half of the score variance.
        shared = draw_deviations(rng)
        deviations = [(shared + draw_deviations(rng)) / math.sqrt(2) for _ in range(2)]
        first, second = (
            bootstrap.resample_eer(TARGET_MEAN * is_target + deviation, is_target)
            for deviation in deviations
        )
        eer = bootstrap.estimate_eer_interval(first.value, first.replicates)
        difference = resampler.estimate_interval(
            second.value - first.value, second.replicates - first.replicates
        )
        if _contains_value(eer, TRUE_EER):
            covered_count += 1
        if not _contains_value(difference, 0):
            different_count += 1
    return SimulationResult(covered_count / run_count, different_count / run_count)


def measure_coverage(*, run_count: Annotated[int, Parameter(name="--runs")] = 1000) -> None:
    """Print the coverage of the 95 % interval of the EER, at 20 and 40 speakers."""
    rows = []
    for speaker_count in (20, 40):
        result = simulate_intervals(speaker_count, run_count)
        rows.append([speaker_count, *(f"{100 * fraction:.1f}" for fraction in result)])
    print(f"True EER {100 * TRUE_EER:.2f} %, {run_count} runs\n")
    columns = ["Speakers", "Intervals that cover it, %", "Equal systems called different, %"]
    print_table(columns, rows)


def _contains_value(estimate: Estimate, value: float) -> bool:
    assert estimate.low is not None and estimate.high is not None
    return estimate.low <= value <= estimate.high


if __name__ == "__main__":
    run(measure_coverage)
