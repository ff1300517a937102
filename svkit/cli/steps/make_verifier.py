"""steps/make_verifier.py"""

from pathlib import Path

from svkit.cli.options import JobCountOption


def make_verifier(
    model: Path, speakers: Path, system: Path, /, *, job_count: JobCountOption = None
) -> None:
    """Combine a model and its speaker store into a verifier directory.

    svkit enroll, verify, identify, speakers and remove work on the result. Speakers that you
    enroll there later are never overwritten: if the model or the recipe's speakers change, the
    directory is first renamed to SYSTEM.1, SYSTEM.2 and so on.

    Args:
        model: The model directory that train.py wrote.
        speakers: The speaker store that enroll.py wrote with that model.
        system: The verifier directory to write.
    """
    from svkit.workflows.verifier_assembly import assemble_verifier

    assemble_verifier(model, speakers, system, job_count)
