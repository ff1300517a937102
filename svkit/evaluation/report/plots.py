"""The plots that reports share, and their rendering to files."""

import textwrap
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from svkit.arrays import Array
from svkit.evaluation.bootstrap import select_threshold_grid
from svkit.evaluation.report.document import DisplayNumber, Plot
from svkit.evaluation.roc import Roc

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# The Okabe-Ito palette, which readers with color vision deficiency can distinguish.
_COLORS = ["#0072b2", "#d55e00", "#009e73", "#cc79a7", "#e69f00", "#56b4e9", "#000000"]
_THRESHOLD_LINE_STYLES = ("-", "--", ":", "-.")
_DET_TICK_PERCENTS = (0.01, 0.1, 0.5, 2, 5, 10, 20, 40, 60)
_HIGH_ERROR_TICK_PERCENTS = (80, 95)
_HISTOGRAM_BIN_COUNT = 60


class Series(NamedTuple):
    """One line of a series plot."""

    x_values: Sequence[float] | Sequence[str]
    y_values: Sequence[DisplayNumber]
    is_dashed: bool = False


def create_det_plot(file_stem: str, title: str, roc_by_system: Mapping[str, Roc]) -> Plot:
    """Plot FR against FA on normal-deviate axes, with a marker at each system's EER."""

    def draw(axes: Axes) -> None:
        lines, labels, eers = [], [], []
        for system_name, roc in roc_by_system.items():
            indices = np.searchsorted(roc.thresholds, select_threshold_grid(roc))
            (line,) = axes.plot(compute_probit(roc.fa[indices]), compute_probit(roc.fr[indices]))
            eer = roc.compute_eer()
            eer_position = compute_probit(eer)
            axes.plot(eer_position, eer_position, "o", color=line.get_color(), markersize=4)
            lines.append(line)
            labels.append(f"{system_name}: EER {100 * eer:.2f} %")
            eers.append(float(eer))
        _configure_det_axes(axes, max(eers))
        # The legend goes in the corner that the curves leave empty.
        axes.legend(lines, labels, loc="lower left" if min(eers) > 0.03 else "upper right")

    return Plot(file_stem, title, draw)


def create_distribution_plot(
    file_stem: str,
    title: str,
    scores: Array,
    is_target: Array,
    threshold_by_label: Mapping[str, float],
) -> Plot:
    """Plot the histograms of target and nontarget scores, with a line at each threshold."""

    def draw(axes: Axes) -> None:
        scores_by_class = {"targets": scores[is_target], "nontargets": scores[~is_target]}
        # Quantiles keep outliers from stretching the axis.
        score_ranges = [np.quantile(values, [0.002, 0.998]) for values in scores_by_class.values()]
        visible_scores = np.append(score_ranges, list(threshold_by_label.values()))
        bin_edges = np.histogram_bin_edges(visible_scores, _HISTOGRAM_BIN_COUNT)
        for class_name, class_scores in scores_by_class.items():
            counts, _ = np.histogram(class_scores, bin_edges)
            percents = 100 * counts / len(class_scores)
            label = f"{len(class_scores):,} {class_name}"
            axes.stairs(percents, bin_edges, fill=True, alpha=0.55, label=label)
        for (name, threshold), style in zip(threshold_by_label.items(), _THRESHOLD_LINE_STYLES):
            label = f"{name}: {threshold:.3g}"
            axes.axvline(threshold, color="#222", linestyle=style, linewidth=1, label=label)
        axes.set(xlabel="Score", ylabel="Trials of the class (%)")
        axes.margins(y=0.35)
        axes.legend(loc="upper left")

    return Plot(file_stem, title, draw)


def create_series_plot(
    file_stem: str, title: str, series_by_label: Mapping[str, Series], *, x_label: str, y_label: str
) -> Plot:
    """Plot metrics against a parameter, with their intervals as shaded bands."""

    def draw(axes: Axes) -> None:
        for label, series in series_by_label.items():
            estimates = [number.estimate for number in series.y_values]
            values = [estimate.value for estimate in estimates]
            style = "s--" if series.is_dashed else "o-"
            (line,) = axes.plot(series.x_values, values, style, markersize=4, label=label)
            # A missing bound becomes NaN, which leaves a gap in the band.
            lows = np.array([estimate.low for estimate in estimates], float)
            highs = np.array([estimate.high for estimate in estimates], float)
            color = line.get_color()
            axes.fill_between(series.x_values, lows, highs, color=color, alpha=0.12, linewidth=0)
        axes.set(xlabel=x_label, ylabel=y_label)
        axes.set_ylim(bottom=0)
        axes.legend()

    return Plot(file_stem, title, draw)


@contextmanager
def use_plot_style(overrides: Mapping[str, object] | None = None) -> Iterator[None]:
    """Apply svkit's Matplotlib settings, and then `overrides`."""
    import matplotlib
    from matplotlib.rcsetup import cycler

    style = {
        "text.parse_math": False,  # A "$" in a system name is literal text.
        "svg.hashsalt": "svkit",  # Makes the SVG element ids deterministic.
        "pdf.fonttype": 42,  # TrueType, which publishers require.
        "axes.grid": True,
        "axes.prop_cycle": cycler(color=_COLORS),
        "axes.spines.right": False,
        "axes.spines.top": False,
        "grid.alpha": 0.3,
        "legend.fontsize": 9,
        **(overrides or {}),
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():  # type: ignore[arg-type]
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def save_plot(plot: Plot, subtitle: str, output_directory: Path) -> Path:
    """Write `plot` as reproducible SVG and PDF files, and return the path of the SVG file."""
    from matplotlib.figure import Figure

    output_directory.mkdir(parents=True, exist_ok=True)
    svg_path = output_directory / f"{plot.file_stem}.svg"
    with use_plot_style():
        figure = Figure(figsize=(5.6, 4.4))
        axes = figure.add_axes((0.13, 0.12, 0.83, 0.75))
        plot.draw(axes)
        figure.suptitle(plot.title, fontsize=11, y=0.985)
        axes.set_title(textwrap.fill(subtitle, 85, max_lines=2), fontsize=8, color="#555", pad=4)
        figure.savefig(svg_path, metadata={"Date": None})
        figure.savefig(svg_path.with_suffix(".pdf"), metadata={"CreationDate": None})
    return svg_path


def _configure_det_axes(axes: Axes, max_eer: float) -> None:
    tick_percents = list(_DET_TICK_PERCENTS)
    if max_eer >= 0.3:
        tick_percents += _HIGH_ERROR_TICK_PERCENTS
    tick_positions = compute_probit(np.array(tick_percents) / 100)
    limits = tick_positions[[0, -1]]
    axes.plot(limits, limits, ":", color="#888", linewidth=0.8)  # The line FA = FR.
    for axis in (axes.xaxis, axes.yaxis):
        axis.set_ticks(tick_positions, [f"{percent:g}" for percent in tick_percents])
    axes.set(xlim=limits, ylim=limits, xlabel="False acceptance (%)", ylabel="False rejection (%)")


def compute_probit(rates: Array) -> Array:
    """Return the standard normal quantiles of `rates`, clipped so that 0 and 1 stay finite."""
    from scipy.special import ndtri

    return np.asarray(ndtri(np.clip(rates, 1e-7, 1 - 1e-7)))
