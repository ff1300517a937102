# run.sh sources this file after read_plan.sh. It refuses options that contradict the prepared
# data, and names the settings that have no effect.

if [[ ! $data_options ]]; then
  [[ $system || ! $config ]] || system=$(check_settings.py --get system "$config")
  [[ ${system:-$planned_system} == "$planned_system" ]] || fail "another system needs the data options again"
  [[ ! $columns ]] || fail "--columns needs the data options again"
fi
[[ $dev_test || ! $fuse ]] || fail "--fuse needs --dev-enroll, --dev-test and --dev-trials"

used_settings="system=$planned_system"
[[ $input_kind != mfcc ]] || used_settings+=" features"
[[ $parts != */split ]] || used_settings+=" protocol.enroll_seconds"
[[ ! $adapt$cohort ]] || used_settings+=" adaptation"
check_used_settings "$used_settings"
