"""The error that `tgtda` prints as one line."""


class UserError(Exception):
    """The input is invalid. The message names the cause and the remedy."""


def format_flag(name: str) -> str:
    """Return the command-line flag of the setting `name`: --max-len-a for max_len_a."""
    return "--" + name.replace("_", "-")
