"""`tgtda compare`: systems side by side, in the terminal, as CSV and as a page."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..evaluation.report import write_report
from ..evaluation.score import METRICS, Scorer
from .score import add_scorer_arguments


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument
    add("runs", type=Path, nargs="+", metavar="RUN", help="finished run directories, studies, or hypothesis files")
    add("--baseline", help="the system to test the others against (default: baseline, or the first)")
    add("--metric", choices=list(METRICS), default="bleu", help="what to rank and test by (default: bleu)")
    add("--csv", type=Path, help="write one row a run")
    add("--html", type=Path, help="write a page with learning curves and translations")
    add("--svg", type=Path, help="write the first corpus's learning curves")
    add("--ref", nargs="+", action="extend", type=Path, default=[], help="the files' references (default: the runs')")
    add("-t", "--target", "--target-lang", metavar="LANG", help="the files' language, if there is no run")
    add("--encoding", default="utf-8", help="of the hypothesis files and --ref")
    add_scorer_arguments(parser)


def run(args: Namespace) -> None:
    write_report(
        args.runs,
        baseline=args.baseline,
        csv=args.csv,
        html=args.html,
        svg=args.svg,
        metric=args.metric,
        references=args.ref,
        scorer=Scorer(args.target or "", args.multi_bleu, args.lowercase, args.moses),
        encoding=args.encoding,
    )
