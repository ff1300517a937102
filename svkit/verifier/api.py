"""The Python interface to a verifier directory."""

import functools
import math
import os
from collections.abc import Iterable
from contextlib import AbstractContextManager
from pathlib import Path

import numpy as np

from svkit.config import AudioOptions, Channel
from svkit.data.audio_input import Audio
from svkit.errors import InputError, NoDecision, UnknownSpeakerError, quote_text
from svkit.models.decision_rule import ClaimThreshold
from svkit.systems.records import SpeakerRecord
from svkit.systems.serialization import load_model
from svkit.systems.speaker_store import STORE_FILE_NAME, StoreTransaction, open_store
from svkit.verifier.audio_encoding import encode_audio
from svkit.verifier.encoding_cache import EncodingCache
from svkit.verifier.enrolling import enroll_speaker
from svkit.verifier.explanations import create_mismatch_error
from svkit.verifier.references import StoreSnapshot
from svkit.verifier.results import CohortUpdate, Enrolment, Identification, Verification
from svkit.workflows import decisions
from svkit.workflows.cohort import add_cohort_recordings
from svkit.workflows.decisions import EncodedTest, Gallery

MAX_NAME_LENGTH = 1000
_MIN_FA_PERCENT = 1e-6
_MAX_CACHED_GALLERY_COUNT = 64


class Verifier:
    """Enrolls, verifies and identifies speakers with a directory that `train` wrote.

    Audio is a path, a file's bytes, a binary file object, or a pair (samples, rate). Threads may
    share one instance, and processes one directory; every call sees the earlier enrollments.
    Invalid input raises InputError, and audio that cannot be decided its subclass NoDecision.

    Args:
        folder: The verifier directory.
        channel: The channel to read, from 0, or "mix", where a recording's channels differ.
    """

    def __init__(self, folder: str | os.PathLike[str], *, channel: Channel | None = None) -> None:
        self.directory = Path(folder)
        self._channel = channel
        self._model = load_model(self.directory)
        self._store_path = self.directory.absolute() / STORE_FILE_NAME
        self._snapshot: StoreSnapshot | None = None
        if self._model.input_spec.sample_rate is None:
            raise InputError(
                "this system was trained on another toolkit's features or embeddings,"
                " so it cannot read audio",
                folder,
            )
        if self._model.summary.adaptation_count or self._model.summary.cohort_size:
            raise InputError(
                "a model made with --adapt or --cohort has no threshold; use it with score.py,"
                " or use the original model with svkit add-cohort",
                folder,
            )
        if self._model.threshold is None:
            raise InputError("this system has no threshold; set training.calibrate", folder)

    def __str__(self) -> str:
        """Describe the training data, and the FA and FR to expect."""
        summary = self._model.format_summary()
        with self._open_store() as store:
            fa_percent = store.fa_percent
        if fa_percent is None:
            return summary
        threshold = self._model.create_decision_rule(fa_percent).trained_threshold
        return f"{summary}\nSet since then for {fa_percent:g} % FA: threshold {threshold:.2f}."

    def enroll(self, speaker: str, *audio: Audio, replace: bool = False) -> Enrolment:
        """Add a speaker, or more speech to one. A recording without speech is skipped.

        Args:
            speaker: Any name.
            audio: One or more recordings. One that is already enrolled is not added again.
            replace: Discard the speaker's previous enrollment.
        """
        _validate_name(speaker)
        if not audio:
            raise InputError("give at least one recording to enroll")
        return enroll_speaker(
            self._model, self._store_path, speaker, audio, channel=self._channel, replace=replace
        )

    def add_cohort(
        self,
        *audio: Audio,
        replace: bool = False,
        audio_root: str | os.PathLike[str] | None = None,
    ) -> CohortUpdate:
        """Add unlabeled recordings of other people, as references. No score changes.

        Args:
            audio: Recordings made like the enrollments, directories of them, or data directories.
            replace: Discard the previous cohort.
            audio_root: The base of relative paths in a data directory's wav.scp.
        """
        from svkit.verifier.cohort_loading import iter_cohort_recordings

        options = AudioOptions(
            audio_root=Path(audio_root) if audio_root else None, channel=self._channel
        )
        warnings: list[str] = []
        recordings = list(iter_cohort_recordings(self._model, audio, options, warnings))
        if not recordings:
            raise InputError("\n  ".join(["found no recording with speech to add", *warnings[:5]]))
        with self._open_store(write=True) as store:
            added_count = add_cohort_recordings(self._model, store, recordings, replace=replace)
            reference_count = len(store.get_cohort().list_speaker_names())
        return CohortUpdate(added_count, reference_count, tuple(warnings))

    def set_threshold(self, fa_percent: float) -> None:
        """Change the target false acceptance rate, in percent. No score or enrollment changes."""
        if not _MIN_FA_PERCENT <= fa_percent < 100:
            raise InputError(f"the FA must be in [{_MIN_FA_PERCENT:g}, 100) %, got {fa_percent}")
        with self._open_store(write=True) as store:
            store.fa_percent = float(fa_percent)

    def speakers(self) -> list[Enrolment]:
        """List the enrolled speakers, in order of name."""
        with self._open_store() as store:
            return [
                Enrolment(record.name, record.seconds, record.recording_count)
                for record in store.iter_speakers()
            ]

    def remove(self, speaker: str) -> None:
        """Erase a speaker's voiceprint and embeddings."""
        with self._open_store(write=True) as store:
            store.remove_speaker(self._get_enrolled_speaker(store, speaker).name)

    def verify(self, speaker: str, audio: Audio, *, threshold: float | None = None) -> Verification:
        """Decide whether the recording is of this speaker.

        The threshold depends on the recording, the other enrolled speakers and the cohort. A
        `threshold` that is given replaces it, and holds no FA under mismatched conditions.
        """
        _validate_threshold(threshold)
        gallery, fa_percent = self._load_claim_gallery(speaker)
        return self._decide_claim(speaker, gallery, self._encode_test(audio), fa_percent, threshold)

    def verify_many(
        self, claims: Iterable[tuple[str, Audio]], *, threshold: float | None = None
    ) -> list[Verification | NoDecision]:
        """Verify (speaker, audio) pairs. A failed item is returned as a falsy NoDecision.

        A recording or a speaker that several claims share is loaded once.
        """
        _validate_threshold(threshold)
        cache = EncodingCache(self._encode_test)
        load_gallery = functools.lru_cache(_MAX_CACHED_GALLERY_COUNT)(self._load_claim_gallery)
        results: list[Verification | NoDecision] = []
        for speaker, audio in claims:
            gallery, fa_percent = load_gallery(speaker)
            try:
                test = cache.encode_test(audio)
                results.append(self._decide_claim(speaker, gallery, test, fa_percent, threshold))
            except NoDecision as error:
                results.append(error.with_traceback(None))
        return results

    def identify(
        self, audio: Audio, *, top: int = 5, threshold: float | None = None
    ) -> Identification:
        """Rank the enrolled speakers, and name the best one if its score is high enough.

        The threshold is that of `verify`, raised with the number of speakers so that an
        unenrolled speaker is named at the target FA. A tie for the best score names nobody.
        """
        if top < 1:
            raise InputError(f"top must be 1 or more, got {top}")
        _validate_threshold(threshold)
        test = self._encode_test(audio)
        with self._open_store() as store:
            snapshot = self._get_snapshot(store)
            names, enrolled = snapshot.load_enrolled_speakers(store)
            if enrolled is None:
                raise InputError("nobody is enrolled", self.directory)
            scores = decisions.score_gallery(self._model, enrolled, test).test
            best_indices = np.argsort(-scores)[: max(top, 2)].tolist()
            ranking = tuple((names[index], float(scores[index])) for index in best_indices)
            best_name, best_score = ranking[0]
            gallery = snapshot.load_claim_gallery(store, best_name)
            fa_percent = store.fa_percent
        claim = self._decide_claim(best_name, gallery, test, fa_percent, threshold, len(names))
        is_tied = len(ranking) > 1 and ranking[1][1] == best_score
        return Identification(
            best_name if claim.accepted and not is_tied else None,
            ranking[:top],
            claim.threshold,
            claim.speech_seconds,
            claim.rule,
            claim.reference_count,
            claim.audio_notes,
        )

    def identify_many(
        self, audio: Iterable[Audio], *, top: int = 5, threshold: float | None = None
    ) -> list[Identification | NoDecision]:
        """Identify each recording. Failed items are returned as falsy NoDecision instances."""
        results: list[Identification | NoDecision] = []
        for source in audio:
            try:
                results.append(self.identify(source, top=top, threshold=threshold))
            except NoDecision as error:
                results.append(error.with_traceback(None))
        return results

    def _load_claim_gallery(self, speaker: str) -> tuple[Gallery, float | None]:
        """Return the speaker with its references, and the target FA that the store sets."""
        with self._open_store() as store:
            self._get_enrolled_speaker(store, speaker)
            return self._get_snapshot(store).load_claim_gallery(store, speaker), store.fa_percent

    def _encode_test(self, audio: Audio) -> EncodedTest:
        encoded = encode_audio(self._model, audio, self._channel, "audio")
        return decisions.create_test(self._model, encoded.recording, encoded.samples)

    def _decide_claim(
        self,
        speaker: str,
        gallery: Gallery,
        test: EncodedTest,
        fa_percent: float | None,
        fixed_threshold: float | None,
        candidate_count: int = 1,
    ) -> Verification:
        """Decide on the first row of `gallery`, whose other rows are the references."""
        model = self._model
        # Scored alone, so that not even its rounding depends on the references.
        score = float(
            model.score_all_pairs(gallery.speaker_models[:1], [test.representation])[0, 0]
        )
        scores = decisions.score_gallery(model, gallery, test)
        reference_indices = np.arange(1, len(gallery.seconds))
        evidence = decisions.collect_evidence(gallery, test, scores, 0, reference_indices)
        audio_notes = tuple(decisions.describe_test(model, test, evidence))
        if fixed_threshold is None:
            rule = model.create_decision_rule(fa_percent)
            threshold = rule.compute_threshold(evidence, candidate_count)
            if not threshold.is_reliable and score > rule.trained_threshold:
                raise create_mismatch_error(speaker, audio_notes, test.utterance_id)
        else:
            threshold = ClaimThreshold(float(fixed_threshold), "fixed")
        return Verification(
            speaker,
            threshold.accepts_score(score),
            score,
            threshold.value,
            test.seconds,
            threshold.rule,
            threshold.reference_count,
            audio_notes,
        )

    def _open_store(self, *, write: bool = False) -> AbstractContextManager[StoreTransaction]:
        return open_store(self._store_path, self._model.extractor_id, write=write)

    def _get_enrolled_speaker(self, store: StoreTransaction, name: str) -> SpeakerRecord:
        _validate_name(name)
        record = store.get_speaker(name)
        if record is None:
            raise UnknownSpeakerError(f"{quote_text(name)} is not enrolled", self.directory)
        return record

    def _get_snapshot(self, store: StoreTransaction) -> StoreSnapshot:
        snapshot = self._snapshot
        if snapshot is None or snapshot.revision != store.revision:
            snapshot = self._snapshot = StoreSnapshot(self._model, store)
        return snapshot


def _validate_threshold(threshold: float | None) -> None:
    if threshold is not None and not math.isfinite(threshold):
        raise InputError(f"the threshold must be a finite number, got {threshold}")


def _validate_name(name: str) -> None:
    is_encodable = name == name.encode(errors="replace").decode()
    if not name.strip() or len(name) > MAX_NAME_LENGTH or not is_encodable:
        raise InputError(
            f"a name must be 1 to {MAX_NAME_LENGTH} characters of text, got {quote_text(name)}"
        )
