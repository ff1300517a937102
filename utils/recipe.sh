# Option parsing and shared functions for run.sh (through stages.sh) and the scripts in local/.
# Source it with the script's arguments:  . recipe.sh "$@"
#
# The option --some-name sets the variable some_name, which must be listed in $options or be one
# of the step options below. Both `--name value` and `--name=value` work, and a variable whose
# default is true or false is a flag. --help prints the comment at the top of the script, and then
# the lines that start with "#> " here and in the file $_extra_help_path.
# Everything here must run on bash 3.2. docs/recipe-reference.md describes each name.
#
#>   --config FILE               YAML settings that override those in conf/.
#>   --nj N                      The maximum number of parallel jobs. Default: one per core.
#>   --audio-root DIR            The base directory of relative paths in wav.scp.
#>   --channel N                 The channel to read, from 0, if a file's channels differ.
#>   --skip-bad                  Exclude unusable recordings and their trials, and count them.
#>   --allow-commands            Run any command in wav.scp.

# fail MESSAGE: prints an error and exits with status 2.
fail() {
  echo "error: $*" >&2
  exit 2
}

# require_options NAME...: fails unless each of these variables has a value.
require_options() {
  local _name
  for _name in "$@"; do
    [[ ${!_name} ]] || fail "--${_name//_/-} is required; see $0 --help"
  done
}

# get_state DIR KEY: prints KEY's value in DIR/state, or nothing if the file has no such key.
get_state() {
  [[ -f $1/state ]] || fail "$1 is not prepared; run from --stage 0"
  sed -n "s/^$2 //p" "$1/state"
}

# get_trial_columns DIR: prints the --columns value of DIR/trials, which check_trials.py wrote.
get_trial_columns() {
  local label
  read -r _ _ label <"$1/trials" || fail "$1/trials is empty: no trial is left to count"
  echo "model,test${label:+,label}"
}

# report CHECKED_DIR OUTPUT_DIR ARGUMENT...: runs evaluate.py if the checked trials have labels.
report() {
  local checked_directory=$1 output_directory=$2 column_spec
  shift 2
  column_spec=$(get_trial_columns "$checked_directory") || exit
  if [[ $column_spec == *,label ]]; then
    evaluate.py --report "$output_directory" --columns "$column_spec" \
      --about "$checked_directory/about" --utt2spk "$checked_directory/utt2spk" \
      "$checked_directory/trials" "$@"
  else
    # Remove the report of a previous list, which would be mistaken for this one's.
    if [[ -f $output_directory/log/results.json.json ]]; then  # evaluate.py wrote it.
      rm -f "$output_directory"/report.{html,txt} "$output_directory"/results.{json,csv}
    fi
    echo "The trials have no labels, so there are no error rates. Scores: $output_directory/scores"
  fi
}

_print_help() {
  sed -n '2,/^[^#]/s/^# \{0,1\}//p' "$0"
  printf '\nCommon options:\n'
  sed -n 's/^#> //p' ${_extra_help_path:+"$_extra_help_path"} "${BASH_SOURCE[0]}"
}

_is_boolean() {
  [[ $1 == true || $1 == false ]]
}

# _fail_unknown_option OPTION VARIABLE_NAME
_fail_unknown_option() {
  local closest_name
  closest_name=$(python -c 'import sys
from svkit.errors import find_closest_match
print(find_closest_match(sys.argv[1], sys.argv[2].split()))' "$2" "$_option_names")
  fail "unknown option $1; the closest match is --${closest_name//_/-}"
}

# The local names start with an underscore so that they cannot shadow an option's variable.
_parse_options() {
  local _option _name _value
  while (($#)); do
    if [[ $1 == -h || $1 == --help ]]; then
      _print_help
      exit 0
    fi
    [[ $1 == --?* ]] || fail "unexpected argument \"$1\"; see $0 --help"
    _option=${1%%=*}
    _name=${_option#--}
    _name=${_name//-/_}
    if [[ $_name == *[!a-z_]* || " $_option_names " != *" $_name "* ]]; then
      _fail_unknown_option "$_option" "$_name"
    fi

    if [[ $1 == *=* ]]; then
      _value=${1#*=}
    elif _is_boolean "${!_name}" && ! _is_boolean "${2:-}"; then
      _value=true
    else
      [[ $# -gt 1 && $2 != --* ]] || fail "$_option needs a value"
      _value=$2
      shift
    fi
    if _is_boolean "${!_name}" && ! _is_boolean "$_value"; then
      fail "$_option takes true or false, got \"$_value\""
    fi

    printf -v "$_name" %s "$_value"
    if [[ $_name == config ]]; then
      settings+=(--config "$_value")
    fi
    shift
  done
}

config='' nj='' audio_root='' channel='' skip_bad=false allow_commands=false
settings=()
_option_names="config nj audio_root channel skip_bad allow_commands ${_extra_options:-} ${options:-}"
_parse_options ${1+"$@"}
[[ ! $nj || ($nj == [1-9]* && $nj != *[!0-9]*) ]] || fail "--nj takes an integer from 1 up, got \"$nj\""

# These arrays are never empty: before bash 4.4, expanding an empty array fails under `set -u`.
jobs=(--nj "${nj:-$(getconf _NPROCESSORS_ONLN)}")
audio=("--skip-bad=$skip_bad" "--allow-commands=$allow_commands" ${nj:+--nj "$nj"})
audio+=(${audio_root:+--audio-root "$audio_root"} ${channel:+--channel "$channel"})
