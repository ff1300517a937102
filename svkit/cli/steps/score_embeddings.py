"""steps/score_embeddings.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import CohortOption, ColumnsOption, ConfigOption, JobCountOption


def score_embeddings(
    enroll: Path,
    test: Path,
    trials: Path,
    out: Path,
    /,
    *,
    model: Path | None = None,
    cohort_directory: CohortOption = None,
    model_list_path: Annotated[Path | None, Parameter(name="--models")] = None,
    config_paths: ConfigOption = (),
    column_spec: ColumnsOption = None,
    job_count: JobCountOption = None,
) -> None:
    """Score stored embeddings in one step, by cosine similarity or with a trained model.

    The scores are those of enroll.py and score.py, but no speaker store is written, which is much
    faster when the models are many. The directories need no utt2spk.

    Args:
        enroll: The directory with the enrollment embeddings. A model is a speaker or an utterance.
        test: The directory with the test embeddings; it may be the same one.
        trials: The pairs to score, with or without labels.
        out: The file to write, with one "model test score" line for each trial.
        model: A model directory of the system vectors. Default: cosine similarity.
        model_list_path: The models that trials may name, as for enroll.py.
    """
    from svkit.workflows.embedding_scoring import EmbeddingScoringInputs, write_embedding_scores

    inputs = EmbeddingScoringInputs(
        enrollment_directory=enroll,
        test_directory=test,
        trials_path=trials,
        model_directory=model,
        cohort_directory=cohort_directory,
        model_list_path=model_list_path,
        config_paths=config_paths,
        column_spec=column_spec,
    )
    write_embedding_scores(inputs, out, job_count)
