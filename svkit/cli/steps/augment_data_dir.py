"""steps/augment_data_dir.py"""

from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from svkit.cli.options import DEFAULT_AUDIO_OPTIONS, AudioOption, JobCountOption
from svkit.config import NoiseOptions
from svkit.errors import InputError

_DEFAULT_NOISE_OPTIONS = NoiseOptions()


def augment_data_dir(
    data: Path,
    out: Path,
    /,
    *,
    speed: tuple[float, ...] = (),
    effect: tuple[Literal["noise", "reverb", "channel"], ...] = (),
    chunk_seconds: Annotated[float | None, Parameter(name="--cut")] = None,
    seed: int = 0,
    noise_options: Annotated[
        NoiseOptions, Parameter(name="*", negative=())
    ] = _DEFAULT_NOISE_OPTIONS,
    job_count: JobCountOption = None,
    audio_options: AudioOption = DEFAULT_AUDIO_OPTIONS,
) -> None:
    """Write training data together with augmented copies of it. Nothing is downloaded.

    Without options: --speed 0.9 --speed 1.1 --cut 2.5. utt2uniq names each copy's original, so
    that calibration holds out a speaker's copies together with the speaker.

    With --bg-noise-dir or --fg-noise-dir, this is Kaldi's script: OUT holds only one copy of each
    utterance, mixed with your noise recordings, and the audio goes to OUT_audio.

    Args:
        data: The training data directory.
        out: The output data directory, which also holds the new audio.
        speed: Add a copy at this speed factor, as a new speaker; may be repeated.
        effect: Add a copy with this effect, as the same speaker; may be repeated.
        chunk_seconds: Also add every utterance and copy in chunks of this many seconds.
        seed: Together with each utterance id, seeds its noise, reverberation and channel.
    """
    from svkit.workflows.augmentation import write_augmented_data_dir
    from svkit.workflows.kaldi_augmentation import write_noisy_data_dir
    from svkit.workflows.perturbation import PerturbationRequest

    if noise_options != _DEFAULT_NOISE_OPTIONS:
        if speed or effect or chunk_seconds:
            raise InputError("--speed, --effect and --cut cannot be combined with Kaldi's options")
        request = PerturbationRequest(
            data, out, audio_options, job_count, noise_options.random_seed or seed
        )
        write_noisy_data_dir(request, noise_options)
        return
    write_augmented_data_dir(
        data,
        output_directory=out,
        speeds=speed,
        effect_names=effect,
        chunk_seconds=chunk_seconds,
        seed=seed,
        audio_options=audio_options,
        job_count=job_count,
    )
