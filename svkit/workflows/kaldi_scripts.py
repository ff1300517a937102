"""The score.sh of an exported model, which reproduces its scores with Kaldi's programs."""

from collections.abc import Sequence

from svkit.models.calibration import Calibration
from svkit.systems.gmm_ubm import GmmUbmSystem

_PIPE = " |\n    "
_WHOLE_UTTERANCE_FRAMES = 1 << 30
_NORMALIZE_COMMAND = "ivector-normalize-length ark:- ark:-"
_HEADER = r"""#!/usr/bin/env bash
# Prints this model's svkit scores, computed by Kaldi's programs.
# Usage: score.sh {arguments}
set -euo pipefail
model=$(dirname "$0")
work=$(mktemp -d)
trap 'rm -r "$work"' EXIT

"""
_PLDA_SCRIPT = r"""transform_utterances() {{
  {utterance_commands}
}}
transform_means() {{
  {mean_commands}
}}

transform_utterances "$1" | ivector-mean "ark:$2" ark:- "ark:$work/means" "ark,t:$work/num_utts"
transform_means <"$work/means" >"$work/speakers"
transform_utterances "$3" {test_commands}>"$work/tests"
awk '{{ print $1, $2 }}' "$4" |
  ivector-plda-scoring --normalize-length={normalize_length} "--num-utts=ark:$work/num_utts" \
    "$model/{plda_name}" "ark:$work/speakers" "ark:$work/tests" - - |
  awk '{{ printf "%s %s %.6f\n", $1, $2, {slope!r} * $3 + {offset!r} }}'"""
_COUNT_SCALING_COMMAND = r"""awk 'NR == FNR {{ count[$1] = $2; next }}
      {{ scale = sqrt({share!r} + (1 - {share!r}) / count[$1])
        for (i = 3; i < NF; i++) $i = sprintf("%.9g", scale * $i)
        print }}' "$work/num_utts" -"""
_GMM_SCRIPT = r"""compute_log_likelihoods() {{
  gmm-global-get-frame-likes --average=true "--gselect=scp:$work/gselect.scp" \
    "$model/$1" "scp:$2" ark,t:-
}}

{feature_commands} "ark,scp:$work/feats.ark,$work/feats.scp"
# Each frame's indices are sorted: Kaldi takes n indices whose ends differ by n - 1 for a range.
gmm-gselect --n={top_count} "$model/final.dubm" "scp:$work/feats.scp" ark,t:- |
  awk '{{ for (i = 3; i <= NF; i++)
      for (j = i; j > 2 && $j != ";" && $(j - 1) != ";" && $(j - 1) + 0 > $j + 0; j--) {{
        previous = $(j - 1); $(j - 1) = $j; $j = previous }}
    print }}' |
  copy-gselect --n={top_count} ark:- "ark,scp:$work/gselect.ark,$work/gselect.scp"
compute_log_likelihoods final.dubm "$work/feats.scp" >"$work/ubm_likes"
while read -r speaker gmm; do
  export speaker
  awk 'NR == FNR {{ if ($1 "" == ENVIRON["speaker"]) tests[$2]; next }} $1 in tests' \
    "$2" "$work/feats.scp" >"$work/tests.scp"
  [[ -s $work/tests.scp ]] || continue
  compute_log_likelihoods "$gmm" "$work/tests.scp" |
    awk 'NR == FNR {{ ubm[$1] = $2; next }}
      {{ score = {slope!r} * ($2 - ubm[$1]) + {offset!r}
        printf "%s %s %.6f\n", ENVIRON["speaker"], $1, score }}' "$work/ubm_likes" -
done <"$model/spk2gmm"
"""


def format_gmm_script(system: GmmUbmSystem, calibration: Calibration) -> str:
    """Return the scoring of MAP-adapted GMMs on each frame's best UBM components."""
    config = system.transform_config
    commands = ['add-deltas $(<"$model/delta_opts") "scp:$1/feats.scp" ark:-']
    if config.cmvn != "none":
        is_sliding = config.cmvn == "sliding"
        window = config.cmn_window if is_sliding else _WHOLE_UTTERANCE_FRAMES
        flags = f"--center={config.center or not is_sliding} --norm-vars={config.norm_vars}"
        commands.append(f"apply-cmvn-sliding --cmn-window={window} {flags.lower()} ark:- ark:-")
    if config.drop_energy:
        commands.append(f"select-feats 1-{system.ubm.means.shape[1]} ark:- ark:-")
    commands.append('select-voiced-frames ark:- "scp:$1/vad.scp"')
    return _HEADER.format(arguments="TEST_DATA TRIALS") + _GMM_SCRIPT.format(
        feature_commands=_PIPE.join(commands),
        top_count=min(system.map_config.top, len(system.ubm.weights)),
        slope=calibration.weights[0],
        offset=calibration.offset,
    )


def format_exact_plda_script(
    matrix_names: Sequence[str], speaker_share: float, calibration: Calibration
) -> str:
    """Return the commands of an `ExactPipeline`, whose model is in exact/plda."""
    utterance_commands = []
    for name in matrix_names:
        utterance_commands += [_format_transform_command(name), _NORMALIZE_COMMAND]
    mean_commands = [
        "ivector-normalize-length ark:- ark,t:-",
        _COUNT_SCALING_COMMAND.format(share=speaker_share),
    ]
    return _format_plda_script(utterance_commands, mean_commands, calibration, is_standard=False)


def format_standard_plda_script(normalize_first: bool, calibration: Calibration) -> str:
    """Return the pipeline of Kaldi's recipes, on mean.vec, transform.mat and plda."""
    first_commands = [_NORMALIZE_COMMAND] if normalize_first else []
    mean_commands = [
        *first_commands,
        'ivector-subtract-global-mean "$model/mean.vec" ark:- ark:-',
        _format_transform_command("transform.mat"),
        _NORMALIZE_COMMAND,
    ]
    return _format_plda_script(first_commands, mean_commands, calibration, is_standard=True)


def _format_plda_script(
    utterance_commands: Sequence[str],
    mean_commands: Sequence[str],
    calibration: Calibration,
    *,
    is_standard: bool,
) -> str:
    """Fill in score.sh. In Kaldi's standard pipeline, tests pass through `mean_commands` too."""
    header = _HEADER.format(arguments="ENROLL_SCP SPK2UTT TEST_SCP TRIALS")
    return header + _PLDA_SCRIPT.format(
        utterance_commands=_PIPE.join(['copy-vector "scp:$1" ark:-', *utterance_commands]),
        mean_commands=_PIPE.join(mean_commands),
        test_commands="| transform_means " if is_standard else "",
        normalize_length="true" if is_standard else "false",
        plda_name="plda" if is_standard else "exact/plda",
        slope=calibration.weights[0],
        offset=calibration.offset,
    )


def _format_transform_command(file_name: str) -> str:
    return f'ivector-transform "$model/{file_name}" ark:- ark:-'
