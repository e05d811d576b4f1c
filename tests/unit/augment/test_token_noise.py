import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.augment.gaussian_noise import draw_gaussian_noise
from fairseq_tgtda.augment.hashing import compute_sentence_keys
from fairseq_tgtda.augment.token_noise import TokenNoise
from fairseq_tgtda.augment.vocabulary import Vocabulary

SPECIALS = ["<s>", "<pad>", "</s>", "<unk>"]
SYMBOLS = [*SPECIALS, *(f"w{letter}{other}" for letter in "abcdefghij" for other in "abcdefghij"), "madeupword0000"]
NOISE = TokenNoise(Vocabulary(SYMBOLS))
sentences = st.lists(st.lists(st.integers(2, 103), min_size=1, max_size=160), min_size=1, max_size=6)


def compute_keys(count, **changes):
    return compute_sentence_keys(np.arange(count), **{"seed": 1, "epoch": 1, **changes})


def pad_rows(rows, left=False, extra=0):
    max_length = max(map(len, rows)) + extra
    return np.array([[1] * (max_length - len(r)) + r if left else r + [1] * (max_length - len(r)) for r in rows])


def draw_tokens(count, length):
    return np.random.default_rng(0).integers(4, 104, (count, length))


@pytest.mark.parametrize("length", [1, 3, 14, 100])
def test_the_rates_are_the_papers_at_any_length(length):
    tokens = draw_tokens(400_000 // length, length)
    noisy, selected = NOISE(tokens, compute_keys(len(tokens)))
    assert selected.mean() == pytest.approx(0.15, abs=0.002)
    assert (noisy[selected] == 0).mean() == pytest.approx(0.8, abs=0.006)
    assert (noisy == tokens)[selected].mean() == pytest.approx(0.1 + 0.1 / 100, abs=0.005)


def test_every_position_and_every_replacement_is_equally_likely():
    tokens = draw_tokens(60_000, 10)
    noisy, selected = TokenNoise(NOISE.vocabulary, mask_prob=0, random_prob=1)(tokens, compute_keys(len(tokens)))
    assert selected.mean(axis=0) == pytest.approx(0.15, abs=0.006)
    drawn = np.bincount(noisy[selected], minlength=len(SYMBOLS))
    assert not drawn[[0, 1, 2, 3, 104]].any()
    assert drawn[4:104] / drawn.sum() == pytest.approx(0.01, abs=0.0015)


@given(sentences, st.floats(0, 1, allow_subnormal=False), st.integers(0, 30))
def test_a_sentence_loses_the_floor_or_the_ceiling_of_its_fraction_and_no_special_symbol(rows, prob, cap):
    tokens = pad_rows(rows)
    before = tokens.copy()
    noisy, selected = TokenNoise(NOISE.vocabulary, prob=prob, max_tokens=cap)(tokens, compute_keys(len(rows)))
    expected_count = prob * (tokens > 3).sum(axis=1)
    assert (np.minimum(np.floor(expected_count), cap) <= selected.sum(axis=1)).all()
    assert (selected.sum(axis=1) <= np.minimum(np.ceil(expected_count), cap)).all()
    assert not selected[tokens <= 3].any()
    assert (noisy == tokens)[~selected].all()
    assert (tokens == before).all()


@given(sentences, st.booleans(), st.booleans())
def test_a_sentences_noise_ignores_its_batch_and_its_padding(rows, left, whole_words):
    noise, all_keys = TokenNoise(NOISE.vocabulary, prob=0.4, whole_words=whole_words), compute_keys(len(rows))
    together, _ = noise(pad_rows(rows, left, extra=2), all_keys)
    for index, row in enumerate(rows):
        alone, _ = noise(np.array([row]), all_keys[[index]])
        assert alone[0].tolist() == [token for token in together[index] if token != 1]


def test_keys_do_not_collide():
    changes = [{}, {"seed": 2}, {"epoch": 2}, {"stream": 1}, {"seed": -1}]
    assert len(np.unique([compute_keys(160_000, **change) for change in changes])) == 160_000 * len(changes)


@pytest.mark.parametrize("subwords", [["a@@", "b@@", "c", "d"], ["▁a", "b", "c", "▁d"]])
def test_the_subwords_of_a_word_are_treated_alike(subwords):
    noise = TokenNoise(Vocabulary(SPECIALS + subwords), prob=0.5, mask_prob=0.5, random_prob=0, whole_words=True)
    noisy, selected = noise(np.tile([2, 4, 5, 6, 7], (4000, 1)), compute_keys(4000))
    assert {tuple(row) for row in selected.astype(int)} == {(0, 1, 1, 1, 0), (0, 0, 0, 0, 1)}
    assert {tuple(row) for row in noisy[:, 1:4]} == {(0, 0, 0), (4, 5, 6)}


def test_replacements_keep_their_class_and_protected_tokens_are_neither_taken_nor_drawn():
    symbols = [*SPECIALS, "cat", "dog", "runs", "sits", "not", "42", "odd"]
    classes = {"cat": "N", "dog": "N", "runs": "V", "sits": "V", "not": "V"}
    vocabulary = Vocabulary(symbols, protected={"not"}, protect_numbers=True, classes=classes)
    noise = TokenNoise(vocabulary, prob=1, mask_prob=0, random_prob=1)
    noisy, _ = noise(np.tile([4, 6, 8, 9, 10], (200, 1)), compute_keys(200))
    assert [set(column) for column in noisy.T] == [{4, 5}, {6, 7}, {8}, {9}, {10}]


def test_one_protected_subword_protects_its_word():
    vocabulary = Vocabulary([*SPECIALS, "3@@", "rd", "dog"], protect_numbers=True)
    _, selected = TokenNoise(vocabulary, prob=1, whole_words=True)(np.array([[4, 5, 6]]), compute_keys(1))
    assert selected.tolist() == [[False, False, True]]


def test_gaussian_noise_has_the_variance_asked_for_and_spares_padding():
    non_padding_mask = np.tile([False, True, True], (500, 1))
    noise = draw_gaussian_noise(non_padding_mask, compute_keys(500), embed_dim=64, variance=0.01)
    assert noise[non_padding_mask].var() == pytest.approx(0.01, rel=0.02)
    assert abs(noise[non_padding_mask].mean()) < 0.002
    assert not noise[~non_padding_mask].any()
