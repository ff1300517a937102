"""Adaptation from a wideband background to telephone speech, without labels."""

import json
import shutil
import subprocess

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    PROTOCOL_PARTS,
    AudioRootArgument,
    WorkOption,
    create_empty_directory,
    format_error_rate,
    measure_script,
    print_table,
)
from benchmarks.protocols import build_protocol
from svkit.cli import run
from svkit.config import DEFAULT_EXTRACTOR

SETTINGS = "features: {sample_frequency: 8000}\ntraining: {calibrate: false}\n"
ADAPT = "adapt_model.py --skip-bad original model --adapt unlabeled"
SCORE_EMBEDDINGS = "score_embeddings.py $source/enroll $source/test $trials scores"
SCORE_AUDIO = (
    "enroll.py --skip-bad model $source/enroll speakers;"
    " score.py --skip-bad model speakers $source/test $trials scores"
)
# The scripts of each row: without adaptation, with --adapt, and with --cohort too.
COSINE_SCRIPTS = (
    SCORE_EMBEDDINGS,
    f"train.py --system vectors --adapt unlabeled model; {SCORE_EMBEDDINGS} --model model",
    f"{SCORE_EMBEDDINGS} --model model --cohort unlabeled",
)
PLDA_SCRIPTS = (
    f"train.py --system vectors $background original; {SCORE_EMBEDDINGS} --model original",
    f"{ADAPT}; {SCORE_EMBEDDINGS} --model model",
    f"{SCORE_EMBEDDINGS} --model model --cohort unlabeled",
)
AUDIO_SCRIPTS = (
    "train.py --skip-bad --config settings.yaml $background original;"
    f" {SCORE_AUDIO.replace(' model ', ' original ')}",
    f"{ADAPT}; {SCORE_AUDIO}",
    f"{ADAPT} --cohort unlabeled; {SCORE_AUDIO}",
)


def measure_adaptation(
    audio_root: AudioRootArgument,
    /,
    *,
    extractor: str = DEFAULT_EXTRACTOR,
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Print EER % and minDCF on harper-valley, with speechocean762 as the labeled background.

    Args:
        extractor: The network. Its embeddings are kept in WORK/adaptation/embeddings; delete that
            directory after changing the network or its front end.
    """
    protocol = build_protocol("harper-valley", audio_root, work_directory).resolve()
    background = build_protocol("speechocean762", audio_root, work_directory) / "background"
    directory = (work_directory / "adaptation").resolve()
    embeddings = directory / "embeddings"
    sources = {part: protocol / part for part in PROTOCOL_PARTS} | {"wideband": background}
    for name, source in sources.items():
        if not (embeddings / name / "xvector.scp").exists():
            arguments = ["--skip-bad", f"--extractor={extractor}", source, embeddings / name]
            subprocess.run(["extract_embeddings.py", *map(str, arguments)], check=True)

    configurations = {
        "Embeddings, cosine": (COSINE_SCRIPTS, embeddings, embeddings / "wideband"),
        "Embeddings, PLDA": (PLDA_SCRIPTS, embeddings, embeddings / "wideband"),
        "`default` at 8 kHz": (AUDIO_SCRIPTS, protocol, background.resolve()),
    }
    rows = []
    for index, (name, (scripts, source, labeled_directory)) in enumerate(configurations.items()):
        run_directory = create_empty_directory(directory / f"run{index}")
        (run_directory / "settings.yaml").write_text(SETTINGS)
        labels = shutil.ignore_patterns("*spk*", "*.ark", "log")
        shutil.copytree(source / "background", run_directory / "unlabeled", ignore=labels)
        row = [name]
        for script in scripts:
            measure_script(
                f"{script}; evaluate.py --skip-bad --json $trials scores >results.json",
                run_directory,
                source=source,
                background=labeled_directory,
                trials=protocol / "trials",
            )
            results = json.loads((run_directory / "results.json").read_text())
            row.append(f"{format_error_rate(results)} / {results['min_dcf']:.2f}")
        rows.append(row)
    print_table(["EER % / minDCF", "Unadapted", "`--adapt`", "`--adapt` and `--cohort`"], rows)


if __name__ == "__main__":
    run(measure_adaptation)
