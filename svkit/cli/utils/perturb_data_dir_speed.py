"""utils/perturb_data_dir_speed.py"""

from pathlib import Path

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, Flag, JobCountOption


def perturb_data_dir_speed(
    factor: str,
    data: Path,
    out: Path,
    /,
    *,
    include_spk_prefix: Flag = True,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Write a copy of a data directory at another speed, with ids like sp0.9-ID.

    Args:
        factor: The speed, from 0.5 to 2. It changes both tempo and pitch.
        data: The input directory.
        out: The output directory. The audio goes to OUT_audio.
        include_spk_prefix: If set to false, keep the speakers and write ids like ID-sp0.9.
    """
    from svkit.workflows.kaldi_augmentation import write_speed_perturbed_data_dir
    from svkit.workflows.perturbation import PerturbationRequest

    request = PerturbationRequest(data, out, audio_options, job_count)
    write_speed_perturbed_data_dir(request, factor, as_new_speakers=include_spk_prefix)
