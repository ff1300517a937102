#!/usr/bin/env bash
# Trains a calibration on the development trials, and writes exp/scores as log-likelihood ratios.
# Duration is a quality measure if all four enrollment and test directories have utt2dur.
#
#   --data DIR, --exp DIR    The recipe's data/ and exp/. The latter has raw/{scores,dev_scores}.
#   --parts DIR              Contains enroll and test.
#   --fuse LIST              Comma-separated --work directories of other runs to fuse with.
set -euo pipefail
data='' exp='' parts='' fuse=''
options="data exp parts fuse"
. recipe.sh "$@"
require_options data exp parts

score_files=("$exp/raw/scores") dev_score_files=("$exp/raw/dev_scores")
IFS=, read -r -a other_runs <<<"$fuse"
for other in ${other_runs[@]+"${other_runs[@]}"}; do
  [[ -f $other/exp/raw/dev_scores ]] || fail "--fuse $other: expected a run with --dev-trials"
  score_files+=("$other/exp/raw/scores") dev_score_files+=("$other/exp/raw/dev_scores")
done

train_options=(--columns model,test,label) apply_options=(--out "$exp/scores")
tables=("$parts"/{enroll,test}/utt2dur) dev_tables=("$data"/copies/dev_{enroll,test}/utt2dur)
if [[ -f ${tables[0]} && -f ${tables[1]} && -f ${dev_tables[0]} && -f ${dev_tables[1]} ]]; then
  train_options+=(--durations "${dev_tables[@]}") apply_options+=(--durations "${tables[@]}")
fi
train_calibration.py "${train_options[@]}" \
  "$data/dev_checked/trials" "$exp/calibration.json" "${dev_score_files[@]}"
apply_calibration.py "${apply_options[@]}" "$exp/calibration.json" "${score_files[@]}"
