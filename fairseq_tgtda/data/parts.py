"""The corpora of each translation direction that a command line names."""

import dataclasses
from dataclasses import dataclass

from ..config.corpus import ROLES, CorpusConfig, CorpusSettings, Direction, LanguagePair
from ..errors import UserError
from .discovery import find_files
from .readers.base import ReadOptions
from .sources import Corpus


@dataclass(frozen=True)
class DirectionCorpora:
    direction: Direction
    corpora: dict[str, list[Corpus]]  # by role
    is_mirror: bool = False  # whether --both-directions made it from another direction's files


def _find_corpora(pair: LanguagePair, role: str, settings: CorpusSettings, reverse: bool) -> list[Corpus]:
    languages, is_word_list = (pair.source, pair.target), role == "word_list"
    encodings = ("utf-8", "utf-8") if role == "synthetic" else (settings.encoding[0], settings.encoding[-1])
    columns = None if is_word_list else settings.columns
    file_groups = find_files(pair.corpus_names[role], languages, encodings)
    options = ReadOptions(languages, encodings, columns, is_word_list)
    return [Corpus(paths, options, reverse, is_tokenized=settings.tokenizer == "none") for paths in file_groups]


def find_direction_corpora(config: CorpusConfig, settings: CorpusSettings) -> list[DirectionCorpora]:
    """Return the corpora for each of `config.directions`, to be read with the encoding and columns of `settings`."""
    parts = []
    for pair in config.language_pairs:
        corpora = {role: _find_corpora(pair, role, settings, config.reverse) for role in ROLES}
        for word_list in corpora["word_list"]:
            if not any(source and target for source, target, *_ in word_list):
                raise UserError(f"--word-list {word_list} holds no entry with both languages")
        parts.append(DirectionCorpora(pair.get_direction(config.reverse), corpora))
        if config.both_directions:
            reverse = not config.reverse
            mirrored = {
                role: [dataclasses.replace(corpus, reverse=reverse) for corpus in corpora[role]] for role in ROLES
            }
            mirrored["synthetic"] = []  # machine translations must not become targets
            parts.append(DirectionCorpora(pair.get_direction(reverse), mirrored, is_mirror=True))
    return parts
