from itertools import batched, count

from fairseq_tgtda.utils import parallel


def build_sum(offset):
    return lambda block: sum(block) + offset


def test_blocks_are_mapped_in_order_with_bounded_read_ahead(monkeypatch):
    monkeypatch.setattr(parallel, "count_cores", lambda: 2)
    items = count()
    results = parallel.map_blocks(build_sum, (7,), items)
    actual = [next(results) for _ in range(10)]
    results.close()
    assert actual == [
        sum(block) + 7 for block in batched(range(10 * parallel.BLOCK_SIZE), parallel.BLOCK_SIZE, strict=True)
    ]
    assert next(items) <= 15 * parallel.BLOCK_SIZE
