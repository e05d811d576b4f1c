#!/usr/bin/env bash
# The corpus recipe twice, with back-translation in between. --help lists the options.
PATH=$PATH:$(dirname "$0")/../.venv/bin

exec tgtda backtranslation "$@"
