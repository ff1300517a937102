"""An ablation study of the system default: one change at a time."""

import dataclasses
import itertools
import logging
import sys
from pathlib import Path
from typing import Annotated, NamedTuple

from cyclopts import Parameter
from msgspec.structs import replace

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    AudioRootArgument,
    WorkOption,
    create_empty_directory,
    print_table,
)
from benchmarks.mismatch import write_condition
from benchmarks.protocols import DEVELOPMENT_PROTOCOLS, build_protocol
from benchmarks.steps import enroll_speakers, measure_eer, train_model
from svkit.cli import run
from svkit.systems.extractors.supervector import SupervectorExtractor
from svkit.systems.registry import SYSTEMS

_CONDITIONS = ("8khz", "white-noise")


class Ablation(NamedTuple):
    """A row of the table: a registered system, and YAML settings to train it with."""

    title: str
    system_name: str
    settings: str = ""


def register_variant(class_name: str, **class_variables: object) -> str:
    """Register `default` with a subclass of its extractor, and return the new system's name.

    Every variable must exist in SupervectorExtractor with another value, so that no row can
    silently measure the unchanged system.
    """
    for name, value in class_variables.items():
        if getattr(SupervectorExtractor, name) == value:
            raise ValueError(f"{class_name}.{name} equals SupervectorExtractor.{name}")
    subclass = type(class_name, (SupervectorExtractor,), {"__module__": __name__} | class_variables)
    setattr(sys.modules[__name__], class_name, subclass)  # The registry and pickle import by name.
    SYSTEMS[class_name] = dataclasses.replace(
        SYSTEMS["default"], extractor_class=f"{__name__}:{class_name}"
    )
    return class_name


def register_stream_variant(class_name: str, **config_fields: object) -> str:
    """Register `default` with other values in its wideband and narrowband SupervectorConfig."""
    (wideband,) = SupervectorExtractor.stream_configs
    (narrowband,) = SupervectorExtractor.narrowband_stream_configs
    return register_variant(
        class_name,
        stream_configs=(replace(wideband, **config_fields),),
        narrowband_stream_configs=(replace(narrowband, **config_fields),),
    )


def register_ablations() -> list[Ablation]:
    without_residual = SupervectorExtractor.scorer_defaults._replace(residual_weight=0.0)
    system_names = {
        "Without the residual's cosine": register_variant(
            "NoResidualExtractor", scorer_defaults=without_residual
        ),
        "With means only": register_stream_variant(
            "MeanExtractor", variance_weight=0, occupancy_weight=0
        ),
        "Without band imputation": register_stream_variant(
            "NoImputationExtractor", band_imputation=None
        ),
        "Without noise and reverberation": register_variant(
            "UncorruptedExtractor", corruption_probability=0
        ),
        "Without warped copies as new speakers": register_variant(
            "UnwarpedExtractor", warp_factors=(1,)
        ),
        "With posterior scale 1": register_stream_variant(
            "UnscaledPosteriorExtractor", posterior_scale=1
        ),
        "With mel filters": register_stream_variant(
            "MelFilterExtractor", break_frequency=700 / 8000
        ),
        "With full cepstral mean normalization": register_stream_variant(
            "FullCmnExtractor", mean_removal=1
        ),
    }
    return [
        Ablation("`default`", "default"),
        Ablation("With cosine instead of PLDA", "default", "scorer: {kind: cosine}"),
        *itertools.starmap(Ablation, system_names.items()),
    ]


def measure_ablation(
    ablation: Ablation, protocols: list[Path], work_directory: Path
) -> list[float]:
    """Return the EER on each protocol, and then on the first one's conditions."""
    eers, condition_eers = [], []
    for protocol in protocols:
        directory = create_empty_directory(work_directory)
        background = protocol / "background"
        model = train_model(background, ablation.system_name, directory, ablation.settings)
        store_path = enroll_speakers(model, protocol, directory / "speakers")
        eers.append(measure_eer(model, store_path, protocol))
        if protocol == protocols[0]:
            condition_eers = [measure_eer(model, store_path, protocol / c) for c in _CONDITIONS]
    return eers + condition_eers


def run_ablations(
    audio_root: AudioRootArgument,
    /,
    *,
    names: Annotated[tuple[str, ...], Parameter(name="--protocol")] = DEVELOPMENT_PROTOCOLS,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Print the EER with each change.

    Args:
        names: The protocols to run. The first is also tested in two mismatched conditions.
    """
    logging.getLogger("svkit").setLevel(logging.ERROR)
    protocols = [build_protocol(name, audio_root, work_directory) for name in names]
    for condition in _CONDITIONS:
        write_condition(protocols[0], condition)
    rows = []
    for ablation in register_ablations():
        eers = measure_ablation(ablation, protocols, work_directory / "parts")
        rows.append([ablation.title, *(f"{eer:.2f}" for eer in eers)])
    print_table(["EER %", *names, *(f"{names[0]}, {c}" for c in _CONDITIONS)], rows)


if __name__ == "__main__":
    run(run_ablations)
