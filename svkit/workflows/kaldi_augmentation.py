"""Interpreting the options of Kaldi's speed, noise and reverberation scripts."""

import math
from collections.abc import Sequence
from pathlib import Path

from svkit.config import NoiseOptions
from svkit.data.data_dir_operations import IdAffixes
from svkit.data.recorded_effects import AdditiveNoise, RecordingSet, Reverberation
from svkit.errors import InputError, quote_text
from svkit.features.augmentation import MAX_SPEED, MIN_SPEED, SpeedChange
from svkit.workflows.perturbation import PerturbationRequest, Variant, write_perturbed_data_dir

_MAX_ABSOLUTE_SNR_DB = 100
_MAX_NOISE_COUNT = 100
_MAX_REPLICATION_COUNT = 100


def write_speed_perturbed_data_dir(
    request: PerturbationRequest, factor_text: str, *, as_new_speakers: bool
) -> None:
    """Write one copy at another speed. The ids contain the factor as it was typed."""
    factor = _parse_number(factor_text, "the speed factor", MIN_SPEED, MAX_SPEED)
    if as_new_speakers:
        prefix = f"sp{factor_text}-"
        affixes = IdAffixes(utterance_prefix=prefix, speaker_prefix=prefix)
    else:
        affixes = IdAffixes(utterance_suffix=f"-sp{factor_text}")
    variant = Variant(affixes, None if factor == 1 else SpeedChange(factor))
    write_perturbed_data_dir("perturb_data_dir_speed", request, [variant], keeps_duration=False)


def write_noisy_data_dir(request: PerturbationRequest, options: NoiseOptions) -> None:
    """Write one copy with recorded noise."""
    if not (options.bg_noise_dir or options.fg_noise_dir):
        raise InputError("Kaldi's noise options need --bg-noise-dir or --fg-noise-dir")
    if options.utt_prefix and options.utt_suffix:
        raise InputError("give only one of --utt-prefix and --utt-suffix")
    if not 0 <= options.fg_interval < math.inf:
        raise InputError(f"--fg-interval must be 0 or more seconds, got {options.fg_interval:g}")
    background, foreground = (
        RecordingSet.from_path(path, request.audio_options) if path else None
        for path in (options.bg_noise_dir, options.fg_noise_dir)
    )
    effect = AdditiveNoise(
        background=background,
        background_snrs=_parse_snrs(options.bg_snrs, "--bg-snrs"),
        background_counts=_parse_counts(options.num_bg_noises),
        foreground=foreground,
        foreground_snrs=_parse_snrs(options.fg_snrs, "--fg-snrs"),
        foreground_interval_seconds=options.fg_interval,
    )
    prefix = f"{options.utt_prefix}-" if options.utt_prefix else ""
    suffix = f"-{options.utt_suffix}" if options.utt_suffix else ""
    affixes = IdAffixes(utterance_prefix=prefix, utterance_suffix=suffix)
    if options.modify_spk_id:
        affixes = affixes._replace(speaker_prefix=prefix, speaker_suffix=suffix)
    files = [
        path for noises in filter(None, (background, foreground)) for path in noises.list_files()
    ]
    variants = [Variant(affixes, effect)]
    write_perturbed_data_dir("augment_data_dir", request, variants, effect_files=files)


def write_reverberated_data_dir(
    request: PerturbationRequest,
    set_parameters: Sequence[str],
    *,
    probability: float,
    replication_count: int,
    prefix: str | None,
    include_original: bool,
) -> None:
    """Write reverberated copies, numbered from 1. Number 0 is the original."""
    if not 0 <= probability <= 1:
        raise InputError(f"--speech-rvb-probability must be in [0, 1], got {probability:g}")
    if not 1 <= replication_count <= _MAX_REPLICATION_COUNT:
        limits = f"[1, {_MAX_REPLICATION_COUNT}]"
        raise InputError(f"--num-replications must be in {limits}, got {replication_count}")
    paths, set_probabilities = _parse_set_parameters(set_parameters)
    response_sets = [RecordingSet.from_path(path, request.audio_options) for path in paths]
    effect = Reverberation(response_sets, set_probabilities, probability)
    if prefix is None and (replication_count > 1 or include_original):
        prefix = "rvb"
    variants = []
    for number in range(0 if include_original else 1, replication_count + 1):
        id_prefix = "" if prefix is None else f"{prefix}{number}-"
        affixes = IdAffixes(utterance_prefix=id_prefix, speaker_prefix=id_prefix)
        variants.append(Variant(affixes, effect if number else None))
    files = [path for responses in response_sets for path in responses.list_files()]
    write_perturbed_data_dir("reverberate_data_dir", request, variants, effect_files=files)


def _parse_set_parameters(texts: Sequence[str]) -> tuple[list[Path], list[float]]:
    """Parse "[PROBABILITY,] PATH". Sets without a probability share the remainder equally."""
    paths, given_probabilities = [], []
    for text in texts:
        first_part, separator, second_part = text.partition(",")
        if not separator or Path(text).exists():
            paths.append(Path(text.strip()))
            given_probabilities.append(math.nan)
        else:
            paths.append(Path(second_part.strip()))
            given_probabilities.append(_parse_number(first_part, "a set's probability", 0, 1))
    known_probabilities = [value for value in given_probabilities if not math.isnan(value)]
    unknown_count = len(given_probabilities) - len(known_probabilities)
    remainder = max(0, 1 - sum(known_probabilities)) / max(unknown_count, 1)
    weights = [remainder if math.isnan(value) else value for value in given_probabilities]
    if not sum(weights):
        raise InputError("--rir-set-parameters needs a set whose probability is above 0")
    return paths, [weight / sum(weights) for weight in weights]


def _parse_snrs(text: str, option_name: str) -> list[float]:
    limit = _MAX_ABSOLUTE_SNR_DB
    return [_parse_number(part, option_name, -limit, limit) for part in text.split(":")]


def _parse_counts(text: str) -> list[int]:
    counts = [_parse_number(p, "--num-bg-noises", 0, _MAX_NOISE_COUNT) for p in text.split(":")]
    if not all(count.is_integer() for count in counts):
        raise InputError(f"--num-bg-noises must be integers like 3:4:5, got {quote_text(text)}")
    return list(map(int, counts))


def _parse_number(text: str, description: str, minimum: float, maximum: float) -> float:
    try:
        value = float(text)
    except ValueError:
        value = math.nan
    if not minimum <= value <= maximum:
        limits = f"[{minimum:g}, {maximum:g}]"
        raise InputError(f"{description} must be a number in {limits}, got {quote_text(text)}")
    return value
