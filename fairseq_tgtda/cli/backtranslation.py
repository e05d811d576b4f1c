"""`tgtda recipe backtranslation`."""

from pathlib import Path

from ..config.corpus import normalize_language_code
from ..errors import UserError
from ..pipeline.backtranslation import run_backtranslation
from ..utils.processes import exit_on_signals
from .arguments import RecipeParser

_DESCRIPTION = """Trains a reverse model, translates monolingual target text with it, and trains on the union.
Both models take the other options, as in the corpus recipe: with --from, both start from a forward model that you have.
The finished model is the run directory DIR/forward."""


def main(arguments: list[str]) -> None:
    parser = RecipeParser(
        usage="tgtda recipe backtranslation -s LANG -t LANG --train PREFIX|TABLE --mono FILE [options]",
        description=_DESCRIPTION,
    )
    add = parser.add_argument
    add("-s", "--source", "--source-lang", type=normalize_language_code, required=True, metavar="LANG")
    add("-t", "--target", "--target-lang", type=normalize_language_code, required=True, metavar="LANG")
    add("--reverse-model", type=Path, metavar="RUN", help="a run or export from -t to -s, in place of training one")
    add("--mono", type=Path, required=True, metavar="FILE", help="text in the target language, one sentence a line")
    add("--encoding", nargs="+", help="of all files, or of the source and of the target")
    add("--out", type=Path, default=Path("runs/backtranslation"), metavar="DIR")
    args, recipe_arguments = parser.parse_own_arguments(arguments)
    if not args.mono.is_file():
        raise UserError(f"--mono {args.mono}: no such file")
    if conflict := next(
        (argument for argument in recipe_arguments if argument in ("--pair", "--both-directions", "--reverse")), None
    ):
        raise UserError(f"back-translation makes one direction, from -s to -t: leave out {conflict}")
    exit_on_signals()
    recipe_arguments = ["-s", args.source, "-t", args.target, *recipe_arguments]
    recipe_arguments += ["--encoding", *args.encoding] if args.encoding else []
    direction, encoding = (args.source, args.target), (args.encoding or ["utf-8"])[-1]
    run_backtranslation(args.out.resolve(), direction, args.mono, encoding, args.reverse_model, recipe_arguments)
