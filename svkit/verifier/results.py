"""The results of the verifier's methods."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Enrolment:
    """An enrolled speaker: the amount of speech in the voiceprint, and any warnings."""

    speaker: str
    seconds: float
    recordings: int
    warnings: tuple[str, ...] = ()


@dataclass(frozen=True)
class Verification:
    """A claim is accepted if its score, a natural-log likelihood ratio, is above the threshold.

    Attributes:
        rule: What set the threshold: "references", "baseline", "conservative" or "fixed".
        reference_count: The other enrolled speakers and cohort members that it depends on.
        audio_notes: What is unusual about the recording, compared with the training speech.
    """

    speaker: str
    accepted: bool
    score: float
    threshold: float
    speech_seconds: float
    rule: str = "fixed"
    reference_count: int = 0
    audio_notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.accepted


@dataclass(frozen=True)
class Identification:
    """`speaker` is None for "nobody". `ranking` holds the best names and scores, best first.

    The other attributes are those of a `Verification` of the best name.
    """

    speaker: str | None
    ranking: tuple[tuple[str, float], ...]
    threshold: float
    speech_seconds: float
    rule: str = "fixed"
    reference_count: int = 0
    audio_notes: tuple[str, ...] = ()

    def __bool__(self) -> bool:
        return self.speaker is not None


@dataclass(frozen=True)
class CohortUpdate:
    """The recordings that were added, and the references that the cohort now holds."""

    added_recordings: int
    reference_count: int
    warnings: tuple[str, ...] = ()
