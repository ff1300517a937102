#!/usr/bin/env bash
# Trains svkit's best system on the speakers outside Experiment I, and scores that experiment.
# neural is used as pretrained.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --experiments LIST      "I II", or one of them.
#   --custom DIR            Use the trials in DIR/checked instead of the paper's, and write to DIR.
set -euo pipefail
data='' exp='' experiments='' custom=''
options="data exp experiments custom"
. recipe.sh "$@"
require_options config data exp experiments

best_system=$(get_state "$data" best_system)
if [[ ! $best_system || $experiments == II ]]; then
  echo "Skipped: this comparison needs Experiment I, and enough speakers outside it." >&2
  exit 0
fi

trials=$data/I/trials scores=$exp/best/best
if [[ $custom ]]; then
  trials=$custom/checked/trials scores=$custom/best
fi
if [[ $best_system == neural ]]; then
  init_model.py "${settings[@]}" "$exp/best/model"
else
  train.py "${settings[@]}" "${audio[@]}" --system "$best_system" "$data/spare" "$exp/best/model"
fi
enroll.py "${audio[@]}" --models "$data/I/models" "$exp/best/model" "$data/enroll" "$exp/best/speakers"
score.py "${audio[@]}" "$exp/best/model" "$exp/best/speakers" "$data/test" "$trials" "$scores"
