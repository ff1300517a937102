#!/usr/bin/env python3
"""Joins the folds' score files."""

from pathlib import Path

from svkit.recipe import run


def concatenate_scores(output_path: Path, score_paths: list[Path], /) -> None:
    """Write the lines of several score files to one, refusing any that is out of date."""
    from svkit.recipe.corpus import Task

    # svkit 0.1 kept no record of these files, so an unrecorded one is backed up, not refused.
    task = Task("concatenate_scores", output_path, inputs=score_paths, updates_tables=True)
    task.run(lambda: task.staged_output.write_bytes(b"".join(map(Path.read_bytes, score_paths))))


if __name__ == "__main__":
    run(concatenate_scores)
