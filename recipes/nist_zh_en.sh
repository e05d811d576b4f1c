#!/usr/bin/env bash
# The Chinese-English experiment of Liu, Li and Gong (2021). docs/paper.md says which settings are inferred.
PATH=$PATH:$(dirname "$0")/../.venv/bin

about="NIST Chinese-English with the paper's settings, from your licensed LDC files.

Usage: tgtda recipe nist_zh_en --data DIR [--system NAME] [--model NAME] [options]

DIR holds train.zh and train.en, and for each SET of nist02 nist03 nist04 nist05 nist06 nist08 either
  plain text:  SET.zh, and SET.en0 to SET.en3
  NIST SGML:   SET.zh.sgm, and SET.en.sgm with all four references (or SET.en0.sgm to SET.en3.sgm)
For files in GB2312, add --encoding gb18030."

text=(
    -s zh -t en --tokenizer moses --bpe-merges 30000 20000 --max-length 90 --for 'rnnsearch,lstm' '--max-length 50'
    --train DATA/train --valid DATA/nist06 --test DATA/nist0{2,3,4,5,8}
)
noam_rate=0.5 warmup_updates=16000 updates=250000 batches_per_update=1
training=(--system tgt-da --model base --paper "$noam_rate" "$warmup_updates" "$updates" "$batches_per_update")
scoring=(
    --score multi-bleu moses lowercase
    --published base baseline 44.57
    --published base tgt-da 45.23
    --published base tgt-sa 44.82
    --published base src-da 44.46
    --published base tgt-gn 44.59
    --published rnnsearch baseline 36.87
    --published rnnsearch tgt-da 37.28
)

exec tgtda run --about "$about" --name nist-zh-en "${text[@]}" "${training[@]}" "${scoring[@]}" -- "$@"
