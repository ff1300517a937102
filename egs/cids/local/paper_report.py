"""The paper's tables and figure, with our results beside the published ones."""

import functools
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import published
from error_rates import (
    Experiment,
    OpenSetRates,
    OpenSetTrials,
    compute_subset_identification_errors,
)
from findings import collect_run_metrics, describe_finding

from svkit.recipe import Settings
from svkit.recipe.report import (
    Cell,
    DisplayNumber,
    Estimate,
    ModelHandle,
    Points,
    Report,
    Series,
    Table,
    Task,
    add_ranking_section,
    build_json_entries,
    create_report,
    create_rng,
    create_score_plot,
    create_series_plot,
    display_number,
    display_percent,
    evaluate_system,
    infer_trial_speakers,
    read_scored_trials,
    read_table,
    write_report,
    write_run_metrics,
)

METHODS = ("csv", "csv_total", "dtsv", "identification")
TABLE_NUMBERS = {"I": (4, 5), "II": (6, 7)}
FIGURE_1_SUBSET_SIZES = (2, 5, 10, 20, 40, 60, 80)
DEFINITIONS = {
    "The paper": published.CITATION,
    "CSV": "conventional speaker verification, which compares the likelihood under the claimed"
    " speaker's Gaussian mixture model (GMM) with one fixed threshold",
    "DTSV": "dynamic-threshold speaker verification, which compares it with the likelihood under"
    " a GMM of all reference speakers' pooled speech",
    "Closed set": "tests by the reference speakers, who are enrolled",
    "Open set": "tests by outsiders, who are not",
}


class OperatingPoint(NamedTuple):
    """One row of Tables 4 to 7."""

    key: str  # In results.json.
    title: str
    method: str
    threshold: float


def write_paper_report(
    data_directory: Path, experiment_directory: Path, settings: Settings
) -> None:
    """Write the report unless it is up to date."""
    state = read_table(data_directory / "state")
    score_paths = {
        name: {method: experiment_directory / name / "scores" / method for method in METHODS}
        for name in state["experiments"].split()
    }
    if "best_system" in state:
        score_paths["I"]["best"] = experiment_directory / "best/best"
    inputs = [
        *sorted(Path(__file__).parent.glob("*.py")),
        data_directory / "about",
        experiment_directory / "all/scores/csv",
    ]
    for name, paths in score_paths.items():
        inputs += [*paths.values(), experiment_directory / name / "model/model.json"]
    task = Task(
        "make_tables",
        experiment_directory / "results.json",
        inputs=inputs,
        settings=[settings.seed, settings.protocol.subsets],
    )

    def write_files() -> None:
        experiments = read_experiments(data_directory, score_paths)
        report = build_report(data_directory, experiment_directory, experiments, settings)
        write_report(report, task.staging_directory)
        write_run_metrics(report, collect_run_metrics(experiments), task.staging_directory)

    task.run(write_files)


def read_experiments(
    data_directory: Path, score_paths: dict[str, dict[str, Path]]
) -> dict[str, Experiment]:
    utt2spk = read_table(data_directory / "test/utt2spk")
    experiments = {}
    for name, paths in score_paths.items():
        scored = read_scored_trials(data_directory / name / "trials", list(paths.values()))
        trials = OpenSetTrials(scored.trials, infer_trial_speakers(scored.trials, utt2spk))
        experiments[name] = Experiment(name, trials, dict(zip(paths, scored.system_scores)))
    return experiments


def build_report(
    data_directory: Path,
    experiment_directory: Path,
    experiments: dict[str, Experiment],
    settings: Settings,
) -> Report:
    report = create_report("Dynamic-threshold speaker verification", data_directory / "about")
    report.finding = describe_finding(experiments["I"])
    report.definitions |= DEFINITIONS
    for name in experiments:
        add_model_sizes(report, name, experiment_directory / name / "model", settings)
    report.notes.append(
        "Rates are percent, and means over the reference speakers. Brackets are 95 % intervals"
        " from resampling speakers. The published figures are from the paper's own corpus."
    )
    add_table_1(report, experiments["II"])
    for experiment in experiments.values():
        add_experiment_tables(report, experiment)
    add_figure_1(report, data_directory, experiment_directory, settings)
    add_system_comparison(report, experiments["I"], experiment_directory / "best/model")
    return report


def display_published(text: str) -> DisplayNumber:
    """Return a published value for display with the paper's number of decimal digits."""
    _, _, decimals = text.partition(".")
    return display_number(float(text), digits=len(decimals))


def add_model_sizes(
    report: Report, experiment_name: str, model_directory: Path, settings: Settings
) -> None:
    handle = ModelHandle.open(model_directory)
    report.sources |= handle.describe_sources()
    model_settings = handle.model.summary.settings
    note = (
        f"Experiment {experiment_name} has {model_settings['speaker_gmm']['components']} components"
        f" per speaker and {model_settings['ubm']['components']} in the pooled model"
    )
    if settings.protocol.choose_sizes:
        note += ", chosen on held-out training speech"
    report.notes.append(f"{note}.")


def add_table_1(report: Report, experiment: Experiment) -> None:
    trials, scores = experiment.trials, experiment.scores
    identification_rates = trials.estimate_rates(scores["identification"], threshold=0)
    rates = {
        "identification_error": display_percent(identification_rates.closed_fr),
        "csv_eer": display_percent(trials.estimate_closed_set_eer(scores["csv"])),
    }
    results: dict[str, Any] = {
        "published": {name: float(text) for name, text in published.TABLE_1.items()}
    }
    for name, rate in rates.items():
        results |= build_json_entries(f"{name}_percent", rate)
    report.results["table_1"] = results
    rows: list[list[Cell]] = [
        ["ours", *rates.values()],
        ["published", *map(display_published, published.TABLE_1.values())],
    ]
    title = "Table 1. Identification against verification, on Experiment II's women"
    note = "The paper's Table 6 prints 14.87 for what seems the same EER."
    report.blocks.append(Table(title, ["Source", "Identification error", "CSV EER"], rows, note))


def add_experiment_tables(report: Report, experiment: Experiment) -> None:
    trials, scores = experiment.trials, experiment.scores
    main_number, matched_number = TABLE_NUMBERS[experiment.name]
    csv_roc = trials.compute_closed_set_roc(scores["csv"])
    total_threshold = trials.compute_closed_set_roc(scores["csv_total"]).find_eer_threshold()
    main_points = [
        OperatingPoint("csv", "CSV, equal error", "csv", csv_roc.find_eer_threshold()),
        OperatingPoint("dtsv", "DTSV", "dtsv", 0.0),
        OperatingPoint("csv_total", "CSV undivided, equal error", "csv_total", total_threshold),
        OperatingPoint("identification", "By identification", "identification", 0.0),
    ]
    note = "Identification is undefined for outsiders."
    add_rate_table(report, experiment, main_number, "CSV against DTSV", main_points, note)

    dtsv_rates = trials.estimate_rates(scores["dtsv"], threshold=0)
    fr_threshold = csv_roc.find_threshold_for_fr(dtsv_rates.closed_fr.value)
    fa_threshold = csv_roc.find_threshold_for_fa(dtsv_rates.closed_fa.value)
    matched_points = [
        OperatingPoint("csv_fr_matched", "CSV, FR matched", "csv", fr_threshold),
        OperatingPoint("csv_fa_pushed", "CSV, FA pushed", "csv", fa_threshold),
    ]
    subject, note = "CSV at DTSV's error rates", "The paper's FA never reaches DTSV's."
    add_rate_table(report, experiment, matched_number, subject, matched_points, note)


def add_rate_table(
    report: Report,
    experiment: Experiment,
    table_number: int,
    subject: str,
    points: list[OperatingPoint],
    note: str,
) -> None:
    rows: list[list[Cell]] = []
    results = {}
    for point in points:
        rates = experiment.trials.estimate_rates(experiment.scores[point.method], point.threshold)
        if point.method == "identification":
            rates = rates._replace(open_fa=Estimate(np.nan))
        percentages = [display_percent(rate) for rate in rates]
        rows.append([point.title, "ours", *percentages])
        result: dict[str, Any] = {"threshold": point.threshold}
        for rate_name, percentage in zip(OpenSetRates._fields, percentages):
            result |= build_json_entries(f"{rate_name}_percent", percentage)
        if published_rates := published.ERROR_RATES.get((experiment.name, point.key)):
            rows.append([point.title, "published", *map(display_published, published_rates)])
            result["published"] = dict(zip(OpenSetRates._fields, map(float, published_rates)))
        results[point.key] = result
    report.results[f"table_{table_number}"] = results
    table = Table(
        f"Table {table_number}. Experiment {experiment.name}: {subject}",
        ["Method", "Source", "Closed FR", "Closed FA", "Open FA"],
        rows,
        f"CSV's thresholds are set after the fact on the closed set, as the paper's are. {note}",
    )
    report.blocks.append(table)


def add_figure_1(
    report: Report, data_directory: Path, experiment_directory: Path, settings: Settings
) -> None:
    utt2spk = read_table(data_directory / "test/utt2spk")
    scored = read_scored_trials(
        data_directory / "all/trials", [experiment_directory / "all/scores/csv"]
    )
    models, tests = scored.trials.models, scored.trials.tests
    speaker_count = len(models.names)
    score_matrix = np.empty((speaker_count, len(tests.names)))
    (score_matrix[models.codes, tests.codes],) = scored.system_scores
    speaker_indices = np.array([models.names.index(utt2spk[test_id]) for test_id in tests.names])

    sizes = [*(size for size in FIGURE_1_SUBSET_SIZES if size < speaker_count), speaker_count]
    subset_count = settings.protocol.subsets
    rng = create_rng("subsets", settings.seed)
    errors = []
    for size in sizes:
        subset_errors = compute_subset_identification_errors(
            score_matrix, speaker_indices, size, subset_count, rng
        )
        errors.append(display_percent(subset_errors.mean()))

    published_size = published.FIGURE_1_SPEAKER_COUNT
    published_error = display_published(published.FIGURE_1_ERROR)
    report.results["figure_1"] = {
        "speakers": sizes,
        "identification_error_percent": [error.value for error in errors],
        "published": {published_size: published_error.value},
    }
    title = "Figure 1. Identification error against the number of speakers"
    note = (
        f"Means over {subset_count} random sets of each size."
        f" Published: {published_error} at {published_size}."
    )
    series = {
        "ours": Series(sizes, errors),
        "published": Series([published_size], [published_error], is_dashed=True),
    }
    report.blocks += [
        Table(title, ["Speakers", *map(str, sizes)], [["Error", *errors]], note),
        create_series_plot(
            "figure-1", title, series, x_label="Speakers", y_label="Identification error (%)"
        ),
    ]


def add_system_comparison(
    report: Report, experiment: Experiment, best_model_directory: Path
) -> None:
    """Compare CSV, DTSV and, if it was trained, svkit's best system on the same trials."""
    trials, speakers = experiment.trials.trials, experiment.trials.speakers
    scores = experiment.scores
    evaluate_scores = functools.partial(evaluate_system, is_calibrated=False)
    csv = evaluate_scores("CSV", scores["csv"], trials, speakers, Points())
    dtsv_points = Points(thresholds={"system": 0})
    dtsv = evaluate_scores("DTSV", scores["dtsv"], trials, speakers, dtsv_points)
    systems = [csv, dtsv]
    note = "Too few speakers are left outside Experiment I to train svkit's best system."
    if "best" in scores:
        handle = ModelHandle.open(best_model_directory)
        report.sources |= handle.describe_sources()
        name, summary = handle.model.system_name, handle.model.summary
        systems.append(evaluate_scores(name, scores["best"], trials, speakers, Points()))
        note = f"{name} is a network pretrained on other corpora, unlike the paper's methods."
        if summary.seconds:
            note = (
                f"{name} also trained on {summary.seconds / 60:.0f} minutes from the"
                f" {summary.speaker_count} speakers outside Experiment I, unlike the paper's"
                " methods."
            )
    add_ranking_section(report, "Experiment I, closed and open set pooled", note, speakers, systems)
    report.blocks.append(create_score_plot("dtsv-scores", dtsv, trials))
