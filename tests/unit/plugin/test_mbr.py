import numpy as np
import pytest
import torch
from support.random_models import build_model, build_task, decode_batch, draw_sources

from fairseq_tgtda.plugin.sampling import assign_rows, draw_samples, find_top_k
from fairseq_tgtda.text.mbr import SAMPLING_TOP_K, TEMPERATURE, compute_expected_chrf

ARCHITECTURES = {
    "pre-norm": {},
    "post-norm": {"encoder_normalize_before": False, "decoder_normalize_before": False, "decoder_learned_pos": True},
    "generic Transformer": {"decoder_layerdrop": 0.1},
    "LSTM": {"arch": "tgtda_lstm_attention", "decoder_layers": 1},
    "RNNSearch": {"arch": "tgtda_rnnsearch", "embed_dim": 12, "hidden_size": 16, "maxout_size": 10},
}


def sample_naively(models, source, uniforms, limit, suppressed, min_len):
    """One sample, by a whole forward pass for each token."""
    eos = models[0].decoder.dictionary.eos()
    tokens = [eos]
    for step in range(limit):
        outputs = [model(source[None], torch.tensor([len(source)]), torch.tensor([tokens]))[0] for model in models]
        log_probs = torch.stack(outputs)[:, 0, -1].softmax(dim=1).mean(dim=0).log()
        log_probs[[*suppressed, eos] if step < min_len else suppressed] = -torch.inf
        top, candidates = log_probs.topk(SAMPLING_TOP_K)
        token = int(candidates[((top / TEMPERATURE).softmax(dim=0).cumsum(dim=0) < float(uniforms[step])).sum()])
        if token == eos:
            break
        tokens.append(token)
    return tokens[1:]


@torch.no_grad()
@pytest.mark.parametrize("names", [*([name] for name in ARCHITECTURES), ["pre-norm", "LSTM"]], ids=" and ".join)
def test_shared_prefixes_give_the_samples_of_naive_decoding(names):
    task = build_task(word_count=16)
    models = [build_model(task, **ARCHITECTURES[name]) for name in names]
    sources, limits, suppressed = draw_sources(task, [5, 3, 1]), np.array([4, 7, 5]), [0, 1, 3, *range(14, 24)]
    dataset = task.build_dataset_for_inference(sources, list(map(len, sources)))
    net_input = dataset.collater([dataset[index] for index in range(3)])["net_input"]
    uniforms = np.random.default_rng(0).choice([0.05, 0.4, 0.7, 0.95], (3, 6, 7))  # few values, so prefixes repeat

    samples = draw_samples(models, net_input, uniforms, limits, suppressed=suppressed, min_len=2)
    expected = [
        sample_naively(models, source, numbers, limit, suppressed, min_len=2)
        for source, rows, limit in zip(sources, uniforms, limits, strict=True)
        for numbers in rows
    ]
    assert [row[:length].tolist() for row, length in zip(samples.tokens, samples.lengths, strict=True)] == expected


@torch.no_grad()
def test_rows_that_change_their_source_at_a_constant_row_count_attend_to_the_new_source():
    task = build_task()
    sources = draw_sources(task, [4] * 6)
    results = []
    for name in ("pre-norm", "generic Transformer"):  # the same weights
        task.cfg.mbr = 3
        hypotheses = decode_batch(task, [build_model(task, **ARCHITECTURES[name])], sources, max_len_b=40)
        results.append([[hypothesis["tokens"].tolist() for hypothesis in each] for each in hypotheses])
    assert results[0] == results[1]


@pytest.mark.parametrize("sample_count", [1, 5, 700])
def test_a_sentence_has_the_same_samples_in_any_batch(sample_count):
    task = build_task(mbr=sample_count)
    models, sources = [build_model(task)], draw_sources(task, [2, 6, 4])
    options = {"max_len_a": 1, "max_len_b": 1}
    for source, actual in zip(sources, decode_batch(task, models, sources, **options), strict=True):
        (expected,) = decode_batch(task, models, [source], **options)
        assert [each["tokens"].tolist() for each in actual] == [each["tokens"].tolist() for each in expected]
        assert len(actual) == sample_count and max(len(each["tokens"]) for each in actual) <= len(source) + 1


@pytest.mark.parametrize("vocabulary_size", [7, 100, 640, 1003])
def test_find_top_k_equals_topk(vocabulary_size):
    logits = torch.randn(50, vocabulary_size, generator=torch.Generator().manual_seed(0))
    logits[0, -1], logits[1, ::3] = 9, -torch.inf if vocabulary_size > 10 else logits[1, ::3]
    torch.testing.assert_close(find_top_k(logits, 10), tuple(logits.topk(min(10, vocabulary_size))))


@pytest.mark.parametrize("seed", range(20))
def test_assigned_rows_are_a_permutation_with_the_fewest_moves(seed):
    rng = np.random.default_rng(seed)
    parent_rows = rng.integers(rng.integers(1, 20), size=rng.integers(1, 20))
    rows = assign_rows(parent_rows)
    assert sorted(rows) == list(range(len(rows)))
    assert (rows == parent_rows).sum() == len(set(parent_rows[parent_rows < len(rows)]))


def test_the_sample_most_like_the_others_ranks_first():
    samples = [["ab@@", "cd", "ef"], ["abcd", "⁀ef"], ["abcd", "xy"], ["zzzzzz"], []]
    first, same, near, far, empty = compute_expected_chrf(samples)
    assert first == same > near > far > empty == 0
    samples = [["abcdef"], ["abcdef"], ["abcdefghijkl"]]
    assert [np.argmax(compute_expected_chrf(samples, lenpen)) for lenpen in (0.5, 2.5)] == [0, 2]
