#!/usr/bin/env bash
# A minute's run that needs no data.
PATH=$PATH:$(dirname "$0")/../.venv/bin

about="Trains, decodes and scores a small Transformer with tgt-DA, offline, on a synthetic corpus.

Usage: tgtda recipe demo [options]"

text=(--invented-text -s en -t xx --train DATA/train --valid DATA/valid --test DATA/test --bpe-merges 150)
training=(
    --system tgt-da --max-update 400 --max-tokens 1024 --dropout 0.1
    --for tiny '--encoder-layers 2 --decoder-layers 2'
    --for lstm '--encoder-embed-dim 96 --lr 0.01'
    --for rnnsearch '--embed-dim 64 --hidden-size 96 --maxout-size 64 --lr 0.01'
)

exec tgtda run --about "$about" --name synthetic-demo "${text[@]}" "${training[@]}" -- "$@"
