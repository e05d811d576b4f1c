"""`tgtda recipe`: replaces this process with a script of `recipes/`."""

import os
from argparse import REMAINDER, ArgumentParser, Namespace

from ..pipeline.scripts import build_environment, build_recipe_command, list_recipes


def add_arguments(parser: ArgumentParser) -> None:
    parser.add_argument("name", choices=list_recipes())
    parser.add_argument("options", nargs=REMAINDER, help="the recipe's own: see tgtda recipe NAME --help")


def run(args: Namespace) -> None:
    os.execvpe("bash", build_recipe_command(args.name, *args.options), build_environment())
