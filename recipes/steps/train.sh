#!/usr/bin/env bash
# Starts or resumes training with a run directory's flags.
# Usage: train.sh RUN [more flags]
set -e
cd -- "${1:?give a run directory}"
flags=()
while IFS= read -r flag; do flags+=("$flag"); done <train.flags

export TGTDA_EVENTS=train.events.jsonl # where the plugin reports progress
exec fairseq-train bin "${flags[@]}" --user-dir fairseq_tgtda --save-dir checkpoints --log-format json "${@:2}"
