"""steps/make_fbank.py"""

from pathlib import Path

from svkit.cli.kaldi_conventions import (
    CompressOption,
    JobCommandOption,
    select_config_paths,
)
from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, ConfigOption, Flag, JobCountOption


def make_fbank(
    data: list[Path],
    /,
    *,
    fbank_config: Path | None = None,
    write_utt2num_frames: Flag = True,
    write_utt2dur: Flag = False,
    compress: CompressOption = "false",
    config_paths: ConfigOption = (),
    job_command: JobCommandOption = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Compute log filter bank energies and an energy VAD: feats.scp, vad.scp, utt2num_frames.

    The defaults are Kaldi's, without dither. `use_energy` adds a first column of log energy.

    Args:
        data: Data directories. Give the training data first: unless the settings name a sample
            rate, its lowest rate, at most 16 kHz, is used for all. If the second is not a data
            directory, these are Kaldi's DATA LOG_DIRECTORY [FEATURE_DIRECTORY].
        fbank_config: Kaldi's options file. Default with a log directory or --cmd: conf/fbank.conf.
        write_utt2num_frames: Write utt2num_frames; true unless set to false.
        write_utt2dur: Also write utt2dur.
    """
    from svkit.workflows.feature_extraction import FeatureRequest, extract_features
    from svkit.workflows.output_locations import parse_directory_arguments

    data_directories, locations = parse_directory_arguments(data)
    is_kaldi_form = bool(locations.log_directory or job_command)
    request = FeatureRequest(
        config_paths=select_config_paths(
            config_paths, fbank_config, Path("conf/fbank.conf"), is_kaldi_form=is_kaldi_form
        ),
        audio_options=audio_options,
        job_count=job_count,
        is_filter_bank=True,
        locations=locations,
        keep_existing_vad=is_kaldi_form or bool(fbank_config),
        write_frame_counts=write_utt2num_frames,
        write_durations=write_utt2dur,
    )
    extract_features(data_directories, request)
