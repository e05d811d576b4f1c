"""`tgtda average`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..inference.average import average_checkpoints
from .arguments import parse_positive_int


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument(
        "run", type=Path, nargs="+", metavar="RUN", help="a run directory, a --save-dir, or checkpoints"
    )
    parser.add_argument(
        "--last", type=parse_positive_int, default=10, help="how many of a directory's checkpoints (default: 10)"
    )
    parser.add_argument("--out", type=Path, help="default: RUN/model.pt, or RUN/average.pt if that exists")


def run(args: Namespace) -> None:
    average_checkpoints(args.run, args.last, args.out)
