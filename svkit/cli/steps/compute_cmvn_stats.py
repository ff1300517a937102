"""steps/compute_cmvn_stats.py"""

from pathlib import Path

from svkit.cli.options import Flag, JobCountOption


def compute_cmvn_stats(
    data: Path,
    log_directory: Path | None = None,
    cmvn_directory: Path | None = None,
    /,
    *,
    fake: Flag = False,
    job_count: JobCountOption = None,
) -> None:
    """Write cmvn.scp, each speaker's feature statistics, for Kaldi's apply-cmvn.

    svkit's own steps do not read it: they normalize each utterance by the `pipeline` settings.

    Args:
        data: A data directory with feats.scp.
        log_directory: Optional; receives a copy of the log.
        cmvn_directory: Optional; receives the archive. Default: DATA/data.
        fake: Write statistics that leave the features unchanged.
    """
    from svkit.workflows.cmvn_statistics import write_cmvn_statistics
    from svkit.workflows.output_locations import OutputLocations

    locations = OutputLocations(log_directory, cmvn_directory)
    write_cmvn_statistics(data, locations, is_fake=fake, job_count=job_count)
