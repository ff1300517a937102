#!/usr/bin/env bash
# For each experiment, chooses the GMM sizes and trains the pooled model.
#
#   --data DIR, --exp DIR   The corpus's directories under data/ and exp/.
#   --experiments LIST      "I II", or one of them.
set -euo pipefail
data='' exp='' experiments=''
options="data exp experiments"
. recipe.sh "$@"
require_options config data exp experiments

for experiment in $experiments; do
  speakers=$data/$experiment/models sizes=$exp/$experiment/sizes.yaml
  choose_sizes.py "${settings[@]}" "${jobs[@]}" --speakers "$speakers" "$data/enroll" "$sizes"
  train.py "${settings[@]}" --config "$sizes" "${jobs[@]}" --speakers "$speakers" --system dtsv \
    "$data/enroll" "$exp/$experiment/model"
done
