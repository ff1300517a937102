#!/usr/bin/env bash
# Reports the error rates, broken down by sex, language and duration where those tables exist.
#
#   --data DIR, --exp DIR   The recipe's data/ and exp/.
#   --p-target LIST         As for run.sh.
set -euo pipefail
data='' exp='' p_target=''
options="data exp p_target"
. recipe.sh "$@"
require_options data exp
. "$(dirname -- "$0")/read_plan.sh"

if [[ $dev_test && -f $exp/raw/name ]]; then
  arguments=(--name "$(<"$exp/raw/name")")  # The model's threshold does not apply to these scores.
elif [[ $model ]]; then
  arguments=(--model "$model")
else
  arguments=(--name "$planned_system" --uncalibrated=true)
fi
for prior in ${p_target//,/ }; do
  arguments+=(--p-target "$prior")
done
if [[ -f $exp/scores.decisions ]]; then
  arguments+=(--decisions "$exp/scores.decisions")
fi
for table in "$parts/test/spk2gender" "$checked/utt2lang" "$checked/utt2dur"; do
  if [[ -f $table ]]; then
    arguments+=(--by "$table")
  fi
done
report "$checked" "$exp" "${arguments[@]}" "$exp/scores"
