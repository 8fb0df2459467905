#!/usr/bin/env bash
# Installs the peers into benchmarks/.peers, apart from the product's own environment.
set -euo pipefail
here=$(cd "$(dirname "$0")" && pwd)
target=$here/../.peers

[ -x "$target/python/bin/pip" ] || "${PYTHON:-python3}" -m venv "$target/python"
"$target/python/bin/pip" install --quiet --requirement "$here/requirements.txt"

if [ -x "$target/r/bin/Rscript" ]; then
  exit 0
elif command -v micromamba > /dev/null; then
  micromamba create --yes --quiet --prefix "$target/r" --channel conda-forge r-bnlearn=5.1
else
  echo "micromamba is not installed, so R bnlearn is left out."
fi
