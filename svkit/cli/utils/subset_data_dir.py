"""utils/subset_data_dir.py"""

from pathlib import Path

from svkit.cli.options import Flag


def subset_data_dir(
    data: Path,
    count_and_out: list[str],
    /,
    *,
    utt_list: Path | None = None,
    spk_list: Path | None = None,
    per_spk: Flag = False,
    first: Flag = False,
    last: Flag = False,
    shortest: Flag = False,
    speakers: Flag = False,
) -> None:
    """Copy part of a data directory: DATA COUNT OUT, or DATA OUT with a list.

    A count selects the same utterances as Kaldi's script: by default, spread over the sorted ids.

    Args:
        data: The input directory.
        count_and_out: The number of utterances, unless a list is given, and the output directory.
        utt_list: Keep the utterances that this file lists.
        spk_list: Keep the speakers that this file lists.
        per_spk: Select COUNT utterances of each speaker, or all if the speaker has fewer.
        first: Select the first utterances.
        last: Select the last utterances.
        shortest: Select the shortest utterances, by utt2num_frames or else utt2dur.
        speakers: Select whole speakers in a fixed random order, until there are COUNT utterances.
    """
    from svkit.data.subsets import SubsetMethod
    from svkit.workflows.data_dir_writing import write_data_dir_subset

    flags: dict[SubsetMethod, bool] = {
        "first": first,
        "last": last,
        "shortest": shortest,
        "speakers": speakers,
    }
    write_data_dir_subset(
        data,
        output_directory=Path(count_and_out[-1]),
        count_arguments=count_and_out[:-1],
        utterance_list_path=utt_list,
        speaker_list_path=spk_list,
        per_speaker=per_spk,
        methods=[method for method, is_set in flags.items() if is_set],
    )
