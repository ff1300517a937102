#!/usr/bin/env bash
# Dynamic-threshold speaker verification (Zhang, Zhu and Zhang, 1998): all the paper's tables.
#
#   --corpus NAME       synthetic (the default), cids, an4 or speechocean762.
#   --corpus-dir DIR    The corpus's directory; saved for later runs.
#   --download          Download an4 or speechocean762 instead, into data/CORPUS_audio.
#   --compare RUN       Also compare this run with the saved run exp/CORPUS/runs/RUN.
#   --trials FILE       Score your own trials instead, into exp/CORPUS/custom/.
#   --experiment I|II   The experiment whose models those trials name. Default: I.
#   --columns LIST      Their column order if it is ambiguous, such as label,model,test.
set -euo pipefail
recipe=$(dirname -- "$0")
. "$recipe/path.sh"
corpus='' corpus_dir='' download=false compare='' trials='' experiment='' columns=''
options="corpus corpus_dir download compare trials experiment columns" last_stage=6
. stages.sh "$@"
[[ ${experiment:-I} == I || $experiment == II ]] || fail "--experiment is I or II, got \"$experiment\""
[[ $trials || ! $experiment ]] || fail "--experiment selects the models for --trials; give both"
use_corpus synthetic cids an4 speechocean762
use_saved_runs "$exp"

experiments="I II" custom=''
if [[ $trials ]]; then
  experiments=${experiment:-I} custom=$exp/custom/${trials##*/}
fi
common=("${settings[@]}" "${audio[@]}" --data="$data" --exp="$exp" --experiments="$experiments")

if stage 0 "Prepare the data directories and trials"; then
  "$recipe/local/prepare_experiments.sh" "${common[@]}" --corpus="$corpus" --corpus-dir="$corpus_dir"
fi
check_used_settings system={dtsv,"$(get_state "$data" best_system)"} features \
  protocol.{{enroll,test}_seconds,{choose,speaker,pooled}_sizes,subsets,synthetic_speakers,compare_with}
if [[ $trials ]] && reaches_stage 1; then
  check_trials.py "${audio[@]}" ${columns:+--columns "$columns"} --about "$data/about" \
    --models "$data/$experiments/models" "$data/enroll" "$data/test" "$trials" "$custom/checked"
fi
if stage 1 "Compute features"; then
  make_mfcc.py "${settings[@]}" "${audio[@]}" "$data/enroll" "$data/test"
fi
if stage 2 "Choose the model sizes and train the pooled model"; then
  "$recipe/local/train_models.sh" "${common[@]}"
fi
if stage 3 "Enroll the speakers"; then
  "$recipe/local/enroll_speakers.sh" "${common[@]}"
fi
if stage 4 "Score the trials by the paper's methods"; then
  "$recipe/local/score_trials.sh" "${common[@]}" --custom="$custom"
fi
if stage 5 "Score them by svkit's best system"; then
  "$recipe/local/score_best_system.sh" "${common[@]}" --custom="$custom"
fi
if stage 6 "Report"; then
  "$recipe/local/report.sh" "${common[@]}" --custom="$custom" --run-name="$run_name"
  compare_with_saved_run "$exp"
fi
