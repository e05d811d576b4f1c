#!/usr/bin/env bash
# Binarizes a run directory's prepared text.
# Usage: preprocess.sh RUN [more flags]
set -e
cd -- "${1:?give a run directory}"
flags=()
while IFS= read -r flag; do flags+=("$flag"); done <preprocess.flags

exec fairseq-preprocess "${flags[@]}" --user-dir fairseq_tgtda --task translation_tgtda --destdir bin "${@:2}"
