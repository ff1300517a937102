#!/usr/bin/env bash
# Copies and checks the data directories, splits a single corpus, and audits the trials.
#
#   --output-dir DIR    Receives copies/, checked/, parts, split/ with --data, dev_checked/ with
#                       --dev-trials, and roles: the name and path of each optional directory.
#
# The other options are those of run.sh.
set -euo pipefail
output_dir='' data='' background='' enroll='' test='' trials='' columns='' system=''
adapt='' cohort='' dev_enroll='' dev_test='' dev_trials=''
options="output_dir data background enroll test trials columns system"
options+=" adapt cohort dev_enroll dev_test dev_trials"
. recipe.sh "$@"
require_options config output_dir
[[ ! $dev_enroll$dev_test$dev_trials ]] || require_options dev_enroll dev_test dev_trials
copies=$output_dir/copies

# import_directories NAME=DIR...: imports these and the optional directories.
import_directories() {
  import_data.py "${settings[@]}" "${audio[@]}" ${system:+--system "$system"} \
    --unlabeled adapt --unlabeled cohort "$copies" "$@" \
    ${adapt:+"adapt=$adapt"} ${cohort:+"cohort=$cohort"} \
    ${dev_enroll:+"dev_enroll=$dev_enroll"} ${dev_test:+"dev_test=$dev_test"}
}

description=''
if [[ $data ]]; then
  if [[ $background$enroll$test$trials ]]; then
    fail "--data makes its own split and trials; give it alone"
  fi
  import_directories "corpus=$data"
  split_data.py "${settings[@]}" "${audio[@]}" "$copies/corpus" "$output_dir/split"
  parts_name=split trials=$output_dir/split/trials description=$output_dir/split/about
else
  if [[ ! $enroll || ! $test || ! $trials ]]; then
    fail "give --background, --enroll, --test and --trials, or --data; see run.sh --help"
  fi
  import_directories ${background:+"background=$background"} "enroll=$enroll" "test=$test"
  read -r _ planned_system <"$copies/plan"
  if [[ ! $background && $planned_system != neural && $planned_system != vectors ]]; then
    fail "$planned_system needs --background; --system neural and vectors work without one"
  fi
  parts_name=copies
fi

parts=$output_dir/$parts_name
roles='' check=(check_trials.py "${audio[@]}" ${columns:+--columns "$columns"})
if [[ $data || $background ]]; then
  roles="background $parts_name/background"$'\n' check+=(--background "$parts/background")
fi
for role in adapt cohort dev_enroll dev_test; do
  [[ ! ${!role} ]] || roles+="$role copies/$role"$'\n'
done
check+=(${adapt:+--auxiliary "$copies/adapt"} ${cohort:+--auxiliary "$copies/cohort"})
if [[ $dev_trials ]]; then
  "${check[@]}" "$copies"/dev_{enroll,test} "$dev_trials" "$output_dir/dev_checked"
  check+=(--auxiliary "$copies/dev_enroll" --auxiliary "$copies/dev_test")
fi
"${check[@]}" ${description:+--about "$description"} \
  "$parts/enroll" "$parts/test" "$trials" "$output_dir/checked"
printf %s "$roles" >"$output_dir/roles"
echo "$parts_name" >"$output_dir/parts"
