"""`tgtda preview`."""

from argparse import ArgumentParser, BooleanOptionalAction, Namespace
from pathlib import Path

from ..errors import format_flag
from ..inference.preview import DEFAULT_SEED, NOISE_FIELDS, print_preview
from .arguments import parse_positive_int


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("data", type=Path, metavar="DATA", help="a run directory, a prepared corpus or binarized data")
    parser.add_argument("--sentences", type=parse_positive_int, default=3)
    parser.add_argument("--epochs", type=parse_positive_int, default=3)
    parser.add_argument("--seed", type=int, help=f"default: the run's, or {DEFAULT_SEED}")
    for field in NOISE_FIELDS:
        flag, help_text = format_flag(field.name), f"{field.metadata['help']} (default: the run's, or {field.default})"
        if field.default is False:
            parser.add_argument(flag, action=BooleanOptionalAction, help=help_text)
        else:
            parser.add_argument(flag, type=str if field.default is None else type(field.default), help=help_text)


def run(args: Namespace) -> None:
    names = ["seed", *(field.name for field in NOISE_FIELDS)]
    overrides = {name: getattr(args, name) for name in names if getattr(args, name) is not None}
    print_preview(args.data, overrides, args.sentences, args.epochs)
