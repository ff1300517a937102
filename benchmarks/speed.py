"""svkit compared with Kaldi: the same speech and model sizes, one core, start-up included."""

from dataclasses import dataclass, field
from pathlib import Path

from benchmarks.harness import (
    DEFAULT_WORK_DIRECTORY,
    PROTOCOL_PARTS,
    AudioRootArgument,
    ResourceUsage,
    WorkOption,
    combine_usages,
    create_empty_directory,
    evaluate_scores,
    measure_script,
    pin_to_one_core,
    print_table,
    run_custom_recipe,
)
from benchmarks.kaldi import MATCHING_SETTINGS, KaldiPipeline
from benchmarks.protocols import build_protocol
from svkit.cli import run

MAP_COMPONENT_COUNT = 512
IVECTOR_COMPONENT_COUNT = 256
IVECTOR_DIMENSION = 100

_FEATURE_OUTPUTS = "{background,enroll,test}/{feats.*,vad.scp,utt2num_frames,data,log}"
_MFCC_SCRIPT = "make_mfcc.py --config map.yaml background enroll test"


@dataclass
class SpeedComparison:
    """Runs both toolkits on one protocol, and collects the table's rows."""

    kaldi: KaldiPipeline
    directory: Path
    rows: list[list[object]] = field(default_factory=list)

    def prepare_inputs(self) -> None:
        """Write the settings, copy the data directories, and load the audio into the page cache."""
        component_counts = {"map": MAP_COMPONENT_COUNT, "ivector": IVECTOR_COMPONENT_COUNT}
        for name, count in component_counts.items():
            sizes = f"ubm: {{components: {count}}}\nivector: {{dimension: {IVECTOR_DIMENSION}}}\n"
            (self.directory / f"{name}.yaml").write_text(MATCHING_SETTINGS + sizes)
        self._measure_once(
            "cp -r $data/{background,enroll,test} .; cut -d' ' -f2 */wav.scp | xargs cat | wc"
        )

    def compare_mfcc(self) -> ResourceUsage:
        """Add the median of five alternating runs, and return Kaldi's usage."""
        kaldi_usages, svkit_usages = [], []
        for _ in range(5):
            kaldi_usages.append(combine_usages(*map(self.kaldi.compute_mfcc, PROTOCOL_PARTS)))
            svkit_usages.append(self._measure_once(_MFCC_SCRIPT, _FEATURE_OUTPUTS))
        kaldi_usage = _select_median(kaldi_usages)
        self._add_row("MFCC and VAD", kaldi_usage, _select_median(svkit_usages))
        return kaldi_usage

    def compare_gmm_ubm(self, preparation_usages: list[ResourceUsage]) -> list[str]:
        """Add the rows of UBM training and MAP scoring; return svkit's EERs with other seeds."""
        background_usage, *other_usages = preparation_usages
        training_script = "train_diag_ubm.py --config map.yaml background map"
        scoring_script = _format_scoring_script("map")
        kaldi_training = combine_usages(background_usage, self.kaldi.train_ubm(MAP_COMPONENT_COUNT))
        svkit_training = self._measure_median(training_script, "map")
        kaldi_scoring = combine_usages(
            self.kaldi.score_with_map(MAP_COMPONENT_COUNT), *other_usages
        )
        svkit_scoring = self._measure_median(scoring_script, "map.{speakers,scores}")

        svkit_scores_path = self.directory / "map.scores"
        score_paths = self.kaldi.directory / "map.scores", svkit_scores_path
        title = f"Training a {MAP_COMPONENT_COUNT}-component UBM"
        self._add_row(title, kaldi_training, svkit_training, *score_paths)
        self._add_row("MAP enrollment and scoring", kaldi_scoring, svkit_scoring, *score_paths)

        eers = []
        for seed in range(1, 5):
            (self.directory / "seed").write_text(f"seed: {seed}")
            script = f"{training_script} --config seed; {scoring_script}"
            self._measure_once(script, "map map.{speakers,scores}")
            eers.append(self._format_eer(svkit_scores_path))
        return eers

    def compare_ivectors(self, preparation_usages: list[ResourceUsage]) -> ResourceUsage:
        """Add the row of i-vector training, and return Kaldi's usage from MFCCs to the EER."""
        ubm_usage = self.kaldi.train_ubm(IVECTOR_COMPONENT_COUNT)
        kaldi_usage = combine_usages(
            self.kaldi.train_and_extract_ivectors(IVECTOR_COMPONENT_COUNT, IVECTOR_DIMENSION),
            *preparation_usages,
        )
        plda_usage = self.kaldi.score_with_plda()
        self._measure_once("train_diag_ubm.py --config ivector.yaml background ubm")
        # Training also extracts the background's i-vectors, for PLDA.
        svkit_usage = self._measure_median(
            """train_ivector_extractor.py --config ivector.yaml ubm background iv
            for part in enroll test; do extract_ivectors.py iv $part iv.$part; done""",
            "iv iv.*",
        )
        self._measure_once(_format_scoring_script("iv"))
        score_paths = self.kaldi.directory / "plda.scores", self.directory / "iv.scores"
        self._add_row("Training and extracting i-vectors", kaldi_usage, svkit_usage, *score_paths)
        return combine_usages(ubm_usage, kaldi_usage, plda_usage)

    def compare_whole_runs(self, kaldi_usage: ResourceUsage) -> None:
        """Add the rows from audio to the EER, through the steps and through egs/custom."""
        kaldi_scores_path = self.kaldi.directory / "plda.scores"
        usage = self._measure_median(
            f"""{_MFCC_SCRIPT}; train.py --system ivector --config ivector.yaml background all
            {_format_scoring_script("all")}; evaluate.py --no-intervals $data/trials all.scores""",
            f"{_FEATURE_OUTPUTS} all all.*",
        )
        title = "Audio to EER, i-vectors and PLDA"
        self._add_row(title, kaldi_usage, usage, kaldi_scores_path, self.directory / "all.scores")

        options_by_system = {
            "ivector": [f"--config={self.directory / 'ivector.yaml'}"],
            "default": [],
            "accurate": [],
        }
        for system, options in options_by_system.items():
            output_directory = self.directory / system
            usage, _ = run_custom_recipe(
                self.kaldi.protocol_directory, output_directory, "--system", system, *options
            )
            score_paths = kaldi_scores_path, output_directory / "exp/scores"
            self._add_row(f"egs/custom, {system}", kaldi_usage, usage, *score_paths)

    def _measure_once(self, script: str, output_patterns: str = "") -> ResourceUsage:
        measure_script(f"rm -rf {output_patterns}", self.directory)
        return measure_script(script, self.directory, data=self.kaldi.protocol_directory)

    def _measure_median(self, script: str, output_patterns: str) -> ResourceUsage:
        """Return the median of three runs, since short runs are sensitive to other load."""
        return _select_median([self._measure_once(script, output_patterns) for _ in range(3)])

    def _format_eer(self, scores_path: Path) -> str:
        results = evaluate_scores(self.kaldi.protocol_directory / "trials", scores_path)
        return f"{results['eer_percent']:.2f}"

    def _add_row(
        self, title: str, kaldi_usage: ResourceUsage, svkit_usage: ResourceUsage, *score_paths: Path
    ) -> None:
        eers = [self._format_eer(path) for path in score_paths] if score_paths else ["", ""]
        speedup = kaldi_usage.seconds / svkit_usage.seconds
        self.rows.append([title, kaldi_usage, svkit_usage, f"{speedup:.1f}", *eers])


def measure_speed(
    audio_root: AudioRootArgument,
    /,
    *,
    protocol: str = "speechocean762",
    work_directory: WorkOption = DEFAULT_WORK_DIRECTORY,
) -> None:
    """Print each toolkit's time, peak memory and EER. Kaldi takes about ten minutes.

    Args:
        protocol: The protocol to run on.
    """
    protocol_directory = build_protocol(protocol, audio_root, work_directory)
    kaldi = KaldiPipeline.create(protocol_directory, work_directory / "speed/kaldi")
    comparison = SpeedComparison(kaldi, create_empty_directory(work_directory / "speed/svkit"))
    with pin_to_one_core():
        comparison.prepare_inputs()
        mfcc_usage = comparison.compare_mfcc()
        preparation_usages = [kaldi.prepare_features(part) for part in PROTOCOL_PARTS]
        reseeded_eers = comparison.compare_gmm_ubm(preparation_usages)
        ivector_usage = comparison.compare_ivectors(preparation_usages)
        comparison.compare_whole_runs(combine_usages(mfcc_usage, ivector_usage))
    columns = ["Work", "Kaldi", "svkit", "Times Kaldi's speed", "Kaldi EER %", "svkit EER %"]
    print_table(columns, comparison.rows)
    print(f"svkit's EER with MAP, from four other seeds of the UBM: {', '.join(reseeded_eers)}")


def _select_median(usages: list[ResourceUsage]) -> ResourceUsage:
    return sorted(usages)[len(usages) // 2]


def _format_scoring_script(model: str) -> str:
    return (
        f"enroll.py {model} enroll {model}.speakers;"
        f" score.py {model} {model}.speakers test $data/trials {model}.scores"
    )


if __name__ == "__main__":
    run(measure_speed)
