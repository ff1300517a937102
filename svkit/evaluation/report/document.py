"""The content of a report, independent of its output format."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

from svkit.estimate import Estimate

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_COMMON_DEFINITIONS = {
    "FA": "false acceptance rate, over nontarget (impostor) trials",
    "FR": "false rejection rate, over target (same-speaker) trials",
    "EER": "equal error rate, where FA = FR",
    "DCF": "detection cost, a weighted sum of FA and FR",
    "minDCF": "the lowest DCF at any threshold",
}


@dataclass(frozen=True)
class DisplayNumber:
    """An estimate in its display unit, with the number of decimal digits to show."""

    estimate: Estimate
    digits: int = 2

    @property
    def value(self) -> float:
        return self.estimate.value

    def format_value(self) -> str:
        return self._format_float(self.value)

    def format_interval(self) -> str:
        """Return "[low, high]", "[≤ high]" for an estimate of zero, or "" without an interval."""
        low, high = self.estimate.low, self.estimate.high
        if low is None or high is None:
            return ""
        if self.value == low == 0:
            return f"[≤ {self._format_float(high)}]"
        return f"[{self._format_float(low)}, {self._format_float(high)}]"

    def __str__(self) -> str:
        return f"{self.format_value()} {self.format_interval()}".rstrip()

    def _format_float(self, value: float) -> str:
        if math.isnan(value):
            return "–"
        text = f"{value:z.{self.digits}f}"
        if value != 0 and float(text) == 0:
            return f"{value:.1g}"  # A nonzero value is never rounded to zero.
        return text


type Cell = str | int | DisplayNumber


@dataclass(frozen=True)
class Table:
    """Rows that start with their text labels. The HTML page and the CSV file show every table."""

    title: str
    columns: Sequence[str]
    rows: Sequence[Sequence[Cell]]
    note: str = ""
    show_in_console: bool = True


@dataclass(frozen=True)
class Plot:
    """A plot that is drawn only when the report is written, to `file_stem`.svg and .pdf."""

    file_stem: str
    title: str
    draw: Callable[[Axes], None]


@dataclass
class Report:
    """A report under construction.

    Args:
        title: The heading.
        label: The name of the data, which is shown with every table and plot.
        notes: Sentences that precede the blocks.
        blocks: Tables, plots and conclusions, in display order.
        sources: Descriptions of the input files and settings, by heading.
        results: The content of results.json.
        definitions: The meaning of each abbreviation, shown before the notes.
        finding: The main result in one sentence, which opens the report.
    """

    title: str
    label: str = ""
    notes: list[str] = field(default_factory=list)
    blocks: list[Table | Plot | str] = field(default_factory=list)
    sources: dict[str, str] = field(default_factory=dict)
    results: dict[str, Any] = field(default_factory=dict)
    definitions: dict[str, str] = field(default_factory=_COMMON_DEFINITIONS.copy)
    finding: str = ""

    def format_caption(self, block: Table | Plot) -> str:
        return f"{block.title} ({self.label})" if self.label else block.title

    def format_finding(self) -> str:
        return f"{self.finding} (Data: {self.label}.)" if self.label else self.finding

    def format_definitions(self) -> str:
        return " ".join(f"{term}: {meaning}." for term, meaning in self.definitions.items())


def display_number(value: Estimate | float, digits: int = 3) -> DisplayNumber:
    """Return `value` for display with `digits` decimal digits."""
    return DisplayNumber(_convert_to_estimate(value), digits)


def display_percent(rate: Estimate | float) -> DisplayNumber:
    """Return a fraction for display as a percentage."""
    fraction = _convert_to_estimate(rate)
    low, high = (None if bound is None else 100 * bound for bound in (fraction.low, fraction.high))
    return DisplayNumber(Estimate(100 * fraction.value, low, high), digits=2)


def build_json_entries(key: str, number: DisplayNumber) -> dict[str, Any]:
    """Return the results.json entries KEY, the value, and KEY_interval, [low, high] or null."""
    estimate = number.estimate
    interval = None if estimate.low is None else [estimate.low, estimate.high]
    return {key: estimate.value, f"{key}_interval": interval}


def _convert_to_estimate(value: Estimate | float) -> Estimate:
    return value if isinstance(value, Estimate) else Estimate(float(value))
