# Source this file: it activates svkit's environment and puts steps/ and utils/ on PATH.
# The first use builds the environment in .venv from requirements.lock.

SVKIT_ROOT=$(CDPATH='' cd -P -- "$(dirname -- "${BASH_SOURCE[0]:-$0}")" && pwd -P)

# svkit_install LOCK_FILE: installs a lock file into .venv, unless its stamp shows it installed.
# The stamp covers the checkout's path, the preferred Python version and the lock file.
svkit_install() {
  local venv=$SVKIT_ROOT/.venv preferred_version expected_stamp python
  preferred_version=$(<"$SVKIT_ROOT/.python-version")
  expected_stamp="$SVKIT_ROOT $preferred_version $(<"$SVKIT_ROOT/$1")"
  if [[ -x $venv/bin/python && -f $venv/$1 && $(<"$venv/$1") == "$expected_stamp" ]]; then
    return 0
  fi
  for python in "python$preferred_version" python3 python3.15 python; do
    if "$python" -c 'import sys; sys.exit(sys.version_info < (3, 14))' 2>/dev/null; then
      "$python" "$SVKIT_ROOT/tools/install.py" "$1" "$expected_stamp" >&2
      return
    fi
  done
  echo "error: svkit needs Python 3.14 or later on PATH" >&2
  return 1
}

svkit_install requirements.lock || return
export SVKIT_ROOT VIRTUAL_ENV=$SVKIT_ROOT/.venv
case :$PATH in
  ":$VIRTUAL_ENV/bin:"*) ;;
  *) export PATH=$VIRTUAL_ENV/bin:$SVKIT_ROOT/steps:$SVKIT_ROOT/utils:$PATH ;;
esac
