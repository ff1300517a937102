#!/usr/bin/env python3
"""The command of the last stage."""

from pathlib import Path

from svkit.recipe import ConfigOption, load_settings, run


def make_tables(
    data_directory: Path,
    experiment_directory: Path,
    /,
    *,
    run_name: str = "default",
    config_paths: ConfigOption = (),
) -> None:
    """Write report.html and results.json, keep a copy in runs/, and print the paper's tables.

    Args:
        data_directory: The corpus's directory under data/.
        experiment_directory: Its directory under exp/.
        run_name: The copy's name. If another run has it, a number is added.
    """
    from paper_report import write_paper_report

    from svkit.recipe.report import print_report, save_run

    settings = load_settings(config_paths)
    write_paper_report(data_directory, experiment_directory, settings)
    save_run(experiment_directory, run_name, settings)
    print_report(experiment_directory)


if __name__ == "__main__":
    run(make_tables)
