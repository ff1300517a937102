#!/usr/bin/env python3
"""The paper's tables and figure beside ours, the sweeps beyond them, and the verdict."""

from pathlib import Path

from svkit.cli import run
from svkit.steps import Config
lazy from svkit.evaluation.assessment import add_ranking, assess
lazy from svkit.evaluation.inputs import read_folds, titled
lazy from svkit.evaluation.speakers import cast_of
lazy from svkit.evaluation.sweep import Point, sweep, verdict
lazy from svkit.io.settings import read_settings
lazy from svkit.io.tables import read_table
lazy from svkit.io.text import read_text
lazy from svkit.metrics.summary import Points
lazy from svkit.metrics.sweep import signed_degradation
lazy from svkit.pipeline.models import Model
lazy from svkit.report.document import Cell, Number, Report, Table, percent
lazy from svkit.report.page import show_report, write_report
lazy from svkit.report.plots import series_plot
lazy from svkit.runtime.task import Task

# The EER on Mandarin, the EER on dialect, and the degradation.
PUBLISHED = {
    "0/10": (6.45, 8.76, 35.74),
    "2/8": (6.96, 7.32, 5.13),
    "4/6": (8.92, 9.17, 2.79),
    "5/5": (10.69, 10.40, 2.81),
    "6/4": (9.31, 8.06, 15.43),
    "8/2": (9.15, 8.46, 8.06),
    "10/0": (9.31, 6.62, 40.53),
}
FILES = {"cohort": "gmm/cohort", "tnorm": "gmm/tnorm", "map": "map"}
TITLES = {"cohort": "GMM with cohort", "tnorm": "GMM with T-norm", "map": "MAP adaptation"}
COMPARED = "alpha_4_6"


def make_tables(data: Path, exp: Path, /, *, config: Config = ()) -> None:
    """Write report.html and results.json, and print the tables.

    Args:
        data: The corpus's folder under data/.
        exp: Its folder under exp/.
    """
    paper = "tnorm" if read_settings(config).system == "tnorm" else "cohort"
    folds = read_text(data / "folds/list").split()
    best = read_text(data / "best_system").split() if (data / "best_system").exists() else []
    files = {"sweep": list(FILES.values()), COMPARED: [FILES[paper], "map", *["best"] * len(best)]}
    inputs = [exp / part / f / name for part in files for f in folds for name in files[part]]
    inputs += Path(__file__), data / "about"
    task = Task("make_tables", exp / "results.json", inputs=inputs, settings=paper)
    if task.needed():
        with task:
            report = titled("Enrolment on two varieties of speech", data / "about")
            sweeps = add_sweeps(report, data, exp, folds, paper)
            add_best(
                report, data, exp, folds, files[COMPARED], [TITLES[paper], TITLES["map"], *best]
            )
            verdicts = {name: verdict(TITLES[name], sweeps[name]) for name in ("map", paper)}
            report.results |= {"verdict": verdicts[paper], "map_verdict": verdicts["map"]}
            report.blocks += (own["sentence"] for own in verdicts.values())
            for system in ("cohort", "gmm-ubm", *best):
                report.sources |= Model.open(exp / folds[0] / system).sources()
            write_report(report, task.stage)
    show_report(exp)


def add_sweeps(
    report: Report, data: Path, exp: Path, folds: list[str], paper: str
) -> dict[str, dict[str, Point]]:
    *varieties, amount = read_text(exp / "sweep/data/mixture").splitlines()
    trials, scores = read_folds(exp / "sweep", folds, list(FILES.values()))
    owners = {model: model.rsplit("@", 2)[0] for model in trials.models.names}
    cast = cast_of(trials, read_table(data / "test/utt2spk") | owners)
    languages = read_table(data / "test/utt2lang")
    sweeps = {}
    for name, values in zip(FILES, scores):
        points = sweep(trials, values, cast, languages, varieties)
        sweeps[name] = {ratio: points[ratio] for ratio in PUBLISHED}
    report.notes += (
        f"α is the ratio of {varieties[1]} (D) to {varieties[0]} (M) speech. {amount}",
        f"Rates are percent, and means over {points['4/6'].draws.shape[1]} draws of the enrolment."
        " Brackets are 95 % intervals over speakers and draws. The published figures are from one"
        " draw, on the paper's own corpus.",
    )
    keys = ("m_eer", "d_eer", "degradation")
    report.results |= {
        "varieties": varieties,
        "paper_system": paper,
        "sweeps": {n: {r: p.results() for r, p in own.items()} for n, own in sweeps.items()},
        "published": {ratio: dict(zip(keys, row)) for ratio, row in PUBLISHED.items()},
    }
    figures = {n: {r: p.figures() for r, p in own.items()} for n, own in sweeps.items()}
    add_paper_tables(report, TITLES[paper], figures[paper])
    add_beyond(report, figures)
    return sweeps


def add_paper_tables(report: Report, system: str, figures: dict[str, dict[str, Number]]) -> None:
    rows: list[list[Cell]] = []
    for ratio, (first, second, gap) in PUBLISHED.items():
        signed = percent(float(signed_degradation(first, second)))
        rows.append(
            [ratio, "ours", *(f for key, f in figures[ratio].items() if key != "worse_eer")]
        )
        rows.append([ratio, "published", Number(first), Number(second), Number(gap), signed])
    columns = ["α", "Source", "M-EER", "D-EER", "Degradation", "Signed"]
    note = (
        "Degradation is (worse − better) / better, as in the paper's table; signed is (D − M) / M."
    )
    title = "Figure 1. Degradation against α"
    series = {
        "ours": (list(PUBLISHED), [own["degradation"] for own in figures.values()]),
        "published": (list(PUBLISHED), [Number(row[2]) for row in PUBLISHED.values()]),
    }
    report.blocks += (
        Table(f"Table 1. Enrolment in one variety: {system}", columns, rows[:2] + rows[-2:]),
        Table(f"Table 2. Mixed enrolment: {system}", columns, rows, note),
        series_plot("figure-1", title, ("α", "Degradation (%)"), series),
    )


def add_beyond(report: Report, figures: dict[str, dict[str, dict[str, Number]]]) -> None:
    columns = ["α", "M-EER", "D-EER", "Worse EER", "Degradation"]
    for name, own in figures.items():
        rows: list[list[Cell]] = [[ratio, *list(own[ratio].values())[:4]] for ratio in own]
        report.blocks.append(Table(f"Beyond the paper: {TITLES[name]}", columns, rows))
    series = {
        TITLES[name]: (list(own), [point["worse_eer"] for point in own.values()])
        for name, own in figures.items()
    }
    title = "The worse of the two EERs against α"
    report.blocks.append(series_plot("worse-eer", title, ("α", "EER (%)"), series))


def add_best(
    report: Report, data: Path, exp: Path, folds: list[str], files: list[str], names: list[str]
) -> None:
    trials, scores = read_folds(exp / COMPARED, folds, files)
    cast = cast_of(trials, read_table(data / "test/utt2spk"))
    systems = [assess(name, values, trials, cast, Points()) for name, values in zip(names, scores)]
    note = "The cohort is too small to train svkit's best system."
    if "best" in files:
        note = f"{names[-1]} trained on the cohort's speech, as the others did, and on no more."
    add_ranking(report, "The first draw at 4/6, both varieties pooled", note, cast, systems)


if __name__ == "__main__":
    run(make_tables)
