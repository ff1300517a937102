"""Writing a model as Kaldi's files."""

import logging
from dataclasses import replace
from pathlib import Path

import numpy as np

from svkit.config import FeatureTransformConfig
from svkit.errors import InputError
from svkit.io.kaldi_models import format_kaldi_array, format_kaldi_gmm, format_kaldi_plda
from svkit.io.text import write_lines
from svkit.models.calibration import Calibration
from svkit.models.gmm import Gmm
from svkit.models.gmm_scoring import compute_map_offsets
from svkit.models.kaldi_plda import KaldiPlda
from svkit.runtime.task import Task
from svkit.systems.embedding import EmbeddingSystem
from svkit.systems.extractors.ivector import IvectorExtractor
from svkit.systems.extractors.precomputed import PrecomputedExtractor
from svkit.systems.gmm_ubm import GmmUbmSystem
from svkit.systems.kaldi_conversion import (
    convert_to_kaldi_plda,
    create_exact_pipeline,
    split_into_affine_stages,
)
from svkit.systems.kaldi_plda import KaldiPldaSystem
from svkit.systems.scorer import EmbeddingScorer, LengthNormalization
from svkit.systems.speaker_store import open_store
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.enrollment import iter_current_speakers
from svkit.workflows.kaldi_scripts import (
    format_exact_plda_script,
    format_gmm_script,
    format_standard_plda_script,
)
from svkit.workflows.model_handle import ModelHandle

logger = logging.getLogger("svkit")

UBM_FILE_NAME = "final.dubm"
_IDENTITY_CALIBRATION = Calibration((1.0,), 0.0)

type FileContents = dict[str, str]


def export_model(model_directory: Path, output_directory: Path, store_path: Path | None) -> None:
    """Write the model's UBM, its PLDA, or both, and the GMMs of the speakers in `store_path`."""
    handle = ModelHandle.open(model_directory)
    if store_path and not isinstance(handle.model.system, GmmUbmSystem):
        raise InputError("--speakers needs a model of the system gmm-ubm", model_directory)
    inputs = [*handle.files, *filter(None, [store_path])]
    task = Task("export_kaldi_model", output_directory, inputs=inputs, is_directory=True)
    if output_directory.resolve() == model_directory.resolve():
        raise InputError("export_kaldi_model would write into its own input", output_directory)

    def build() -> None:
        try:
            files = _format_model_files(handle.model)
        except InputError as error:
            raise InputError(error.message, model_directory) from None
        write_model_files(files, task.staged_output)
        logger.info("exported %s", ", ".join(files))
        if store_path:
            _write_speaker_gmms(handle.model, store_path, task.staged_output)

    task.run(build)


def write_model_files(files: FileContents, directory: Path) -> None:
    for name, content in files.items():
        write_lines(directory / name, [content.removesuffix("\n")])
        if content.startswith("#!"):
            (directory / name).chmod(0o755)


def format_ubm_files(ubm: Gmm, config: FeatureTransformConfig) -> FileContents:
    """Return final.dubm, and the delta_opts that Kaldi's scripts expect beside it."""
    delta_options = f"--delta-window={config.delta_window} --delta-order={config.delta_order}"
    return {UBM_FILE_NAME: format_kaldi_gmm(ubm), "delta_opts": delta_options}


def _write_speaker_gmms(model: TrainedModel, store_path: Path, directory: Path) -> None:
    """Write speakers/N.dubm, a table from speaker ids to those files, and score.sh."""
    system = model.system
    assert isinstance(system, GmmUbmSystem)
    ubm, table_lines = system.ubm, []
    with open_store(store_path, model.extractor_id) as store:
        for number, speaker in enumerate(iter_current_speakers(model, store), start=1):
            statistics = speaker.voiceprint.reshape(len(ubm.weights), -1)
            offsets = compute_map_offsets(statistics, system.map_config.relevance)
            gmm = replace(ubm, means=ubm.means + offsets * np.sqrt(ubm.variances))
            write_model_files({f"speakers/{number}.dubm": format_kaldi_gmm(gmm)}, directory)
            table_lines.append(f"{speaker.name} speakers/{number}.dubm")
    write_lines(directory / "spk2gmm", table_lines)
    script = format_gmm_script(system, model.calibration or _IDENTITY_CALIBRATION)
    write_model_files({"score.sh": script}, directory)


def _format_model_files(model: TrainedModel) -> FileContents:
    calibration = model.calibration or _IDENTITY_CALIBRATION
    match model.system:
        case GmmUbmSystem() as system:
            return format_ubm_files(system.ubm, system.transform_config)
        case KaldiPldaSystem() as system:
            script = format_standard_plda_script(system.normalize_first, calibration)
            return _format_plda_files(system.model) | {"score.sh": script}
        case EmbeddingSystem() as system if system.cohort:
            raise InputError("Kaldi has no AS-norm; export the model that has no cohort")
        case EmbeddingSystem(extractor=PrecomputedExtractor() as extractor, scorers=(scorer,)):
            return _format_scorer_files(scorer, extractor.stream_dimensions[0], calibration)
        case EmbeddingSystem(extractor=IvectorExtractor() as extractor, scorers=(scorer,)):
            accumulator = extractor.accumulator
            files = format_ubm_files(accumulator.ubm, accumulator.config.transform)
            if scorer.plda:  # extract_ivectors.py has applied the transforms that are omitted here.
                first_index = scorer.transforms.index(LengthNormalization())
                remainder = replace(scorer, transforms=scorer.transforms[first_index:])
                files |= _format_scorer_files(remainder, len(scorer.plda.mean), calibration)
            return files
    raise InputError(
        f"the system {model.system_name} has no counterpart in Kaldi;"
        " gmm-ubm, ivector, vectors and kaldi-plda can be exported"
    )


def _format_plda_files(model: KaldiPlda) -> FileContents:
    return {
        "mean.vec": format_kaldi_array(model.mean),
        "transform.mat": format_kaldi_array(model.transform),
        "plda": format_kaldi_plda(model.plda),
    }


def _format_scorer_files(
    scorer: EmbeddingScorer, input_dimension: int, calibration: Calibration
) -> FileContents:
    """Return the files for Kaldi's standard pipeline, and those for score.sh under exact/."""
    stages = split_into_affine_stages(scorer, input_dimension)
    files = _format_plda_files(convert_to_kaldi_plda(stages))
    pipeline = create_exact_pipeline(stages)
    matrices = {
        f"exact/{number}.mat": format_kaldi_array(matrix)
        for number, matrix in enumerate(pipeline.stages.matrices, start=1)
    }
    script = format_exact_plda_script(list(matrices), pipeline.speaker_share, calibration)
    plda = format_kaldi_plda(pipeline.stages.plda)
    return files | matrices | {"exact/plda": plda, "score.sh": script}
