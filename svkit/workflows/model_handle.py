"""Opening a model directory, and datasets for that model."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import msgspec

from svkit.config import AudioOptions, FeatureConfig
from svkit.data.datasets import Dataset, FeatureDataset, open_dataset
from svkit.errors import InputError
from svkit.runtime.provenance import iter_upstream_outputs
from svkit.runtime.signatures import get_file_status, has_signature
from svkit.systems.serialization import MANIFEST_NAME, list_model_files, load_model
from svkit.systems.trained_model import TrainedModel

_SCORING_STEPS = ("score", "score_gmm", "score_embeddings")
# The step name of scores that are on no model's scale: plain cosine, or AS-norm.
RAW_SCORING_STEP = "score_embeddings (raw scores)"
_model_cache: dict[str, TrainedModel] = {}  # The last model loaded, by its files' signature.


@dataclass(frozen=True)
class ModelHandle:
    """A reference to a model directory. It pickles as a path; each worker loads the model once."""

    directory: Path
    signature: str

    @classmethod
    def open(cls, directory: Path) -> ModelHandle:
        """Load the model, so that an invalid directory is reported before any work starts."""
        paths = list_model_files(directory)
        signature = " ".join(get_file_status(str(path)) for path in paths)
        _load_cached_model(directory, signature)
        return cls(directory, signature)

    def __reduce__(self) -> tuple[type[ModelHandle], tuple[Path, str]]:
        return ModelHandle, (self.directory.absolute(), self.signature)

    @property
    def model(self) -> TrainedModel:
        return _load_cached_model(self.directory, self.signature)

    @property
    def files(self) -> list[Path]:
        return list_model_files(self.directory)

    def describe_sources(self) -> dict[str, str]:
        """Return a report's heading and text for this model."""
        lines = [self.model.format_summary()]
        for name, section in self.model.summary.settings.items():
            lines.append(f"{name}: {_format_section(section)}")
        return {f"Model {self.directory}": "\n".join(lines)}

    def require_own_scores(self, score_paths: Sequence[Path]) -> None:
        """Reject score files if log/ shows that this model made none of them."""
        own_manifest_path = self.directory / MANIFEST_NAME
        message = ""
        for score_path in score_paths:
            upstream_outputs = list(iter_upstream_outputs([score_path]))
            if any(output.manifest.step_name == RAW_SCORING_STEP for output in upstream_outputs):
                message = (
                    "score_embeddings.py made these scores with --cohort or without a model,"
                    f" so the threshold of {self.directory} does not apply; omit --model"
                )
                continue
            signature_by_manifest = {
                Path(output.relocate_path(path)): signature
                for output in upstream_outputs
                if output.manifest.step_name in _SCORING_STEPS
                for path, signature in output.manifest.input_signatures.items()
                if Path(path).name == MANIFEST_NAME
            }
            if not signature_by_manifest or any(
                has_signature(own_manifest_path, signature) or self._has_parameters_of(path.parent)
                for path, signature in signature_by_manifest.items()
            ):
                return
            other_directory = next(iter(signature_by_manifest)).parent
            message = (
                f"these scores come from the model {other_directory}, not from {self.directory}"
            )
        raise InputError(message, score_path)

    def _has_parameters_of(self, directory: Path) -> bool:
        """Return whether a model differs from this one at most in its threshold."""
        if not (directory / MANIFEST_NAME).exists():
            return False
        other, own = load_model(directory), self.model
        return (other.extractor_id, other.scorer_id) == (own.extractor_id, own.scorer_id)

    def open_dataset(self, data_directory: Path, audio_options: AudioOptions) -> Dataset:
        """Open a data directory as this model's input, refusing features of other settings."""
        dataset = open_dataset(data_directory, self.model.input_spec, audio_options)
        require_model_features(dataset, self.directory)
        return dataset


def require_model_features(dataset: Dataset, model_directory: Path) -> None:
    """Reject stored features whose settings differ from those of the dataset's input spec."""
    model_config = dataset.input_spec.features
    if isinstance(dataset, FeatureDataset) and dataset.feature_metadata and model_config:
        differences = _list_differences(dataset.feature_metadata.features, model_config)
        if differences:
            raise InputError(
                f"these features differ from those of {model_directory}:"
                f" {'; '.join(differences)}\n  Run make_mfcc.py with the model's settings.",
                dataset.data_dir.path / "feats.scp",
            )


def _load_cached_model(directory: Path, signature: str) -> TrainedModel:
    model = _model_cache.get(signature)
    if model is None:
        _model_cache.clear()
        model = _model_cache[signature] = load_model(directory)
    return model


def _list_differences(data_config: FeatureConfig, model_config: FeatureConfig) -> list[str]:
    data_values = msgspec.structs.asdict(data_config)
    return [
        f"{key} is {data_values[key]} here and {model_value} there"
        for key, model_value in msgspec.structs.asdict(model_config).items()
        if data_values[key] != model_value
    ]


def _format_section(section: object) -> str:
    if not isinstance(section, dict):
        return str(section)
    return ", ".join(
        f"{key}={'auto' if value is None else value}" for key, value in section.items()
    )
