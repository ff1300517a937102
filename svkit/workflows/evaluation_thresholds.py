"""The thresholds of steps/evaluate.py that do not depend on the evaluated trials' labels."""

import math
from pathlib import Path
from typing import NamedTuple

from svkit.errors import InputError
from svkit.evaluation.options import ThresholdOptions
from svkit.evaluation.roc import compute_roc
from svkit.io.scores import read_scores
from svkit.io.trials import Trials, read_trials
from svkit.workflows.model_handle import ModelHandle
from svkit.workflows.reporting import find_shared_trials


class FixedThresholds(NamedTuple):
    """One system's thresholds by their names in results.json, and notes for the report."""

    values: dict[str, float]
    notes: list[str]


def check_threshold_options(options: ThresholdOptions, score_file_count: int) -> None:
    """Raise InputError if the options are inconsistent or out of range."""
    if len(options.threshold) not in (0, 1, score_file_count):
        raise InputError(
            f"pass --threshold once, or once per score file ({score_file_count});"
            f" got {len(options.threshold)} values"
        )
    if options.dev_trials is None:
        if options.dev_scores or options.dev_fa is not None:
            raise InputError("--dev-scores and --dev-fa require --dev-trials")
    elif len(options.dev_scores) != score_file_count:
        raise InputError(
            f"--dev-trials requires --dev-scores once per score file ({score_file_count});"
            f" got {len(options.dev_scores)}"
        )
    if options.dev_fa is not None and not 0 <= options.dev_fa <= 100:
        raise InputError(f"--dev-fa must be between 0 and 100 %, got {options.dev_fa:g}")


def collect_fixed_thresholds(
    options: ThresholdOptions,
    system_index: int,
    model: ModelHandle | None,
    evaluated_trials: Trials,
    score_column_spec: str | None = None,
) -> FixedThresholds:
    """Return the thresholds of the score file at `system_index`; `model` applies to the first."""
    thresholds = FixedThresholds({}, [])
    if options.threshold:
        is_shared = len(options.threshold) == 1
        given_threshold = options.threshold[0 if is_shared else system_index]
        if not math.isnan(given_threshold):
            thresholds.values["threshold"] = given_threshold
    if options.dev_trials:
        development_threshold, note = _choose_development_threshold(
            options.dev_trials,
            options.dev_scores[system_index],
            options.dev_fa,
            evaluated_trials,
            score_column_spec,
        )
        thresholds.values["dev"] = development_threshold
        thresholds.notes.append(note)
    if system_index == 0 and model is not None and model.model.threshold is not None:
        thresholds.values["system"] = model.model.threshold.value
    return thresholds


def _choose_development_threshold(
    trials_path: Path,
    scores_path: Path,
    fa_percent: float | None,
    evaluated_trials: Trials,
    score_column_spec: str | None,
) -> tuple[float, str]:
    """Return the threshold for `fa_percent`, or else for the EER, and a note with its rates."""
    trials = read_trials(trials_path)
    scores = read_scores(scores_path, score_column_spec, trials)
    trials = scores.orient_trials(trials)
    is_shared = find_shared_trials(trials, evaluated_trials)
    if is_shared.any():
        raise trials.create_error(
            int(is_shared.argmax()),
            f"{is_shared.sum()} development trials, such as this one, are also evaluated;"
            " the threshold must be chosen on other trials",
        )
    roc = compute_roc(scores.get_trial_scores(trials), trials.require_labels())
    if fa_percent is None:
        threshold = roc.find_eer_threshold()
    else:
        threshold = roc.find_threshold_for_fa(fa_percent / 100)

    rates = roc.get_rates(threshold)
    note = (
        f"On {trials_path}, the development threshold {threshold:.6g} gave"
        f" {100 * rates.fa:.2f} % FA and {100 * rates.fr:.2f} % FR."
    )
    shared_model_ids = set(trials.models.names) & set(evaluated_trials.models.names)
    if shared_model_ids:
        note += (
            f" {len(shared_model_ids)} of its models are also evaluated,"
            " so the result may be optimistic."
        )
    return threshold, note
