"""Word classes for `--noise-classes`: clusters of tokens that appear between the same neighbours."""

from itertools import batched, chain, islice
from pathlib import Path

import numpy as np

from ..text.corpus import PreparedCorpus
from ..text.lines import read_lines
from ..utils.files import write_lines

_CONTEXT_TOKEN_COUNT = 300
_KMEANS_ITERATIONS = 25
_MAX_LINES_PER_FILE = 1_000_000


def _compute_context_vectors(paths: list[Path], tokens: list[str]) -> np.ndarray:
    """Return the square roots of the counts of each token's left and right neighbours in the files `paths`.

    The shape is (len(tokens), 2 * (_CONTEXT_TOKEN_COUNT + 1)). Context 0 is a line boundary, and the last one stands
    for all infrequent tokens.
    """
    token_ids = {token: token_id for token_id, token in enumerate(tokens, 1)}
    counts = np.zeros((len(tokens) + 1, 2, _CONTEXT_TOKEN_COUNT + 1), np.float32)
    all_lines = chain(*(islice(read_lines(path), _MAX_LINES_PER_FILE) for path in paths))
    for lines in batched(all_lines, 10_000, strict=False):
        ids = np.array([0, *(token_ids.get(token, 0) for line in lines for token in (*line.split(), ""))])
        contexts = np.minimum(ids, _CONTEXT_TOKEN_COUNT)
        np.add.at(counts[:, 0], (ids[1:], contexts[:-1]), 1)
        np.add.at(counts[:, 1], (ids[:-1], contexts[1:]), 1)
    return np.sqrt(counts[1:].reshape(len(tokens), -1))


def _normalize_rows(rows: np.ndarray) -> np.ndarray:
    return rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-9)


def write_classes(directory: Path, output_path: Path, class_count: int, seed: int) -> None:
    """Cluster the subwords of the run or corpus `directory`, and write "SUBWORD CLASS" lines to `output_path`."""
    corpus = PreparedCorpus(directory)
    tokens = list(corpus.dictionaries[1] | corpus.dictionaries[0])
    vectors = _compute_context_vectors([corpus.directory / f"train.{name}" for name in corpus.names], tokens)
    observed_indices = np.flatnonzero(vectors.any(axis=1))
    tokens, vectors = [tokens[index] for index in observed_indices], _normalize_rows(vectors[observed_indices])

    # Spherical k-means, initialized from frequent tokens, whose vectors have the least noise.
    centroids = np.random.default_rng(seed).permutation(vectors[: 10 * class_count])[:class_count]
    for _ in range(_KMEANS_ITERATIONS):
        labels = (vectors @ centroids.T).argmax(axis=1)
        membership = (labels == np.arange(len(centroids))[:, None]).astype(np.float32)
        centroids = _normalize_rows(membership @ vectors)
    # A word-internal subword must not share a class with a word-final one.
    classes = (
        f"c{label}+" if token.endswith("@@") else f"c{label}" for token, label in zip(tokens, labels, strict=True)
    )
    write_lines(output_path, (f"{token} {name}" for token, name in zip(tokens, classes, strict=True)))
