"""The default network's weights on real speech. Skipped without the shared test data."""

from helpers import (
    CORPORA_DIRECTORY,
    SHARED_DIRECTORY,
    call_command,
    requires_data,
    requires_onnxruntime,
    run_command,
    run_shell,
    write_data_dir,
)
from recipe_helpers import read_results

import svkit
from benchmarks.conditions import apply_condition
from svkit.data.audio_input import read_waveform

NETWORK_PATH = SHARED_DIRECTORY / "models/campplus_zh_en.onnx"
# The shipped parameters were fitted to none of these speakers.
SPEAKER_IDS = ["fbbh", "fclc", "ffmm"]

pytestmark = [
    requires_data("models/campplus_zh_en.onnx"),
    requires_data("corpora/an4"),
    requires_onnxruntime,
]


def list_recordings(speaker_id):
    return sorted(CORPORA_DIRECTORY.glob(f"an4/wav/*/{speaker_id}/cen*"))


def test_initialized_verifier_accepts_only_the_enrolled_speaker():
    run_command("svkit", "init", "system", "--extractor", NETWORK_PATH)
    run_command("svkit", "enroll", "system", "ann", *list_recordings(SPEAKER_IDS[0])[:3])
    statuses = [
        call_command("svkit", "verify", "system", "ann", list_recordings(speaker_id)[4]).status
        for speaker_id in SPEAKER_IDS
    ]
    assert statuses == [0, 1, 1]


def test_shared_narrowband_channel_does_not_make_two_speakers_match():
    recordings = []
    for speaker_id in SPEAKER_IDS[:2]:
        samples, sample_rate = read_waveform(list_recordings(speaker_id)[4], None)
        recordings.append((apply_condition("8khz", samples, sample_rate, "") / 32768, sample_rate))
    result = svkit.compare(*recordings, extractor=NETWORK_PATH)
    assert result.score < 0
    assert not result.accepted


def test_custom_recipe_needs_no_background():
    for part, indices in ("enroll", (0, 1)), ("test", (3, 4)):
        files = {f"{s}-{i}": list_recordings(s)[i] for s in SPEAKER_IDS for i in indices}
        write_data_dir(part, files)
    run_command("make_trials", "enroll", "test", "trials")
    run_shell(
        '"$ROOT/egs/custom/run.sh" --system neural --extractor "$NETWORK" --work work --nj 1'
        " --enroll enroll --test test --trials trials",
        ".",
        NETWORK=NETWORK_PATH,
    )
    assert read_results("work/exp")["eer_percent"] == 0
    assert len(svkit.Verifier("work/exp/system").speakers()) == len(SPEAKER_IDS)
