# The stages of a recipe. Source it from run.sh, with that script's arguments:  . stages.sh "$@"
#
# It provides everything in recipe.sh, the options below, and the functions that select stages,
# settings and a corpus. Everything here must run on bash 3.2. docs/recipe-reference.md describes
# each name.
#
#>   --stage N, --stop-stage N   The first and the last stage to run. Finished work is skipped.
#>   --work DIR                  The parent of data/ and exp/. Default: the recipe's directory.
#>   --cluster KIND|ADDRESS      Run jobs on slurm, sge, pbs or local dask workers, or a scheduler.
#>   --cluster-config FILE       YAML options for the batch system, such as queue and walltime.

# stage N TITLE: succeeds, and prints the title, if stage N is to run.
stage() {
  (($1 >= 10#$stage && $1 <= 10#$stop_stage)) && echo "== Stage $1: $2" >&2
}

# reaches_stage N: succeeds if stage N or a later one is to run.
reaches_stage() {
  (($1 <= 10#$stop_stage))
}

# use_settings DIR: sets "${settings[@]}" to the recipe's settings followed by the user's.
# The user's are copied to DIR, so that a later --stage with other settings detects stale outputs.
use_settings() {
  local config_text='' copy_path=$1/settings.used
  if [[ $config ]]; then
    config_text=$(<"$config")
  fi
  _lock_directory "$1"
  [[ $config -ef $copy_path ]] || printf '%s\n' "$config_text" >"$copy_path"
  settings=(--config "$(dirname -- "$0")/conf/settings.yaml" --config "$copy_path")
  export SVKIT_SHARED_SETTINGS=1  # A step leaves the other steps' keys to check_used_settings.
  record_options "$1/options.used" channel audio_root _source_dir
}

# record_options FILE NAME...: makes the steps that get "${settings[@]}" from here on depend on
# these variables. After stage 0, an empty variable keeps its recorded value.
record_options() {
  local _path=$1 _name _value _text=''
  shift
  for _name in "$@"; do
    _value=${!_name:-}
    if [[ ! $_value && -f $_path ]] && ((10#$stage > 0)); then
      _value=$(sed -n "s/^# $_name: //p" "$_path")
    fi
    _text+="# $_name: ${_value//[[:cntrl:]]/ }"$'\n'  # To a step, the file is YAML without keys.
  done
  printf %s "$_text" >"$_path"
  settings+=(--config "$_path")
}

# check_used_settings NAME...: names the keys of --config that are none of these sections or keys.
# system=NAME stands for all that the system is trained with.
check_used_settings() {
  [[ ! $config ]] || check_settings.py --used "$*" "$(dirname -- "$0")/conf/settings.yaml" "$config"
}

# Holds DIR/.lock until this run and its steps have exited. macOS has no flock command.
_lock_directory() {
  mkdir -p "$1"
  [[ ! $_is_locked ]] || return 0
  exec 9>>"$1/.lock"
  python -I -S -c 'import fcntl, sys
try:
    fcntl.flock(9, fcntl.LOCK_EX | fcntl.LOCK_NB)
except OSError as error:
    sys.exit(1 if isinstance(error, BlockingIOError) else f"cannot lock: {error}")' ||
    fail "another run is using $1; wait for it, or choose another --work"
  _is_locked=true
}

# use_corpus NAME...: validates $corpus, sets $data, $exp and $corpus_dir, and calls use_settings.
# The first NAME is the default, and a final '*' allows any other name.
use_corpus() {
  local name_pattern='^[[:alnum:]][[:alnum:]_.-]*$'
  [[ $corpus || ! $corpus_dir ]] || fail "--corpus-dir needs --corpus, one of: $*"
  corpus=${corpus:-$1}
  if [[ ! $corpus =~ $name_pattern || $corpus == log || $corpus == synthetic_audio ]]; then
    fail "\"$corpus\" is not a valid corpus name; use letters and digits"
  fi
  if [[ " $* " != *" $corpus "* && " $*" != *' *' ]]; then
    fail "unknown corpus \"$corpus\"; choose one of: $*"
  fi
  data=$work/data/$corpus exp=$work/exp/$corpus
  _lock_directory "$exp"
  _resolve_corpus_dir
  [[ $corpus == synthetic ]] || _source_dir=$corpus_dir
  # Custom trials are scored with the existing models, and so with the settings that made them.
  if [[ ${trials:-} && ! $config && -f $exp/settings.used ]]; then
    config=$exp/settings.used
  fi
  use_settings "$exp"
}

# use_saved_runs DIR: sets $run_name from --config, and checks that DIR/runs has the run $compare.
use_saved_runs() {
  run_name=${config##*/}
  run_name=${run_name%.*}
  run_name=${run_name:-default}
  [[ $compare ]] || return 0
  [[ ! ${trials:-} ]] || fail "--compare is for the paper's trials; omit --trials"
  [[ -d $1/runs ]] || fail "--compare needs an earlier run, and $1 has none"
  [[ -d $1/runs/$compare ]] || fail "no saved run \"$compare\"; choose one of: $(ls -m "$1/runs")"
  _baseline_run=$(CDPATH='' cd -P -- "$1/runs/$compare" && pwd)  # runs/latest is about to change.
}

# compare_with_saved_run DIR: if $compare is set, compares the latest run in DIR with that run.
compare_with_saved_run() {
  [[ ! $compare ]] || compare_runs.py "$_baseline_run" "$1/runs/latest" "$1/comparison"
}

# Saves --corpus-dir for later runs, or restores the saved value if the option is absent.
_resolve_corpus_dir() {
  if [[ ${download:-} == true ]]; then
    [[ ! $corpus_dir ]] || fail "give --download or --corpus-dir, not both"
    corpus_dir=${data}_audio
    download_corpus.py "$(dirname -- "$0")/conf/downloads.yaml" "$corpus" "$corpus_dir" || exit
  fi
  if [[ $corpus == synthetic ]]; then
    [[ ! $corpus_dir ]] || fail "the synthetic corpus takes no --corpus-dir"
    corpus_dir=$work/data/synthetic_audio
  elif [[ $corpus_dir ]]; then
    [[ -d $corpus_dir ]] || fail "--corpus-dir $corpus_dir is not a directory"
    corpus_dir=$(CDPATH='' cd -- "$corpus_dir" && pwd)
    mkdir -p "$data"
    printf '%s\n' "$corpus_dir" >"$data/corpus_dir"
  else
    if [[ ! -f $data/corpus_dir ]]; then
      fail "--corpus $corpus needs --corpus-dir${download:+ or --download} the first time"
    fi
    corpus_dir=$(<"$data/corpus_dir")
  fi
}

stage=0 stop_stage=1000 work=${work:-$(dirname -- "$0")} cluster='' cluster_config=''
_extra_options="stage stop_stage work cluster cluster_config" _extra_help_path=${BASH_SOURCE[0]}
. "$(dirname -- "${BASH_SOURCE[0]}")/recipe.sh"

if [[ ! $stage || ! $stop_stage || $stage$stop_stage == *[!0-9]* ]]; then
  fail "--stage and --stop-stage take a number"
fi
((10#$stage <= 10#$stop_stage)) || fail "--stage $stage comes after --stop-stage $stop_stage"
((10#$stage <= ${last_stage:-1000})) || fail "there is no stage $stage; the last is $last_stage"
[[ $cluster || ! $cluster_config ]] || fail "--cluster-config needs --cluster"
[[ $work ]] || fail "--work needs a value"
if [[ $config ]]; then
  svkit util check_settings "$config" || exit
fi

# Restart the recipe as a child of with_cluster, which sets SVKIT_CLUSTER.
if [[ $cluster && ! ${SVKIT_CLUSTER:-} ]]; then
  if [[ $(type -t svkit_install) == function ]]; then  # A checkout installs dask on first use.
    svkit_install requirements-cluster.lock || exit
  fi
  exec svkit util with_cluster ${nj:+--nj "$nj"} ${cluster_config:+--config "$cluster_config"} \
    "$cluster" -- bash "$0" "$@"
fi

# Corpora do not share files, so use_corpus locks only its own directory.
_is_locked=''
[[ " ${options:-} " == *" corpus "* ]] || _lock_directory "$work/exp"
