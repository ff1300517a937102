"""The paper's tables and figure beside ours, the sweeps of other systems, and the verdict."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import published
from findings import add_mixing_section, collect_run_metrics, describe_finding
from sweep import (
    MixingRatioResult,
    RatioMetrics,
    Sweep,
    SweepModel,
    compute_signed_degradation,
    evaluate_sweep,
    select_best_ratio,
)

from svkit.recipe import Settings
from svkit.recipe.report import (
    Array,
    CategoricalColumn,
    Cell,
    ModelHandle,
    Points,
    Report,
    Series,
    Table,
    Task,
    Trials,
    add_ranking_section,
    build_json_entries,
    create_report,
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


class Method(NamedTuple):
    """A way of scoring, and where its files are."""

    title: str
    model_name: str  # Under exp/CORPUS/FOLD/.
    scores_name: str  # Under exp/CORPUS/MIXTURE/FOLD/.


class RecipeFiles(NamedTuple):
    data_directory: Path
    experiment_directory: Path
    fold_names: list[str]

    def get_score_path(self, mixture: str, fold_name: str, method: Method) -> Path:
        return self.experiment_directory / mixture / fold_name / method.scores_name


PAPER_METHODS = {
    "cohort": Method("GMM with cohort", "cohort", "gmm/cohort"),
    "tnorm": Method("GMM with T-norm", "cohort", "gmm/tnorm"),
}
SWEEP_METHODS = PAPER_METHODS | {
    "map": Method("MAP adaptation", "gmm-ubm", "map"),
    "neural": Method("neural", "neural", "best"),  # Only with `compare_with: neural`.
}
COMPARED_MIXTURE = "alpha_4_6"
DEFINITIONS = {
    "The paper": published.CITATION,
    "M-EER, D-EER": "the EERs on tests in the first variety (M, Mandarin in the paper) and in the"
    " second (D, its dialect)",
    "GMM": "Gaussian mixture model, one per speaker",
    "Cohort": "other speakers, whose GMMs' scores normalize the claimed speaker's",
    "T-norm": "normalization by the mean and standard deviation of the cohort's scores",
    "MAP adaptation": "maximum a posteriori adaptation of a shared GMM to each speaker",
}


def write_paper_report(
    data_directory: Path, experiment_directory: Path, settings: Settings
) -> None:
    """Write the report unless it is up to date."""
    state = read_table(data_directory / "state")
    files = RecipeFiles(data_directory, experiment_directory, state["folds"].split())
    paper_method = settings.system if settings.system in PAPER_METHODS else "cohort"
    compared_methods = [SWEEP_METHODS[paper_method], SWEEP_METHODS["map"]]
    comparison_note = "The cohort is too small to train svkit's best system."
    if best_system := state.get("best_system"):
        compared_methods.append(Method(best_system, best_system, "best"))
        comparison_note = f"{best_system} trained on the cohort's speech alone, as the others did."
    method_names = [*PAPER_METHODS, "map"]
    if best_system == "neural":
        method_names.append("neural")
        comparison_note = "neural is a network pretrained on other corpora, unlike the others."
    sweep_methods = {name: SWEEP_METHODS[name] for name in method_names}

    inputs = [*sorted(Path(__file__).parent.glob("*.py")), data_directory / "about"]
    for fold_name in files.fold_names:
        inputs += [files.get_score_path("sweep", fold_name, m) for m in sweep_methods.values()]
        inputs += [files.get_score_path(COMPARED_MIXTURE, fold_name, m) for m in compared_methods]
    output_path = experiment_directory / "results.json"
    task = Task("make_tables", output_path, inputs=inputs, settings=paper_method)

    def write_files() -> None:
        report = create_report("Enrollment on two varieties of speech", data_directory / "about")
        report.definitions |= DEFINITIONS
        varieties = [state["first_variety"], state["second_variety"]]
        sweeps = evaluate_sweeps(files, sweep_methods, varieties)
        titles = {name: sweep_methods[name].title for name in (paper_method, *sweeps)}
        report.finding = describe_finding(sweeps, paper_method, varieties[0])
        add_notes(report, files, varieties, sweeps[paper_method])
        add_results(report, sweeps, varieties, paper_method)
        add_paper_tables(report, SWEEP_METHODS[paper_method].title, sweeps[paper_method])
        add_sweep_tables(report, sweeps)
        add_mixing_section(report, sweeps, titles)
        add_system_comparison(report, files, compared_methods, comparison_note)
        add_verdicts(report, sweeps, paper_method)
        write_report(report, task.staging_directory)
        write_run_metrics(report, collect_run_metrics(sweeps, titles), task.staging_directory)

    task.run(write_files)


def read_folds(
    files: RecipeFiles, mixture: str, methods: Sequence[Method]
) -> tuple[Trials, list[Array]]:
    """Return a mixture's trials and each method's scores, concatenated over the folds."""
    folds_directory = files.experiment_directory / mixture / "folds"
    folds = [
        read_scored_trials(
            folds_directory / fold_name / "trials",
            [files.get_score_path(mixture, fold_name, method) for method in methods],
        )
        for fold_name in files.fold_names
    ]
    trials = Trials(
        folds_directory,
        models=CategoricalColumn.concatenate([fold.trials.models for fold in folds]),
        tests=CategoricalColumn.concatenate([fold.trials.tests for fold in folds]),
        targets=np.concatenate([fold.trials.require_labels() for fold in folds]),
        line_numbers=np.concatenate([fold.trials.line_numbers for fold in folds]),
    )
    fold_scores_by_method = zip(*(fold.system_scores for fold in folds))
    return trials, [np.concatenate(fold_scores) for fold_scores in fold_scores_by_method]


def evaluate_sweeps(
    files: RecipeFiles, methods: Mapping[str, Method], varieties: Sequence[str]
) -> dict[str, Sweep]:
    """Return each method's results, with the ratios in the paper's order."""
    trials, method_scores = read_folds(files, "sweep", list(methods.values()))
    utt2spk = read_table(files.data_directory / "test/utt2spk")
    utt2lang = read_table(files.data_directory / "test/utt2lang")
    model_speakers = {model: SweepModel.parse(model).speaker_id for model in trials.models.names}
    speakers = infer_trial_speakers(trials, utt2spk | model_speakers)
    sweeps: dict[str, Sweep] = {}
    for method_name, scores in zip(methods, method_scores):
        results = evaluate_sweep(trials, scores, speakers, utt2lang, varieties)
        sweeps[method_name] = {ratio: results[ratio] for ratio in published.TABLE_2}
    return sweeps


def add_notes(report: Report, files: RecipeFiles, varieties: Sequence[str], sweep: Sweep) -> None:
    first_variety, second_variety = varieties
    description_path = files.experiment_directory / "sweep/data/about"
    _, *enrollment_notes = description_path.read_text("utf-8").splitlines()
    _, draw_count = sweep["4/6"].eers_by_draw.shape
    report.notes += [
        f"α is the ratio of {second_variety} (D) to {first_variety} (M) speech in an enrollment.",
        *enrollment_notes,
        f"Rates are percent, and means over {draw_count} draws of the enrollment. Brackets are 95 %"
        " intervals over speakers and draws. The published figures are from one draw, on the"
        " paper's own corpus.",
    ]


def add_results(
    report: Report, sweeps: Mapping[str, Sweep], varieties: Sequence[str], paper_method: str
) -> None:
    report.results |= {
        "varieties": varieties,
        "paper_system": paper_method,
        "sweeps": {
            method_name: {ratio: build_ratio_entries(result) for ratio, result in sweep.items()}
            for method_name, sweep in sweeps.items()
        },
        "published": {ratio: row._asdict() for ratio, row in published.TABLE_2.items()},
    }


def build_ratio_entries(result: MixingRatioResult) -> dict[str, Any]:
    entries: dict[str, Any] = {"eer_percent_by_draw": (100 * result.eers_by_draw).tolist()}
    for name, estimate in zip(RatioMetrics._fields, result.estimate_metrics()):
        entries |= build_json_entries(f"{name}_percent", display_percent(estimate))
    return entries


def add_paper_tables(report: Report, method_title: str, sweep: Sweep) -> None:
    """Add Table 1, Table 2 and Figure 1."""
    rows_by_ratio: dict[str, list[list[Cell]]] = {}
    our_degradations, published_degradations = [], []
    for ratio, row in published.TABLE_2.items():
        metrics = sweep[ratio].estimate_metrics()
        ours = (
            metrics.first_eer,
            metrics.second_eer,
            metrics.degradation,
            metrics.signed_degradation,
        )
        published_signed = display_percent(float(compute_signed_degradation(row.m_eer, row.d_eer)))
        rows_by_ratio[ratio] = [
            [ratio, "ours", *map(display_percent, ours)],
            [ratio, "published", *(display_number(value, 2) for value in row), published_signed],
        ]
        our_degradations.append(display_percent(metrics.degradation))
        published_degradations.append(display_number(row.degradation, 2))

    columns = ["α", "Source", "M-EER", "D-EER", "Degradation", "Signed"]
    unmixed_rows = rows_by_ratio["0/10"] + rows_by_ratio["10/0"]
    all_rows = [table_row for rows in rows_by_ratio.values() for table_row in rows]
    note = (
        "Degradation is (worse − better) / better, as in the paper's table; signed is (D − M) / M."
    )
    series = {
        "ours": Series(list(sweep), our_degradations),
        "published": Series(list(sweep), published_degradations, is_dashed=True),
    }
    title = "Figure 1. Degradation against α"
    report.blocks += [
        Table(f"Table 1. Enrollment in one variety: {method_title}", columns, unmixed_rows, note),
        Table(f"Table 2. Mixed enrollment: {method_title}", columns, all_rows),
        create_series_plot("figure-1", title, series, x_label="α", y_label="Degradation (%)"),
    ]


def add_sweep_tables(report: Report, sweeps: Mapping[str, Sweep]) -> None:
    """Add a table for each method, and a plot of their worse EERs."""
    columns = ["α", "M-EER", "D-EER", "Worse EER", "Degradation"]
    series = {}
    for method_name, sweep in sweeps.items():
        rows: list[list[Cell]] = []
        worse_eers = []
        for ratio, result in sweep.items():
            metrics = result.estimate_metrics()
            shown = metrics.first_eer, metrics.second_eer, metrics.worse_eer, metrics.degradation
            rows.append([ratio, *map(display_percent, shown)])
            worse_eers.append(display_percent(metrics.worse_eer))
        method_title = SWEEP_METHODS[method_name].title
        report.blocks.append(Table(f"Beyond the paper: {method_title}", columns, rows))
        series[method_title] = Series(list(sweep), worse_eers)
    title = "The worse of the two EERs against α"
    report.blocks.append(
        create_series_plot("worse-eer", title, series, x_label="α", y_label="EER (%)")
    )


def add_system_comparison(
    report: Report, files: RecipeFiles, methods: Sequence[Method], note: str
) -> None:
    trials, method_scores = read_folds(files, COMPARED_MIXTURE, methods)
    speakers = infer_trial_speakers(trials, read_table(files.data_directory / "test/utt2spk"))
    systems = [
        evaluate_system(method.title, scores, trials, speakers, Points(), is_calibrated=False)
        for method, scores in zip(methods, method_scores)
    ]
    title = "The first draw at 4/6, both varieties pooled"
    add_ranking_section(report, title, note, speakers, systems)
    for method in methods:
        model_directory = files.experiment_directory / files.fold_names[0] / method.model_name
        report.sources |= ModelHandle.open(model_directory).describe_sources()


def add_verdicts(report: Report, sweeps: Mapping[str, Sweep], paper_method: str) -> None:
    method_by_key = {"neural_verdict": "neural", "map_verdict": "map", "verdict": paper_method}
    for result_key, method_name in method_by_key.items():
        if method_name not in sweeps:
            continue
        verdict = select_best_ratio(SWEEP_METHODS[method_name].title, sweeps[method_name])
        report.results[result_key] = verdict._asdict()
        report.blocks.append(verdict.sentence)
