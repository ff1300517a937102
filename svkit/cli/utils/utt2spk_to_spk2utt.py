"""utils/utt2spk_to_spk2utt.py"""

from pathlib import Path


def utt2spk_to_spk2utt(utt2spk: Path = Path("/dev/stdin"), /) -> None:
    """Print spk2utt, sorted.

    Args:
        utt2spk: Lines of an utterance id and its speaker id.
    """
    from svkit.workflows.table_conversion import print_spk2utt

    print_spk2utt(utt2spk)
