"""Resolves the corpus names on a command line to files."""

from collections.abc import Sequence
from itertools import count, product, takewhile
from pathlib import Path

from ..errors import UserError
from ..text.lines import OPENERS, read_prefix
from .languages import find_side
from .readers.gettext import pair_catalogues
from .readers.registry import PARALLEL_READERS, TABLE_READERS, get_format_suffix, require_supported_format

_TEXT_SUFFIXES = (".txt", *PARALLEL_READERS)
_TAB_SAMPLE_CHARS = 20_000


def _find_language_file(prefix: str, code: str) -> Path | None:
    """Return the file PREFIX.CODE, with any text and compression suffixes. fr_CA may also be spelt fr-CA."""
    names = product((f"{prefix}.",), (code, code.replace("_", "-")), ("", *_TEXT_SUFFIXES), ("", *OPENERS))
    return next(filter(Path.is_file, (Path("".join(parts)) for parts in names)), None)


def _has_language_suffix(path: Path, languages: Sequence[str]) -> bool:
    return get_format_suffix(path)[1:].replace("-", "_") in map(str.lower, languages)


def _resolve_name(name: str, languages: Sequence[str]) -> list[Path]:
    """Return NAME.SOURCE and NAME.TARGET (or NAME.TARGET0, NAME.TARGET1 ...) if they exist, else the file `name`."""
    source, target = (_find_language_file(name, code) for code in languages)
    references = list(takewhile(bool, (_find_language_file(name, f"{languages[1]}{index}") for index in count())))
    if source and (target or references):
        return [source, *filter(None, [target] if target else references)]
    path = Path(name)
    if not path.is_file():
        raise UserError(f"cannot find {name}.{languages[0]} and {name}.{languages[1]}, or a file named {name}")
    if not _has_language_suffix(path, languages):
        require_supported_format(path)
    return [path]


def _find_named_side(path: Path, languages: Sequence[str]) -> int | None:
    """Return the side that a name such as a.de, a.deu.txt.gz or german.txt specifies."""
    parts = [part for part in path.name.lower().split(".") if f".{part}" not in (*_TEXT_SUFFIXES, *OPENERS)]
    return find_side(parts[-1], languages) if parts else None


def _is_tab_separated(path: Path, encodings: Sequence[str]) -> bool:
    """Return True if most lines of `path` hold a tab. A table may have a title, and a sentence may have a stray tab."""
    if len(set(encodings)) > 1:  # two encodings imply a file for each language
        return False
    lines = [line.strip() for line in read_prefix(path, encodings[0], _TAB_SAMPLE_CHARS).split("\n") if line.strip()]
    return 2 * sum("\t" in line for line in lines) >= len(lines) > 0


def _pair_files(paths: list[Path], languages: Sequence[str]) -> list[list[Path]]:
    """Return `paths` paired by the languages in their names, in any order; or else two by two, source first."""
    sides = [_find_named_side(path, languages) for path in paths]
    sources = [path for path, side in zip(paths, sides, strict=True) if side == 0]
    targets = [path for path, side in zip(paths, sides, strict=True) if side == 1]
    if 2 * len(sources) == 2 * len(targets) == len(paths):
        return [list(pair) for pair in zip(sources, targets, strict=True)]
    pairs = []
    for start in range(0, len(paths), 2):
        pair, pair_sides = paths[start : start + 2], sides[start : start + 2]
        if pair_sides in ([0, 0], [1, 1]) and pair[0] != pair[1]:
            language = languages[pair_sides == [1, 1]]
            raise UserError(f"{pair[0]} and {pair[1]} are both named {language}: add their translations, or rename one")
        is_target_first = pair_sides[0] == 1 or pair_sides[1:] == [0]
        pairs.append(pair[::-1] if is_target_first else pair)
    return pairs


def find_files(names: Sequence[str], languages: Sequence[str], encodings: Sequence[str]) -> list[list[Path]]:
    """Return the files of each corpus in `names`, in order. Single files that are not tables are paired."""
    groups = pair_catalogues([_resolve_name(name, languages) for name in names], languages)
    unpaired = {
        index: paths[0]
        for index, paths in enumerate(groups)
        if len(paths) == 1 and get_format_suffix(paths[0]) not in TABLE_READERS
    }
    if len(unpaired) < 2:
        return groups
    indices = [
        index
        for index, path in unpaired.items()
        if _has_language_suffix(path, languages) or not _is_tab_separated(path, encodings)
    ]
    # Each pair takes the position of its first file.
    pairs = dict(zip(indices[::2], _pair_files([unpaired[index] for index in indices], languages), strict=True))
    return [pairs.get(index, paths) for index, paths in enumerate(groups) if index not in indices[1::2]]
