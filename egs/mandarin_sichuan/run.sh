#!/usr/bin/env bash
# Enrollment on mixed Mandarin and dialect (Zhao, Gong and Yang, 2008), and which ratio to use.
#
#   --corpus NAME       synthetic (the default), sichuan, dspspeech20, or any other name
#                       for a data directory with utt2lang.
#   --corpus-dir DIR    The corpus's directory; saved for later runs.
#   --download          Download dspspeech20 instead, into data/CORPUS_audio.
#   --compare RUN       Also compare this run with the saved run exp/CORPUS/runs/RUN.
#   --trials FILE       Score your own trials instead, into exp/CORPUS/custom/.
#   --alpha A/B         The dialect/Mandarin ratio of their models. Default: 4/6.
#   --columns LIST      Their column order if it is ambiguous, such as label,model,test.
set -euo pipefail
recipe=$(dirname -- "$0")
. "$recipe/path.sh"
corpus='' corpus_dir='' download=false compare='' trials='' alpha='' columns=''
options="corpus corpus_dir download compare trials alpha columns" last_stage=6
. stages.sh "$@"
[[ $trials || ! $alpha ]] || fail "--alpha selects the models for --trials; give both"
alpha=${alpha:-4/6} ratio_pattern='^([0-9.]+)[/:]([0-9.]+)$'
[[ $alpha =~ $ratio_pattern ]] || fail "the ratio \"$alpha\" is malformed; write dialect/Mandarin, as in 4/6"
single_draw=alpha_${BASH_REMATCH[1]}_${BASH_REMATCH[2]}
use_corpus synthetic sichuan dspspeech20 '*'
use_saved_runs "$exp"

# Each mixture is a directory of enrollments under $exp: one draw at --alpha, or the whole sweep.
mixtures="$single_draw sweep" custom=''
if [[ $trials ]]; then
  mixtures=$single_draw custom=$exp/custom/${trials##*/}
fi
common=("${settings[@]}" "${audio[@]}" --data="$data" --exp="$exp" --custom="$custom")

if stage 0 "Prepare the data directories and folds"; then
  "$recipe/local/prepare_data.py" "${settings[@]}" "${audio[@]}" "$corpus" "$corpus_dir" "$data"
fi
best_system=$(get_state "$data" best_system)
check_used_settings system={cohort,tnorm,gmm-ubm,"$best_system"} features \
  protocol.{mixed_seconds,draws,folds,synthetic_speakers,compare_with}
if [[ $trials ]] && reaches_stage 1; then
  check_trials.py "${audio[@]}" ${columns:+--columns "$columns"} --about "$data/about" \
    --models "$data/models" "$data/train" "$data/test" "$trials" "$custom/checked"
fi
if stage 1 "Compute features"; then
  make_mfcc.py "${settings[@]}" "${audio[@]}" "$data/train" "$data/test"
fi
if stage 2 "Draw the enrollments, and audit the trials"; then
  "$recipe/local/draw_enrollments.sh" "${common[@]}" --alpha="$alpha" --mixture="$single_draw"
fi
if stage 3 "The paper's system: one GMM per speaker, normalized by a cohort"; then
  "$recipe/local/evaluate_system.sh" "${common[@]}" --mixtures="$mixtures" \
    --system=cohort --gmm-methods="cohort tnorm" --name=gmm
fi
if stage 4 "The same with MAP adaptation"; then
  "$recipe/local/evaluate_system.sh" "${common[@]}" --mixtures="$mixtures" --system=gmm-ubm --name=map
fi
if [[ $best_system ]] && stage 5 "svkit's best system"; then
  [[ $best_system == neural ]] || mixtures=$single_draw  # Of these, only neural runs the sweep.
  "$recipe/local/evaluate_system.sh" "${common[@]}" --mixtures="$mixtures" \
    --system="$best_system" --name=best
fi
if stage 6 "Report"; then
  "$recipe/local/report.sh" "${common[@]}" --run-name="$run_name"
  compare_with_saved_run "$exp"
fi
