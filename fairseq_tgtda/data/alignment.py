"""Finds where two sides are misaligned, from sentence lengths alone: a long sentence has a long translation."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

_SHIFTS = (1, -1, 2, -2, 3, -3)
CUSUM_DRIFT = 0.2  # subtracted for each line, so that uninformative lengths never accumulate evidence
# A million random lengths reach 17, and real corpora 5. A misaligned line adds 0.1 to 0.4.
CUSUM_THRESHOLD = 25
_MIN_SCALE = 0.3  # in text sorted by length, neighbours differ too little to count
_START_MARGIN = 2  # a prefix whose own alignment is better by no more than this fits by chance


class Misalignment(NamedTuple):
    """From source line `line` on, counted from 1, the translation is `shift` lines further down."""

    line: int
    shift: int


def find_misalignment(source_lengths: Sequence[int], target_lengths: Sequence[int]) -> Misalignment | None:
    """Return the first misalignment, by a CUSUM (Page's test) of how much better a neighbouring line's length fits."""
    if len(source_lengths) <= CUSUM_THRESHOLD:
        return None
    # A translation's length varies with the square root of its length (Gale and Church 1993).
    source, target = (np.sqrt(np.asarray(lengths, np.float32)) for lengths in (source_lengths, target_lengths))
    target *= source.mean() / (target.mean() + 1e-6)
    errors = np.abs(source - target)
    detections = []
    for shift in _SHIFTS:
        low, high = max(-shift, 0), len(source) - max(shift, 0)
        improvements = errors[low:high] - np.abs(source[low:high] - target[low + shift : high + shift])
        scale = max(np.abs(improvements).mean(), _MIN_SCALE)
        gains = np.concatenate([[0], np.clip(improvements / scale, -1, 1)])
        totals = np.cumsum(gains - CUSUM_DRIFT)
        exceeds_threshold = totals - np.minimum.accumulate(totals) > CUSUM_THRESHOLD
        if exceeds_threshold.any():
            end = int(exceeds_threshold.argmax())
            sums = np.cumsum(gains[:end] - CUSUM_DRIFT / 4)  # the full drift would locate the start too late
            start = int(sums.argmin()) if sums.min() < -_START_MARGIN else 0
            detections.append((end, Misalignment(low + start + 1, shift)))
    return min(detections)[1] if detections else None
