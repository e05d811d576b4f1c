"""Finds the rare words of a corpus whose text.json was written without removing them.

The corpus's own files stay unchanged. The result applies to the run as well as to its exports, so both translate alike.
"""

import json
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from ..errors import UserError
from ..utils.files import write_json
from .conventions import SAMPLE_PAIRS, Conventions, learn_conventions
from .redaction import build_word_filter, find_rare_subwords
from .statistics import SourceStatistics, filter_source_statistics
from .subwords import merge_subwords
from .support import WordSupport
from .tags import TAG

CACHE_FILE = Path("cache", "audit.json")
Detokenizer = Callable[[str, str], str]  # takes a language and a tokenized line


@dataclass(frozen=True)
class CorpusAudit:
    habits: dict[str, SourceStatistics]
    conventions: dict[str, Conventions]
    rare_subwords: list[str]


def _read_pairs(paths: Sequence[Path], default_direction: str) -> Iterator[tuple[str, str, str]]:
    """Yield the direction, tokenized source and tokenized target of each training pair."""
    with (
        paths[0].open(encoding="utf-8", newline="\n") as sources,
        paths[1].open(encoding="utf-8", newline="\n") as targets,
    ):
        for source, target in zip(sources, targets, strict=False):
            direction = "-".join(language for _, language in TAG.findall(source)) or default_direction
            yield direction, merge_subwords(TAG.sub("", source).strip()), merge_subwords(target.strip())


def audit_corpus(
    training_paths: Sequence[Path],
    habits: dict[str, SourceStatistics],
    codes: Sequence[str],
    inherited_subwords: Sequence[str],
    detokenize: Detokenizer,
) -> CorpusAudit:
    """Return `habits` without rare words, the corpus's conventions, and the rare subwords of `codes`.

    `inherited_subwords` are those of a parent model. Its text is not available, so they count as frequent.
    """
    support = WordSupport()
    samples: defaultdict[str, list[list[str]]] = defaultdict(list)
    for direction, *pair in _read_pairs(training_paths, next(iter(habits))):
        support.add_pair(*pair)
        if len(samples[direction]) < SAMPLE_PAIRS:
            samples[direction].append([detokenize(*side) for side in zip(direction.split("-"), pair, strict=True)])
    is_public = build_word_filter(support, inherited_subwords)
    rare_subwords = {subword for text in set(codes) for subword in find_rare_subwords(text, support)}
    return CorpusAudit(
        {direction: filter_source_statistics(statistics, is_public) for direction, statistics in habits.items()},
        {direction: learn_conventions(sample) for direction, sample in samples.items()},
        sorted(rare_subwords.difference(inherited_subwords)),
    )


def load_audit(training_paths: Sequence[Path], compute_audit: Callable[[], CorpusAudit]) -> CorpusAudit:
    """Return the result of `compute_audit`, cached beside `training_paths` if that directory is writable."""
    path, sizes = training_paths[0].parent / CACHE_FILE, [path.stat().st_size for path in training_paths]
    with suppress(OSError, ValueError, LookupError, TypeError):
        cached = json.loads(path.read_text(encoding="utf-8"))
        if cached["training_sizes"] == sizes:
            return CorpusAudit(**cached["audit"])
    audit = compute_audit()
    with suppress(OSError, UserError):
        write_json(path, {"training_sizes": sizes, "audit": vars(audit)})
    return audit
