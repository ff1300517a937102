"""The report's opening sentence, and the error rates by which two runs are compared."""

from collections.abc import Mapping

from error_rates import Experiment

from svkit.recipe.report import RunMetric, describe_significance, display_percent


def describe_finding(experiment: Experiment) -> str:
    """Test the paper's claim: at DTSV's FR, CSV accepts more outsiders than DTSV does."""
    trials, scores = experiment.trials, experiment.scores
    dtsv = trials.resample_rates(scores["dtsv"], threshold=0)
    csv_roc = trials.compute_closed_set_roc(scores["csv"])
    csv = trials.resample_rates(scores["csv"], csv_roc.find_threshold_for_fr(dtsv.closed_fr.value))
    difference = trials.speakers.bootstrap.estimate_interval(
        dtsv.open_fa.value - csv.open_fa.value, dtsv.open_fa.replicates - csv.open_fa.replicates
    )
    return (
        f"In Experiment {experiment.name}, the dynamic threshold (DTSV) accepts"
        f" {display_percent(dtsv.open_fa.value)} % of outsiders' trials, against"
        f" {display_percent(csv.open_fa.value)} % for a fixed threshold (CSV) that is set to DTSV's"
        f" {display_percent(dtsv.closed_fr.value)} % of false rejections"
        f" ({describe_significance(difference)})."
    )


def collect_run_metrics(experiments: Mapping[str, Experiment]) -> dict[str, RunMetric]:
    """Return the rates that need no threshold chosen after the fact, by title."""
    metrics = {}
    for name, (_, trials, scores) in experiments.items():
        bootstrap, is_target = trials.speakers.bootstrap, trials.trials.require_labels()
        dtsv = trials.resample_rates(scores["dtsv"], threshold=0)
        identification = trials.resample_rates(scores["identification"], threshold=0)
        rates = {
            "DTSV, pooled EER": bootstrap.resample_eer(scores["dtsv"], is_target),
            "DTSV, closed FR": dtsv.closed_fr,
            "DTSV, closed FA": dtsv.closed_fa,
            "DTSV, open FA": dtsv.open_fa,
            "CSV, pooled EER": bootstrap.resample_eer(scores["csv"], is_target),
            "identification error": identification.closed_fr,
        }
        if "best" in scores:
            rates["compared system, pooled EER"] = bootstrap.resample_eer(scores["best"], is_target)
        for title, rate in rates.items():
            metrics[f"Experiment {name}, {title}"] = RunMetric(rate, trials.speakers)
    return metrics
