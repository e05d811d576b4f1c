#!/usr/bin/env bash
# Installs the built wheel with plain pip outside the checkout, which brings fairseq-fixed, and runs the demo there.
set -euo pipefail
root=$(cd "$(dirname "$0")/.." && pwd)
work_directory=$(mktemp -d)
trap 'rm -rf "$work_directory"' EXIT
cd "$work_directory"
unset PYTHONPATH CUDA_HOME # fairseq-fixed cannot build its CUDA extensions

"$root/.venv/bin/pip" wheel --quiet --no-deps --wheel-dir . "$root"
"$root/.venv/bin/python" -m venv environment
environment/bin/pip install --quiet ./*.whl
environment/bin/pip show --quiet fairseq-fixed
environment/bin/tgtda recipe demo --out demo
environment/bin/tgtda translate demo --input demo/data/raw/test.en | diff - demo/test.hyp
environment/bin/python -c 'import json, sys; sys.exit(json.load(open("demo/scores.json"))["bleu"] < 90)'
