"""Joined pairs, and the tags that concatenation and reversal must carry along."""

import numpy as np
from fairseq.data import Dictionary, LanguagePairDataset
from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.augment.concatenation import group_pairs
from fairseq_tgtda.plugin.augmentation import Augmentation, Layout
from fairseq_tgtda.plugin.dataset import NoisyDataset
from fairseq_tgtda.plugin.options import TgtDAConfig
from fairseq_tgtda.plugin.pair_augmentation import PairAugmentation
from fairseq_tgtda.text.tags import format_direction_tags

pair = st.tuples(st.integers(2, 30), st.integers(2, 30), st.integers(0, 2))


@given(st.lists(pair, min_size=1, max_size=40), st.integers(2, 4), st.integers(30, 100), st.integers(0, 99))
def test_each_pair_is_in_one_row_of_its_direction_and_the_padded_batch_never_grows(
    pairs, max_group_size, max_length, seed
):
    lengths, directions = np.array(pairs)[:, :2], [direction for *_, direction in pairs]
    rows = group_pairs(
        lengths,
        directions,
        np.random.default_rng(seed).permutation(len(pairs)),
        max_group_size=max_group_size,
        max_length=max_length,
    )
    assert sorted(index for row in rows for index in row) == list(range(len(pairs)))
    assert all(len(row) <= max_group_size and len({directions[index] for index in row}) == 1 for row in rows)
    longest = max(1 + sum(lengths[index, side] - 1 for index in row) for row in rows for side in (0, 1))
    assert longest <= max_length and longest * len(rows) <= lengths.max() * len(pairs)


def test_rows_take_as_many_pairs_as_fit():
    lengths, keys = np.full((8, 2), 11), np.arange(8)[::-1]
    assert group_pairs(lengths, "aaaaaaaa", keys, max_group_size=4, max_length=99) == [[7, 6, 5, 4], [3, 2, 1, 0]]
    assert group_pairs(lengths, "abababab", keys, max_group_size=4, max_length=21) == [[7, 5], [3, 1], [6, 4], [2, 0]]


def test_tags_stay_first_and_true_under_noise_concatenation_and_reversal():
    dictionary, directions = Dictionary(), [("a", "b"), ("a", "c")] * 60
    for tag in (tag for name in "abc" for tag in format_direction_tags(name, name)):
        dictionary.add_symbol(tag)
    lines = [
        (" ".join([*format_direction_tags(s, t), *[f"{s}{index}"] * 5]), " ".join([f"{t}{index}"] * 5))
        for index, (s, t) in enumerate(directions)
    ]
    sources, targets = ([dictionary.encode_line(line).long() for line in side] for side in zip(*lines, strict=True))
    plain = LanguagePairDataset(sources, [8] * 120, dictionary, targets, [6] * 120, dictionary)
    noise = {"augment": "tgt-da,src-da", "noise_prob": 1, "noise_mask_prob": 0, "noise_random_prob": 1}
    cfg = TgtDAConfig(data="", seed=1, join_prob=1, both_directions_epochs=1, **noise)
    data = NoisyDataset(plain, PairAugmentation(cfg, plain), Augmentation(cfg, dictionary, dictionary, Layout()))
    batch = data.collater([data[index] for index in range(120)])

    def decode_rows(rows):
        return [dictionary.string(row[row != dictionary.pad()]).split() for row in rows]

    clean, labels = decode_rows(batch["clean"]["net_input"]["src_tokens"]), decode_rows(batch["target"])
    assert len(clean) <= 60 and len({tuple(row[:2]) for row in clean}) > 1
    for source, noisy, label in zip(clean, decode_rows(batch["net_input"]["src_tokens"]), labels, strict=True):
        assert source[:2] == noisy[:2] == format_direction_tags(source[2][0], label[0][0])
        assert [word[1:] for word in source[2:]] == [word[1:] for word in label]
        assert not any(word[0] == "<" for word in noisy[2:])
    assert any(row[1] == "<to:a>" for row in clean)
