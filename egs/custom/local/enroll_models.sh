#!/usr/bin/env bash
# Enrolls the models of the trials and of any development trials, and writes exp/system.
#
#   --data DIR, --exp DIR   The recipe's data/ and exp/.
set -euo pipefail
data='' exp=''
options="data exp"
. recipe.sh "$@"
require_options data exp
. "$(dirname -- "$0")/read_plan.sh"

enroll.py "${audio[@]}" --models "$checked/models" "$model" "$parts/enroll" "$speakers"
make_verifier.py "$model" "$speakers" "$exp/system"
if [[ $dev_enroll ]]; then
  enroll.py "${audio[@]}" --models "$data/dev_checked/models" "$model" "$dev_enroll" "$dev_speakers"
fi
