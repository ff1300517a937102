"""steps/make_mfcc.py"""

from pathlib import Path

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, ConfigOption, JobCountOption


def make_mfcc(
    data: list[Path],
    /,
    *,
    config_paths: ConfigOption = (),
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Compute cepstra and an energy VAD: feats.scp, vad.scp and utt2num_frames.

    The defaults are Kaldi's, without dither. `features.kind: lpcc` gives LPC cepstra.

    Args:
        data: Data directories. Give the training data first: unless the settings name a sample
            rate, its lowest rate, at most 16 kHz, is used for all.
    """
    from svkit.workflows.feature_extraction import extract_features

    extract_features(
        data, config_paths=config_paths, audio_options=audio_options, job_count=job_count
    )
