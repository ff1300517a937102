"""The benchmarks rebuild the reference protocols from the public corpora."""

from pathlib import Path

import pytest
from helpers import CORPORA_DIRECTORY, SHARED_DIRECTORY, requires_data

from benchmarks.protocols import build_protocol

CORPORA_BY_PROTOCOL = {
    "an4": ["an4"],
    "speechocean762": ["speechocean762"],
    "librispeech": ["LibriSpeech", "speechocean762"],
    "harper-valley": ["harper-valley"],
}


def create_protocol_parameter(name):
    paths = [f"protocols/{name}", *(f"corpora/{corpus}" for corpus in CORPORA_BY_PROTOCOL[name])]
    return pytest.param(name, marks=[requires_data(path) for path in paths])


@pytest.mark.parametrize("name", [create_protocol_parameter(name) for name in CORPORA_BY_PROTOCOL])
def test_rebuilt_protocol_equals_reference(name):
    reference_directory = SHARED_DIRECTORY / "protocols" / name
    relative_paths = {
        str(path.relative_to(reference_directory))
        for path in reference_directory.rglob("*")
        if path.is_file()
    }
    assert relative_paths >= {"trials", "background/utt2spk", "enroll/utt2spk", "test/utt2spk"}

    directory = build_protocol(name, CORPORA_DIRECTORY, Path("work"))
    for relative_path in sorted(relative_paths):
        actual = (directory / relative_path).read_text().replace(f"{CORPORA_DIRECTORY}/", "")
        expected = (reference_directory / relative_path).read_text()
        assert actual.splitlines() == expected.splitlines(), relative_path
