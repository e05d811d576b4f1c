"""The counter-based random numbers from which every augmentation draws."""

import numpy as np

_GOLDEN_RATIO = np.uint64(0x9E3779B97F4A7C15)


def compute_hash(key: np.ndarray, counter: np.ndarray | int) -> np.ndarray:
    """Return output `counter` of the SplitMix64 stream that starts at `key`. Distinct counters never collide."""
    bits = key + (np.atleast_1d(counter).astype(np.uint64) + np.uint64(1)) * _GOLDEN_RATIO
    bits = (bits ^ (bits >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return bits ^ (bits >> np.uint64(31))


def to_uniform(bits: np.ndarray) -> np.ndarray:
    """Return a number in [0, 1) for each 64-bit hash."""
    return (bits >> np.uint64(11)) * 2.0**-53


def compute_sentence_keys(ids: np.ndarray, *, seed: int, epoch: int, stream: int | np.ndarray = 0) -> np.ndarray:
    """Return a 64-bit key for each of `ids`. `stream` separates the sides and views of one sentence in one epoch."""
    key = np.zeros(1, np.uint64)
    for part in (seed, epoch, stream, ids):
        key = compute_hash(key, part)
    return key
