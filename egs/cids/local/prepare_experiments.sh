#!/usr/bin/env bash
# Writes the data directories and each experiment's trials, and audits those for leakage.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --experiments LIST      "I II", or one of them.
#   --corpus NAME           As for run.sh.
#   --corpus-dir DIR        As for run.sh.
set -euo pipefail
data='' exp='' experiments='' corpus='' corpus_dir=''
options="data exp experiments corpus corpus_dir"
. recipe.sh "$@"
require_options config data exp experiments corpus corpus_dir

"$(dirname -- "$0")/prepare_data.py" "${settings[@]}" "${audio[@]}" "$corpus" "$corpus_dir" "$data"
best_system=$(get_state "$data" best_system)

for experiment in $experiments; do
  echo "Trials of Experiment $experiment may name the models in $data/$experiment/models" \
    "and the tests in $data/tests"
  background=''
  if [[ $experiment == I && $best_system && $best_system != neural ]]; then
    background=$data/spare
  fi
  check_trials.py "${audio[@]}" ${background:+--background "$background"} \
    --models "$data/$experiment/models" \
    "$data/enroll" "$data/test" "$data/$experiment/trials" "$exp/$experiment/checked"
done
