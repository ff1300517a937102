#!/usr/bin/env bash
# Writes the paper's tables, or the standard report of custom trials.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --custom DIR            Concatenate the folds' scores in DIR, and report on those.
#   --run-name NAME         The name under which the paper's report is saved in runs/.
set -euo pipefail
data='' exp='' custom='' run_name=default
options="data exp custom run_name"
. recipe.sh "$@"
require_options config data exp

if [[ ! $custom ]]; then
  exec "$(dirname -- "$0")/make_tables.py" "${settings[@]}" --run-name="$run_name" "$data" "$exp"
fi

folds=$(get_state "$data" folds)
best_system=$(get_state "$data" best_system)
score_paths=()
for fold_scores in gmm/cohort gmm/tnorm map ${best_system:+best}; do
  fold_paths=()
  for fold in $folds; do
    if [[ -f $custom/folds/$fold/trials ]]; then
      fold_paths+=("$custom/$fold/$fold_scores")
    fi
  done
  score_path=$custom/scores/${fold_scores#*/}
  "$(dirname -- "$0")/concatenate_scores.py" "$score_path" "${fold_paths[@]}"
  score_paths+=("$score_path")
done
report "$custom/folds" "$custom" --uncalibrated --by "$data/test/utt2lang" "${score_paths[@]}"
