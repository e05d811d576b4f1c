#!/usr/bin/env bash
# Decodes with a run directory's model and settings. DATA is a directory inside RUN; the default is bin.
# Usage: generate.sh RUN [DATA [more flags]]
set -e
cd -- "${1:?give a run directory}"
flags=()
while IFS= read -r flag; do flags+=("$flag"); done <generate.flags

exec fairseq-generate "${2:-bin}" "${flags[@]}" --user-dir fairseq_tgtda --path model.pt "${@:3}"
