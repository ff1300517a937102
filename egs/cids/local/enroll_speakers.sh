#!/usr/bin/env bash
# Enrolls each experiment's reference speakers.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --experiments LIST      "I II", or one of them.
set -euo pipefail
data='' exp='' experiments=''
options="data exp experiments"
. recipe.sh "$@"
require_options data exp experiments

for experiment in $experiments; do
  enroll.py "${jobs[@]}" --models "$data/$experiment/models" \
    "$exp/$experiment/model" "$data/enroll" "$exp/$experiment/speakers"
done
