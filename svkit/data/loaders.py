"""Picklable objects that load a block of utterances in a worker process."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from svkit.arrays import Array
from svkit.data.audio_cache import SpeechCache
from svkit.data.audio_input import iter_utterance_parts, resample_for_model, split_waveform
from svkit.data.audio_scan import check_waveform
from svkit.data.audio_segments import AudioSegment, SegmentDecoder, Waveform
from svkit.data.unusable_utterances import (
    SILENT,
    UnusableKind,
    UnusableReason,
    create_low_sample_rate_reason,
)
from svkit.data.utterance import InputSpec, Utterance
from svkit.errors import InputError, format_id_list, quote_text
from svkit.features.vad import compute_energy_vad
from svkit.io.ark import ArchiveReader
from svkit.io.tables import read_id_lines

logger = logging.getLogger("svkit")


class Loader(Protocol):
    """Yields utterances in order. One found to be unusable is added to `unusable` instead."""

    unusable: dict[str, UnusableReason]

    def __call__(self) -> Iterator[Utterance]: ...


@dataclass
class AudioLoader:
    """Decodes, checks and resamples audio.

    If `is_scanned`, an earlier pass has checked the audio, and an unusable utterance is an error.
    Training utterances, which have a speaker index, are skipped if they contain no speech.
    """

    segments: Sequence[AudioSegment]
    speaker_indices: Sequence[int]
    input_spec: InputSpec
    decode: SegmentDecoder
    is_scanned: bool
    speech_cache: SpeechCache | None = None
    split_long_audio: bool = False
    unusable: dict[str, UnusableReason] = field(default_factory=dict)

    def __call__(self) -> Iterator[Utterance]:
        skipped_ids = []
        for utterance in self._iter_usable_utterances():
            if utterance.speaker_index >= 0 and not utterance.seconds:
                skipped_ids.append(utterance.utterance_id)
            else:
                yield utterance
        if skipped_ids:
            logger.warning("not training on %s: no speech was found", format_id_list(skipped_ids))

    def _iter_usable_utterances(self) -> Iterator[Utterance]:
        cache = self.speech_cache
        utterance_ids = [segment.utterance_id for segment in self.segments]
        if cache and all(map(cache.contains_utterance, utterance_ids)):
            for utterance_id, speaker_index in zip(utterance_ids, self.speaker_indices):
                utterance = cache.read_utterance(utterance_id)
                if utterance.seconds or speaker_index < 0:  # The first pass has warned of the rest.
                    yield utterance._replace(speaker_index=speaker_index)
            return
        for (segment, decoded), speaker_index in zip(
            self.decode(self.segments), self.speaker_indices
        ):
            result = self._check_decoded_audio(decoded)
            if isinstance(result, Waveform):
                for utterance in self._iter_parts(result, segment.utterance_id):
                    if cache:
                        cache.add_utterance(utterance)
                    yield utterance._replace(speaker_index=speaker_index)
            elif self.is_scanned:
                raise InputError(f"{quote_text(segment.utterance_id)}: {result.message}")
            else:
                self.unusable[segment.utterance_id] = result

    def _iter_parts(self, waveform: Waveform, utterance_id: str) -> Iterator[Utterance]:
        waveforms = split_waveform(waveform) if self.split_long_audio else [waveform]
        sample_parts = (resample_for_model(part, self.input_spec) for part in waveforms)
        return iter_utterance_parts(sample_parts, self.input_spec, utterance_id)

    def _check_decoded_audio(self, decoded: Waveform | UnusableReason) -> Waveform | UnusableReason:
        if self.is_scanned or isinstance(decoded, UnusableReason):
            return decoded
        if reason := check_waveform(decoded):
            return reason
        lowest_sample_rate = self.input_spec.get_lowest_sample_rate()
        if decoded.sample_rate < lowest_sample_rate:
            return create_low_sample_rate_reason(decoded.sample_rate, lowest_sample_rate)
        return decoded


class ArchivedUtterance(NamedTuple):
    """Where an utterance's features or embedding, and its VAD decisions if any, are stored."""

    utterance_id: str
    speaker_index: int
    seconds: float
    entry: str
    vad_entry: str | None


@dataclass
class ArchiveLoader:
    """Reads features with their VAD decisions, or embeddings, from the archives of an scp table.

    With `skip_invalid`, an invalid entry is added to `unusable`. Otherwise it is an error.
    """

    utterances: Sequence[ArchivedUtterance]
    input_spec: InputSpec
    table_path: Path
    frame_shift_milliseconds: float
    skip_invalid: bool = False
    unusable: dict[str, UnusableReason] = field(default_factory=dict)

    def __call__(self) -> Iterator[Utterance]:
        vad_table_path = self.table_path.with_name("vad.scp")
        with ArchiveReader() as archives:
            for archived in self.utterances:
                current_table_path = self.table_path
                try:
                    values = self._check_shape(archives.read_array(archived.entry))
                    if archived.vad_entry:
                        current_table_path = vad_table_path
                    is_voiced = self._get_vad_decisions(archives, archived, values)
                except InputError as error:
                    if self.skip_invalid:
                        reason = UnusableReason(UnusableKind.UNREADABLE, error.message)
                        self.unusable[archived.utterance_id] = reason
                        continue
                    line = read_id_lines(current_table_path).get(archived.utterance_id)
                    message = f"{quote_text(archived.utterance_id)}: {error.message}"
                    raise InputError(message, current_table_path, line) from None
                seconds = archived.seconds
                if values.ndim == 2:
                    seconds = len(values) * self.frame_shift_milliseconds / 1000
                yield Utterance(
                    values, is_voiced, archived.utterance_id, archived.speaker_index, seconds
                )

    def _check_shape(self, values: Array) -> Array:
        if self.input_spec.kind == "features":
            if values.ndim != 2:
                raise InputError(f"expected a matrix, found shape {values.shape}")
        elif values.shape[:-1] == (1,):  # Some toolkits write embeddings as one-row matrices.
            values = values[0]
        elif values.ndim != 1:
            raise InputError(f"expected a vector, found shape {values.shape}")
        expected_dimension = self.input_spec.dimension
        if expected_dimension and values.shape[-1] != expected_dimension:
            raise InputError(
                f"it has {values.shape[-1]} dimensions, and the model expects {expected_dimension}"
            )
        return values

    def _get_vad_decisions(
        self, archives: ArchiveReader, archived: ArchivedUtterance, values: Array
    ) -> Array | None:
        if self.input_spec.kind != "features":
            return None
        if archived.vad_entry:
            is_voiced = archives.read_array(archived.vad_entry) > 0.5
            if is_voiced.shape != values.shape[:1]:
                raise InputError(f"{len(is_voiced)} VAD decisions for {len(values)} frames")
        else:
            assert self.input_spec.vad
            is_voiced = compute_energy_vad(values, self.input_spec.vad)
        if not np.count_nonzero(is_voiced):
            raise InputError(SILENT.message)
        return is_voiced
