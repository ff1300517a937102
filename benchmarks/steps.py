"""The steps from training to an EER, in this process, whose forked workers inherit the registry."""

from pathlib import Path

from benchmarks.harness import evaluate_scores
from svkit.cli.steps.enroll import enroll
from svkit.cli.steps.score import score
from svkit.cli.steps.train import train


def train_model(background: Path, system: str, directory: Path, settings: str = "") -> Path:
    """Train an uncalibrated model in `directory`, with additional YAML `settings`."""
    config_path = directory / "settings"
    config_path.write_text(f"training: {{calibrate: false}}\n{settings}")
    train(background, directory / "model", system=system, config_paths=(config_path,))
    return directory / "model"


def enroll_speakers(model: Path, protocol_directory: Path, store_path: Path) -> Path:
    enroll(model, protocol_directory / "enroll", store_path)
    return store_path


def measure_eer(model: Path, store_path: Path, protocol_directory: Path) -> float:
    """Score the protocol's trials, and return the EER in percent."""
    trials_path = protocol_directory / "trials"
    scores_path = store_path.with_suffix(f".{protocol_directory.name}.scores")
    score(model, store_path, protocol_directory / "test", trials_path, scores_path)
    return float(evaluate_scores(trials_path, scores_path)["eer_percent"])
