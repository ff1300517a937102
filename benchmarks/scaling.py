"""How time and memory grow with the amount of audio, and the speedup from a second core."""

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    AudioRootArgument,
    ResourceUsage,
    WorkOption,
    create_empty_directory,
    measure_script,
    print_table,
)
from benchmarks.kaldi import MATCHING_SETTINGS
from benchmarks.protocols import build_protocol
from svkit.cli import run

STEP_SCRIPTS = {
    "make_mfcc": "make_mfcc.py $options --config settings $data",
    "train_diag_ubm": "train_diag_ubm.py $options --config settings $data $out/ubm",
    "train_ivector_extractor": (
        "train_ivector_extractor.py $options --config settings $out/ubm $data $out/iv"
    ),
    "extract_ivectors": "extract_ivectors.py $options $out/iv $data $out/vectors",
    "enroll (MAP)": "enroll.py $options $out/ubm $data $out/speakers",
    "score (MAP)": "score.py $options $out/ubm $out/speakers $data $data.trials $out/scores",
    "train (default)": "train.py $options $data $out/default",
    "enroll (default)": "enroll.py $options $out/default $data $out/default.speakers",
    "make_fbank": "make_fbank.py $options $data",
}
_SPEED_FACTORS = (0.86, 0.89, 0.92, 0.95, 1.04, 1.08, 1.12, 1.16, 1.2)
# Writes the data directories small and large, and trials of each utterance against 50 speakers.
_PREPARATION_SCRIPT = """cp -r $protocol/background small
augment_data_dir.py $speed_options small copies
copy_data_dir.py copies large
for data in small large; do
  awk '{ if (!($2 in indices)) { indices[$2] = count; speakers[count++] = $2 }
         speaker_index[$1] = indices[$2] }
    END { for (utterance in speaker_index) for (i = 0; i < 50; i++)
            print speakers[(speaker_index[utterance] + i) % count], utterance }' \\
    $data/utt2spk >$data.trials
done"""
_CLEANUP_SCRIPT = "rm -rf $data/{feats.scp,vad.scp,utt2num_frames,data,log}; sync"


def measure_scaling(
    audio_root: AudioRootArgument, /, *, work_directory: WorkOption = DEFAULT_WORK_DIRECTORY
) -> None:
    """Run the expensive steps on 2.9 hours, and on 29 hours of speed-perturbed copies.

    Each test is scored against 50 models. It needs 12 GB of disk and about 15 minutes.
    """
    protocol_directory = build_protocol("speechocean762", audio_root, work_directory)
    directory = create_empty_directory(work_directory / "scaling")
    (directory / "settings").write_text(
        f"{MATCHING_SETTINGS}ubm: {{components: 512}}\nivector: {{dimension: 100}}\n"
    )
    speed_options = " ".join(f"--speed {factor}" for factor in _SPEED_FACTORS)
    measure_script(
        _PREPARATION_SCRIPT, directory, protocol=protocol_directory, speed_options=speed_options
    )

    usages: dict[str, list[ResourceUsage]] = {name: [] for name in STEP_SCRIPTS}
    for data_name, job_count in (("small", 1), ("large", 1), ("large", 2)):
        measure_script(_CLEANUP_SCRIPT, directory, data=data_name)
        output_name, options = f"{data_name}{job_count}", f"--nj {job_count}"
        for name, script in STEP_SCRIPTS.items():
            usages[name].append(
                measure_script(script, directory, data=data_name, out=output_name, options=options)
            )

    rows = []
    for name, (small, large, parallel) in usages.items():
        growth, speedup = large.seconds / small.seconds, large.seconds / parallel.seconds
        rows.append([name, small, large, f"{growth:.1f}", parallel, f"{speedup:.2f}"])
    print_table(
        ["Step", "2.9 hours", "29 hours", "Times as long", "29 hours, --nj 2", "Times as fast"],
        rows,
    )


if __name__ == "__main__":
    run(measure_scaling)
