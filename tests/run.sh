#!/usr/bin/env bash
# Lint, types and tests; installs what they need. Arguments go to pytest.
set -euo pipefail
cd "$(dirname -- "$0")/.."
. ./path.sh
svkit_install requirements-dev.lock
ruff check --quiet .
ruff format --check --quiet .
lint-imports --no-cache >/dev/null || lint-imports --no-cache
mypy
# The recipes have modules of the same names, so each is checked separately.
for directory in egs/cids/local egs/mandarin_sichuan/local; do
  MYPYPATH=$directory mypy "$directory"
done
OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1 pytest -n auto --maxprocesses 4 --dist loadfile -q -rs "$@"
