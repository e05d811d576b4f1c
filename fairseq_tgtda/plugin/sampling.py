"""Top-k sampling of many translations a sentence, which decodes each distinct prefix once.

The device computes each prefix's candidates. The host draws among them and tracks the prefixes, so a step has one
transfer of indices to the device and one of candidates back.
"""

import math
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
import torch
from torch import Tensor

from ..text.mbr import SAMPLING_TOP_K, TEMPERATURE
from ..text.tags import TARGET_TAG
from .prefix_decoders import DecodingStep, PrefixDecoder, build_prefix_decoder

_GROUP_SIZE = 16  # of `find_top_k`
_MAX_LOGITS = {"cpu": 2**20}  # computed at once: on a CPU, few enough to stay in its cache
_MAX_LOGITS_ON_GPU = 2**27


class Samples(NamedTuple):
    tokens: np.ndarray  # (samples, max limit + 1); end-of-sentence tokens follow the text
    log_probs: np.ndarray  # the same shape: each token's, in the distribution that it was drawn from
    lengths: np.ndarray  # (samples,), without the end-of-sentence token


def find_top_k(logits: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """Return `logits.topk(k)` for `logits` (rows, vocabulary), several times faster for a large vocabulary.

    The k largest values lie in the k groups with the largest maxima, and a maximum is much cheaper than a selection.
    """
    group_count = logits.size(1) // _GROUP_SIZE
    if group_count < 4 * k:
        return logits.topk(min(k, logits.size(1)))
    grouped_size = group_count * _GROUP_SIZE
    maxima = logits[:, :grouped_size].unflatten(1, (_GROUP_SIZE, group_count)).amax(dim=1)
    best_groups = maxima.topk(k, sorted=False).indices
    members = best_groups[:, :, None] + torch.arange(0, grouped_size, group_count, device=logits.device)
    remainder = torch.arange(grouped_size, logits.size(1), device=logits.device).expand(len(logits), -1)
    candidates = torch.cat([members.flatten(1), remainder], dim=1)
    values, positions = logits.gather(1, candidates).topk(k)
    return values, candidates.gather(1, positions)


def _compute_candidates(
    decoders: Sequence[PrefixDecoder], step: DecodingStep, suppressed: Tensor, chunk_rows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Return each prefix's likeliest next tokens (rows, k) and their sampling probabilities (rows, k)."""
    results = []
    for chunks in zip(*(decoder.decode_step(step).split(chunk_rows) for decoder in decoders), strict=True):
        all_logits = [decoder.compute_logits(chunk) for decoder, chunk in zip(decoders, chunks, strict=True)]
        logits = all_logits[0]  # one model needs no normalization over the vocabulary
        if len(all_logits) > 1:
            logits = torch.stack(all_logits).log_softmax(dim=2, dtype=torch.float32).logsumexp(dim=0)
        results.append(find_top_k(logits.index_fill_(1, suppressed, -math.inf), SAMPLING_TOP_K))
    top_logits, tokens = map(torch.cat, zip(*results, strict=True))
    probabilities = (top_logits.float() / TEMPERATURE).softmax(dim=1)
    tokens_and_probabilities = torch.stack([tokens.float(), probabilities]).cpu().numpy()  # exact below 2**24 tokens
    return tokens_and_probabilities[0].astype(np.int64), tokens_and_probabilities[1]


def assign_rows(parent_rows: np.ndarray) -> np.ndarray:
    """Return a permutation that gives each new prefix a row, such that as many as possible keep `parent_rows`."""
    row_count = len(parent_rows)
    parents, first_children = np.unique(parent_rows, return_index=True)
    rows = np.full(row_count, -1)
    rows[first_children[parents < row_count]] = parents[parents < row_count]
    rows[rows < 0] = np.setdiff1d(np.arange(row_count), parents, assume_unique=True)
    return rows


def _build_step(prefixes: np.ndarray, parent_rows: np.ndarray, sentences: np.ndarray, device: Any) -> DecodingStep:
    """Return the step for `prefixes` (rows, length), moved to `device` in one transfer."""
    order = sentences.argsort(kind="stable")
    ranks = np.empty_like(order)
    ranks[order] = np.arange(len(order)) - np.searchsorted(sentences[order], sentences[order])
    moved_rows = np.flatnonzero(parent_rows != np.arange(len(parent_rows)))
    arrays = [prefixes.ravel(), parent_rows, moved_rows, sentences, ranks]
    tokens, *indices = torch.from_numpy(np.concatenate(arrays)).to(device).split(list(map(len, arrays)))
    return DecodingStep(prefixes.shape[1] - 1, tokens.view(prefixes.shape), *indices, int(ranks.max()) + 1)  # type: ignore[call-arg, arg-type]


def draw_samples(
    models: Sequence[Any],
    net_input: dict[str, Tensor],
    uniforms: np.ndarray,
    limits: np.ndarray,
    *,
    suppressed: Sequence[int],
    min_len: int,
) -> Samples:
    """Return samples from the ensemble `models` for the sentences of `net_input`, those of one sentence adjacent.

    `uniforms` (sentences, samples, max limit) holds the random numbers in [0, 1) that decide each token, and `limits`
    (sentences,) the maximum lengths. No sample holds a token of `suppressed`, or ends before `min_len` tokens.
    If the dictionary has TARGET_TAG, it is the first token of each sample and no other.
    """
    sentence_count, samples_per_sentence, max_steps = uniforms.shape
    sample_count, device = sentence_count * samples_per_sentence, net_input["src_tokens"].device
    uniforms = uniforms.reshape(sample_count, max_steps)
    dictionary = models[0].decoder.dictionary
    eos, chunk_rows = dictionary.eos(), max(_MAX_LOGITS.get(device.type, _MAX_LOGITS_ON_GPU) // len(dictionary), 64)
    target_tags = [dictionary.index(TARGET_TAG)] if TARGET_TAG in dictionary else []
    suppressed_and_eos = torch.tensor([*suppressed, *target_tags, eos], device=device)
    decoders = [build_prefix_decoder(model, net_input, sample_count, max_steps) for model in models]

    tokens = np.full((sample_count, max_steps + 2), eos)  # column 0 is the decoder's first input
    log_probs, lengths = np.zeros((sample_count, max_steps + 1), np.float32), np.zeros(sample_count, np.int64)
    sentences = np.arange(sample_count) // samples_per_sentence
    active = np.flatnonzero(limits[sentences] > 0)  # the unfinished samples
    rows = sentences[active]  # the row of each one's prefix; before the first step, the encoder's
    for index in range(max_steps):
        if not len(active):
            break
        # Samples share a prefix if they shared the previous one and drew the same token.
        keys = rows * len(dictionary) + tokens[active, index]
        _, first_samples, prefix_indices = np.unique(keys, return_index=True, return_inverse=True)
        prefix_rows = assign_rows(rows[first_samples])
        by_row = first_samples[prefix_rows.argsort()]  # a sample for each row
        step = _build_step(tokens[active[by_row], : index + 1], rows[by_row], sentences[active[by_row]], device)
        rows = prefix_rows[prefix_indices]

        step_suppressed = suppressed_and_eos if index < min_len + len(target_tags) else suppressed_and_eos[:-1]
        candidates, probabilities = _compute_candidates(decoders, step, step_suppressed, chunk_rows)
        if target_tags and index == 0:
            candidates[:], probabilities[:] = target_tags[0], 1
        cumulative = probabilities.cumsum(axis=1)[rows]
        choices = (cumulative < uniforms[active, index, None] * cumulative[:, -1:]).sum(axis=1)
        tokens[active, index + 1] = candidates[rows, choices]
        log_probs[active, index] = np.log(probabilities[rows, choices])

        is_text = tokens[active, index + 1] != eos
        lengths[active] += is_text
        continues = is_text & (index + 1 < limits[sentences[active]])
        active, rows = active[continues], rows[continues]
    return Samples(tokens[:, 1:], log_probs, lengths)
