"""A run's length and phases, against worked examples and fairseq's own iterators."""

import pytest
from fairseq.data.iterators import CountingIterator, GroupedIterator
from hypothesis import assume, given
from hypothesis import strategies as st

from fairseq_tgtda.config.schedule import EpochLayout, Schedule, build_schedule, resolve_update_limit


@pytest.mark.parametrize(
    ("layout", "limits", "expected"),
    [
        (EpochLayout(96), {"max_epoch": 40}, Schedule(3840, 200, 30, 256, 0.997396)),
        (EpochLayout(100), {"max_epoch": 30}, Schedule(3000, 200, 22.5, 201, 0.996667)),
        (EpochLayout(10, (4,)), {"max_epoch": 8}, Schedule(24, 4, 6, 50, 0.583333)),
        (EpochLayout(10, (4,), skip_remainder=True), {"max_epoch": 2}, Schedule(4, 0, 1.35, 51, 0)),
        (EpochLayout(10, (1, 2, 5)), {"max_epoch": 4}, Schedule(19, 3, 3, 51, 0.473684)),
        (EpochLayout(40), {"max_epoch": 1}, Schedule(40, 8, 0.75, 50, 0.75)),
        (EpochLayout(40), {"max_update": 4}, Schedule(4, 0, 0.075, 50, 0)),
        (EpochLayout(40), {"max_epoch": 4, "max_update": 1000}, Schedule(160, 32, 3, 50, 0.9375)),
        (EpochLayout(30_000), {"max_update": 100_000}, Schedule(100_000, 200, 2.5, 500, 0.9999)),
    ],
)
def test_schedules_match_worked_examples(layout, limits, expected):
    assert build_schedule(layout, resolve_update_limit(layout, **limits), max_warmup_updates=200) == expected


def iterate_epoch_progress(layout, epoch_count):
    for epoch_index in range(epoch_count):
        batches = CountingIterator(range(layout.batch_count))
        if layout.skip_remainder:
            batches.take(layout.batch_count - 1)
        freq = layout.update_freq[min(epoch_index, len(layout.update_freq) - 1)]
        for _ in GroupedIterator(batches, freq, layout.skip_remainder):
            yield epoch_index + batches.n / layout.batch_count


@given(
    st.builds(EpochLayout, st.integers(1, 40), st.lists(st.integers(1, 5), min_size=1, max_size=3), st.booleans()),
    st.integers(1, 9),
    st.data(),
)
def test_any_length_has_a_warmup_an_augmented_phase_and_an_unaugmented_phase(layout, epoch_count, data):
    assume(not layout.skip_remainder or layout.batch_count > max(layout.update_freq))
    epoch_progress = list(iterate_epoch_progress(layout, epoch_count))
    assert resolve_update_limit(layout, max_epoch=epoch_count) == len(epoch_progress)
    update_count = data.draw(st.integers(1, len(epoch_progress)))
    assert layout.compute_epoch_progress(update_count) == pytest.approx(epoch_progress[update_count - 1])
    schedule = build_schedule(layout, update_count, max_warmup_updates=200)
    assert schedule.warmup_updates <= update_count / 5
    assert schedule.augmented_epochs == pytest.approx(0.75 * epoch_progress[update_count - 1], rel=1e-5)
    assert layout.updates_per_epoch == 1 or schedule.save_interval_updates % layout.updates_per_epoch
