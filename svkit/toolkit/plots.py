"""Drawing detection error trade-off (DET) curves on the caller's Matplotlib axes."""

from dataclasses import replace
from typing import Any

import matplotlib
import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from numpy.typing import ArrayLike

from svkit.evaluation.metrics import check_trial_arrays
from svkit.evaluation.options import DetOptions
from svkit.evaluation.report.det_figure import (
    check_percent_range,
    configure_det_axes,
    draw_det_curve,
)
from svkit.evaluation.roc import compute_roc

_DEFAULT_OPTIONS = DetOptions()


def plot_det(
    axes: Axes,
    scores: ArrayLike,
    targets: ArrayLike,
    *,
    fa_range: tuple[float, float] = _DEFAULT_OPTIONS.fa_range,
    fr_range: tuple[float, float] = _DEFAULT_OPTIONS.fr_range,
    **line_properties: Any,
) -> Line2D:
    """Add one DET curve with a marker at its EER, and set the axes' limits, ticks and labels.

    Args:
        axes: The axes to draw on. Call again to add more curves.
        scores: Each trial's score.
        targets: Whether each trial is a target trial.
        fa_range: The limits of the false acceptance axis, in percent.
        fr_range: The limits of the false rejection axis, in percent.
        line_properties: Passed to `Axes.plot`, such as `label` and `color`.
    """
    check_percent_range("fa_range", fa_range)
    check_percent_range("fr_range", fr_range)
    score_array, labels = np.asarray(scores, np.float64), np.asarray(targets)
    check_trial_arrays(score_array, labels, speaker_ids=[])
    line = draw_det_curve(axes, compute_roc(score_array, labels.astype(bool)), **line_properties)
    width, height = axes.bbox.width / axes.figure.dpi, axes.bbox.height / axes.figure.dpi
    font_size = matplotlib.rcParams["font.size"]
    options = replace(
        _DEFAULT_OPTIONS,
        fa_range=fa_range,
        fr_range=fr_range,
        size=(width, height),
        font_size=font_size,
    )
    configure_det_axes(axes, options)
    return line
