"""`tgtda prepare`."""

from argparse import Action, ArgumentParser, Namespace
from functools import partial
from pathlib import Path
from typing import Any

from ..config.corpus import ROLES, CorpusConfig
from ..data.prepare import prepare_corpus
from ..text.tokenizer import TOKENIZER_KINDS
from .arguments import parse_positive_int


class _AppendLanguagePair(Action):
    def __call__(self, parser: ArgumentParser, args: Namespace, values: Any, flag: str | None = None) -> None:
        args.pairs = [*args.pairs, Namespace(source=values[0], target=values[1], **{role: [] for role in ROLES})]


class _StoreFiles(Action):
    """Stores the file names in the latest --pair, if there is one."""

    def __call__(self, parser: ArgumentParser, args: Namespace, values: Any, flag: str | None = None) -> None:
        setattr(args.pairs[-1] if args.pairs else args, self.dest, values)


def add_arguments(parser: ArgumentParser) -> None:
    """Add the options to `parser`. One that is omitted stays None, so that a prepared corpus can supply its value."""
    add = parser.add_argument
    add("-s", "--source", "--source-lang", metavar="LANG")
    add("-t", "--target", "--target-lang", metavar="LANG")
    add_files = partial(add, nargs="+", default=[], action=_StoreFiles)
    add_files("--train", help="prefixes of PREFIX.LANG files, pairs of files, or tables")
    add_files("--valid", help="the dev set; default: that of --from, or held out from --train")
    add_files("--test", help="test sets, written as test, test1 ...; default: as for --valid")
    add_files("--word-list", help="bilingual words or phrases, which are trained on and never held out")
    add_files("--synthetic", help="more training text, in UTF-8, from which nothing is held out")
    pair_help = "in place of -s and -t, for several in one model: each --pair is followed by its own files"
    add(
        "--pair",
        dest="pairs",
        nargs=2,
        default=[],
        action=_AppendLanguagePair,
        metavar=("SOURCE", "TARGET"),
        help=pair_help,
    )
    add("--both-directions", action="store_true", help="also prepare each pair the other way round")
    parent_help = "start from this run directory, fairseq export, or Hugging Face model (a name or a directory)"
    add("--from", dest="parent", type=Path, metavar="MODEL", help=parent_help)
    related_help = "start the tag of LANG from that of a language of the pretrained model"
    add("--related-language", nargs="+", metavar="LANG=MODEL_LANG", help=related_help)
    add("--out", required=True, type=Path)
    add("--encoding", nargs="+", help="of all files, or of the source and of the target")
    add("--columns", nargs=2, metavar=("SOURCE", "TARGET"), help="a table's columns, by name or by number from 1")
    add("--reverse", action="store_true", help="read the files as told, and prepare the opposite direction")
    add("--tokenizer", choices=TOKENIZER_KINDS, help="none is for text that is already tokenised")
    add("--lowercase", action="store_true", default=None)
    add(
        "--bpe-merges",
        nargs="+",
        type=parse_positive_int,
        metavar="N",
        help="default: by corpus size; two numbers: one a side",
    )
    add("--separate-bpe", action="store_true", default=None, help="codes and a dictionary for each language")
    add("--max-length", type=parse_positive_int, help="drop training pairs with more tokens on a side")
    add("--max-ratio", type=parse_positive_int, help="drop training pairs with a larger ratio of bytes")
    add("--limit", type=parse_positive_int, metavar="N", help="use only the first N pairs of --train")
    add("--split-seed", type=int, help="chooses the held-out pairs")
    add("--skip-checks", action="store_true", help="accept misaligned, swapped or equal sides, or a leaked dev set")


def run(args: Namespace) -> None:
    prepare_corpus(CorpusConfig.from_arguments(args))
