"""Kaldi's command-line conventions, for the programs that have a Kaldi name."""

import logging
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from svkit.errors import InputError, quote_text

logger = logging.getLogger("svkit")

_REASON_BY_UNSUPPORTED_OPTIONS = {
    ("--stage",): "an interrupted step resumes when it is run again",
    ("--cleanup",): "temporary files are always removed",
    ("--num-gselect", "--min-post"): "posteriors are computed for all components, without pruning",
    ("--posterior-scale",): "the nearest setting is ivector.softness",
    ("--subsample", "--num-frames"): "the number of frames grows with each EM iteration",
    ("--initial-gauss-proportion", "--min-gaussian-weight"): "the number of components is fixed",
    ("--use-weights", "--num-samples-for-weights"): "i-vectors do not model the mixture weights",
    ("--parallel-opts", "--sum-accs-opt"): "queue options belong to --cluster",
    ("--two-channel", "--fake-dims"): "use compute-cmvn-stats for these statistics",
    ("--noise-set-parameters",): "add noise with augment_data_dir.py",
}


def normalize_arguments(arguments: list[str]) -> list[str]:
    """Convert Kaldi's spellings: `--some_name` to `--some-name`, `--flag true` to `--flag=true`."""
    tokens: list[str] = []
    for index, argument in enumerate(arguments):
        if argument == "--":
            return tokens + arguments[index:]
        follows_option_name = bool(tokens) and tokens[-1].startswith("--") and "=" not in tokens[-1]
        if argument.startswith("--"):
            option_name, separator, value = argument.partition("=")
            tokens.append(option_name.replace("_", "-") + separator + value)
        elif argument in ("true", "false") and follows_option_name:
            tokens[-1] += f"={argument}"
        else:
            tokens.append(argument)
    return tokens


def explain_unsupported_option(token: str) -> str | None:
    """Return why svkit lacks an option of Kaldi's scripts, or None if `token` is not one."""
    option_name = token.partition("=")[0]
    for option_names, reason in _REASON_BY_UNSUPPORTED_OPTIONS.items():
        if option_name in option_names:
            return f"Kaldi's option {option_name} is not supported: {reason}"
    return None


def _check_job_command(_: object, job_command: str | None) -> None:
    if job_command is None:
        return
    script_name = Path(job_command.strip().partition(" ")[0]).name
    if script_name != "run.pl":
        raise InputError(
            f"--cmd must be run.pl, which runs jobs locally, got {quote_text(job_command)}\n"
            "  For a queue, use run.sh --cluster slurm|sge|pbs, or with_cluster.py."
        )


JobCommandOption = Annotated[
    str | None,
    Parameter(
        name="--cmd",
        validator=_check_job_command,
        help="Kaldi's job runner. Only run.pl is accepted, and its options are ignored.",
    ),
]
ThreadCountOption = Annotated[
    int | None,
    Parameter(name="--num-threads", help="Ignored: each of the --nj jobs has one thread."),
]
ProcessCountOption = Annotated[
    int | None, Parameter(name="--num-processes", help="Ignored: each job is one process.")
]
CompressOption = Annotated[
    Literal["false"], Parameter(name="--compress", help="Archives are never compressed.")
]
OptionalBoolean = Annotated[bool | None, Parameter(negative=())]


def select_config_paths(
    config_paths: Sequence[Path],
    kaldi_config_path: Path | None,
    default_path: Path,
    *,
    is_kaldi_form: bool,
) -> list[Path]:
    """Return the settings files. If none is given, Kaldi's calling form reads `default_path`."""
    if kaldi_config_path:
        return [*config_paths, kaldi_config_path]
    if config_paths or not default_path.is_file():
        return list(config_paths)
    if is_kaldi_form:
        logger.info("reading %s", default_path)
        return [default_path]
    logger.warning("%s is not read; to use it, pass --config %s", default_path, default_path)
    return []
