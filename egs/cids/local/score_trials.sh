#!/usr/bin/env bash
# Scores each experiment's trials by the paper's methods, and then the trials of Figure 1.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --experiments LIST      "I II", or one of them.
#   --custom DIR            Use the trials in DIR/checked instead of the paper's, and write to DIR.
set -euo pipefail
data='' exp='' experiments='' custom=''
options="data exp experiments custom"
. recipe.sh "$@"
require_options data exp experiments

for experiment in $experiments; do
  trials=$data/$experiment/trials scores=$exp/$experiment/scores
  if [[ $custom ]]; then
    trials=$custom/checked/trials scores=$custom/scores
  fi
  score_gmm.py "${jobs[@]}" "$exp/$experiment/model" "$exp/$experiment/speakers" "$data/test" \
    "$trials" "$scores"
done

if [[ ! $custom ]]; then  # Figure 1 has more speakers than either experiment.
  enroll.py "${jobs[@]}" --models "$data/all/models" "$exp/I/model" "$data/enroll" "$exp/all/speakers"
  score_gmm.py "${jobs[@]}" --method csv "$exp/I/model" "$exp/all/speakers" "$data/test" \
    "$data/all/trials" "$exp/all/scores"
fi
