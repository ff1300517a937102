#!/usr/bin/env bash
# Writes exp/scores. With development trials, it scores those too, and calibrates on them.
#
#   --data DIR, --exp DIR   The recipe's data/ and exp/.
#   --fuse LIST             As for run.sh.
set -euo pipefail
data='' exp='' fuse=''
options="data exp fuse"
. recipe.sh "$@"
require_options config data exp
. "$(dirname -- "$0")/read_plan.sh"

# score_trials STORE ENROLL_DIR TEST_DIR CHECKED_DIR OUTPUT_FILE WRITES_DECISIONS
score_trials() {
  local store=$1 enroll_directory=$2 test_directory=$3 checked_directory=$4 output_path=$5
  local writes_decisions=$6 columns
  columns=$(get_trial_columns "$checked_directory")
  if [[ $store ]]; then
    score.py "${audio[@]}" --decisions="$writes_decisions" --columns "$columns" \
      "$model" "$store" "$test_directory" "$checked_directory/trials" "$output_path"
  else
    score_embeddings.py "${settings[@]}" "${jobs[@]}" ${model:+--model "$model"} \
      --columns "$columns" --models "$checked_directory/models" \
      "$enroll_directory" "$test_directory" "$checked_directory/trials" "$output_path"
  fi
}

if [[ $dev_test ]]; then
  score_trials "$speakers" "$parts"/{enroll,test} "$checked" "$exp/raw/scores" false
  score_trials "$dev_speakers" "$dev_enroll" "$dev_test" "$data/dev_checked" "$exp/raw/dev_scores" false
  "$(dirname -- "$0")/calibrate_scores.sh" --data="$data" --parts="$parts" --exp="$exp" --fuse="$fuse"
  echo "$planned_system${fuse:+, fused}" >"$exp/raw/name"
else
  score_trials "$speakers" "$parts"/{enroll,test} "$checked" "$exp/scores" true
fi
