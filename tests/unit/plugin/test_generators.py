import random

import pytest
import torch
from support.random_models import build_model, build_task, decode_batch, draw_sources


def get_tokens(hypotheses):
    return [hypothesis["tokens"].tolist() for hypothesis in hypotheses]


@pytest.mark.parametrize(
    "search",
    [
        {"beam": 1},
        {"beam": 4},
        {"beam": 4, "diverse_beam_groups": 2},
        {"beam": 3, "no_repeat_ngram_size": 2},
        {"beam": 2, "print_alignment": "hard"},
    ],
)
def test_a_sentence_has_the_same_hypotheses_and_limit_in_any_batch(search):
    rng, task = random.Random(str(search)), build_task()
    models = [build_model(task)]
    options = search | {"max_len_a": rng.uniform(0.5, 1.5), "max_len_b": rng.randrange(3), "min_len": 2}
    lengths = rng.sample(range(1, 12), 5)
    sources = draw_sources(task, lengths)
    for length, source, actual in zip(lengths, sources, decode_batch(task, models, sources, **options), strict=True):
        (expected,) = decode_batch(task, models, [source], **options)
        assert get_tokens(actual) == get_tokens(expected)
        limit = max(int(options["max_len_a"] * length) + options["max_len_b"], 2)
        assert max(map(len, get_tokens(actual))) == limit + 1  # an untrained model reaches the limit


def test_a_beam_with_fewer_hypotheses_than_its_width_ends_at_the_limit():
    task = build_task()
    results = decode_batch(task, [build_model(task)], draw_sources(task, [1, 3]), beam=36, max_len_a=1, max_len_b=0)
    assert [max(map(len, get_tokens(hypotheses))) for hypotheses in results] == [2, 4]


def test_a_forced_prefix_is_not_truncated():
    task, prefix = build_task(), [5, 6, 7]
    sources, prefix_tokens = draw_sources(task, [1, 6]), torch.tensor([prefix, prefix])
    results = decode_batch(task, [build_model(task)], sources, prefix_tokens, beam=2, max_len_a=1, max_len_b=0)
    assert [get_tokens(hypotheses)[0][:3] for hypotheses in results] == [prefix, prefix]


def test_the_gnmt_penalty_ranks_the_beam():
    task = build_task(length_penalty_alpha=0.6)
    (hypotheses,) = decode_batch(task, [build_model(task)], draw_sources(task, [4]), beam=8, max_len_b=9)
    expected = [float(each["positional_scores"].sum()) / ((5 + len(each["tokens"])) / 6) ** 0.6 for each in hypotheses]
    assert [float(each["score"]) for each in hypotheses] == pytest.approx(sorted(expected, reverse=True))
