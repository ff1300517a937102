"""Building models from Kaldi's files."""

import logging
import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import msgspec
import numpy as np
from msgspec.structs import replace

from svkit.config import FeatureConfig, FeatureTransformConfig, Settings
from svkit.data.utterance import InputSpec
from svkit.errors import InputError
from svkit.io.kaldi_models import read_kaldi_matrix, read_kaldi_model, read_kaldi_vector
from svkit.io.text import read_text
from svkit.models.gmm import Gmm
from svkit.models.kaldi_plda import KaldiPlda
from svkit.models.plda import Plda
from svkit.runtime.task import Task
from svkit.systems.base import SpeakerSystem
from svkit.systems.gmm_ubm import GmmUbmSystem
from svkit.systems.kaldi_plda import KaldiPldaSystem
from svkit.systems.model_creation import create_uncalibrated_model
from svkit.systems.registry import KALDI_PLDA_SYSTEM_NAME, UBM_SYSTEM_NAME
from svkit.systems.serialization import save_model
from svkit.systems.trained_model import TrainedModel
from svkit.workflows.settings import load_settings

logger = logging.getLogger("svkit")

# The feature processing of Kaldi's speaker recognition scripts, sid/*.sh.
KALDI_PIPELINE = FeatureTransformConfig(delta_window=3, cmvn="sliding")
_KALDI_SAMPLE_RATE = 16_000
_DELTA_OPTION = re.compile(r"--delta-(window|order)=(\d+)")


@dataclass(frozen=True)
class PldaFiles:
    """The files that precede a PLDA in Kaldi's pipeline, and `KaldiPldaSystem.normalize_first`."""

    mean_path: Path | None
    transform_path: Path | None
    normalize_first: bool


def import_model(
    model_path: Path, output_directory: Path, *, plda_files: PldaFiles, config_paths: Sequence[Path]
) -> None:
    """Write a diagonal GMM as a gmm-ubm model, or a PLDA as a kaldi-plda model."""
    kaldi_model = read_kaldi_model(model_path)
    if isinstance(kaldi_model, Gmm):
        if plda_files != PldaFiles(None, None, False):
            message = "this is a GMM; --mean, --transform and --normalize-first apply to a PLDA"
            raise InputError(message, model_path)
        model = create_ubm_model(kaldi_model, model_path, config_paths)
    else:
        if config_paths:
            raise InputError("this is a PLDA; --config applies to a GMM", model_path)
        mean_path = plda_files.mean_path or _find_sibling(model_path, "mean.vec")
        transform_path = plda_files.transform_path or _find_sibling(model_path, "transform.mat")
        parameters = assemble_kaldi_plda(kaldi_model, mean_path, transform_path)
        system = KaldiPldaSystem(parameters, plda_files.normalize_first)
        input_spec = InputSpec(kind="embeddings", dimension=len(parameters.mean))
        model = _create_model(KALDI_PLDA_SYSTEM_NAME, system, input_spec, model_path, {})
    task = Task(
        "import_kaldi_model",
        output_directory,
        settings=[model.extractor_id, model.scorer_id],
        is_directory=True,
    )
    task.run(lambda: save_model(model, task.staged_output))


def create_ubm_model(
    gmm: Gmm, gmm_path: Path, config_paths: Sequence[Path], *, apply_cmn: bool = True
) -> TrainedModel:
    """Return a gmm-ubm model with Kaldi's feature processing, unless the settings override it."""
    default_pipeline = replace(_read_pipeline(gmm_path), cmvn="sliding" if apply_cmn else "none")
    settings = load_settings(config_paths, defaults=Settings(pipeline=default_pipeline))
    pipeline = settings.pipeline
    block_count = pipeline.delta_order + 1
    gmm_dimension = gmm.means.shape[1]
    full_dimension = gmm_dimension + 1 if pipeline.drop_energy else gmm_dimension
    dimension, remainder = divmod(full_dimension, block_count)
    features = None
    if settings.features != FeatureConfig():
        sample_rate = settings.features.sample_frequency or _KALDI_SAMPLE_RATE
        features = replace(settings.features, sample_frequency=sample_rate)
    if remainder or (features and features.kind == "mfcc" and features.num_ceps != dimension):
        cepstra = f"{features.num_ceps} cepstra" if features else "any features"
        raise InputError(
            f"this GMM has {gmm_dimension} dimensions, which does not match {cepstra} with"
            f" pipeline.delta_order {pipeline.delta_order}; give its settings with --config",
            gmm_path,
        )
    input_spec = InputSpec(
        kind="features",
        sample_rate=features.sample_frequency if features else None,
        dimension=dimension,
        features=features,
        vad=settings.vad,
        seed=settings.seed,
    )
    sections = {"pipeline": pipeline, "map": settings.map, "ubm": {"components": len(gmm.weights)}}
    system = GmmUbmSystem(pipeline, gmm, settings.map)
    return _create_model(UBM_SYSTEM_NAME, system, input_spec, gmm_path, sections)


def check_cmn_option(apply_cmn: bool | None, model: TrainedModel, model_path: Path) -> None:
    """Reject a value of Kaldi's --apply-cmn that contradicts the model's own feature processing."""
    cmvn = model.summary.settings.get("pipeline", {}).get("cmvn")
    if apply_cmn is not None and cmvn != ("sliding" if apply_cmn else "none"):
        option = f"--apply-cmn {str(apply_cmn).lower()}"
        raise InputError(f"{option} contradicts this model's pipeline.cmvn, {cmvn}", model_path)


def assemble_kaldi_plda(
    plda: Plda, mean_path: Path | None, transform_path: Path | None
) -> KaldiPlda:
    """Read the optional mean and transform, and check that the three dimensions agree."""
    plda_dimension = len(plda.mean)
    transform = read_kaldi_matrix(transform_path) if transform_path else np.eye(plda_dimension)
    if len(transform) != plda_dimension:
        message = f"this gives {len(transform)} dimensions, and the PLDA has {plda_dimension}"
        raise InputError(message, transform_path)
    if transform_path and not mean_path:  # The mean's dimension shows whether the map is affine.
        raise InputError("give this transform's mean.vec with --mean", transform_path)
    mean = read_kaldi_vector(mean_path) if mean_path else np.zeros(plda_dimension)
    if transform.shape[1] == len(mean):
        transform = np.column_stack([transform, np.zeros(plda_dimension)])
    elif not transform_path:
        message = f"this has {len(mean)} dimensions, and the PLDA {plda_dimension}"
        raise InputError(f"{message}; give the LDA matrix with --transform", mean_path)
    elif transform.shape[1] != len(mean) + 1:
        message = f"this has {transform.shape[1]} columns, and the mean {len(mean)} dimensions"
        raise InputError(message, transform_path)
    return KaldiPlda(mean, transform, plda)


def _find_sibling(model_path: Path, file_name: str) -> Path | None:
    path = model_path.with_name(file_name)
    if not path.is_file():
        logger.info("there is no %s beside %s, so none is applied", file_name, model_path)
        return None
    logger.info("reading %s", path)
    return path


def _read_pipeline(gmm_path: Path) -> FeatureTransformConfig:
    """Return Kaldi's feature processing, with the delta_opts beside the GMM if it has one."""
    path = gmm_path.with_name("delta_opts")
    if not path.is_file():
        return KALDI_PIPELINE
    defaults = FeatureTransformConfig()  # Those of add-deltas.
    values = {"delta_window": defaults.delta_window, "delta_order": defaults.delta_order}
    values |= {f"delta_{name}": int(text) for name, text in _DELTA_OPTION.findall(read_text(path))}
    try:
        return msgspec.convert(msgspec.to_builtins(KALDI_PIPELINE) | values, FeatureTransformConfig)
    except msgspec.ValidationError as error:
        raise InputError(str(error), path) from None


def _create_model(
    system_name: str,
    system: SpeakerSystem[Any],
    input_spec: InputSpec,
    source_path: Path,
    sections: dict[str, object],
) -> TrainedModel:
    settings = {"system": system_name, "source": source_path.name, **msgspec.to_builtins(sections)}
    return create_uncalibrated_model(system_name, system, input_spec, settings)
