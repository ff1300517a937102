"""One system's EERs in two varieties at each mixing ratio, and the ratio that they favor."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from svkit.recipe import InputError, quote_text
from svkit.recipe.report import (
    Array,
    Estimate,
    ResampledValue,
    SpeakerBootstrap,
    Trials,
    TrialSpeakers,
    create_rng,
    divide_or_nan,
    group_indices,
)


class SweepModel(NamedTuple):
    """The parts of a model id that mix_enrollment.py wrote: SPEAKER@ALPHA@DRAW."""

    speaker_id: str
    ratio: str
    draw: str

    @classmethod
    def parse(cls, model_id: str) -> SweepModel:
        return cls(*model_id.rsplit("@", 2))


class RatioMetrics(NamedTuple):
    """The metrics of one ratio. The field names are keys of results.json."""

    first_eer: Estimate
    second_eer: Estimate
    worse_eer: Estimate
    degradation: Estimate
    signed_degradation: Estimate


class Verdict(NamedTuple):
    """The ratio with the lowest worse EER, and how the others compare with it."""

    best: str
    indistinguishable: list[str]
    worse: list[str]
    sentence: str


@dataclass(frozen=True)
class MixingRatioResult:
    """One ratio's EER in each variety: the mean over draws, resampled over speakers and draws."""

    first_eer: ResampledValue
    second_eer: ResampledValue
    eers_by_draw: Array  # (2 varieties, draws)
    speakers: TrialSpeakers

    @property
    def bootstrap(self) -> SpeakerBootstrap:
        return self.speakers.bootstrap

    @property
    def worse_eer(self) -> ResampledValue:
        first, second = self.first_eer, self.second_eer
        return ResampledValue(
            max(first.value, second.value), np.maximum(first.replicates, second.replicates)
        )

    def estimate_worse_eer_difference(self, baseline: MixingRatioResult) -> Estimate:
        """Return this ratio's worse EER minus that of `baseline`, with a paired interval."""
        eer, baseline_eer = self.worse_eer, baseline.worse_eer
        return self.bootstrap.estimate_interval(
            eer.value - baseline_eer.value, eer.replicates - baseline_eer.replicates
        )

    def estimate_metrics(self) -> RatioMetrics:
        first, second = self.first_eer, self.second_eer
        return RatioMetrics(
            first_eer=self.bootstrap.estimate_eer_interval(*first),
            second_eer=self.bootstrap.estimate_eer_interval(*second),
            worse_eer=self.bootstrap.estimate_eer_interval(*self.worse_eer),
            degradation=self.bootstrap.estimate_interval(
                compute_degradation(first.value, second.value),
                compute_degradation(first.replicates, second.replicates),
            ),
            signed_degradation=self.bootstrap.estimate_interval(
                compute_signed_degradation(first.value, second.value),
                compute_signed_degradation(first.replicates, second.replicates),
            ),
        )


type Sweep = Mapping[str, MixingRatioResult]  # By ratio.


def compute_degradation(first: Array | float, second: Array | float) -> Array:
    """Return (worse − better) / better, as in the paper's Table 2; NaN where the better is zero."""
    return compute_signed_degradation(np.minimum(first, second), np.maximum(first, second))


def compute_signed_degradation(first: Array | float, second: Array | float) -> Array:
    """Return (second − first) / first, the paper's equation 5; NaN where the first is zero."""
    return divide_or_nan(np.subtract(second, first), np.asarray(first))


def evaluate_sweep(
    trials: Trials,
    scores: Array,
    speakers: TrialSpeakers,
    utt2lang: Mapping[str, str],
    varieties: Sequence[str],
) -> dict[str, MixingRatioResult]:
    """Return the result of each ratio, for trials whose model ids are SPEAKER@ALPHA@DRAW."""
    is_target = trials.require_labels()
    test_varieties = np.array([utt2lang[test_id] for test_id in trials.tests.names])

    def resample_variety_eer(rows: Array, variety: str) -> ResampledValue:
        rows = rows[(test_varieties == variety)[trials.tests.codes[rows]]]
        if is_target[rows].all() or not is_target[rows].any():
            raise InputError(f"{quote_text(variety)} lacks targets or nontargets", trials.path)
        return speakers.bootstrap.select_trials(rows).resample_eer(scores[rows], is_target[rows])

    results = {}
    for ratio, rows_by_draw in group_trials_by_draw(trials).items():
        first_eers, second_eers = (
            [resample_variety_eer(rows, variety) for rows in rows_by_draw] for variety in varieties
        )
        eers_by_draw = np.array([[eer.value for eer in eers] for eers in (first_eers, second_eers)])
        results[ratio] = MixingRatioResult(
            average_draws(first_eers), average_draws(second_eers), eers_by_draw, speakers
        )
    return results


def group_trials_by_draw(trials: Trials) -> dict[str, list[Array]]:
    """Return, for each ratio, the trial rows of each of its draws."""
    group_by_draw: dict[tuple[str, str], int] = {}
    model_groups = [
        group_by_draw.setdefault((model.ratio, model.draw), len(group_by_draw))
        for model in map(SweepModel.parse, trials.models.names)
    ]
    rows_by_group = group_indices(np.array(model_groups)[trials.models.codes], len(group_by_draw))
    rows_by_ratio: dict[str, list[Array]] = {}
    for (ratio, _), rows in zip(group_by_draw, rows_by_group):
        rows_by_ratio.setdefault(ratio, []).append(rows)
    return rows_by_ratio


def average_draws(eers: Sequence[ResampledValue]) -> ResampledValue:
    """Return the mean over draws, whose replicates resample the draws as well as the speakers.

    The resampled draws depend only on their number, so replicates are paired across calls.
    """
    replicates = np.array([eer.replicates for eer in eers])
    draw_indices = create_rng("draws").integers(len(eers), size=replicates.shape)
    mean_replicates = np.take_along_axis(replicates, draw_indices, axis=0).mean(axis=0)
    return ResampledValue(float(np.mean([eer.value for eer in eers])), mean_replicates)


def select_best_ratio(system_title: str, results: Mapping[str, MixingRatioResult]) -> Verdict:
    """Compare each ratio's worse EER with the lowest one, by the paired 95 % interval."""
    best_ratio = min(results, key=lambda ratio: results[ratio].worse_eer.value)
    best_eer = results[best_ratio].worse_eer
    indistinguishable_ratios, worse_ratios = [], []
    for ratio, result in results.items():
        if ratio == best_ratio:
            continue
        difference = result.estimate_worse_eer_difference(results[best_ratio])
        if difference.low is not None and difference.low > 0:
            worse_ratios.append(ratio)
        else:
            indistinguishable_ratios.append(ratio)

    sentence = (
        f"Verdict for {system_title}: {best_ratio} is best, with {100 * best_eer.value:.2f} % as"
        " the worse of its two EERs."
    )
    if indistinguishable_ratios:
        sentence += f" {', '.join(indistinguishable_ratios)} cannot be distinguished from it."
    if worse_ratios:
        sentence += f" The data supports that it is better than {', '.join(worse_ratios)}."
    return Verdict(best_ratio, indistinguishable_ratios, worse_ratios, sentence)
