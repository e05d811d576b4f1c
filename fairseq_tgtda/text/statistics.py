"""The characters and words of the training sources, so that other text can be normalized to resemble them."""

from collections import Counter
from collections.abc import Callable, Mapping
from typing import TypedDict

from .spacing import JOINER
from .tokenizer import Escapes

MAX_WORD_COUNT = 50_000
_ESTIMATED_INITIAL_FRACTION = 0.9


class SourceStatistics(TypedDict):
    characters: dict[str, int]
    words: list[str]  # each in the case that it usually has inside a sentence
    openers: list[str]  # in lower case: the words that occur only at the start of a sentence


def learn_source_statistics(token_counts: Mapping[str, int], initial_counts: Mapping[str, float]) -> SourceStatistics:
    """Return the statistics for the counts of each escaped token in the text and at the start of a sentence."""
    unescape = Escapes(moses=True).unescape
    character_counts: Counter[str] = Counter()
    inner_word_counts: Counter[str] = Counter()
    word_counts: Counter[str] = Counter()
    usual_forms: dict[str, tuple[float, bool, str]] = {}
    for token, count in token_counts.items():
        word = unescape(token.replace(JOINER, ""))
        for character in word:
            character_counts[character] += count
        if (lower := word.lower()) == word.upper():
            continue
        word_counts[lower] += count
        if (inner_count := count - initial_counts.get(token, 0)) > 0:
            inner_word_counts[lower] += count
            usual_forms[lower] = max(usual_forms.get(lower, (0, False, "")), (inner_count, word == lower, word))
    return SourceStatistics(
        characters=dict(+character_counts),
        words=[usual_forms[word][2] for word, _ in inner_word_counts.most_common(MAX_WORD_COUNT)],
        openers=[word for word, _ in word_counts.most_common(MAX_WORD_COUNT) if word not in usual_forms],
    )


def filter_source_statistics(statistics: SourceStatistics, is_public: Callable[[str], bool]) -> SourceStatistics:
    """Return `statistics` with only the words that `is_public` accepts, sorted so that no order of the text remains."""
    return SourceStatistics(
        characters=dict(sorted(statistics["characters"].items())),
        words=sorted(filter(is_public, statistics["words"])),
        openers=sorted(filter(is_public, statistics["openers"])),
    )


def merge_source_statistics(parent: SourceStatistics, child: SourceStatistics) -> SourceStatistics:
    """Return the union of both. A word keeps the parent's case, which the model has learned."""
    parent_words = set(map(str.lower, parent["words"]))
    return SourceStatistics(
        characters=dict(sorted((Counter(parent["characters"]) + Counter(child["characters"])).items())),
        words=sorted(parent["words"] + [word for word in child["words"] if word.lower() not in parent_words]),
        openers=sorted({*parent["openers"], *child["openers"]}),
    )


def estimate_source_statistics(dictionary: Mapping[str, int]) -> SourceStatistics:
    """Return statistics from the subword counts alone. Most capitals are assumed to begin sentences."""
    word_counts = {subword: count for subword, count in dictionary.items() if not subword.endswith("@@")}
    initial_counts = {
        word: _ESTIMATED_INITIAL_FRACTION * count for word, count in word_counts.items() if not word.islower()
    }
    subword_counts: Counter[str] = Counter()
    for subword, count in dictionary.items():
        subword_counts[subword.removesuffix("@@")] += count
    statistics = learn_source_statistics(word_counts, initial_counts)
    statistics["characters"] = learn_source_statistics(subword_counts, {})["characters"]
    if '"' in statistics["characters"]:  # a dictionary counts both languages, and straight quotes suggest the source
        statistics["characters"]['"'] *= 2
    return statistics
