"""The how-to of docs/embeddings.md, and calibration and fusion in egs/custom."""

import json
from pathlib import Path

import numpy as np
import soundfile
from helpers import (
    PROJECT_ROOT,
    read_code_blocks,
    requires_onnxruntime,
    run_shell,
    write_archive,
    write_lines,
)
from recipe_helpers import read_results, run_recipe


def write_corpus_layouts(voices_directory):
    """Write VoxCeleb and CN-Celeb with 3 test speakers, and 11 others with one recording each."""

    def copy_recording(speaker, take, path):
        Path(path).parent.mkdir(parents=True, exist_ok=True)
        soundfile.write(path, *soundfile.read(voices_directory / f"s{speaker:02}/{take}.wav"))

    for speaker in range(3, 14):
        copy_recording(speaker, 0, f"voxceleb2/dev/aac/id{speaker:05}/a_b-c/00001.wav")
        copy_recording(speaker, 0, f"CN-Celeb_flac/data/id{speaker:05}/live_broadcast-01-001.flac")
    write_lines("CN-Celeb_flac/dev/dev.lst", (f"id{speaker:05}" for speaker in range(3, 14)))
    vox_lines, cn_lines = [], []
    for speaker in range(3):
        name = f"id{speaker:05}"
        copy_recording(speaker, 0, f"voxceleb1/wav/{name}/-x6_u/00001.wav")
        copy_recording(speaker, 1, f"voxceleb1/wav/{name}/8jEAj/00002.wav")
        copy_recording(speaker, 0, f"CN-Celeb_flac/eval/enroll/{name}-enroll.flac")
        copy_recording(speaker, 1, f"CN-Celeb_flac/eval/test/{name}-singing-01-001.flac")
        copy_recording(speaker, 1, f"CN-Celeb_flac/data/{name}/singing-01-001.flac")
        for other in (f"id{index:05}" for index in range(3)):
            label = int(other == name)
            vox_lines.append(f"{label} {name}/-x6_u/00001.wav {other}/8jEAj/00002.wav")
            cn_lines.append(f"{name}-enroll test/{other}-singing-01-001.wav {label}")
    write_lines("veri_test2.txt", vox_lines)
    write_lines("CN-Celeb_flac/eval/lists/trials.lst", cn_lines)


@requires_onnxruntime
def test_voxceleb_and_cn_celeb_guide_runs(voices_directory):
    from tiny_network import write_tiny_network

    write_corpus_layouts(voices_directory)
    write_lines("path.sh", [f". {PROJECT_ROOT}/path.sh"])
    Path("egs").symlink_to(PROJECT_ROOT / "egs")
    blocks = read_code_blocks("docs/embeddings.md")
    run_shell("\n".join(blocks), ".", network=write_tiny_network("tiny.onnx"))

    vox_results, cn_results = read_results("vox/exp"), read_results("cn/exp")
    for results in (vox_results, cn_results):
        assert (results["targets"], results["nontargets"]) == (3, 6)
    assert "min_dcf_0.05" in vox_results
    assert Path("det.pdf").read_bytes().startswith(b"%PDF")


def test_fusion_of_two_extractors_is_calibrated_and_better_than_one():
    rng = np.random.default_rng(0)
    for subset in ("dev", "eval"):
        speakers = [f"{subset}{index}" for index in range(25)]
        for system in "ab":
            means = dict(zip(speakers, rng.normal(size=(len(speakers), 12))))
            for part, takes in (("enroll", [0]), ("test", range(1, 9))):
                vectors = {f"{s}-{take}": rng.normal(means[s]) for s in speakers for take in takes}
                directory = write_archive(f"{system}/{subset}_{part}", "xvector.scp", vectors)
                write_lines(directory / "utt2dur", (f"{key} {3 + int(key[-1])}" for key in vectors))
        lines = (f"{s} {key} {int(key[:-2] == s)}" for s in speakers for key in vectors)
        write_lines(f"{subset}_trials", lines)

    def format_options(system):
        return (
            f"--system vectors --work {system}/work --trials eval_trials --dev-trials dev_trials"
            f" --enroll {system}/eval_enroll --test {system}/eval_test"
            f" --dev-enroll {system}/dev_enroll --dev-test {system}/dev_test"
        )

    run_recipe("custom", format_options("a"))
    run_recipe("custom", f"{format_options('b')} --fuse a/work")
    single, fused = read_results("a/work/exp"), read_results("b/work/exp")
    assert fused["eer_percent"] < single["eer_percent"] - 4
    assert fused["cllr"] < fused["min_cllr"] + 0.06
    assert "durations" in json.loads(Path("b/work/exp/calibration.json").read_text())
