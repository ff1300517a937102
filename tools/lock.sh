#!/usr/bin/env bash
# Pins every package at its latest release. Needs uv.
set -euo pipefail
cd "$(dirname "$0")/.."

compile_requirements() {
  uv pip compile --quiet --universal --upgrade --no-header --no-annotate pyproject.toml "$@"
}

compile_requirements >requirements.lock
compile_requirements --extra cluster >requirements-cluster.lock
compile_requirements --extra cluster --group dev >requirements-dev.lock
