# Source this file after stage 0, with $data and $exp set. It sets:
#
#   $input_kind, $planned_system    What import_data.py decided.
#   $parts, $checked                The parent of enroll/ and test/; the output of check_trials.py.
#   $background, $adapt, $cohort, $dev_enroll, $dev_test
#                                   The working copy of each optional directory, or an empty string.
#   "${inputs[@]}"                  All the data directories.
#   $model                          Empty for the cosine similarity of embeddings.
#   $speakers, $dev_speakers        The speaker stores; empty if embeddings are scored directly.

read -r input_kind planned_system <"$data/copies/plan"
parts=$data/$(<"$data/parts") checked=$data/checked

background='' adapt='' cohort='' dev_enroll='' dev_test='' inputs=("$parts"/{enroll,test})
while read -r role copy; do
  printf -v "$role" %s "$data/$copy"
  inputs+=("$data/$copy")
done <"$data/roles"

model=$exp/model speakers=$exp/speakers dev_speakers=$exp/dev_speakers
if [[ $planned_system == vectors ]]; then
  speakers='' dev_speakers=''
  [[ $background$adapt$cohort ]] || model=''
fi
