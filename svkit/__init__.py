"""svkit: a Kaldi-style recipe toolkit for speaker verification. See docs/python.md."""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from svkit.config import AudioOptions as AudioOptions
    from svkit.data.data_dir import DataDir as DataDir
    from svkit.errors import InputError as InputError
    from svkit.errors import InvalidAudioError as InvalidAudioError
    from svkit.errors import ModelFormatError as ModelFormatError
    from svkit.errors import NoDecision as NoDecision
    from svkit.errors import StoreError as StoreError
    from svkit.errors import UnknownSpeakerError as UnknownSpeakerError
    from svkit.evaluation.metrics import Evaluation as Evaluation
    from svkit.evaluation.metrics import Points as Points
    from svkit.evaluation.metrics import evaluate as evaluate
    from svkit.evaluation.roc import Cost as Cost
    from svkit.toolkit.embeddings import PldaScorer as PldaScorer
    from svkit.toolkit.embeddings import extract_embeddings as extract_embeddings
    from svkit.toolkit.files import Trial as Trial
    from svkit.toolkit.files import iter_arrays as iter_arrays
    from svkit.toolkit.files import iter_audio as iter_audio
    from svkit.toolkit.files import read_data_dir as read_data_dir
    from svkit.toolkit.files import read_scores as read_scores
    from svkit.toolkit.files import read_trials as read_trials
    from svkit.toolkit.files import write_data_dir as write_data_dir
    from svkit.toolkit.files import write_scores as write_scores
    from svkit.toolkit.files import write_trials as write_trials
    from svkit.toolkit.gmm import DiagonalGmm as DiagonalGmm
    from svkit.toolkit.gmm import load_ubm as load_ubm
    from svkit.toolkit.gmm import train_ubm as train_ubm
    from svkit.toolkit.plots import plot_det as plot_det
    from svkit.toolkit.signals import compute_fbank as compute_fbank
    from svkit.toolkit.signals import compute_mfcc as compute_mfcc
    from svkit.toolkit.signals import compute_vad as compute_vad
    from svkit.toolkit.signals import detect_speech as detect_speech
    from svkit.toolkit.signals import read_audio as read_audio
    from svkit.toolkit.signals import transform_features as transform_features
    from svkit.verifier.api import Verifier as Verifier
    from svkit.verifier.pretrained import Comparison as Comparison
    from svkit.verifier.pretrained import compare as compare
    from svkit.verifier.pretrained import init as init
    from svkit.verifier.results import CohortUpdate as CohortUpdate
    from svkit.verifier.results import Enrolment as Enrolment
    from svkit.verifier.results import Identification as Identification
    from svkit.verifier.results import Verification as Verification
    from svkit.verifier.training import train as train

__version__ = "0.2.0"

# Each name is imported on first use, so that --help loads no numerical library.
_EXPORT_MODULES = {
    "AudioOptions": "svkit.config",
    "CohortUpdate": "svkit.verifier.results",
    "Comparison": "svkit.verifier.pretrained",
    "Cost": "svkit.evaluation.roc",
    "DataDir": "svkit.data.data_dir",
    "DiagonalGmm": "svkit.toolkit.gmm",
    "Enrolment": "svkit.verifier.results",
    "Evaluation": "svkit.evaluation.metrics",
    "Identification": "svkit.verifier.results",
    "InputError": "svkit.errors",
    "InvalidAudioError": "svkit.errors",
    "ModelFormatError": "svkit.errors",
    "NoDecision": "svkit.errors",
    "PldaScorer": "svkit.toolkit.embeddings",
    "Points": "svkit.evaluation.metrics",
    "StoreError": "svkit.errors",
    "Trial": "svkit.toolkit.files",
    "UnknownSpeakerError": "svkit.errors",
    "Verification": "svkit.verifier.results",
    "Verifier": "svkit.verifier.api",
    "compare": "svkit.verifier.pretrained",
    "compute_fbank": "svkit.toolkit.signals",
    "compute_mfcc": "svkit.toolkit.signals",
    "compute_vad": "svkit.toolkit.signals",
    "detect_speech": "svkit.toolkit.signals",
    "evaluate": "svkit.evaluation.metrics",
    "extract_embeddings": "svkit.toolkit.embeddings",
    "init": "svkit.verifier.pretrained",
    "iter_arrays": "svkit.toolkit.files",
    "iter_audio": "svkit.toolkit.files",
    "load_ubm": "svkit.toolkit.gmm",
    "plot_det": "svkit.toolkit.plots",
    "read_audio": "svkit.toolkit.signals",
    "read_data_dir": "svkit.toolkit.files",
    "read_scores": "svkit.toolkit.files",
    "read_trials": "svkit.toolkit.files",
    "train": "svkit.verifier.training",
    "train_ubm": "svkit.toolkit.gmm",
    "transform_features": "svkit.toolkit.signals",
    "write_data_dir": "svkit.toolkit.files",
    "write_scores": "svkit.toolkit.files",
    "write_trials": "svkit.toolkit.files",
}

if not TYPE_CHECKING:
    __all__ = list(_EXPORT_MODULES)

    def __getattr__(name: str) -> object:
        if name not in _EXPORT_MODULES:
            raise AttributeError(f"module 'svkit' has no attribute {name!r}")
        return getattr(importlib.import_module(_EXPORT_MODULES[name]), name)

    def __dir__() -> list[str]:
        return sorted({*globals(), *_EXPORT_MODULES})
