#!/usr/bin/env bash
# Trains and adapts the model. Without any data for that, it uses the pretrained network as it is.
#
#   --data DIR, --exp DIR   The recipe's data/ and exp/.
#   --extractor NAME        As for run.sh.
set -euo pipefail
data='' exp='' extractor=''
options="data exp extractor"
. recipe.sh "$@"
require_options config data exp
. "$(dirname -- "$0")/read_plan.sh"

if [[ $background$adapt$cohort ]]; then
  train.py "${settings[@]}" "${audio[@]}" --system "$planned_system" \
    ${extractor:+--extractor "$extractor"} ${adapt:+--adapt "$adapt"} \
    ${cohort:+--cohort "$cohort"} ${background:+"$background"} "$model"
else
  init_model.py "${settings[@]}" ${extractor:+--extractor "$extractor"} "$model"
fi
