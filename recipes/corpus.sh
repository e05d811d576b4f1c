#!/usr/bin/env bash
# Any corpus, with the low-resource preset.
PATH=$PATH:$(dirname "$0")/../.venv/bin

about="From your own raw files to a trained and scored model.

Usage: tgtda recipe corpus -s LANG -t LANG --train PREFIX|TABLE [--valid …] [--test …] [options]

PREFIX stands for PREFIX.LANG files; TABLE is a TSV, CSV, Excel, TMX or JSON file.
A missing dev or test set is held out.

  --from MODEL        start from an earlier run directory, a fairseq export, or a pretrained model such as
                      facebook/nllb-200-distilled-600M
  --word-list TABLE   words that are trained on and never held out
  --pair LANG LANG    in place of -s and -t, for several pairs in one model; each is followed by its own files
  --both-directions   train each pair the other way round as well"

exec tgtda run --about "$about" --name corpus --system recommended --model tiny -- "$@"
