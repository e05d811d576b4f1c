#!/usr/bin/env bash
# Multi30k (Elliott et al. 2016), with the low-resource preset.
PATH=$PATH:$(dirname "$0")/../.venv/bin

about="Multi30k English-German, scored as published: tokenised, lowercased BLEU on test2016.

Usage: tgtda recipe multi30k [--data DIR] [--limit 10000] [options]

  --data DIR      a copy of upstream's data/task1, or of its tok directory; without it the files are downloaded
  --mirror URL    where to download data/task1 from"

files=(
    --downloads multi30k
    --mirror https://raw.githubusercontent.com/multi30k/dataset/a3d2e0d26b56f3846f66a952536ffed4e401d05a/data/task1
    --fetch tok/train.lc.norm.tok.de cb5a23529b65ec2061f1dc446192a9c37382b63cc75f81a0be59d34894b3a505
    --fetch tok/train.lc.norm.tok.en 08925f8e0572bcd5a006702fc5fe20e2d77c6917d4eebd576fc20de6693c2119
    --fetch tok/val.lc.norm.tok.de 97232bd273eceb7207f689527386a97e4be2616b18ada47576bdaf96c8ae1f00
    --fetch tok/val.lc.norm.tok.en 46573ce391ae227f1c72f873392436a20ef18e0a6d518098cfbd70b77c8572ec
    --fetch tok/test_2016_flickr.lc.norm.tok.de c6a33d39d48f9f510de147651316cd9d918e09ad0219df734a2f16b6baccacc4
    --fetch tok/test_2016_flickr.lc.norm.tok.en 5b7f32627cf99eced828311b955dae9800bb52bc8b91cf8b6526829e605b29d2
)
text=(
    -s en -t de --tokenizer none --lowercase
    --train DATA/train.lc.norm.tok --valid DATA/val.lc.norm.tok --test DATA/test_2016_flickr.lc.norm.tok
)

exec tgtda run --about "$about" --name multi30k "${files[@]}" "${text[@]}" -- "$@"
