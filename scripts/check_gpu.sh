#!/usr/bin/env bash
# On a machine with a GPU: the tests that use it, then the plugin's training speed against stock fairseq's.
# Usage: scripts/check_gpu.sh --multi30k DIRECTORY --wmt PREFIX [--csv docs/speed.csv]
set -euo pipefail
root=$(dirname "$0")/..
PATH=$root/.venv/bin:$PATH

python -c 'import sys, torch; sys.exit(0 if torch.cuda.is_available() else "error: torch finds no GPU")'
python -m pytest -q -n 8 "$root"/tests/integration/test_{packed_step,cuda_training}.py
python "$root/benchmarks/train.py" --device cuda "$@"
