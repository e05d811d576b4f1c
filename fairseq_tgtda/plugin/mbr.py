"""`--mbr N`: a generator for fairseq that samples N translations and ranks them by their expected chrF."""

import zlib
from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary
from torch import Tensor

from ..augment.hashing import compute_sentence_keys
from ..backends.loss import Batch
from ..text.length import compute_length_limit
from ..text.mbr import compute_expected_chrf
from .sampling import Samples, draw_samples

_MAX_ROWS_ON_CPU, _MAX_ROWS_ON_GPU = 2048, 32768  # samples decoded at once
_MAX_CACHE_BYTES_ON_CPU = 2**30
_MAX_CACHE_FRACTION_ON_GPU = 0.25  # of its free memory


def _count_cache_bytes(model: Any) -> int:
    """Return the size of the keys and values that `model`'s decoder caches for one token."""
    weights = [weight for name, weight in model.decoder.named_parameters() if name.endswith("self_attn.k_proj.weight")]
    return sum(2 * len(weight) * weight.element_size() for weight in weights)


class MBRGenerator:
    """A sentence's samples are a function of `seed` and its own tokens, so the rest of its batch changes nothing."""

    def __init__(
        self,
        models: Sequence[Any],
        dictionary: Dictionary,
        args: Any,
        *,
        sample_count: int,
        seed: int,
        suppressed_tokens: Sequence[str],
    ) -> None:
        self.models, self.dictionary = models, dictionary
        for model in models:
            model.eval()
        self.sample_count, self.seed = sample_count, seed
        self.eos, self.pad = dictionary.eos(), dictionary.pad()
        self.suppressed = [self.pad, dictionary.unk(), *map(dictionary.index, suppressed_tokens)]
        self.lenpen = getattr(args, "lenpen", 1)
        self.length_options = {
            "max_len_a": getattr(args, "max_len_a", 0),
            "max_len_b": getattr(args, "max_len_b", 200),
            "min_len": getattr(args, "min_len", 1),
            "max_len": min(model.max_decoder_positions() for model in models) - 2,
        }
        self.cache_bytes_per_token = sum(map(_count_cache_bytes, models))

    def _draw_uniforms(self, source: np.ndarray, step_count: int) -> np.ndarray:
        """Return (samples, step_count) numbers in [0, 1). A step's numbers do not depend on `step_count`."""
        checksum = np.array([zlib.crc32(source[source != self.pad].tobytes())])
        generator = np.random.Generator(np.random.SFC64(compute_sentence_keys(checksum, seed=self.seed, epoch=0)))
        return generator.random((step_count, self.sample_count), np.float32).T

    def _split_batch(self, limits: np.ndarray, device: torch.device) -> Iterator[slice]:
        """Yield slices of the sentences with these `limits`, each small enough for the memory of `device`."""
        max_rows, max_bytes = _MAX_ROWS_ON_CPU, _MAX_CACHE_BYTES_ON_CPU
        if device.type == "cuda":
            reusable_bytes = torch.cuda.memory_reserved(device) - torch.cuda.memory_allocated(device)
            free_bytes = torch.cuda.mem_get_info(device)[0] + reusable_bytes
            max_rows, max_bytes = _MAX_ROWS_ON_GPU, int(_MAX_CACHE_FRACTION_ON_GPU * free_bytes)
        bytes_per_row = max(int(limits.max()) * self.cache_bytes_per_token, 1)
        size = max(min(max_rows, max_bytes // bytes_per_row) // self.sample_count, 1)
        return (slice(start, start + size) for start in range(0, len(limits), size))

    def _rank_samples(self, samples: Samples, sentence_index: int) -> list[dict[str, Any]]:
        """Return one sentence's `samples` as fairseq's hypotheses, the best first."""
        rows = range(sentence_index * self.sample_count, (sentence_index + 1) * self.sample_count)
        symbols, hypotheses = self.dictionary.symbols, []
        texts = [[symbols[token] for token in samples.tokens[row, : samples.lengths[row]].tolist()] for row in rows]
        for row, score in zip(rows, compute_expected_chrf(texts, self.lenpen), strict=True):
            tokens, log_probs = (torch.from_numpy(array[row, : samples.lengths[row] + 1]) for array in samples[:2])
            hypotheses.append({"tokens": tokens, "positional_scores": log_probs, "score": score, "alignment": None})
        return sorted(hypotheses, key=lambda hypothesis: -hypothesis["score"])

    @torch.no_grad()
    def generate(self, models: Any, sample: Batch, **unused: Any) -> list[list[dict[str, Any]]]:
        """Return all samples of each sentence of the batch `sample`, the best first."""
        src_tokens: Tensor = sample["net_input"]["src_tokens"]
        sources, src_lengths = src_tokens.cpu().numpy(), sample["net_input"]["src_lengths"]
        limits = np.array([compute_length_limit(length - 1, **self.length_options) for length in src_lengths.tolist()])
        results = []
        for part in self._split_batch(limits, src_tokens.device):
            columns = np.flatnonzero((sources[part] != self.pad).any(axis=0))  # an RNN takes no column of only padding
            net_input = {"src_tokens": src_tokens[part, columns[0] : columns[-1] + 1], "src_lengths": src_lengths[part]}
            uniforms = np.stack([self._draw_uniforms(source, limits[part].max()) for source in sources[part]])
            options = {"suppressed": self.suppressed, "min_len": self.length_options["min_len"]}
            samples = draw_samples(self.models, net_input, uniforms, limits[part], **options)
            results += [self._rank_samples(samples, index) for index in range(len(uniforms))]
        return results
