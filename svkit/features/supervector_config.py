"""The stored settings of one stream of the supervector extractor.

Band edges are fractions of the Nyquist frequency.
"""

from collections.abc import Hashable

from msgspec import Struct, field

from svkit.features.band_imputation import BandImputationConfig
from svkit.features.pitch import PitchConfig


class FrameSelectionConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """Which frames are kept, judged by their level in dB within a band.

    The defaults drop only digital silence, because the speech detector has already cut the audio.
    Format 1 models get uncut audio, and select frames with stricter values.

    Attributes:
        low_frequency: The band's lower edge. Microphones differ below it.
        high_frequency: The band's upper edge. Resamplers differ above it.
        deemphasis_offset: Power is divided by deemphasis_offset - 2 * p * cos(w) to undo the
            pre-emphasis p. The exact inverse has 1 + p**2; more limits the gain near 0 Hz.
        digital_silence_db: Frames this far below the maximum level are always dropped.
        noise_percentile: The percentile of the other frames' levels that is the noise level.
        speech_percentile: The percentile that is the speech level.
        dynamic_range_db: An active frame is at most this far below the speech level.
        threshold_fraction: It is also at least this fraction of the way from noise to speech.
        hangover_frames: The number of frames kept on each side of an active frame.
    """

    low_frequency: float = field(name="low_frequency", default=0.01)
    high_frequency: float = field(name="high_frequency", default=0.95)
    deemphasis_offset: float = field(name="deemphasis_offset", default=1.99)
    digital_silence_db: float = field(name="digital_silence_db", default=90.0)
    noise_percentile: int = field(name="noise_percentile", default=0)
    speech_percentile: int = field(name="speech_percentile", default=97)
    dynamic_range_db: float = field(name="dynamic_range_db", default=90.0)
    threshold_fraction: float = field(name="threshold_fraction", default=0.0)
    hangover_frames: int = field(name="hangover_frames", default=6)


class SupervectorConfig(Struct, frozen=True, kw_only=True, forbid_unknown_fields=True):
    """One feature stream and its GMM. Models store these values; settings files set none.

    Attributes:
        window_milliseconds: The frame length.
        shift_milliseconds: The frame shift.
        preemphasis_coefficient: As in Kaldi.
        frame_selection: Which frames are kept.
        filter_count: The number of triangular filters.
        low_frequency: The filter bank's lower edge.
        high_frequency: The filter bank's upper edge.
        break_frequency: Filters are evenly spaced in log(1 + f / break_frequency).
        warp_cutoff: The fraction of the band over which a frequency warp is proportional.
        filter_floor: Added to each filter's output, relative to the power of speech.
        band_imputation: When missing bands are reconstructed; None for never.
        cepstrum_count: The number of cepstral coefficients, including c0.
        delta_count: The number of leading coefficients whose deltas are appended.
        delta_window: The deltas' context on each side, in frames.
        use_pitch: Append the log F0 and its salience.
        pitch: The F0 estimator, if `use_pitch` is set.
        mean_removal: The fraction of the utterance's cepstral mean that is subtracted.
        variance_exponent: Features are divided by the utterance's variance to this power.
        variance_floor: The least such variance, relative to that of the training data.
        component_count: The maximum number of GMM components.
        posterior_scale: Multiplies the log-densities before posteriors are computed.
        relevance: The MAP relevance factor, in frames.
        variance_weight: Scales the log variance ratios in the supervector; 0 omits them.
        occupancy_weight: Scales the log weight ratios in the supervector; 0 omits them.
    """

    window_milliseconds: float = field(name="window_milliseconds", default=16.0)
    shift_milliseconds: float = field(name="shift_milliseconds", default=10.0)
    preemphasis_coefficient: float = field(name="preemphasis_coefficient", default=0.97)
    frame_selection: FrameSelectionConfig = field(
        name="frame_selection", default=FrameSelectionConfig()
    )
    filter_count: int = field(name="filter_count", default=48)
    low_frequency: float = field(name="low_frequency", default=0.01)
    high_frequency: float = field(name="high_frequency", default=0.95)
    break_frequency: float = field(name="break_frequency", default=0.7)
    warp_cutoff: float = field(name="warp_cutoff", default=0.8)
    filter_floor: float = field(name="filter_floor", default=1e-7)
    band_imputation: BandImputationConfig | None = field(
        name="band_imputation", default=BandImputationConfig()
    )
    cepstrum_count: int = field(name="cepstrum_count", default=36)
    delta_count: int = field(name="delta_count", default=16)
    delta_window: int = field(name="delta_window", default=1)
    use_pitch: bool = field(name="use_pitch", default=False)
    pitch: PitchConfig = field(name="pitch", default=PitchConfig())
    mean_removal: float = field(name="mean_removal", default=0.5)
    variance_exponent: float = field(name="variance_exponent", default=0.25)
    variance_floor: float = field(name="variance_floor", default=0.01)
    component_count: int = field(name="component_count", default=32)
    posterior_scale: float = field(name="posterior_scale", default=0.25)
    relevance: float = field(name="relevance", default=4.0)
    variance_weight: float = field(name="variance_weight", default=0.35)
    occupancy_weight: float = field(name="occupancy_weight", default=0.7)

    @property
    def spectrum_key(self) -> Hashable:
        """The values that `compute_speech_spectra` depends on."""
        return (
            self.window_milliseconds,
            self.shift_milliseconds,
            self.preemphasis_coefficient,
            self.frame_selection,
        )
