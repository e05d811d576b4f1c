"""`tgtda score`: sacrebleu's BLEU, chrF and chrF++."""

import json
from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..evaluation.score import Scorer, format_scores, score_files


def add_scorer_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("--multi-bleu", action="store_true", help="as multi-bleu.perl: split on spaces, no smoothing")
    parser.add_argument("--lowercase", action="store_true")
    parser.add_argument("--moses", action="store_true", help="Moses-tokenize raw text first, for --multi-bleu")


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("hypotheses", type=Path, metavar="HYP", help="one translation a line; - for standard input")
    parser.add_argument("--ref", required=True, nargs="+", action="extend", type=Path, help="one or more references")
    parser.add_argument("-t", "--target", "--target-lang", required=True, metavar="LANG")
    add_scorer_arguments(parser)
    parser.add_argument("--encoding", default="utf-8")
    parser.add_argument("--json", action="store_true")


def run(args: Namespace) -> None:
    scorer = Scorer(args.target, args.multi_bleu, args.lowercase, args.moses)
    scores = score_files(scorer, args.hypotheses, args.ref, args.encoding)
    print(json.dumps(scores) if args.json else format_scores(scores))
