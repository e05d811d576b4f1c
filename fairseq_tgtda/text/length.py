"""The length limit and the length penalty of a translation, for both engines."""


def compute_length_limit(source_length: int, *, max_len_a: float, max_len_b: int, min_len: int, max_len: int) -> int:
    """Return the maximum number of subwords in the translation of a source of `source_length` subwords.

    The limit is `max_len_a * source_length + max_len_b`, at least `min_len` and at most the model's `max_len`.
    No length counts the end-of-sentence token.
    """
    return min(max(int(max_len_a * source_length) + max_len_b, min_len), max_len)


def compute_gnmt_penalty(length: int, alpha: float) -> float:
    """Return the divisor of the log-probability of a hypothesis of `length` tokens (Wu et al. 2016)."""
    return ((5 + length) / 6) ** alpha
