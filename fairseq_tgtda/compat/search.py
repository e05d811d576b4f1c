"""Patches `--no-repeat-ngram-size`."""

from typing import Any


def patch_ngram_blocking() -> None:
    """Without its CUDA extension, fairseq takes the padding at the end of its buffer for the latest tokens."""
    from fairseq.ngram_repeat_block import NGramRepeatBlock

    original = NGramRepeatBlock._no_repeat_ngram

    def no_repeat_ngram(self: Any, tokens: Any, lprobs: Any, bsz: int, beam_size: int, step: int) -> Any:
        return original(self, tokens[:, : step + 1], lprobs, bsz, beam_size, step)

    NGramRepeatBlock._no_repeat_ngram = no_repeat_ngram
