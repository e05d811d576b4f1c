"""The `tgtda` command. Each subcommand is a module with `add_arguments` and `run`, imported only when called."""

import atexit
import gc
import importlib
import logging
import os
import sys
from argparse import ArgumentParser
from concurrent.futures import BrokenExecutor
from importlib.metadata import distributions

from ..errors import UserError

COMMANDS = {
    "recipe": "run a recipe: from raw text to a trained and scored model",
    "prepare": "check, tokenise, filter and BPE-split parallel text",
    "preview": "show sentences under several epochs' noise",
    "classes": "induce word classes for --noise-classes",
    "average": "average a run's last checkpoints",
    "score": "BLEU and chrF, with signatures",
    "compare": "compare runs over seeds, with a significance test",
    "translate": "translate raw text, line for line",
    "export": "write a model for plain fairseq, CTranslate2 or transformers",
}
# The recipe scripts call these. They pass unknown flags on to fairseq, so each `main` parses its own arguments.
RECIPE_COMMANDS = ("run", "study", "backtranslation")


def _dispatch_command(arguments: list[str]) -> None:
    if arguments and arguments[0] in RECIPE_COMMANDS:
        return importlib.import_module(f".{arguments[0]}", __package__).main(arguments[1:])
    parser = ArgumentParser(prog="tgtda", description="Tools of fairseq-tgtda.")
    installed = next(iter(distributions(name="fairseq-tgtda")), None)  # None in an export's tgtda.pyz
    parser.add_argument("--version", action="version", version=installed.version if installed else "unknown")
    commands = parser.add_subparsers(required=True, metavar="COMMAND")
    for name, summary in COMMANDS.items():
        command = commands.add_parser(name, help=summary, description=summary)
        if arguments[:1] == [name]:
            module = importlib.import_module(f".{name}", __package__)
            module.add_arguments(command)
    args = parser.parse_args(arguments)
    module.run(args)


def _skip_final_collection() -> None:
    """Save the second that Python spends searching torch for garbage as it exits. Triton would report leaks."""
    if "triton" not in sys.modules:
        gc.freeze()


def main() -> None:
    atexit.register(_skip_final_collection)
    logging.basicConfig(format="warning: %(message)s")  # before fairseq, whose import would enable INFO messages
    sys.stdout.reconfigure(encoding="utf-8", errors="replace")  # type: ignore[union-attr]
    try:
        _dispatch_command(sys.argv[1:])
        sys.stdout.flush()
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python complains again as it exits
        sys.exit(141)
    except (UserError, OSError, BrokenExecutor) as error:
        sys.exit(f"tgtda: error: {error}")
    except KeyboardInterrupt:
        sys.exit(130)
