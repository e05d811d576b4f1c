"""Removes rare words from BPE codes, dictionaries and word lists, all of which an export publishes."""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from itertools import count

from .spacing import JOINER
from .subwords import EMPTY_CODES, END_OF_WORD
from .support import WordSupport


def convert_merge_to_subword(merge: str) -> str:
    """Return the dictionary entry that a line of BPE codes produces."""
    text = merge.replace(" ", "")
    return text.removesuffix(END_OF_WORD) if text.endswith(END_OF_WORD) else text + "@@"


def _subword_to_substring(subword: str) -> str:
    return subword.removesuffix("@@") if subword.endswith("@@") else subword + "\n"


def find_rare_subwords(codes: str, support: WordSupport) -> set[str]:
    """Return the subwords that `codes` produce and that occur only in rare words."""
    subwords = {
        _subword_to_substring(subword): subword for subword in map(convert_merge_to_subword, split_merges(codes))
    }
    return {subwords[substring] for substring in support.find_rare_substrings(subwords)}


def split_merges(codes: str) -> list[str]:
    """Return the lines of `codes` that are merges."""
    return [] if codes == EMPTY_CODES else codes.rstrip("\n").split("\n")[1:]


def remove_merges(codes: str, subwords: Collection[str]) -> str:
    """Return `codes` without the merges that produce one of `subwords`."""
    if not subwords:
        return codes
    merges = [merge for merge in split_merges(codes) if convert_merge_to_subword(merge) not in subwords]
    return "\n".join([codes.partition("\n")[0], *merges, ""]) if merges else EMPTY_CODES


def generate_fillers(dictionary: Collection[str]) -> Iterator[str]:
    """Yield fairseq's names for unused dictionary entries, except those in `dictionary`."""
    return (name for number in count() if (name := f"madeupword{number:04}") not in dictionary)


def replace_with_fillers(dictionary: Mapping[str, int], subwords: Collection[str]) -> dict[str, int]:
    """Return `dictionary` with a filler at the index of each of `subwords`, so that the embeddings still fit."""
    fillers = generate_fillers(dictionary)
    return dict((next(fillers), 0) if entry[0] in subwords else entry for entry in dictionary.items())


def build_word_filter(support: WordSupport, published_subwords: Iterable[str] = ()) -> Callable[[str], bool]:
    """Return a predicate for the words that are frequent, or that `published_subwords` already reveal."""
    published = {subword.strip(JOINER) for subword in published_subwords}
    return lambda word: word in published or support.is_frequent(word)
