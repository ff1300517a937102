#!/usr/bin/env bash
# In each fold, trains a system on the cohort, enrolls the fold's models and scores their trials.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --mixtures LIST         The directories under --exp whose enrollments are used.
#   --system NAME           The system to train; neural is used as pretrained.
#   --gmm-methods LIST      Score by these methods of score_gmm.py instead of by score.py.
#   --name NAME             The scores are written to MIXTURE/FOLD/NAME.
#   --custom DIR            Score the trials in DIR/folds instead, into DIR/FOLD/NAME.
set -euo pipefail
data='' exp='' mixtures='' system='' gmm_methods='' name='' custom=''
options="data exp mixtures system gmm_methods name custom"
. recipe.sh "$@"
require_options config data exp mixtures system name

score_command=(score.py)
if [[ $gmm_methods ]]; then
  score_command=(score_gmm.py)
  for method in $gmm_methods; do
    score_command+=(--method "$method")
  done
fi

# An enrollment may end with a few frames of a recording. Stage 0 has checked every recording, but
# a system that reads audio may find such a fragment silent.
enrollment_options=("${audio[@]/#--skip-bad=false/--skip-bad=true}")

folds=$(get_state "$data" folds)
for fold in $folds; do
  model=$exp/$fold/$system
  if [[ $system == neural ]]; then
    init_model.py "${settings[@]}" "$model"
  else
    train.py "${settings[@]}" "${audio[@]}" --system "$system" \
      --speakers "$data/folds/$fold/cohort" "$data/train" "$model"
  fi
  for mixture in $mixtures; do
    speakers=$exp/$mixture/$fold/$system.speakers
    enroll.py "${enrollment_options[@]}" --models "$exp/$mixture/folds/$fold/models" \
      "$model" "$exp/$mixture/data" "$speakers"
    output_directory=${custom:-$exp/$mixture}
    trials=$output_directory/folds/$fold/trials
    if [[ -f $trials ]]; then  # Custom trials may name no model of this fold.
      "${score_command[@]}" "${audio[@]}" "$model" "$speakers" "$data/test" "$trials" \
        "$output_directory/$fold/$name"
    fi
  done
done
