"""steps/compute_vad_decision.py"""

from pathlib import Path

from svkit.cli.kaldi_conventions import JobCommandOption, select_config_paths
from svkit.cli.options import ConfigOption, JobCountOption


def compute_vad_decision(
    data: Path,
    log_directory: Path | None = None,
    vad_directory: Path | None = None,
    /,
    *,
    vad_config: Path | None = None,
    config_paths: ConfigOption = (),
    job_command: JobCommandOption = None,
    job_count: JobCountOption = None,
) -> None:
    """Write vad.scp from the first column of feats.scp, as Kaldi's compute-vad does.

    make_mfcc.py already does this; use this step for other features or other `vad` settings.

    Args:
        data: A data directory with feats.scp.
        log_directory: Optional; receives a copy of the log.
        vad_directory: Optional; receives the archives. Default: DATA/data.
        vad_config: Kaldi's options file. Default with a log directory or --cmd: conf/vad.conf.
    """
    from svkit.workflows.feature_processing import write_vad_decisions
    from svkit.workflows.output_locations import OutputLocations

    is_kaldi_form = bool(log_directory or job_command)
    selected_paths = select_config_paths(
        config_paths, vad_config, Path("conf/vad.conf"), is_kaldi_form=is_kaldi_form
    )
    locations = OutputLocations(log_directory, vad_directory)
    write_vad_decisions(data, locations, config_paths=selected_paths, job_count=job_count)
