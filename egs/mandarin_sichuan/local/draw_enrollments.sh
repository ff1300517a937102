#!/usr/bin/env bash
# Draws the mixed enrollments, splits their trials into folds, and audits each fold for leakage.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --alpha A/B             The ratio of the single draw, whose model ids are speaker ids.
#   --mixture NAME          The single draw's directory under --exp.
#   --custom DIR            Split the trials in DIR/checked instead of drawing the sweep.
set -euo pipefail
data='' exp='' alpha='' mixture='' custom=''
options="data exp alpha mixture custom"
. recipe.sh "$@"
require_options config data exp alpha mixture

# draw_mixture DIR OPTION...: writes DIR/data and DIR/folds, given options of mix_enrollment.py.
draw_mixture() {
  local directory=$1
  shift
  mix_enrollment.py "${settings[@]}" --speakers "$data/models" "$@" "$data/train" "$directory/data"
  split_trials.py "$data/folds" "$directory/data" "$data/test" "$directory/folds"
}

folds=$(get_state "$data" folds)
single_draw=$exp/$mixture
draw_mixture "$single_draw" --alpha "$alpha" --draws 1
if [[ $custom ]]; then
  split_trials.py --checked "$custom/checked" "$data/folds" "$single_draw/data" "$data/test" \
    "$custom/folds"
else
  draw_mixture "$exp/sweep" --alpha={0/10,2/8,4/6,5/5,6/4,8/2,10/0}
fi

for fold in $folds; do
  check_trials.py "${audio[@]}" --background "$data/train" \
    --background-speakers "$data/folds/$fold/cohort" \
    "$data/train" "$data/test" "$single_draw/folds/$fold/trials" "$single_draw/$fold/checked"
done
