"""Finds numbers and decides whether two spellings denote the same number."""

import unicodedata
from collections.abc import Hashable

import regex

_SEPARATOR = r"(?:[.,:/'’\-–٫٬．，：]|(?<=(?<![\d:/]|\d[.,\-])\d{1,3})[ \xa0\u202f](?=\d{3}(?!-?\d)))"
_UNIT = r"(?:[%‰％٪\p{Sc}]|°[CF])"
_SIGN = r"[\-−–+±]"
# A sign directly follows no word character. A unit that directly precedes a digit belongs to the next number.
NUMBER_PATTERN = (
    rf"(?:(?<![\p{{LC}}\p{{M}}\d\-)\]%]){_SIGN})?(?:\p{{Sc}}{_SIGN}?)?(?:(?<![\w.,])\.)?(?<![\p{{LC}}\d])"
    rf"\d(?!\ufe0f?\u20e3)[\p{{LC}}\d]*+(?:(?<=\d){_SEPARATOR}\d[\p{{LC}}\d]*+)*+"
    rf"(?:[ \xa0\u202f]?{_UNIT}(?![\w{{(]))?(?:[%％](?!\d))?"
)
NUMBER = regex.compile(NUMBER_PATTERN)
_DIGITS = regex.compile(r"\.?\d(?:.*\d)?")
_PLAIN_FORMS = str.maketrans("−–٫٬٪’\xa0\u202f", "--.,%'  ")
_DECIMAL_NUMBER = regex.compile(
    r"(?P<integer>[1-9]\d{0,2}(?:,\d\d)*(?P<grouping>[.,' ])\d{3}(?:(?P=grouping)\d{3})*|\d*)"
    r"(?:[.,](?P<fraction>\d+))?"
)
_AMBIGUOUS = regex.compile(r"\d{1,3}[.,](?!000)\d{3}")  # 3.141 is a fraction in English and an integer in German


def get_number_key(text: str) -> Hashable:
    """Return a key that is equal for two matches of NUMBER with the same sign, digits and units.

    The digits' script, the grouping and decimal separators, and the position of a unit do not affect the key.
    """
    text = unicodedata.normalize("NFKC", text.translate(_PLAIN_FORMS))
    text = "".join(str(unicodedata.decimal(character, character)) for character in text)
    match = _DIGITS.search(text)
    assert match is not None
    signs = "".join(character for character in text[: match.start()] if character in "-+±")
    units = "".join(sorted(regex.findall(_UNIT, text)))
    return signs, _normalize_separators(match[0]), units


def _normalize_separators(digits: str) -> str:
    """Return `digits` without grouping separators and with a decimal point. Dates and scores are unchanged."""
    if _AMBIGUOUS.fullmatch(digits):
        return digits.replace(",", ".")
    if match := _DECIMAL_NUMBER.fullmatch(digits):
        integer = regex.sub(r"\D", "", match["integer"]) or "0"
        return f"{integer}.{match['fraction']}" if match["fraction"] else integer
    return digits
