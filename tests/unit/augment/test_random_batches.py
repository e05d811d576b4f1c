import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.augment.concatenation import chain_pairs
from fairseq_tgtda.augment.random_batches import RandomBatches


@given(st.lists(st.integers(1, 50), min_size=1, max_size=200), st.integers(100, 400), st.integers(1, 99))
def test_an_epoch_holds_each_pair_once_in_batches_within_the_limit(lengths, max_tokens, epoch):
    lengths = np.array(lengths)
    sampler = RandomBatches(2 * np.arange(len(lengths)), lengths, seed=1)
    batch_count = sampler.count_batches(max_tokens)
    batches = [sampler.get_batch(epoch, index, batch_count) // 2 for index in range(batch_count)]
    assert sorted(np.concatenate(batches)) == list(range(len(lengths)))
    assert all(0 < lengths[batch].sum() <= max_tokens for batch in batches)


def test_a_batch_depends_on_the_seed_and_the_epoch_alone():
    first, second, other = (RandomBatches(np.arange(900), np.full(900, 5), seed) for seed in (1, 1, 2))
    batches = [first.get_batch(epoch, 3, 9).tolist() for epoch in (1, 2)]
    assert second.get_batch(2, 3, 9).tolist() == batches[1]
    assert len({*batches[0], *batches[1], *other.get_batch(2, 3, 9).tolist()}) > 250


@given(st.lists(st.tuples(st.integers(1, 70), st.integers(0, 2), st.booleans()), max_size=60), st.integers(70, 200))
def test_each_pair_is_in_one_row_of_its_direction_within_the_length_limit(pairs, max_length):
    lengths, directions, appends = ([pair[field] for pair in pairs] for field in range(3))
    rows = chain_pairs(lengths, directions, appends, max_length)
    assert sorted(index for row in rows for index in row) == list(range(len(pairs)))
    for row in rows:
        assert len({directions[index] for index in row}) == 1 and all(appends[index] for index in row[1:])
        assert sum(lengths[index] for index in row) <= max_length and sum(lengths[index] for index in row[:-1]) < 60


def test_short_pairs_are_chained_repeatedly():
    appends = (np.random.default_rng(0).random(40_000) < 0.5).tolist()
    sizes = np.bincount([len(row) for row in chain_pairs([3] * 40_000, "a" * 40_000, appends, 1024)])
    assert sizes[1:4] / sizes.sum() == pytest.approx([0.5, 0.25, 0.125], abs=0.01)
