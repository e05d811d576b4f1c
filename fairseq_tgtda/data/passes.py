"""The two streaming passes over training pairs: filter and tokenize, then segment into subwords."""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from tqdm import tqdm

from ..text.corpus import MAX_SUBWORDS, Direction, build_tokenizers
from ..text.lines import MAX_WORD_CHARS, clean_line
from ..text.pretrained import PretrainedTokenizer
from ..text.profile import TextProfile
from ..text.spacing import JOINER
from ..text.subwords import SubwordSegmenter
from ..utils.parallel import map_blocks
from .readers.base import Row

_MIN_RATIO_BYTES = 5  # a shorter side counts as this long in the length ratio


@dataclass
class CorpusStats:
    pair_count: int = 0
    max_source_length: int = 0
    max_target_length: int = 0
    token_counts: tuple[Counter[str], Counter[str]] = field(default_factory=lambda: (Counter(), Counter()))
    initial_token_counts: Counter[str] = field(default_factory=Counter)  # of the first token of each source
    drop_counts: Counter[str] = field(default_factory=Counter)  # by reason


Block = tuple[list[str], CorpusStats]  # the text of each side, and its statistics
BlockProcessor = Callable[[list[Row]], Block]


def _build_block(results: Iterable[Sequence[str] | str], repeats: float = 1) -> Block:
    """Return the block of `results`, each a pair to write `repeats` times or the reason for dropping a pair."""
    stats, pairs = CorpusStats(), []
    for result in results:
        if isinstance(result, str):
            stats.drop_counts[result] += 1
        else:
            pairs.append(result)
    copy_counts = [round((index + 1) * repeats) - round(index * repeats) for index in range(len(pairs))]
    texts = [
        "".join((pair[side] + "\n") * count for pair, count in zip(pairs, copy_counts, strict=True)) for side in (0, 1)
    ]
    for counts, text in zip(stats.token_counts, texts, strict=True):
        counts.update(text.split())
    stats.initial_token_counts.update(pair[0].partition(" ")[0] for pair in pairs)
    stats.pair_count = len(pairs)
    stats.max_source_length = max((pair[0].count(" ") + 1 for pair in pairs), default=0)
    stats.max_target_length = max((pair[1].count(" ") + 1 for pair in pairs), default=0)
    return texts, stats


def build_tokenization_pass(settings: dict[str, Any], direction: Direction, profile: TextProfile) -> BlockProcessor:
    tokenizers, max_length = build_tokenizers(settings["tokenizer"], direction, profile), settings["max_length"]

    def tokenize_row(row: Row) -> Sequence[str] | str:
        if not (row[0] and row[1]):
            return "empty side"
        # In bytes, since a script without spaces has few tokens, and Chinese has few characters.
        shorter, longer = sorted(len(text.encode()) for text in row[:2])
        pair = [
            tokenizer.tokenize(clean_line(text.lower()) if settings["lowercase"] else text)
            for tokenizer, text in zip(tokenizers, row, strict=False)
        ]
        if any(text.count(" ") - text.count(f" {JOINER} ") >= max_length for text in pair):
            return f"over {max_length} tokens"
        if longer > MAX_WORD_CHARS and any(len(word) > MAX_WORD_CHARS for text in pair for word in text.split()):
            return f"a word over {MAX_WORD_CHARS} characters"
        if longer > settings["max_ratio"] * max(shorter, _MIN_RATIO_BYTES):
            return f"one side over {settings['max_ratio']:g} times the other"
        return pair

    return lambda rows: _build_block(map(tokenize_row, rows))


def _check_subword_count(pair: list[str]) -> Sequence[str] | str:
    """Return `pair`, or the reason for dropping it."""
    return f"over {MAX_SUBWORDS} pieces" if any(text.count(" ") >= MAX_SUBWORDS for text in pair) else pair


def build_segmentation_pass(codes: Sequence[str], tags: list[str], repeats: float) -> BlockProcessor:
    segmenters = [SubwordSegmenter(text) for text in codes]

    def segment_row(row: Row) -> Sequence[str] | str:
        pair = [segmenter.split(text) for segmenter, text in zip(segmenters, row, strict=True)]
        pair[0] = " ".join([*tags, pair[0]])
        return _check_subword_count(pair)

    return lambda rows: _build_block(map(segment_row, rows), repeats)


def build_pretrained_segmentation_pass(serialized_tokenizer: str, tags: list[list[str]]) -> BlockProcessor:
    split = PretrainedTokenizer(serialized_tokenizer).split

    def segment_row(row: Row) -> Sequence[str] | str:
        return _check_subword_count([" ".join(prefix + split(text)) for prefix, text in zip(tags, row, strict=True)])

    return lambda rows: _build_block(map(segment_row, rows))


def run_pass(
    title: str,
    build_processor: Callable[..., BlockProcessor],
    arguments: tuple[Any, ...],
    rows: Iterable[Row],
    output_paths: list[Path],
) -> CorpusStats:
    """Process `rows` with `build_processor(*arguments)`, append each side to `output_paths`, and return the totals."""
    total = CorpusStats()
    progress = tqdm(rows, desc=title, unit=" pairs", delay=3, leave=False, disable=None)
    with (
        output_paths[0].open("a", encoding="utf-8", newline="\n") as source_file,
        output_paths[1].open("a", encoding="utf-8", newline="\n") as target_file,
    ):
        for texts, stats in map_blocks(build_processor, arguments, progress):
            for side, file in enumerate((source_file, target_file)):
                file.write(texts[side])
                total.token_counts[side].update(stats.token_counts[side])
            total.pair_count += stats.pair_count
            total.max_source_length = max(total.max_source_length, stats.max_source_length)
            total.max_target_length = max(total.max_target_length, stats.max_target_length)
            total.initial_token_counts.update(stats.initial_token_counts)
            total.drop_counts += stats.drop_counts
    return total
