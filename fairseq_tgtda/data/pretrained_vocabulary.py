"""Fits a pretrained tokenizer to a corpus: removes the subwords of other scripts, and adds what the corpus lacks."""

import json
import string
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache
from itertools import groupby
from typing import Any

from ..errors import UserError
from ..text.placeholders import FAIRSEQ_SYMBOLS, is_special_token
from ..text.pretrained import load_tokenizer
from ..text.subwords import Symbols, choose_merge_count, learn_symbol_merges
from ..text.support import WordSupport

_WORD_START = "▁"
_MIN_SCRIPT_FRACTION = 0.001  # of the corpus's letters; a rarer script keeps only the letters that occur
_COMMON_SCRIPTS = ("", "LATIN", "COMBINING", "MODIFIER")  # names and links are in Latin letters in any language
_ASCII_CHARACTERS = string.ascii_letters + string.digits + string.punctuation
_UNREACHABLE_SCORE = -1e9  # a Unigram model prefers any other segmentation


@cache
def _get_script(character: str) -> str:
    """Return the first word of the Unicode name of a letter or mark, and "" for any other `character`."""
    return unicodedata.name(character, "").partition(" ")[0] if unicodedata.category(character)[0] in "LM" else ""


def _build_character_filter(word_counts: Counter[str]) -> Callable[[str], bool]:
    """Return a predicate for the characters that text in the scripts of `word_counts` can contain."""
    script_counts: Counter[str] = Counter()
    for word, count in word_counts.items():
        for character in word:
            script_counts[_get_script(character)] += count
    min_count = _MIN_SCRIPT_FRACTION * script_counts.total()
    scripts = {*_COMMON_SCRIPTS, *(script for script, count in script_counts.items() if count >= min_count)}
    characters = set("".join(word_counts))
    characters |= set(unicodedata.normalize("NFKC", " ".join(characters)))
    return lambda character: character in characters or _get_script(character) in scripts


class PretrainedVocabulary:
    """The editable BPE or Unigram model of the tokenizer.json text `serialized`, without `special_tokens`."""

    def __init__(self, serialized: str, special_tokens: Iterable[str] = ()) -> None:
        self._tokenizer, self._description = load_tokenizer(serialized), json.loads(serialized)
        model = self._description["model"]
        if model["type"] not in ("BPE", "Unigram") or model.get("continuing_subword_prefix"):
            raise UserError(f"the model's tokenizer is {model['type']}: must be Unigram, or BPE without a prefix")
        self._is_bpe, self._suffix = model["type"] == "BPE", model.get("end_of_word_suffix") or ""
        self._merges: list[Sequence[str]] = model.get("merges", [])
        scores = dict.fromkeys(sorted(model["vocab"], key=model["vocab"].get), 0.0) if self._is_bpe else model["vocab"]
        excluded = {*special_tokens, *FAIRSEQ_SYMBOLS}
        self._scores = {
            subword: score
            for subword, score in dict(scores).items()
            if subword.split() == [subword] and subword not in excluded and not is_special_token(subword)
        }

    @property
    def subwords(self) -> list[str]:
        return list(self._scores)

    def _get_text(self, subword: str) -> str:
        return self._tokenizer.decoder.decode([subword]).strip()

    def list_characters(self) -> list[str]:
        """Return the characters that have a subword of their own."""
        return sorted({text for text in map(self._get_text, self._scores) if len(text) == 1 and text.isprintable()})

    def remove_other_scripts(self, word_counts: Counter[str]) -> None:
        """Keep the subwords in the scripts of `word_counts`. Any text in those scripts keeps its segmentation."""
        is_needed = cache(_build_character_filter(word_counts))
        self._scores = {
            subword: score for subword, score in self._scores.items() if all(map(is_needed, self._get_text(subword)))
        }

    def _split_symbols(self, word: str) -> Iterator[Symbols]:
        """Yield the characters from which the model builds the subwords of each part of `word`."""
        normalizer, pre_tokenizer = self._tokenizer.normalizer, self._tokenizer.pre_tokenizer
        text = normalizer.normalize_str(word) if normalizer else word
        for part, _ in pre_tokenizer.pre_tokenize_str(text):
            yield *part[:-1], part[-1] + self._suffix

    def add_missing_subwords(self, word_counts: Counter[str], support: WordSupport) -> None:
        """Add each missing character of `word_counts`, and the sequences of them that `support` finds frequent.

        A word without a new character keeps its segmentation.
        """
        run_counts: Counter[Symbols] = Counter()
        for word, count in word_counts.items():
            for symbols in self._split_symbols(word):
                previous: Symbols = ()
                for is_known, group in groupby(symbols, self._scores.__contains__):
                    run = tuple(group)
                    if not is_known:
                        run_counts[(*previous, *run) if previous == (_WORD_START,) else run] += count
                    previous = run
        ascii_symbols = [symbol for char in _ASCII_CHARACTERS for part in self._split_symbols(char) for symbol in part]
        characters = {symbol.removesuffix(self._suffix) for run in (*run_counts, ascii_symbols) for symbol in run}
        merges = learn_symbol_merges(run_counts, choose_merge_count(run_counts.total()))
        texts = [self._get_text(left + right) for left, right in merges]
        rare_texts = support.find_rare_substrings(texts)
        merges = [merge for merge, text in zip(merges, texts, strict=True) if text not in rare_texts]
        self._merges = [*self._merges, *merges]
        min_score = min(self._scores.values())
        new_subwords = [character + suffix for character in sorted(characters) for suffix in ("", self._suffix)]
        for subword in [*new_subwords, *map("".join, merges)]:
            self._scores.setdefault(subword, min_score)

    def serialize(self, entries: Iterable[str]) -> str:
        """Return a tokenizer.json whose ids are fairseq's indices for a dictionary file with `entries`."""
        symbols = [*FAIRSEQ_SYMBOLS, *entries]
        model: dict[str, Any] = self._description["model"] | {"byte_fallback": False}
        if self._is_bpe:
            merges = [pair for pair in self._merges if all(part in self._scores for part in (*pair, "".join(pair)))]
            indices = {symbol: index for index, symbol in enumerate(symbols)}
            model |= {"vocab": indices, "merges": merges, "unk_token": "<unk>", "dropout": None, "ignore_merges": False}
        else:
            scores = [(symbol, self._scores.get(symbol, _UNREACHABLE_SCORE)) for symbol in symbols]
            model |= {"vocab": scores, "unk_id": symbols.index("<unk>")}
        disabled = dict.fromkeys(("post_processor", "padding", "truncation"))
        return json.dumps(self._description | disabled | {"model": model, "added_tokens": []}, ensure_ascii=False)
