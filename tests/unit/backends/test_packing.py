import numpy as np
import torch
from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.augment.pairs import Side
from fairseq_tgtda.backends.cuda.packing import SINGLE_ROW, BatchPacker, Field, get_bounds, round_up_size

PAD = 1
length = st.integers(1, 40) | st.integers(1, 300)


def pad_rows(rows, left_pad):
    padding = [[PAD] * (max(map(len, rows)) - len(row)) for row in rows]
    return torch.tensor([pad + row if left_pad else row + pad for row, pad in zip(rows, padding, strict=True)])


@given(
    st.lists(st.tuples(length, length), min_size=1, max_size=12),
    st.integers(1, 2),
    st.sampled_from([SINGLE_ROW, 64, 128]),
    st.booleans(),
)
def test_each_pair_lies_whole_in_one_row_and_sees_only_itself(lengths, view_count, row_length, left_pad):
    generator = np.random.default_rng(0)
    sources, inputs, labels = (
        [generator.integers(2, 99, pair[side]).tolist() for pair in lengths for _ in range(view_count)]
        for side in (Side.SOURCE, Side.TARGET, Side.TARGET)
    )
    net_input = {"src_tokens": pad_rows(sources, left_pad), "prev_output_tokens": pad_rows(inputs, left_pad)}
    batch = {"net_input": net_input, "target": pad_rows(labels, left_pad), "views": view_count, "ntokens": 0}
    packed = BatchPacker(PAD, 0, row_length)(batch)["packed"]
    fields, row_length = packed.reshape(len(packed), -1), packed.shape[3]

    def get_ranges(token_side, sentence_side):
        return list(map(range, *get_bounds(fields, token_side, sentence_side).tolist(), strict=True))

    pairs = dict.fromkeys(zip(get_ranges(Side.TARGET, Side.SOURCE), get_ranges(Side.TARGET, Side.TARGET), strict=True))
    pairs = [pair for pair in pairs if pair[0]]
    order = [row for view in range(view_count) for row in range(view, len(sources), view_count)]
    for ranges, row in zip(pairs, order, strict=True):
        assert len({slot // row_length for slots in ranges for slot in slots}) == 1
        assert fields[Field.LABELS, ranges[Side.TARGET]].tolist() == labels[row]
        for side, tokens in zip(Side, (sources[row], inputs[row]), strict=True):
            assert fields[Field.TOKENS + side, ranges[side]].tolist() == tokens
            assert fields[Field.POSITIONS + side, ranges[side]].tolist() == list(range(2, 2 + len(tokens)))
            for other in Side:
                bounds = get_bounds(fields, side, other)[:, ranges[side]]
                assert ((ranges[other].start, ranges[other].stop) == bounds.T).all()
    for side, rows in zip(Side, (sources, inputs), strict=True):
        is_token = fields[Field.TOKENS + side] != PAD
        assert is_token.sum() == sum(map(len, rows)) and not get_bounds(fields, side, side)[:, ~is_token].any()
    assert ((fields[Field.INPUT_STATES] > 0) == (fields[Field.LABELS] != PAD)).all()


def test_few_sizes_cover_all_batches_with_little_padding():
    sizes = {size: round_up_size(size, 128) for size in range(1024, 4097)}
    assert len(set(sizes.values())) == 17
    assert all(size <= rounded <= 1.125 * size for size, rounded in sizes.items())
