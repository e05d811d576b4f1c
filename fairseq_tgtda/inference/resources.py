"""Reads the files of `--glossary` and `--memory` with the readers of `tgtda prepare`."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import regex

from ..data.cleaning import clean_cell, decode_references
from ..data.discovery import find_files
from ..data.readers.base import ReadOptions
from ..data.readers.registry import open_table
from ..errors import UserError
from ..text.glossary import Glossary
from ..text.lines import MAX_LINE_CHARS
from ..utils.extras import explain_missing_library
from .memory import TranslationMemory


def _read_pairs(paths: Sequence[Path], options: ReadOptions) -> Iterator[tuple[str, str]]:
    """Yield the pairs that have both sides. Unlike training text, they keep their no-break spaces and line breaks."""
    pair_count = 0
    with explain_missing_library(f"reading {paths[0]}"):
        for record in open_table(paths, options).records:
            if isinstance(record, tuple) and all(map(clean_cell, record[:2])):
                if max(map(len, record)) > MAX_LINE_CHARS:
                    raise UserError(f"{paths[0]}: a pair is longer than the limit of {MAX_LINE_CHARS:,} characters")
                pair_count += 1
                yield record[0], record[1]
    if not pair_count:
        raise UserError(f"{paths[0]} has no approved pair of {' and '.join(options.languages)}")


def _read_corpora(names: Sequence[str], options: ReadOptions) -> list[Iterator[tuple[str, str]]]:
    return [_read_pairs(paths, options) for paths in find_files(names, options.languages, options.encodings)]


def read_glossary(name: str, languages: Sequence[str]) -> Glossary:
    """Return the glossary in the word list `name`."""
    (pairs,) = _read_corpora([name], ReadOptions(languages, is_word_list=True))
    return Glossary((decode_references(source), decode_references(target)) for source, target in pairs)


def read_memory(
    names: Sequence[str], languages: Sequence[str], patterns: Sequence[regex.Pattern[str]]
) -> TranslationMemory:
    """Return the memory of the corpora `names`. `patterns` are those of --protect."""
    return TranslationMemory(_read_corpora(names, ReadOptions(languages)), patterns)
