"""Argument types and the parser that several commands share."""

from argparse import ArgumentParser, ArgumentTypeError, Namespace, RawDescriptionHelpFormatter
from collections.abc import Sequence
from typing import Any, NoReturn

from ..errors import UserError


def parse_positive_int(text: str) -> int:
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text} is not a whole number above 0")
    return int(text)


def parse_non_negative_int(text: str) -> int:
    if not text.isdecimal():
        raise ArgumentTypeError(f"{text} is not a whole number")
    return int(text)


class RecipeParser(ArgumentParser):
    """Parses its own flags, without abbreviations, and leaves the others for the next parser."""

    def __init__(self, **options: Any) -> None:
        super().__init__(allow_abbrev=False, formatter_class=RawDescriptionHelpFormatter, **options)

    def error(self, message: str) -> NoReturn:
        raise UserError(f"{message} (see --help)")

    def parse_own_arguments(
        self, arguments: Sequence[str], namespace: Namespace | None = None
    ) -> tuple[Namespace, list[str]]:
        """Return the parsed options, added to `namespace` if one is given, and the remaining `arguments`."""
        joined: list[str] = []
        for argument in arguments:  # argparse would read the value of --generate-flags as a flag
            if joined[-1:] == ["--generate-flags"]:
                joined[-1] += f"={argument}"
            elif argument != "--":
                joined.append(argument)
        return self.parse_known_args(joined, namespace or Namespace())
