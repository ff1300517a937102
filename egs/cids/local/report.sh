#!/usr/bin/env bash
# Writes the paper's tables, or the standard report of custom trials.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --experiments LIST      "I II", or one of them.
#   --custom DIR            Use the trials in DIR/checked instead of the paper's, and write to DIR.
#   --run-name NAME         The name under which the paper's report is saved in runs/.
set -euo pipefail
data='' exp='' experiments='' custom='' run_name=default
options="data exp experiments custom run_name"
. recipe.sh "$@"
require_options config data exp experiments

if [[ ! $custom ]]; then
  exec "$(dirname -- "$0")/make_tables.py" "${settings[@]}" --run-name="$run_name" "$data" "$exp"
fi

# DTSV and identification decide at zero; nan marks a method without a fixed threshold.
scores=("$custom"/scores/{dtsv,identification,csv,csv_total})
thresholds=(--threshold={0,0,nan,nan})
best_system=$(get_state "$data" best_system)
if [[ $best_system && $experiments == I ]]; then
  scores+=("$custom/best")
  thresholds+=(--threshold=nan)
fi
report "$custom/checked" "$custom" --uncalibrated "${thresholds[@]}" "${scores[@]}"
