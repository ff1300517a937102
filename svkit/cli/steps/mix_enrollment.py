"""steps/mix_enrollment.py"""

from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from svkit.cli.options import ConfigOption, SpeakerListOption


def mix_enrollment(
    data_directory: Annotated[Path, Parameter(name="DATA")],
    output_directory: Annotated[Path, Parameter(name="OUT")],
    /,
    *,
    ratios: Annotated[list[str], Parameter(name="--alpha")],
    varieties: str = "",
    draw_count: Annotated[int | None, Parameter(name="--draws")] = None,
    speaker_list: SpeakerListOption = None,
    config_paths: ConfigOption = (),
) -> None:
    """Draw each speaker's enrollment from two language varieties at a ratio of voiced duration.

    The total duration is the same at every ratio: `protocol.mixed_seconds`, or else the maximum
    that every speaker can provide. The last utterance is truncated to fit. With a utt2word, the
    number of distinct words is the same too.

    OUT/models is for enroll.py, which also reads OUT/model2seed so that all models of one speaker
    have the same random initialization. OUT/shares has each model's voiced frames of each variety
    and the second's percentage. OUT/about describes the enrollments for a report.

    Args:
        data_directory: Speech with utt2lang and feats.scp.
        output_directory: The data directory to write.
        ratios: Second variety / first variety, as in 4/6; may be repeated. Models are named
            SPEAKER@ALPHA@DRAW, or SPEAKER if there is one ratio and one draw.
        varieties: FIRST,SECOND. Default: Mandarin first, or else in sorted order.
        draw_count: The number of random draws for each ratio. Default: `protocol.draws`.
    """
    from svkit.workflows.enrollment_mixing import write_mixed_enrollments

    write_mixed_enrollments(
        data_directory,
        output_directory,
        ratio_texts=ratios,
        variety_names=[name for name in varieties.split(",") if name],
        draw_count=draw_count,
        speaker_list=speaker_list,
        config_paths=config_paths,
    )
