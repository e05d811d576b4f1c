import torch
from fairseq.data import Dictionary, LanguagePairDataset
from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.plugin.collation import collate_pairs, read_pairs

sentence = st.lists(st.integers(3, 99), max_size=9).map(lambda tokens: torch.tensor([*tokens, 2]))


@given(st.lists(st.tuples(sentence, sentence), min_size=1, max_size=30), *[st.booleans()] * 3, st.sampled_from([1, 4]))
def test_a_batch_is_the_one_that_fairseq_collates(pairs, left_pad_source, left_pad_target, append_bos, multiple):
    (sources, targets), dictionary = zip(*pairs, strict=True), Dictionary()
    dataset = LanguagePairDataset(
        *(sources, list(map(len, sources)), dictionary, targets, list(map(len, targets)), dictionary),
        left_pad_source=left_pad_source,
        left_pad_target=left_pad_target,
        append_bos=append_bos,
        pad_to_multiple=multiple,
    )
    indices = range(len(pairs))
    expected = dataset.collater([dataset[index] for index in indices])
    torch.testing.assert_close(collate_pairs(dataset, read_pairs(dataset, indices)), expected, rtol=0, atol=0)
