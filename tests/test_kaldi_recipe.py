"""The recipe in docs/kaldi.md, and the feature settings of Kaldi's speaker recipes, on AN4."""

import re
from pathlib import Path

import numpy as np
import pytest
import soundfile
import soxr
from helpers import (
    CORPORA_DIRECTORY,
    compute_eer_percent,
    read_arrays,
    read_code_blocks,
    requires_data,
    requires_program,
    run_command,
    run_shell,
    write_data_dir,
    write_lines,
)

pytestmark = requires_data("corpora/an4")

VAD_OPTIONS = ["--vad-energy-threshold=5.5", "--vad-energy-mean-scale=0.5"]
CONTEXT_OPTIONS = ["--vad-proportion-threshold=0.12", "--vad-frames-context=2"]


def assert_matches_kaldi(table_name, command, tolerance):
    run_shell(f"{command} ark,scp:{table_name}.ark,{table_name}.scp", ".")
    actual, expected = read_arrays(f"data/{table_name}.scp"), read_arrays(f"{table_name}.scp")
    assert actual.keys() == expected.keys()
    for key, array in actual.items():
        np.testing.assert_allclose(array, expected[key], rtol=0, atol=tolerance)


def test_documented_recipe_runs():
    script = "\n".join(read_code_blocks("docs/kaldi.md"))
    run_shell(re.sub(r"--nj \d+", "--nj 1", script), ".", an4=CORPORA_DIRECTORY / "an4")
    eer_percent = compute_eer_percent("data/test/trials", "exp/scores/plda_scores")
    assert eer_percent == pytest.approx(9, abs=3)


@requires_program("compute-mfcc-feats")
@pytest.mark.parametrize(
    ("sample_rate", "options", "cepstrum_count", "vad_options"),
    [
        (8000, ["--high-freq=3700"], 20, VAD_OPTIONS),
        (8000, ["--high-freq=3700", "--use-energy=true"], 23, VAD_OPTIONS + CONTEXT_OPTIONS),
        (16000, ["--high-freq=7600", "--num-mel-bins=30"], 24, VAD_OPTIONS),
    ],
    ids=["sre10", "sre16", "voxceleb"],
)
def test_features_from_conf_files_match_kaldi(sample_rate, options, cepstrum_count, vad_options):
    files = {}
    for path in sorted(CORPORA_DIRECTORY.glob("an4/wav/*/*/*.flac"))[::100]:
        samples, original_rate = soundfile.read(path, dtype="int16")
        files[path.stem] = Path(f"{path.stem}.wav").absolute()
        resampled = soxr.resample(samples, original_rate, sample_rate)
        soundfile.write(files[path.stem], resampled, sample_rate)
    write_data_dir("data", dict(sorted(files.items())))
    options = [f"--sample-frequency={sample_rate}", "--snip-edges=false", *options]
    write_lines("conf/fbank.conf", options)
    write_lines("conf/mfcc.conf", [*options, f"--num-ceps={cepstrum_count}"])
    write_lines("conf/vad.conf", vad_options)

    for kind, tolerance in (("fbank", 1e-3), ("mfcc", 2e-3)):
        run_command(f"make_{kind}", "data", "log")
        command = f"compute-{kind}-feats --config=conf/{kind}.conf --dither=0 scp:data/wav.scp"
        assert_matches_kaldi("feats", command, tolerance)
    run_command("compute_vad_decision", "data", "log")
    assert_matches_kaldi("vad", "compute-vad --config=conf/vad.conf scp:feats.scp", 0)
