"""A corpus's BPE codes and dictionaries, learned from its text or extended from those of a parent."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from itertools import islice
from typing import Any

from ..text.corpus import Direction, PreparedCorpus
from ..text.placeholders import FAIRSEQ_SYMBOLS
from ..text.redaction import find_rare_subwords, generate_fillers, remove_merges
from ..text.subwords import choose_merge_count, extend_codes, learn_codes
from ..text.support import WordSupport

_DICTIONARY_SIZE_MULTIPLE = 8  # as in fairseq-preprocess


def build_codes(
    word_counts: Sequence[Counter[str]],
    support: WordSupport,
    directions: Collection[Direction],
    settings: dict[str, Any],
    parent: PreparedCorpus | None,
) -> list[str]:
    """Return the BPE codes of each side, or one text for both. No new merge spells part of a rare word only.

    A parent's codes are extended only for a new language or on request, so that its words keep their segmentation.
    """
    results = []
    for index, sides in enumerate([(0,), (1,)] if settings["separate_bpe"] else [(0, 1)]):
        counts = sum((word_counts[side] for side in sides), Counter())
        merge_counts = settings["bpe_merges"] or [choose_merge_count(counts.total())]
        merge_count = merge_counts[min(index, len(merge_counts) - 1)]
        if parent is None:
            codes = learn_codes(counts, merge_count)
            results.append(remove_merges(codes, find_rare_subwords(codes, support)))
            continue
        languages = {direction[side] for direction in directions for side in sides}
        parent_languages = {direction[side] for direction in parent.directions for side in sides}
        codes = inherited = parent.codes[index]
        if settings["bpe_merges"] or languages - parent_languages:
            codes = extend_codes(inherited, counts, merge_count)
            codes = remove_merges(codes, find_rare_subwords(codes, support) - find_rare_subwords(inherited, support))
        results.append(codes)
    return results


def build_dictionary(counts: Counter[str], symbols: Sequence[str], inherited: Mapping[str, int]) -> dict[str, int]:
    """Return each entry's count, in order. The `inherited` entries keep their indices, and so their embeddings."""
    entries = {subword: count + counts[subword] for subword, count in inherited.items()}
    for subword in [*sorted(counts, key=lambda subword: (-counts[subword], subword)), *symbols]:
        entries.setdefault(subword, counts[subword])
    filler_count = -(len(entries) + len(FAIRSEQ_SYMBOLS)) % _DICTIONARY_SIZE_MULTIPLE
    return entries | dict.fromkeys(islice(generate_fillers(entries), filler_count), 0)
