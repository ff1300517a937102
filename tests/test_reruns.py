"""Whole recipes after edits, copies and moves; their lock; and their use of bash 3.2 alone.

SVKIT_EDIT_SEQUENCES=N runs N longer sequences of edits instead of one short one.
"""

import fcntl
import json
import os
import random
import re
import shutil
import subprocess
from pathlib import Path

import pytest
from helpers import PROJECT_ROOT, build_environment, run_shell, write_data_dir, write_lines

SEQUENCE_COUNT = int(os.environ.get("SVKIT_EDIT_SEQUENCES", "0"))
SPEAKERS_BY_PART = {"background": range(5), "enroll": range(8, 11), "test": range(8, 11)}
RECORDINGS_BY_PART = {"background": (0, 1), "enroll": (0, 1), "test": (2, 3)}


class Experiment:
    """The inputs and options of egs/custom. edit_* methods change them."""

    def __init__(self, voices_directory, rng):
        self.rng = rng
        self.work, self.system = Path("work"), "gmm-ubm"
        Path("audio").mkdir()
        self.utterance_ids = {}
        for part, speakers in SPEAKERS_BY_PART.items():
            files = {
                f"s{speaker:02d}-{index}": shutil.copy(
                    voices_directory / f"s{speaker:02d}/{index}.wav", f"audio/{speaker}-{index}.wav"
                )
                for speaker in speakers
                for index in RECORDINGS_BY_PART[part]
            }
            write_data_dir(part, files)
            self.utterance_ids[part] = list(files)
        self.edit_trials()
        self.edit_settings()

    def run_recipe(self, work, stage=0, *, with_data_options=True):
        """Return the scores and the report's results, or None after a failure with a message."""
        command = [PROJECT_ROOT / "egs/custom/run.sh", "--nj=1", "--config=conf"]
        command += [f"--work={work}", f"--stage={stage}", f"--system={self.system}"]
        if with_data_options:
            command += [f"--{name}={name}" for name in (*SPEAKERS_BY_PART, "trials")]
        process = subprocess.run(
            command, env=build_environment(), capture_output=True, text=True, check=False
        )
        assert "Traceback" not in process.stderr, process.stderr
        if process.returncode:
            assert process.returncode == 2, process.stderr
            assert re.search("out of date|data options again|no feats.scp", process.stderr), (
                process.stderr
            )
            return None
        results = json.loads(Path(work, "exp/results.json").read_text())
        del results["sources"]
        return Path(work, "exp/scores").read_text(), results

    def run_fresh_recipe(self):
        shutil.rmtree("fresh", ignore_errors=True)
        result = self.run_recipe("fresh")
        assert result
        return result

    def edit_audio(self):
        """Swap two halves of a recording's samples, keeping its size and modification time."""
        path = self.rng.choice(sorted(Path("audio").iterdir()))
        status, content = path.stat(), path.read_bytes()
        header, first, second = content[:44], content[44:10_044], content[10_044:]
        path.write_bytes(header + second + first)
        os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))

    def edit_segments(self):
        part = self.rng.choice(list(SPEAKERS_BY_PART))
        lines = [f"{key} {key} 0.1 1.3" for key in self.utterance_ids[part]]
        toggle_file(Path(part, "segments"), lines)

    def edit_sexes(self):
        toggle_file(Path("test/spk2gender"), ["s08 f", "s09 m", "s10 f"])

    def edit_languages(self):
        lines = [f"{key} language{key[-1]}" for key in self.utterance_ids["test"]]
        toggle_file(Path("test/utt2lang"), lines)

    def edit_trials(self):
        lines = [
            f"{model_id} {test_id} {'target' if test_id.startswith(model_id) else 'nontarget'}"
            for model_id in ("s08", "s09", "s10")
            for test_id in self.utterance_ids["test"]
        ]
        write_lines("trials", self.rng.sample(lines, len(lines) - 2))

    def edit_settings(self):
        lines = [
            f"features: {{num_ceps: {self.rng.randint(10, 14)}}}",
            f"ubm: {{components: {self.rng.choice([2, 4])}, iterations: 2}}",
            f"map: {{relevance: {self.rng.randint(4, 16)}}}",
            "speaker_gmm: {components: 2}",
            "training: {calibrate: false}",
        ]
        write_lines("conf", lines)

    def edit_system(self):
        self.system = self.rng.choice(sorted({"gmm-ubm", "dtsv", "default"} - {self.system}))

    def edit_work_by_copying(self):
        """The original's archives are then emptied, so that a run which reads them fails."""
        original = self.work
        self.work = shutil.copytree(original, Path(f"{original}-copy"))
        for path in original.rglob("*.ark"):
            path.write_bytes(b"")

    def edit_work_by_moving(self):
        self.work = self.work.rename(f"{self.work}-moved")


def toggle_file(path, lines):
    if path.exists():
        path.unlink()
    else:
        write_lines(path, lines)


@pytest.mark.parametrize("seed", range(SEQUENCE_COUNT or 1))
def test_a_rerun_gives_the_fresh_result_or_a_message(voices_directory, seed):
    rng = random.Random(seed)
    experiment = Experiment(voices_directory, rng)
    edit_names = [name for name in dir(experiment) if name.startswith("edit_")]
    assert experiment.run_recipe(experiment.work)
    for _ in range(3 if SEQUENCE_COUNT else 1):
        applied_names = rng.sample(edit_names, rng.randint(1, 2) if SEQUENCE_COUNT else 3)
        for name in applied_names:
            getattr(experiment, name)()
        expected = experiment.run_fresh_recipe()
        stage, with_data_options = rng.randint(1, 5), rng.random() < 0.5
        late = experiment.run_recipe(experiment.work, stage, with_data_options=with_data_options)
        print(applied_names, stage, with_data_options, "refused" if late is None else "ran")
        assert late in (None, expected)
        assert experiment.run_recipe(experiment.work) == expected


def test_a_later_stage_refuses_the_model_of_another_system(voices_directory):
    experiment = Experiment(voices_directory, random.Random(0))
    options = " ".join(f"--{name}={name}" for name in (*SPEAKERS_BY_PART, "trials"))
    command = f"$ROOT/egs/custom/run.sh --nj=1 --config=conf --work=work {options}"
    first = run_shell(f"{command} --system={experiment.system} --stop-stage 2", ".")
    assert "conf: settings unused with gmm-ubm: speaker_gmm.components\n" in first.stderr
    assert "out of date" in run_shell(f"{command} --system=dtsv --stage 3", ".", 2).stderr


@pytest.mark.parametrize(("recipe", "directory"), [("custom", "exp"), ("cids", "exp/synthetic")])
def test_a_second_run_is_refused_before_it_writes(recipe, directory):
    lock_path = write_lines(f"work/{directory}/.lock", "")
    with lock_path.open("a") as lock_file:
        fcntl.flock(lock_file, fcntl.LOCK_EX)
        result = run_shell(f"$ROOT/egs/{recipe}/run.sh --work work", ".", 2)
    assert "another run is using" in result.stderr
    assert [path for path in Path("work").rglob("*") if path.is_file()] == [lock_path]


def test_a_run_holds_its_lock_until_it_exits():
    write_lines("run.sh", ['. stages.sh "$@"', '[[ $nj ]] || bash "$0" --nj 1 || echo refused'])
    assert run_shell("bash run.sh; bash run.sh", ".").stdout == "refused\n" * 2


NEWER_BASH_SYNTAX = re.compile(
    r"\b(mapfile|readarray|coproc|wait -n|shopt -s (globstar|lastpipe|inherit_errexit))\b"
    r"|\b(declare|local) -[a-z]*[Aglnu]"
    r"|\$\{\w+(\[.\])?(\^|,|@[A-Za-z])"  # Case conversion and transformation.
    r"|\$\{\w+\[-\d|&>>|\|&|;;?&|\[\[ -v |exec \{"
)


def test_shell_scripts_use_nothing_newer_than_bash_3_2():
    paths = [PROJECT_ROOT / "path.sh", *PROJECT_ROOT.glob("utils/*.sh")]
    paths += [*PROJECT_ROOT.glob("egs/*/*.sh"), *PROJECT_ROOT.glob("egs/*/local/*.sh")]
    assert len(paths) > 10
    for path in paths:
        text = path.read_text()
        assert not NEWER_BASH_SYNTAX.search(text), path
        # An array that starts empty must grow before "${name[@]}", which fails under `set -u`.
        for name in re.findall(r"\b(\w+)=\(\)", text):
            assert f"{name}+=(" in text, (path, name)
