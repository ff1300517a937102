"""A report as a directory: a self-contained HTML page, its plots, and its results as data."""

import base64
from pathlib import Path

from svkit.evaluation.report.document import DisplayNumber, Plot, Report, Table
from svkit.evaluation.report.formats import format_csv, format_json, format_text
from svkit.evaluation.report.plots import save_plot

JSON_FILE_NAME = "results.json"
CSV_FILE_NAME = "results.csv"
_HTML_FILE_NAME = "report.html"
_TEXT_FILE_NAME = "report.txt"
_TEMPLATE_PATH = Path(__file__).with_name("page.html")


def write_report(report: Report, output_directory: Path) -> None:
    """Write report.html, report.txt, results.json, results.csv, and plots/ as SVG and PDF."""
    base64_svg_by_stem = {}
    for block in report.blocks:
        if isinstance(block, Plot):
            svg_path = save_plot(block, report.label, output_directory / "plots")
            base64_svg_by_stem[block.file_stem] = base64.b64encode(svg_path.read_bytes()).decode()
    text_by_file_name = {
        _HTML_FILE_NAME: _render_html(report, base64_svg_by_stem),
        _TEXT_FILE_NAME: format_text(report),
        JSON_FILE_NAME: format_json(report),
        CSV_FILE_NAME: format_csv(report),
    }
    for file_name, text in text_by_file_name.items():
        (output_directory / file_name).write_text(text, "utf-8")


def print_report(report_directory: Path) -> None:
    """Print the text of a written report, and the path of its HTML page."""
    text = (report_directory / _TEXT_FILE_NAME).read_text("utf-8")
    print(f"\n{text}\nReport: {report_directory / _HTML_FILE_NAME}")


def _render_html(report: Report, base64_svg_by_stem: dict[str, str]) -> str:
    import jinja2

    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    environment.tests |= {
        "table": lambda block: isinstance(block, Table),
        "display_number": lambda cell: isinstance(cell, DisplayNumber),
    }
    template = environment.from_string(_TEMPLATE_PATH.read_text("utf-8"))
    return template.render(report=report, base64_svg_by_stem=base64_svg_by_stem)
