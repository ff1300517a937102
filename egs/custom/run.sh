#!/usr/bin/env bash
# Evaluates a system on your own recordings. The input directories are never written to.
#
#   run.sh --background DIR --enroll DIR --test DIR --trials FILE
#   run.sh --data DIR            One labeled corpus, which is split by speaker.
#
#   --system NAME     default, accurate, neural, gmm-ubm, ivector, csv, dtsv, cohort, tnorm or
#                     vectors. neural, a pretrained network, needs no --background. Nor does
#                     vectors, which then scores your embeddings by cosine similarity.
#   --extractor NAME  neural's network: campplus (downloaded once), an ONNX file, or
#                     hf:OWNER/REPOSITORY[@REVISION]/FILE.
#   --device NAME     Where that network runs: cpu or cuda.
#   --columns LIST    The column order of an ambiguous trial list, such as label,model,test.
#   --adapt DIR       Adapt to this data from the test domain. It needs no utt2spk.
#   --cohort DIR      Normalize the scores by AS-norm against these speakers or utterances.
#   --dev-enroll DIR --dev-test DIR --dev-trials FILE
#                     Calibrate the scores on these trials of other speakers.
#   --fuse LIST       Fuse with the runs in these comma-separated --work directories, which had
#                     the same --trials and --dev-trials.
#   --p-target LIST   The comma-separated target priors of the DCF. Default: 0.01.
#
# Results: exp/report.html, exp/results.json, exp/scores, and exp/system for `svkit verify`
# (not with vectors, --adapt or --cohort).
set -euo pipefail
recipe=$(dirname -- "$0")
. "$recipe/path.sh"
background='' enroll='' test='' trials='' data='' system='' columns='' extractor='' device=''
adapt='' cohort='' dev_enroll='' dev_test='' dev_trials='' fuse='' p_target=''
options="background enroll test trials data system columns extractor device" last_stage=5
options+=" adapt cohort dev_enroll dev_test dev_trials fuse p_target"
. stages.sh "$@"

corpus=$data data=$work/data exp=$work/exp
# This is empty if no data option was given.
data_options=$corpus$background$enroll$test$trials$adapt$cohort$dev_enroll$dev_test$dev_trials
use_settings "$exp"
[[ ! $device ]] || export SVKIT_DEVICE=$device

# Data options also apply with a later --stage; preparation is quick if nothing has changed.
if stage 0 "Check the data and the trials" || [[ $data_options || ! -f $data/roles ]]; then
  "$recipe/local/prepare_data.sh" "${settings[@]}" "${audio[@]}" --output-dir="$data" \
    --data="$corpus" --background="$background" --enroll="$enroll" --test="$test" \
    --trials="$trials" --columns="$columns" --system="$system" --adapt="$adapt" \
    --cohort="$cohort" --dev-enroll="$dev_enroll" --dev-test="$dev_test" --dev-trials="$dev_trials"
fi
. "$recipe/local/read_plan.sh"
. "$recipe/local/check_options.sh"

if [[ $input_kind == mfcc ]] && stage 1 "Compute features"; then
  make_mfcc.py "${settings[@]}" "${audio[@]}" "${inputs[@]}"
fi

# The later stages refuse a model that was made with other values of these variables.
training_data="${parts##*/} $(<"$data/roles")" network=$extractor
((10#$stage > 2)) || network=${extractor:-default}
record_options "$exp/model.options" planned_system input_kind training_data network
common=("${settings[@]}" "${audio[@]}" --data="$data" --exp="$exp")

if [[ $model ]] && stage 2 "Train or initialize $planned_system"; then
  "$recipe/local/train_model.sh" "${common[@]}" --extractor="$extractor"
fi
if [[ $speakers ]] && stage 3 "Enroll the models"; then
  "$recipe/local/enroll_models.sh" "${common[@]}"
fi
if stage 4 "Score the trials"; then
  "$recipe/local/score_trials.sh" "${common[@]}" --fuse="$fuse"
fi
if stage 5 "Report"; then
  "$recipe/local/report.sh" "${common[@]}" --p-target="$p_target"
fi
