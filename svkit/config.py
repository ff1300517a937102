"""Every setting, with its default. None means "auto": derived from the training data.

The field names are the documented keys of the YAML settings, and models store them.
"""

from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Literal

from msgspec import Meta, Struct

type Count = Annotated[int, Meta(ge=1, le=100_000)]
type Positive = Annotated[float, Meta(gt=0, le=1e9)]
type Finite = Annotated[float, Meta(ge=-1e9, le=1e9)]
type Fraction = Annotated[float, Meta(ge=0, le=1)]
type Channel = int | Literal["mix"]
type InputKind = Literal["audio", "features", "embeddings"]
type Device = Literal["cpu", "cuda"]

MAX_AUTO_SAMPLE_RATE = 16_000
DEFAULT_EXTRACTOR = "campplus"
DEVICE_VARIABLE = "SVKIT_DEVICE"  # Selects the device where no option or setting does.


class ConfigSection(Struct, frozen=True, forbid_unknown_fields=True):
    """The base of every configuration type: immutable, and strict about unknown keys."""


class FeatureConfig(ConfigSection, frozen=True):
    """Cepstral features, with the option names and defaults of Kaldi's compute-mfcc-feats."""

    kind: Literal["mfcc", "lpcc", "fbank"] = "mfcc"
    sample_frequency: Annotated[int, Meta(ge=4000, le=192_000)] | None = None
    frame_length: Annotated[float, Meta(ge=5, le=500)] = 25
    frame_shift: Annotated[float, Meta(ge=1, le=500)] = 10
    snip_edges: bool = True
    dither: Annotated[float, Meta(ge=0, le=1000)] = 0
    preemphasis_coefficient: Fraction = 0.97
    num_mel_bins: Annotated[int, Meta(ge=3, le=512)] = 23
    scale: Literal["mel", "linear"] = "mel"
    low_freq: Annotated[float, Meta(ge=0)] = 20
    high_freq: Finite = 0
    num_ceps: Annotated[int, Meta(ge=2, le=512)] = 13
    cepstral_lifter: Annotated[float, Meta(ge=0, le=1000)] = 22
    use_energy: bool = True
    window_type: Literal["povey", "hamming"] = "povey"

    def __post_init__(self) -> None:
        if self.kind == "mfcc" and self.num_ceps > self.num_mel_bins:
            raise ValueError(
                f"num_ceps ({self.num_ceps}) exceeds num_mel_bins ({self.num_mel_bins})"
            )


class VadConfig(ConfigSection, frozen=True):
    """Energy-based voice activity detection (VAD), as in Kaldi's compute-vad."""

    energy_threshold: Finite = 5
    energy_mean_scale: Finite = 0.5
    frames_context: Annotated[int, Meta(ge=0, le=1000)] = 0
    proportion_threshold: Fraction = 0.6


class FeatureTransformConfig(ConfigSection, frozen=True):
    """The transforms from stored cepstra to model input: deltas, then normalization."""

    delta_order: Annotated[int, Meta(ge=0, le=3)] = 2
    delta_window: Annotated[int, Meta(ge=1, le=20)] = 2
    drop_energy: bool = False
    cmvn: Literal["none", "utterance", "sliding"] = "none"
    cmn_window: Count = 300
    center: bool = True
    norm_vars: bool = False


class UbmConfig(ConfigSection, frozen=True):
    """The universal background model (UBM), which DTSV calls the pooled model."""

    components: Annotated[int, Meta(ge=1, le=8192)] | None = None
    iterations: Count = 20
    variance_floor: Annotated[float, Meta(gt=0, le=1)] = 0.2


class SpeakerGmmConfig(ConfigSection, frozen=True):
    """A speaker's maximum-likelihood GMM."""

    components: Annotated[int, Meta(ge=1, le=2048)] = 16
    iterations: Count = 10
    variance_floor: Annotated[float, Meta(gt=0, le=1)] = 0.1


class CohortConfig(ConfigSection, frozen=True):
    """Score normalization: the `closest` of at most `pool` background speakers."""

    closest: Count = 5
    pool: Annotated[int, Meta(ge=2, le=10_000)] = 100


class MapConfig(ConfigSection, frozen=True):
    """MAP adaptation of the means, scored on each frame's `top` components."""

    relevance: Positive = 8
    top: Count = 5


class IvectorConfig(ConfigSection, frozen=True):
    """The i-vector extractor."""

    dimension: Annotated[int, Meta(ge=1, le=1000)] | None = None
    iterations: Count = 1
    softness: Annotated[float, Meta(gt=0, le=1)] = 0.3
    subsample: Annotated[int, Meta(ge=1, le=10)] = 3


class NeuralConfig(ConfigSection, frozen=True):
    """The pretrained network: a pinned name, a path, or hf:OWNER/REPOSITORY[@REVISION]/FILE."""

    extractor: str = DEFAULT_EXTRACTOR
    device: Device | None = None
    quantize: bool = True


class ScorerConfig(ConfigSection, frozen=True):
    """How embeddings are compared."""

    kind: Literal["plda", "cosine"] = "plda"
    lda_dimension: Count | None = None
    shrinkage: Fraction | None = None


class AdaptationConfig(ConfigSection, frozen=True):
    """Adaptation to unlabeled data (--adapt), and score normalization (--cohort)."""

    coral_weight: Annotated[float, Meta(ge=0, le=0.99)] = 0.25
    within_scale: Fraction = 0.75
    between_scale: Fraction = 0.25
    whiten: bool = True
    cohort_top: Annotated[int, Meta(ge=2, le=100_000)] = 300
    max_vectors: Annotated[int, Meta(ge=10, le=100_000)] = 10_000


class TrainingConfig(ConfigSection, frozen=True):
    """The training data limit, and threshold estimation."""

    calibrate: bool = True
    fa_percent: Annotated[float, Meta(gt=0, lt=100)] = 1
    max_hours: Positive = 100


class RecipeConfig(ConfigSection, frozen=True):
    """How the recipes divide a corpus."""

    enroll_seconds: Positive = 21
    test_seconds: Positive = 1.1
    choose_sizes: bool = True
    speaker_sizes: tuple[Count, ...] = (4, 8, 16, 32)
    pooled_sizes: tuple[Count, ...] = (8, 16, 32, 64, 128)
    subsets: Count = 200
    mixed_seconds: Positive | None = None
    draws: Count = 5
    folds: Annotated[int, Meta(ge=2, le=20)] = 3
    synthetic_speakers: Annotated[int, Meta(ge=8, le=1000)] | None = None
    compare_with: Literal["default", "accurate", "neural"] = "accurate"


class Settings(ConfigSection, frozen=True):
    """All settings. One file serves every step of a recipe; each reads only its own sections."""

    system: str = "default"
    seed: int = 0
    features: FeatureConfig = FeatureConfig()
    vad: VadConfig = VadConfig()
    pipeline: FeatureTransformConfig = FeatureTransformConfig()
    ubm: UbmConfig = UbmConfig()
    speaker_gmm: SpeakerGmmConfig = SpeakerGmmConfig()
    cohort: CohortConfig = CohortConfig()
    map: MapConfig = MapConfig()
    ivector: IvectorConfig = IvectorConfig()
    neural: NeuralConfig = NeuralConfig()
    scorer: ScorerConfig = ScorerConfig()
    adaptation: AdaptationConfig = AdaptationConfig()
    training: TrainingConfig = TrainingConfig()
    protocol: RecipeConfig = RecipeConfig()


@dataclass(frozen=True, kw_only=True)
class AudioOptions:
    """How to read the audio that wav.scp names.

    Args:
        audio_root: The base of relative paths in wav.scp. Default: the current directory.
        channel: The channel to read, from 0, or mix, where a file's channels differ.
        allow_commands: Run any command in wav.scp, not only the known decoder lines.
        skip_bad: Skip unusable recordings and their trials, and count them.
    """

    audio_root: Path | None = None
    channel: Channel | None = None
    allow_commands: bool = False
    skip_bad: bool = False


@dataclass(frozen=True, kw_only=True)
class NoiseOptions:
    """The options of Kaldi's augment_data_dir.py.

    Args:
        bg_noise_dir: Noises that cover the utterance: a data directory, or a tree of audio files.
        fg_noise_dir: Noises that follow each other within the utterance.
        bg_snrs: The SNRs in dB to draw from for each background noise.
        fg_snrs: The SNRs in dB to draw from for each foreground noise.
        num_bg_noises: The numbers of simultaneous background noises to draw from, like 3:4:5.
        fg_interval: The seconds between foreground noises.
        utt_suffix: Gives ids like ID-SUFFIX.
        utt_prefix: Gives ids like PREFIX-ID.
        modify_spk_id: Add the prefix or suffix to the speaker ids too.
        random_seed: Kaldi's name for --seed.
    """

    bg_noise_dir: Path | None = None
    fg_noise_dir: Path | None = None
    bg_snrs: str = "20:10:0"
    fg_snrs: str = "20:10:0"
    num_bg_noises: str = "1"
    fg_interval: float = 0
    utt_suffix: str | None = None
    utt_prefix: str | None = None
    modify_spk_id: bool = False
    random_seed: int | None = None
