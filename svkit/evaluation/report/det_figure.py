"""A detection error trade-off (DET) figure for print: exact size, and legible in grayscale."""

import itertools
import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from svkit.errors import InputError
from svkit.evaluation.options import DetOptions
from svkit.evaluation.report.plots import compute_probit, use_plot_style
from svkit.evaluation.roc import Roc

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.lines import Line2D

# Omitting the dates makes the files reproducible.
_METADATA_BY_SUFFIX: dict[str, dict[str, None]] = {
    ".pdf": {"CreationDate": None},
    ".svg": {"Date": None},
    ".png": {},
}
_PNG_DOTS_PER_INCH = 300
_LINE_STYLES = ("-", "--", "-.", ":")
# In order of preference. A tick that is too close to an earlier one is omitted.
_TICK_PERCENTS = (1, 10, 0.1, 0.01, 0.001, 0.0001, 40, 20, 5, 2, 0.5, 0.2, 0.05, 60, 80, 90, 99)
_TICK_SPACING_IN_FONT_SIZES = 2.3
_AXES_FRACTION = 0.8  # Approximately; the labels take the rest of the figure.


def check_det_options(options: DetOptions, output_path: Path) -> None:
    """Reject ranges, sizes and file types that cannot be drawn."""
    if output_path.suffix.lower() not in _METADATA_BY_SUFFIX:
        raise InputError(f"--out must end in {', '.join(_METADATA_BY_SUFFIX)}", output_path)
    check_percent_range("--fa-range", options.fa_range)
    check_percent_range("--fr-range", options.fr_range)
    width, height = options.size
    if not (1.5 <= width <= 30 and 1.5 <= height <= 30):
        raise InputError(f"--size must be in [1.5, 30] inches, got {width:g} {height:g}")
    if not 4 <= options.font_size <= 48:
        raise InputError(f"--font-size must be in [4, 48] points, got {options.font_size:g}")


def check_percent_range(name: str, percent_range: tuple[float, float]) -> None:
    low, high = percent_range
    if not 1e-4 <= low < high <= 99.9:
        raise InputError(
            f"{name} must be two increasing percentages in [0.0001, 99.9], got {low:g} {high:g}"
        )


def save_det_figure(roc_by_label: Mapping[str, Roc], options: DetOptions, path: Path) -> None:
    """Write one curve for each system, with a marker at its EER."""
    from matplotlib.figure import Figure

    font_settings = {"font.size": options.font_size, "legend.fontsize": options.font_size}
    with use_plot_style(font_settings):
        figure = Figure(figsize=options.size, layout="constrained")
        axes = figure.add_subplot()
        lines = [
            draw_det_curve(axes, roc, linestyle=line_style)
            for roc, line_style in zip(roc_by_label.values(), itertools.cycle(_LINE_STYLES))
        ]
        configure_det_axes(axes, options)
        axes.set_title(options.title)
        axes.legend(lines, list(roc_by_label), loc="best")
        metadata = _METADATA_BY_SUFFIX[path.suffix.lower()]
        figure.savefig(path, dpi=_PNG_DOTS_PER_INCH, metadata=metadata)


def draw_det_curve(axes: Axes, roc: Roc, **line_properties: Any) -> Line2D:
    """Draw one curve in normal-deviate coordinates, with a marker at its EER."""
    (line,) = axes.plot(compute_probit(roc.fa), compute_probit(roc.fr), **line_properties)
    eer_position = compute_probit(roc.compute_eer())
    axes.plot(eer_position, eer_position, "o", color=line.get_color(), markersize=3)
    return line


def configure_det_axes(axes: Axes, options: DetOptions) -> None:
    """Set the limits, the ticks in percent, and the axis labels."""
    ranges = (options.fa_range, options.fr_range)
    for axis, percent_range, inches in zip((axes.xaxis, axes.yaxis), ranges, options.size):
        ticks = _select_ticks(percent_range, inches, options.font_size)
        axis.set_ticks(compute_probit(np.array(ticks) / 100), [f"{tick:g}" for tick in ticks])
    fa_limits, fr_limits = compute_probit(np.array(ranges) / 100)
    axes.set(xlim=fa_limits, xlabel=options.x_label, ylim=fr_limits, ylabel=options.y_label)


def _select_ticks(
    percent_range: tuple[float, float], figure_inches: float, font_size: float
) -> list[float]:
    """Return the percentages within the range whose labels do not overlap."""

    def get_position(percent: float) -> float:
        return float(compute_probit(np.array(percent / 100)))

    low, high = percent_range
    axis_points = 72 * figure_inches * _AXES_FRACTION
    probits_per_point = (get_position(high) - get_position(low)) / axis_points
    min_distance = _TICK_SPACING_IN_FONT_SIZES * font_size * probits_per_point
    ticks: list[float] = []
    for percent in (*_TICK_PERCENTS, low, high):
        distances = (abs(get_position(percent) - get_position(tick)) for tick in ticks)
        if low <= percent <= high and min(distances, default=math.inf) >= min_distance:
            ticks.append(percent)
    return sorted(ticks)
