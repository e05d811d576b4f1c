"""`tgtda export`."""

from argparse import ArgumentParser, Namespace
from pathlib import Path

from ..errors import UserError
from ..inference.export import export_model
from . import external


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("run", type=Path, metavar="RUN")
    parser.add_argument("--format", choices=("fairseq", "ctranslate2", "transformers"), default="fairseq")
    parser.add_argument("--int8", action="store_true", help="quantise a CTranslate2 model's weights")
    parser.add_argument("--out", type=Path, help="default: RUN/export/FORMAT")
    keep_help = "keep the dictionary entries of a checkpoint file that may reveal rare words of its training text"
    parser.add_argument("--keep-rare-words", action="store_true", help=keep_help)
    external.add_arguments(parser)


def run(args: Namespace) -> None:
    if args.run.is_file() and not args.out:
        raise UserError(f"{args.run} is a checkpoint file, so the export needs --out")
    formats = {name: args.format == name for name in ("ctranslate2", "transformers")}
    with external.open_model(args.run, args, removes_rare_words=not args.keep_rare_words) as directory:
        print(export_model(directory, args.out, int8=args.int8, **formats))
