"""tgt-GN, the paper's comparison system: Gaussian noise on the decoder's input embeddings."""

import numpy as np


def draw_gaussian_noise(
    non_padding_mask: np.ndarray, keys: np.ndarray, *, embed_dim: int, variance: float
) -> np.ndarray:
    """Return (batch, length, embed_dim), with N(0, `variance`) where the (batch, length) mask is true, and else 0."""
    noise = np.zeros((*non_padding_mask.shape, embed_dim), np.float32)
    draws = [
        np.random.Generator(np.random.SFC64(key)).standard_normal((length, embed_dim), np.float32)
        for key, length in zip(keys.tolist(), non_padding_mask.sum(axis=1).tolist(), strict=True)
    ]
    noise[non_padding_mask] = np.concatenate(draws) * variance**0.5
    return noise
