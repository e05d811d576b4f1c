#!/usr/bin/env bash
# Several systems and seeds of another recipe, compared. --help lists the options.
PATH=$PATH:$(dirname "$0")/../.venv/bin

exec tgtda study "$@"
