"""Language codes as tokenizers and sentence splitters expect them."""

import re
from functools import cache

lazy import langcodes

_CHINESE_CODES = ("zho", "cmn", "chi", "yue")


def strip_subtags(code: str) -> str:
    """Return the primary subtag of `code` in lower case, and "zh" for every code of Chinese."""
    primary = re.split("[-_]", code.lower())[0]
    return "zh" if primary in _CHINESE_CODES else primary


@cache
def get_base_language(code: str) -> str:
    """Return the shortest code of the language, such as "fr" for "fra_Latn". An unknown code is kept."""
    primary = strip_subtags(code)
    if len(primary) == 3 and langcodes.tag_is_valid(primary):
        return langcodes.standardize_tag(primary).partition("-")[0]
    return primary
