"""steps/prepare_feats.py"""

from pathlib import Path

from svkit.cli.options import ConfigOption, JobCountOption


def prepare_feats(
    data: Path, out: Path, /, *, config_paths: ConfigOption = (), job_count: JobCountOption = None
) -> None:
    """Write the voiced frames after deltas and normalization, for use by other tools.

    svkit's own steps apply the `pipeline` settings as they read, and do not need this.

    Args:
        data: A data directory with feats.scp.
        out: The data directory to write.
    """
    from svkit.workflows.feature_processing import write_transformed_features

    write_transformed_features(data, out, config_paths=config_paths, job_count=job_count)
