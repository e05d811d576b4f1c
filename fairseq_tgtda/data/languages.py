"""Matches labels (column headers, record keys, file name suffixes) and scripts to language codes."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from enum import IntEnum
from functools import lru_cache

lazy import langcodes
lazy import regex
lazy from langcodes import Language
lazy from language_data.names import name_to_code

from ..text.lines import clean_line

MAX_LABEL_CHARS = 60
ROLE_WORDS = (("source", "src"), ("target", "tgt", "trg"))  # by side
GENERIC_WORDS = {"text", "sentence", "sentences", "segment", "original", "translation"}
_IGNORED_WORDS = {*GENERIC_WORDS, *ROLE_WORDS[0], *ROLE_WORDS[1]}
# The ISO 15924 codes that are not Unicode script names.
_UNICODE_SCRIPTS = {"Hans": ["Han"], "Hant": ["Han"], "Jpan": ["Han", "Hira", "Kana"], "Kore": ["Han", "Hang"]}
_SCRIPT_SAMPLE_CHARS = 2000


class LanguageMatch(IntEnum):
    """How closely a label fits a language code. Lower is closer."""

    EXACT = 0
    SAME_LANGUAGE = 1  # fr-CA for fr, or fr for fr_CA
    SAME_MACROLANGUAGE = 2  # cmn for zh
    OTHER_VARIANT = 3  # fr-FR for fr_CA, or zh-TW for zh_Hans


def split_label(label: str) -> list[str]:
    """Return the lower-case words of `label`."""
    return re.findall(r"[^\s_()\[\]:,/-]+", unicodedata.normalize("NFKC", clean_line(label)).lower())


def _find_by_name(words: Sequence[str]) -> Language | None:
    name = " ".join(words)
    unaccented_name = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFD", name))  # Yorùbá is Yoruba
    for spelling in (name, unaccented_name):
        with suppress(LookupError):
            return langcodes.find(spelling)
    return None


def _get_macrolanguage(language: Language | None) -> str | None:
    return language.prefer_macrolanguage().language if language else None


def _is_complete_name(language: Language, words: Sequence[str]) -> bool:
    """Return True if the last of `words` is part of the name of `language`. langcodes also matches mere prefixes."""
    if language != _find_by_name(words[:-1]):
        return True
    if _get_macrolanguage(language) == _get_macrolanguage(_find_by_name(words[-1:])):
        return True
    return len(words) <= 3 and split_label(language.display_name()) == words  # last, as it loads every name


@lru_cache(maxsize=4096)
def parse_language_label(label: str) -> list[Language]:
    """Return what `label` may mean, as a code (deu, de-AT, deu_Latn) or as a name in any language (German, Deutsch)."""
    languages = []
    words = [word for word in split_label(label) if word not in _IGNORED_WORDS]
    # "English notes" is not a tag, although a tag may have a variant of five letters.
    if all(len(word) <= 4 for word in words):
        with suppress(ValueError):
            languages.append(Language.get("-".join(words)))
    named = _find_by_name(words) if 0 < len(words) <= 6 else None
    if named and (label.rstrip().endswith(")") or _is_complete_name(named, words)):
        languages.append(Language.get(named.to_tag()))  # normalized as a code would be: Tagalog's tl is fil
    return [language for language in languages if language.language]


def _are_different_variants(first: Language, second: Language) -> bool:
    if first.territory and second.territory and first.territory != second.territory:
        return True
    if (first.script or first.territory) and (second.script or second.territory):
        return first.maximize().script != second.maximize().script
    return False


@lru_cache(maxsize=4096)
def match_language(label: str, code: str) -> LanguageMatch | None:
    """Return how closely `label` names the language `code`, or None if it does not."""
    if len(label.strip()) > MAX_LABEL_CHARS:
        return None
    if split_label(label) == split_label(code):
        return LanguageMatch.EXACT
    matches = []
    for expected in parse_language_label(code)[:1]:
        for actual in parse_language_label(label):
            if actual == expected:
                matches.append(LanguageMatch.EXACT)
            elif _get_macrolanguage(actual) != _get_macrolanguage(expected):
                continue
            elif _are_different_variants(actual, expected):
                matches.append(LanguageMatch.OTHER_VARIANT)
            elif actual.language == expected.language:
                matches.append(LanguageMatch.SAME_LANGUAGE)
            else:
                matches.append(LanguageMatch.SAME_MACROLANGUAGE)
    return min(matches, default=None)


def find_side(label: str, languages: Sequence[str], worst: LanguageMatch = LanguageMatch.OTHER_VARIANT) -> int | None:
    """Return the index of the one code in `languages` that `label` fits best, and no worse than `worst`; else None."""
    matches = [match_language(label, code) for code in languages]
    best = min((match for match in matches if match is not None and match <= worst), default=None)
    return matches.index(best) if best is not None and matches.count(best) == 1 else None


def build_word_filter(languages: Sequence[str], labels: Iterable[str]) -> Callable[[str], bool]:
    """Return a fast predicate for a lower-case word that may occur in a label for one of `languages`.

    It accepts their codes and names, the words for their roles, and the words of `labels`.
    """
    known_words = {
        word for label in (*languages, *labels, *ROLE_WORDS[0], *ROLE_WORDS[1]) for word in split_label(label)
    }
    for language in (language for code in languages for language in parse_language_label(code)[:1]):
        for variant in (language, language.prefer_macrolanguage()):
            known_words.add(str(variant.language))
            with suppress(LookupError):
                known_words.update((variant.to_alpha3(), variant.to_alpha3("B")))
    return lambda word: word in known_words or (len(word) > 3 and name_to_code("language", word) in known_words)


def _is_in_usual_script(text: str, code: str) -> bool:
    """Return True if most letters of `text` are in the usual script of the language `code`."""
    letters = "".join(filter(str.isalpha, text[:_SCRIPT_SAMPLE_CHARS]))
    for language in parse_language_label(code)[:1]:
        script = language.maximize().script or "Latn"
        properties = "".join(rf"\p{{Script={name}}}" for name in _UNICODE_SCRIPTS.get(script, [script]))
        with suppress(regex.error):  # a script that Unicode does not encode
            return 2 * len(regex.findall(f"[{properties}]", letters)) > len(letters)
    return False


def are_scripts_swapped(rows: Sequence[Sequence[str]], languages: Sequence[str]) -> bool:
    """Return True if each of the first two columns of `rows` is in the other's script, going by `languages`."""
    for side in (0, 1):
        text = "".join(row[side] for row in rows)
        if _is_in_usual_script(text, languages[side]) or not _is_in_usual_script(text, languages[1 - side]):
            return False
    return True
