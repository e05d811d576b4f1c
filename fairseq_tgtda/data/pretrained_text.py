"""Writes a corpus's training text in the subwords of a pretrained model."""

from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from ..text.corpus import Direction, PreparedCorpus, build_tokenizers
from ..text.pretrained import TOKENIZER_FILE
from ..text.statistics import SourceStatistics
from ..utils.files import write_lines
from .passes import CorpusStats, build_pretrained_segmentation_pass, run_pass
from .pretrained_vocabulary import PretrainedVocabulary
from .subwords import build_dictionary
from .training_text import TrainingText


class PretrainedTrainingText(TrainingText):
    """`vocabulary` is that of the pretrained model, or that of `parent` if `parent` began from one."""

    def __init__(
        self,
        directory: Path,
        manifest: dict[str, Any],
        parent: PreparedCorpus | None,
        drop_counts: Counter[str],
        vocabulary: PretrainedVocabulary,
    ) -> None:
        super().__init__(directory, manifest["settings"], parent, drop_counts)
        self._vocabulary, self._tags = vocabulary, manifest["pretrained"]["tags"]

    def _read_text_pairs(self, direction: Direction) -> Iterator[tuple[str, str]]:
        source_tokenizer, target_tokenizer = build_tokenizers(self._settings["tokenizer"], direction, self._profile)
        for source, target in self._read_tokenized_pairs(direction):
            yield source_tokenizer.detokenize(source), target_tokenizer.detokenize(target)

    def _learn_statistics(self, stats: CorpusStats) -> SourceStatistics:
        """The model has seen each character of its vocabulary, so `SourceNormalizer` need not replace it."""
        statistics = super()._learn_statistics(stats)
        statistics["characters"] = dict.fromkeys(self._vocabulary.list_characters(), 0) | statistics["characters"]
        return statistics

    def _write_subwords(self, repeats: list[float]) -> tuple[list[CorpusStats], dict[str, Any]]:
        (direction,), vocabulary = self._word_stats, self._vocabulary
        word_counts = Counter(word for pair in self._read_text_pairs(direction) for word in " ".join(pair).split())
        original_count = len(vocabulary.subwords)
        if not self._parent:
            vocabulary.remove_other_scripts(word_counts)
        kept_count = len(vocabulary.subwords)
        vocabulary.add_missing_subwords(word_counts, self._support)
        # All counts are 0, since a count of 1 would reveal a rare word of the training text.
        symbols = [*self._tags[0], *self._tags[1], *vocabulary.subwords]
        entries = build_dictionary(Counter(), symbols, self._parent.dictionaries[0] if self._parent else {})
        for side in (0, 1):
            self._write_dictionary(side, entries)
        serialized = vocabulary.serialize(entries)
        write_lines(self._directory / TOKENIZER_FILE, [serialized])
        arguments, pairs = (serialized, self._tags), self._read_text_pairs(direction)
        stats = run_pass("segmenting", build_pretrained_segmentation_pass, arguments, pairs, self._output_paths)
        counts = {"original": original_count, "kept": kept_count, "added": len(vocabulary.subwords) - kept_count}
        return [self._record_drops(stats, direction)], {"vocabulary": counts, "longest_target": stats.max_target_length}
