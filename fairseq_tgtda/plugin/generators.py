"""How the tasks decode: suppressed tokens, a length limit per sentence, the GNMT length penalty, and MBR."""

import math
from typing import Any

from fairseq.sequence_generator import SequenceGenerator, SequenceGeneratorWithAlignment
from torch import Tensor, nn

from ..errors import format_flag
from ..text.length import compute_gnmt_penalty, compute_length_limit
from ..text.placeholders import is_suppressed_token
from ..text.tags import TARGET_TAG
from .mbr import MBRGenerator
from .options import OptionError

_INCOMPATIBLE_WITH_MBR = ("sampling", "constraints", "prefix_size", "score_reference", "print_alignment")


class LengthLimitedSearch(nn.Module):
    """Wraps a fairseq search strategy for one batch, and ends each sentence's hypotheses at its entry of `limits`.

    With `target_tag`, that token is the first of each hypothesis, and at least one other follows it.
    """

    def __init__(self, strategy: Any, limits: list[int], target_tag: int | None = None) -> None:
        super().__init__()
        self.target_tag = target_tag
        self.strategy = strategy
        self.limits = limits  # of the unfinished sentences

    def __getattr__(self, name: str) -> Any:
        strategy = super().__getattr__("strategy")
        return strategy if name == "strategy" else getattr(strategy, name)

    def step(self, step: int, lprobs: Tensor, *args: Any) -> Any:
        """Return the strategy's candidates. `lprobs` has the shape (sentences, beam, vocabulary)."""
        if self.target_tag is not None:
            if step == 0:
                lprobs.fill_(-math.inf)
            elif step == 1:
                lprobs[:, :, self.eos] = -math.inf
            lprobs[:, :, self.target_tag] = -math.inf if step else 0
        if at_limit := [index for index, limit in enumerate(self.limits) if step >= limit]:
            lprobs[at_limit, :, : self.eos] = -math.inf
            lprobs[at_limit, :, self.eos + 1 :] = -math.inf
        return self.strategy.step(step, lprobs, *args)

    def prune_sentences(self, kept_indices: Tensor) -> None:
        self.limits = [self.limits[index] for index in kept_indices.tolist()]
        self.strategy.prune_sentences(kept_indices)


class LengthLimitedGenerator(SequenceGenerator):
    """Derives a sentence's length limit from its own source. fairseq derives one from the batch's longest source."""

    search: Any
    max_len_a: float
    max_len_b: int

    def _compute_limits(self, src_tokens: Tensor, prefix_tokens: Tensor | None) -> list[int]:
        """Return one limit for each row of `src_tokens` (sentences, length). A forced prefix is never truncated."""
        source_lengths = ((src_tokens != self.pad).sum(dim=1) - 1).tolist()
        min_lengths = [self.min_len] * len(source_lengths)
        if prefix_tokens is not None:
            min_lengths = (prefix_tokens != self.pad).sum(dim=1).clamp(min=self.min_len).tolist()
        return [
            compute_length_limit(
                length, max_len_a=self.max_len_a, max_len_b=self.max_len_b, min_len=min_len, max_len=self.max_len - 2
            )
            for length, min_len in zip(source_lengths, min_lengths, strict=True)
        ]

    def _generate(self, sample: dict[str, Any], prefix_tokens: Tensor | None = None, *args: Any, **kwargs: Any) -> Any:
        limits = self._compute_limits(sample["net_input"]["src_tokens"], prefix_tokens)
        target_tag = self.tgt_dict.indices.get(TARGET_TAG)
        limits = limits if target_tag is None else [max(limit, 2) for limit in limits]
        search = LengthLimitedSearch(self.search, limits, target_tag)
        saved = self.search, self.max_len_a, self.max_len_b
        self.search, self.max_len_a, self.max_len_b = search, 0, max(limits)
        try:
            return super()._generate(sample, prefix_tokens, *args, **kwargs)
        finally:
            self.search, self.max_len_a, self.max_len_b = saved

    def is_finished(self, step: int, unfin_idx: int, max_len: int, *args: Any) -> bool:
        return super().is_finished(step, unfin_idx, self.search.limits[unfin_idx], *args)


class LengthLimitedGeneratorWithAlignment(SequenceGeneratorWithAlignment, LengthLimitedGenerator):
    """The generator of `--print-alignment`."""


_LENGTH_LIMITED_CLASSES: dict[type, type] = {
    SequenceGenerator: LengthLimitedGenerator,
    SequenceGeneratorWithAlignment: LengthLimitedGeneratorWithAlignment,
}


def apply_gnmt_penalty(hypotheses: list[dict[str, Any]], alpha: float) -> None:
    """Rescore and sort one sentence's `hypotheses` in place.

    fairseq's search uses its length penalty only to rank finished hypotheses, so ranking them again is exact.
    """
    for hypothesis in hypotheses:
        penalty = compute_gnmt_penalty(len(hypothesis["tokens"]), alpha)
        hypothesis["score"] = hypothesis["positional_scores"].sum() / penalty
    hypotheses.sort(key=lambda hypothesis: -float(hypothesis["score"]))


class DecodingMixin:
    """The decoding methods of a task. It must precede the fairseq task among the base classes."""

    cfg: Any
    target_dictionary: Any

    def get_suppressed_tokens(self) -> list[str]:
        """Return the tokens that are never generated: the mask, and the dictionary's fillers and tags."""
        return [self.target_dictionary.bos_word, *filter(is_suppressed_token, self.target_dictionary.symbols)]

    def _build_mbr_generator(self, models: Any, args: Any) -> MBRGenerator:
        for name in _INCOMPATIBLE_WITH_MBR:
            if getattr(args, name, None):
                raise OptionError("mbr", self.cfg.mbr, f"cannot be combined with {format_flag(name)}")
        return MBRGenerator(
            models,
            self.target_dictionary,
            args,
            sample_count=self.cfg.mbr,
            seed=self.cfg.seed,
            suppressed_tokens=self.get_suppressed_tokens(),
        )

    def build_generator(
        self, models: Any, args: Any, seq_gen_cls: Any = None, extra_gen_cls_kwargs: Any = None, **kwargs: Any
    ) -> Any:
        """Return the generator for `models` that the generation options `args` and the task's `--mbr` select."""
        if getattr(self.cfg, "mbr", 0):
            return self._build_mbr_generator(models, args)
        generator_options = {"tokens_to_suppress": self.get_suppressed_tokens(), **(extra_gen_cls_kwargs or {})}
        generator = super().build_generator(models, args, seq_gen_cls, generator_options, **kwargs)  # type: ignore[misc]
        # The class is set afterwards because the multilingual task ignores `seq_gen_cls`.
        if type(generator) in _LENGTH_LIMITED_CLASSES and not generator.match_source_len:
            generator.__class__ = _LENGTH_LIMITED_CLASSES[type(generator)]
        return generator

    def inference_step(self, *args: Any, **kwargs: Any) -> Any:
        """Return each sentence's hypotheses, the best first."""
        results = super().inference_step(*args, **kwargs)  # type: ignore[misc]
        alpha = getattr(self.cfg, "length_penalty_alpha", None)
        if alpha is not None and not self.cfg.mbr:
            for hypotheses in results:
                apply_gnmt_penalty(hypotheses, alpha)
        return results
