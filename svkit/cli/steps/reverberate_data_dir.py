"""steps/reverberate_data_dir.py"""

from pathlib import Path
from typing import Literal

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, Flag, JobCountOption


def reverberate_data_dir(
    data: Path,
    out: Path,
    /,
    *,
    rir_set_parameters: tuple[str, ...],
    speech_rvb_probability: float = 1,
    num_replications: int = 1,
    prefix: str | None = None,
    include_original_data: Flag = False,
    random_seed: int = 0,
    shift_output: Literal["true"] = "true",
    source_sampling_rate: int | None = None,
    pointsource_noise_addition_probability: float | None = None,
    isotropic_noise_addition_probability: float | None = None,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Write copies of a data directory convolved with recorded room impulse responses (RIRs).

    Args:
        data: The input directory.
        out: The output directory. The audio goes to OUT_audio.
        rir_set_parameters: "[PROBABILITY,] SET", where SET is a directory of audio files, a data
            directory or Kaldi's rir_list; may be repeated.
        speech_rvb_probability: The probability that an utterance is reverberated.
        num_replications: The number of copies.
        prefix: Gives ids like PREFIX1-ID. Default: rvb for several copies, and else the same ids.
        include_original_data: Also write the clean speech, as copy 0.
        random_seed: Together with each utterance id, seeds the choice of the response.
        shift_output: The output is always aligned with the input.
        source_sampling_rate: Ignored: responses are resampled to each utterance's rate.
        pointsource_noise_addition_probability: Ignored, as in Kaldi without a noise set.
        isotropic_noise_addition_probability: Ignored, as in Kaldi without a noise set.
    """
    from svkit.workflows.kaldi_augmentation import write_reverberated_data_dir
    from svkit.workflows.perturbation import PerturbationRequest

    write_reverberated_data_dir(
        PerturbationRequest(data, out, audio_options, job_count, random_seed),
        rir_set_parameters,
        probability=speech_rvb_probability,
        replication_count=num_replications,
        prefix=prefix,
        include_original=include_original_data,
    )
