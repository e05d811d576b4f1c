"""The options with which `tgtda translate` and `tgtda export` take a checkpoint of the user's own fairseq-train."""

from argparse import ArgumentParser, Namespace
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path

from ..errors import UserError
lazy from ..inference.external import ExternalCheckpoint, open_external_checkpoint


def add_arguments(parser: ArgumentParser) -> None:
    add = parser.add_argument_group("if RUN is a checkpoint file of your own fairseq-train command").add_argument
    add("--data", type=Path, metavar="DIR", help="the directory with its dictionaries, from fairseq-preprocess")
    add("--bpe-codes", type=Path, metavar="FILE", help="split the input with these codes of subword-nmt or fastBPE")
    add("--moses", action="store_true", help="tokenize the input and detokenize the output by Moses' rules")


def open_model(path: Path, args: Namespace, *, removes_rare_words: bool = False) -> AbstractContextManager[Path]:
    """Return a context that yields the model directory for `path`, which is one already or is a checkpoint file."""
    if not path.is_file():
        if args.data or args.bpe_codes or args.moses:
            raise UserError(f"--data, --bpe-codes and --moses need a checkpoint file, and {path} is not a file")
        return nullcontext(path)
    if not args.data:
        raise UserError(f"{path} is a file: give its run directory, or --data with the directory of its dictionaries")
    inputs = [path, *filter(None, [args.bpe_codes]), *args.data.glob("*")]
    for output in filter(None, (vars(args).get("output"), vars(args).get("report"))):
        if output.exists() and any(file.exists() and output.samefile(file) for file in inputs):
            raise UserError(f"{output} is a file of the model {path}: choose another path for the output")
    checkpoint = ExternalCheckpoint(path, args.data, args.bpe_codes, args.moses)
    return open_external_checkpoint(checkpoint, removes_rare_words=removes_rare_words)
