"""`--eval-bleu-detok tgtda_bleu`: makes `--eval-bleu` score restored text, tokenized as the recipe's scorer does."""

from argparse import Namespace
from functools import cached_property
from pathlib import Path

from fairseq.data.encoders import register_tokenizer
lazy from sacrebleu.metrics import BLEU

from ..config.commands import BLEU_DETOKENIZER
from ..text.corpus import PreparedCorpus
from ..text.processor import TextProcessor
from ..text.tokenizer import Tokenizer


@register_tokenizer(BLEU_DETOKENIZER)
class BleuDetokenizer:
    """For use with `--eval-tokenized-bleu`. It reads no file until it is used, so a checkpoint loads anywhere.

    `--eval-bleu-detok-args` gives `corpus_directory`, sacrebleu's `bleu_tokenizer`, and the scoring options
    `lowercase` and `moses`.
    """

    def __init__(self, args: Namespace) -> None:
        self._args = args

    @cached_property
    def _processor(self) -> TextProcessor:
        return TextProcessor(PreparedCorpus(Path(self._args.corpus_directory)))

    @cached_property
    def _moses_tokenizer(self) -> Tokenizer:
        return Tokenizer(self._processor.languages[1], "moses", reversible=False)

    @cached_property
    def _metric(self) -> BLEU:
        return BLEU(tokenize=self._args.bleu_tokenizer)

    def decode(self, subwords: str) -> str:
        """Return the space-separated tokens that BLEU counts in the target sentence `subwords`."""
        text = self._processor.decode(subwords)
        if self._args.moses:
            text = self._moses_tokenizer.tokenize(text)
        return self._metric.tokenizer(text.lower() if self._args.lowercase else text)
