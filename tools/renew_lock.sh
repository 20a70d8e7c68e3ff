#!/usr/bin/env bash
# Writes requirements.lock: one version of each package, for every extra, Python and system.
# It keeps the versions that still fit pyproject.toml. With --upgrade, it takes the newest. Then run .ci/run.
set -euo pipefail
cd "$(dirname "$0")/.."

uv pip compile pyproject.toml --all-extras --universal --python-version 3.11 --no-annotate --quiet \
  --custom-compile-command tools/renew_lock.sh --output-file requirements.lock "$@"
