#!/usr/bin/env bash
# Runs one benchmark: run.sh NAME [--help] ...
# NAME is protocols, accuracy, mismatch, parts, speech, thresholds, speed, em, scaling, scoring,
# adaptation, asnorm, neural, neural_decisions, neural_parameters, neural_speed, coverage, tables
# or verifier.
set -euo pipefail
benchmark_directory=$(dirname -- "$0")
. "$benchmark_directory/../path.sh"
if [[ ! -f $benchmark_directory/${1:-}.py ]]; then
  sed -n '2,5s/^# //p' "$0" >&2
  exit 2
fi
unset OPENBLAS_CORETYPE OPENBLAS_L2_SIZE  # OpenBLAS chooses its own kernel, for Kaldi too.
python -m compileall -q "$SVKIT_ROOT/svkit"
exec python -P -m "benchmarks.$1" "${@:2}"
