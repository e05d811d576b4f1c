#!/usr/bin/env bash
# The English-German experiment of Liu, Li and Gong (2021). docs/paper.md says which settings are inferred.
PATH=$PATH:$(dirname "$0")/../.venv/bin

about="WMT14 English-German with the paper's settings. At full size it needs GPUs, and a download of about 1.7 GB.

Usage: tgtda recipe wmt14_en_de [--data DIR] [--system NAME] [--model NAME] [options]

  --data DIR      WMT's five archives, or what they unpack to; without it they are downloaded
  --mirror URL    where to download wmt13/ and wmt14/ from"

files=(
    --downloads wmt14 --mirror https://www.statmt.org
    --unpack wmt13/training-parallel-europarl-v7.tgz training/europarl-v7.de-en.{en,de}
    --unpack wmt13/training-parallel-commoncrawl.tgz commoncrawl.de-en.{en,de}
    --unpack wmt14/training-parallel-nc-v9.tgz training/news-commentary-v9.de-en.{en,de}
    --unpack wmt14/dev.tgz dev/newstest2013.{en,de}
    --unpack wmt14/test-full.tgz test-full/newstest2014-deen-{src.en,ref.de}.sgm
)
text=(
    -s en -t de --tokenizer moses --bpe-merges 30000 --max-length 90 --for 'rnnsearch,lstm' '--max-length 50'
    --train DATA/training/europarl-v7.de-en DATA/commoncrawl.de-en DATA/training/news-commentary-v9.de-en
    --valid DATA/dev/newstest2013 --test DATA/test-full/newstest2014-deen-{src.en,ref.de}.sgm
)
noam_rate=2 warmup_updates=8000 updates=200000 batches_per_update=8
training=(--system tgt-da --model base --paper "$noam_rate" "$warmup_updates" "$updates" "$batches_per_update")
scoring=(
    --score multi-bleu moses
    --published base baseline 27.05
    --published base tgt-da 27.74
    --published base tgt-sa 26.96
    --published base src-da 27.22
    --published base tgt-gn 27.07
    --published rnnsearch baseline 21.31
    --published rnnsearch tgt-da 21.82
)

exec tgtda run --about "$about" --name wmt14-en-de "${files[@]}" "${text[@]}" "${training[@]}" "${scoring[@]}" -- "$@"
