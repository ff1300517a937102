"""utils/spk2utt_to_utt2spk.py"""

from pathlib import Path


def spk2utt_to_utt2spk(spk2utt: Path = Path("/dev/stdin"), /) -> None:
    """Print utt2spk, sorted.

    Args:
        spk2utt: Lines of a speaker id and its utterance ids.
    """
    from svkit.workflows.table_conversion import print_utt2spk

    print_utt2spk(spk2utt)
