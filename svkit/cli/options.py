"""Options that several commands share. Each alias fixes the spelling that users type."""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.config import AudioOptions, Device

AudioOption = Annotated[AudioOptions, Parameter(name="*", negative=())]
ConfigOption = Annotated[
    tuple[Path, ...],
    Parameter(
        name="--config",
        help="A YAML settings file; a later one overrides an earlier one.",
        show_default=False,
    ),
]
JobCountOption = Annotated[
    int | None,
    Parameter(
        name="--nj",
        help=(
            "The maximum number of parallel jobs. Default: one per core."
            " Results do not depend on it."
        ),
    ),
]
ColumnsOption = Annotated[
    str | None,
    Parameter(
        name="--columns",
        help="The column order of an ambiguous trial list, such as label,model,test.",
    ),
]
ScoreColumnsOption = Annotated[
    str | None,
    Parameter(
        name="--score-columns",
        help="The column order of ambiguous score files, such as model,test,-,score.",
        allow_leading_hyphen=True,
    ),
]
SpeakerListOption = Annotated[
    Path | None, Parameter(name="--speakers", help="Use only the speakers that this file lists.")
]
ExtractorOption = Annotated[
    str | None,
    Parameter(
        name="--extractor",
        help=(
            "The pretrained network: campplus (the default, downloaded once), an ONNX file,"
            " or hf:OWNER/REPOSITORY[@REVISION]/FILE."
        ),
    ),
]
DeviceOption = Annotated[
    Device | None,
    Parameter(name="--device", help="Where the network runs. Default: $SVKIT_DEVICE, or cpu."),
]
AdaptOption = Annotated[
    Path | None,
    Parameter(
        name="--adapt",
        help="Adapt the scorer to this data directory from the test domain. It needs no utt2spk.",
    ),
]
CohortOption = Annotated[
    Path | None,
    Parameter(
        name="--cohort",
        help=(
            "Normalize the scores by AS-norm against the speakers of this data directory,"
            " or its utterances if it has no utt2spk."
        ),
    ),
]
Flag = Annotated[bool, Parameter(negative=())]

DEFAULT_AUDIO_OPTIONS = AudioOptions()
