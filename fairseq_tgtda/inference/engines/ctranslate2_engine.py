"""Decodes with CTranslate2, under the same options and length limits as fairseq."""

import logging
import threading
from collections import defaultdict
from itertools import batched
from pathlib import Path
from typing import Any

from ...errors import UserError, format_flag
from ...text.corpus import PreparedCorpus
from ...text.length import compute_gnmt_penalty
from ...text.mbr import SAMPLING_TOP_K, TEMPERATURE, compute_expected_chrf
from ...text.placeholders import is_suppressed_token
from ...utils.hardware import count_cores
from .search import DEFAULT_BEAM, Hypotheses, Subwords, compute_output_limit, parse_device, scale_batch_tokens

logger = logging.getLogger(__name__)
_UNSUPPORTED_OPTIONS = ("temperature", "sampling", "diverse_beam_groups", "diversity_rate", "match_source_len")
_BATCH_TOKENS = 512
_MAX_REPLICA_BYTES = 2**30  # of all copies of the weights that sample in parallel
_SEED_LOCK = threading.Lock()  # setting the seed restarts the random numbers of every thread in the process


def import_ctranslate2() -> Any:
    try:
        import ctranslate2
    except ImportError:
        raise UserError("this needs CTranslate2: pip install ctranslate2") from None
    return ctranslate2


def warn_of_unsupported_options(options: dict[str, Any]) -> None:
    """Log a warning if the decoding `options` include one that CTranslate2 lacks."""
    if flags := [format_flag(name) for name in _UNSUPPORTED_OPTIONS if name in options]:
        logger.warning("CTranslate2 decodes without the run's %s; a fairseq export keeps it", ", ".join(flags))


def _rescore_beam(result: Any, limit: int, alpha: float | None) -> Hypotheses:
    """Return the hypotheses of CTranslate2's `result`, scored with the GNMT length penalty if `alpha` is given."""
    hypotheses = []
    for subwords, score in zip(result.hypotheses, result.scores, strict=True):
        if alpha is not None:  # `score` is a mean over the subwords and, below the limit, the end-of-sentence token
            length = min(len(subwords) + 1, limit)
            score *= length / compute_gnmt_penalty(length, alpha)
        hypotheses.append((subwords, score))
    return hypotheses


class CTranslate2Engine:
    """The default `device` is the CPU: CTranslate2 finds a GPU even where it lacks the cuBLAS to run on it."""

    def __init__(self, directory: Path, corpus: PreparedCorpus, device: str | None = None) -> None:
        self.device, self._weights_path = device or "cpu", directory / "model.bin"
        # Small models gain more from one batch a core than from threads within a batch.
        self._thread_count = count_cores() if parse_device(self.device)[0] == "cpu" else 1
        self._translator = self._load_translator(self._thread_count)
        self._samplers = [self._translator]  # each is given one source at a time
        suppressed = ("<s>", "<blank>", *filter(is_suppressed_token, corpus.dictionaries[1]))
        self._target_tags = corpus.language_tags[1]  # suppression does not apply to a forced prefix
        self._suppressed_sequences = [[token] for token in (*suppressed, *self._target_tags)]

    def _load_translator(self, thread_count: int) -> Any:
        device_type, device_index = parse_device(self.device)
        options = {"device_index": device_index, "inter_threads": thread_count, "intra_threads": 1}
        try:
            return import_ctranslate2().Translator(str(self._weights_path.parent), device_type, **options)
        except (RuntimeError, ValueError) as error:
            raise UserError(f"cannot load {self._weights_path} on {self.device}: {error}") from None

    def _submit_batch(self, translator: Any, sources: list[Subwords], options: dict[str, Any], **search: Any) -> Any:
        """Start to decode `sources`, which must have equal length limits, and return a future for each."""
        return translator.translate_batch(
            sources,
            target_prefix=[self._target_tags] * len(sources) if self._target_tags else None,
            asynchronous=True,
            max_input_length=0,
            min_decoding_length=options.get("min_len", 1) + len(self._target_tags),
            max_decoding_length=compute_output_limit(len(sources[0]), options),
            suppress_sequences=self._suppressed_sequences,
            **search,
        )

    def _search_beams(self, sources: list[Subwords], options: dict[str, Any]) -> dict[int, Hypotheses]:
        """Return the beam for each index of `sources`. CTranslate2 has one limit a call, so each limit gets a call."""
        alpha, beam = options.get("length_penalty_alpha"), options.get("beam", DEFAULT_BEAM)
        lenpen = 0 if options.get("unnormalized") else options.get("lenpen", 1)
        search = {
            "beam_size": beam,
            "num_hypotheses": beam,
            "length_penalty": lenpen if alpha is None else 1,  # with 0, the search would end early
            "no_repeat_ngram_size": options.get("no_repeat_ngram_size", 0),
            "disable_unk": options.get("unkpen", 0) > 0,
            "return_scores": True,
            "batch_type": "tokens",
            "max_batch_size": scale_batch_tokens(_BATCH_TOKENS, options),
        }
        indices_by_limit = defaultdict(list)
        for index, source in enumerate(sources):
            indices_by_limit[compute_output_limit(len(source), options)].append(index)
        pending = []
        for limit, indices in sorted(indices_by_limit.items(), reverse=True):
            futures = self._submit_batch(self._translator, [sources[index] for index in indices], options, **search)
            pending += [(index, limit, future) for index, future in zip(indices, futures, strict=True)]
        return {index: _rescore_beam(future.result(), limit, alpha) for index, limit, future in pending}

    def _load_samplers(self, source_count: int) -> None:
        """Load a translator for each core that `source_count` sources can use, within `_MAX_REPLICA_BYTES`."""
        while len(self._samplers) < min(self._thread_count, source_count):
            if len(self._samplers) * self._weights_path.stat().st_size > _MAX_REPLICA_BYTES:
                break
            self._samplers.append(self._load_translator(thread_count=1))

    def _search_samples(self, sources: list[Subwords], options: dict[str, Any]) -> dict[int, Hypotheses]:
        """Return the samples for each index of `sources`, scored by their expected chrF.

        Each thread of CTranslate2 has one stream of random numbers, and only all streams can be restarted at once. So
        that a source's samples depend on no other source, each round restarts them and gives each sampler one source.
        """
        search = {"beam_size": 1, "num_hypotheses": options["mbr"], "disable_unk": True}
        search |= {"sampling_topk": SAMPLING_TOP_K, "sampling_temperature": TEMPERATURE}
        self._load_samplers(len(sources))
        results: dict[int, Hypotheses] = {}
        unscored: dict[int, list[Subwords]] = {}

        def score_samples() -> None:
            for index, samples in unscored.items():
                scores = compute_expected_chrf(samples, options.get("lenpen", 1))
                results[index] = list(zip(samples, scores, strict=True))

        by_length = sorted(range(len(sources)), key=lambda index: len(sources[index]))  # a round ends with its slowest
        for indices in batched(by_length, len(self._samplers), strict=False):
            with _SEED_LOCK:
                import_ctranslate2().set_random_seed(options.get("seed", 1))
                futures = {
                    index: self._submit_batch(sampler, [sources[index]], options, **search)[0]
                    for index, sampler in zip(indices, self._samplers, strict=False)
                }
                score_samples()  # the previous round's, while this one runs
                unscored = {index: future.result().hypotheses for index, future in futures.items()}
        score_samples()
        return results

    def __call__(self, sources: list[Subwords], options: dict[str, Any]) -> list[Hypotheses]:
        try:
            results = (self._search_samples if options.get("mbr") else self._search_beams)(sources, options)
        except RuntimeError as error:
            raise UserError(f"CTranslate2 failed on {self.device}: {error}") from None
        return [results[index] for index in range(len(sources))]
