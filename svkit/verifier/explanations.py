"""Text that explains a threshold, or the lack of a decision."""

from collections.abc import Sequence

from svkit.errors import NoDecision, quote_text

_RULE_DESCRIPTIONS = {
    "references": "set by the scores of {references}",
    "baseline": "the minimum for {references}, whose scores are lower",
    "conservative": "conservative, with {references} that do not establish the impostor scores for"
    " this audio; `svkit add-cohort` can lower it",
    "fixed": "fixed, as given",
}


def format_explanation(rule: str, reference_count: int, audio_notes: Sequence[str]) -> str:
    """Return indented lines on the threshold and on the audio."""
    description = _RULE_DESCRIPTIONS[rule]
    if rule == "conservative" and reference_count == 0:
        description = "conservative, with no references; `svkit add-cohort` can lower it"
    references = "1 reference" if reference_count == 1 else f"{reference_count} references"
    lines = [f"  threshold: {description.format(references=references)}"]
    if audio_notes:
        lines.append(f"  unusual audio: {'; '.join(audio_notes)}")
    return "\n".join(lines)


def create_mismatch_error(speaker: str, audio_notes: Sequence[str], audio_name: str) -> NoDecision:
    findings = f" ({'; '.join(audio_notes)})" if audio_notes else ""
    return NoDecision(
        f"no decision: this recording and the enrollment of {quote_text(speaker)} share a condition"
        f" that the training speech lacks{findings}, so an impostor could score as high\n"
        "  Enroll two or more other speakers in this condition, or add recordings of other people"
        " with `svkit add-cohort`.",
        audio_name,
    )
