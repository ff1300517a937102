"""The option groups of steps/evaluate.py and steps/plot_det.py.

Each field is the command-line option of the same name, and the docstrings are its help text. This
module imports no numerical library, so that --help starts quickly.
"""

from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class OutputOptions:
    """The output formats.

    Args:
        json: Print one JSON object instead of the tables.
        csv: Also write the metrics to this CSV file.
        report: Also write report.html, results.json, results.csv and plots/ to this directory.
    """

    json: bool = False
    csv: Path | None = None
    report: Path | None = None


@dataclass(frozen=True)
class ThresholdOptions:
    """The sources of thresholds that are fixed in advance.

    Args:
        threshold: Also report FA and FR at this threshold. Pass it once for all score files, or
            once per score file with nan for no threshold.
        dev_trials: Choose a threshold on these development trials, and report FA and FR at it.
        dev_scores: The scores of the development trials, once per score file.
        dev_fa: Choose the development threshold for this FA, in percent, instead of the EER.
        model: Report the first score file's FA and FR at the threshold of this model directory,
            and list the model's settings.
        decisions: Also report the FA and FR of this output of score.py --decisions.
    """

    threshold: tuple[float, ...] = ()
    dev_trials: Path | None = None
    dev_scores: tuple[Path, ...] = ()
    dev_fa: float | None = None
    model: Path | None = None
    decisions: Path | None = None


@dataclass(frozen=True)
class MetricOptions:
    """The operating points and the detection cost.

    Args:
        fa: Report FR at this FA, in percent; may be repeated.
        fr: Report FA at this FR, in percent; may be repeated.
        p_target: The prior probability of a target trial, for the DCF; may be repeated. Breakdowns
            and comparisons use the first.
        c_miss: The cost of a false rejection, for the DCF.
        c_fa: The cost of a false acceptance, for the DCF.
        uncalibrated: The scores are not log-likelihood ratios, so omit Cllr and actual DCF. A
            --model without a calibration implies this for its scores.
    """

    fa: tuple[float, ...] = (1, 0.1)
    fr: tuple[float, ...] = (1, 10)
    p_target: tuple[float, ...] = (0.01,)
    c_miss: float = 1
    c_fa: float = 1
    uncalibrated: bool = False


@dataclass(frozen=True)
class BreakdownOptions:
    """The tables that group the trials by condition.

    Args:
        by: Break the metrics down by this utt2X or spk2X table of the tests; may be repeated.
        cross: An enrollment-side and a test-side table, for a breakdown by both.
    """

    by: tuple[Path, ...] = ()
    cross: tuple[Path, Path] | None = None


@dataclass(frozen=True)
class AuditOptions:
    """The data directories of the leakage audit.

    Args:
        enroll: The enrollment data directory. With --test, audit the trials for data leakage.
        test: The test data directory, for the audit.
        background: The training data directory, for the audit.
    """

    enroll: Path | None = None
    test: Path | None = None
    background: Path | None = None


@dataclass(frozen=True)
class DetOptions:
    """The appearance of a DET figure.

    Args:
        fa_range: The limits of the horizontal axis, in percent.
        fr_range: The limits of the vertical axis, in percent.
        size: The width and height in inches. The default fits one column of a two-column page.
        font_size: The size of the text, in points.
        title: The text above the axes.
        x_label: The label of the horizontal axis.
        y_label: The label of the vertical axis.
    """

    fa_range: tuple[float, float] = (0.05, 40)
    fr_range: tuple[float, float] = (0.05, 40)
    size: tuple[float, float] = (3.3, 3.3)
    font_size: float = 8
    title: str = ""
    x_label: str = "False acceptance rate (%)"
    y_label: str = "False rejection rate (%)"
