"""`tgtda classes`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..data.classes import write_classes
from .arguments import parse_positive_int


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a run directory or a prepared corpus")
    parser.add_argument("--count", type=parse_positive_int, default=64, help="classes to make (default: 64)")
    parser.add_argument("--out", type=Path, required=True)
    parser.add_argument("--seed", type=int, default=1)


def run(args: Namespace) -> None:
    write_classes(args.data, args.out, args.count, args.seed)
