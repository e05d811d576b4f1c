"""The augmentation that teaches a model to copy placeholders."""

import numpy as np
import pytest
import torch
from fairseq.data import Dictionary, LanguagePairDataset

from fairseq_tgtda.augment.placeholders import build_lexicon
from fairseq_tgtda.augment.vocabulary import Vocabulary
from fairseq_tgtda.plugin.augmentation import Augmentation, Layout
from fairseq_tgtda.plugin.dataset import NoisyDataset
from fairseq_tgtda.plugin.options import OptionError, TgtDAConfig
from fairseq_tgtda.plugin.pair_augmentation import PairAugmentation
from fairseq_tgtda.text.placeholders import PLACEHOLDERS

PAIRS = 600


def build_dataset(symbols=PLACEHOLDERS, **options):
    """Word sN translates as the two subwords tN@@ uN, in the opposite order."""
    dictionary, rng = Dictionary(), np.random.default_rng(0)
    rows = [rng.choice(100, 5, replace=False) for _ in range(PAIRS)]
    sources = [dictionary.encode_line("the " + " ".join(f"s{n}" for n in row)).long() for row in rows]
    targets = [dictionary.encode_line("der " + " ".join(f"t{n}@@ u{n}" for n in row[::-1])).long() for row in rows]
    for name in symbols:
        dictionary.add_symbol(name)
    sizes = [list(map(len, side)) for side in (sources, targets)]
    plain = LanguagePairDataset(sources, sizes[0], dictionary, targets, sizes[1], dictionary)
    cfg = TgtDAConfig(**{"data": "", "seed": 1, "augment": "none", **options})
    return NoisyDataset(plain, PairAugmentation(cfg, plain), Augmentation(cfg, dictionary, dictionary, Layout()))


def read_pairs(data, indices=range(PAIRS), epoch=1):
    data.set_epoch(epoch)
    batch, dictionary = data.collater([data[index] for index in indices]), data.dataset.src_dict
    rows = zip(batch["id"].tolist(), batch["net_input"]["src_tokens"], batch["target"], strict=True)
    return {index: [dictionary.string(row[row != dictionary.pad()]).split() for row in pair] for index, *pair in rows}


def test_a_word_and_its_translation_become_the_same_placeholder():
    plain, counts = read_pairs(build_dataset()), []
    for index, (source, target) in read_pairs(build_dataset(copy_prob=1)).items():
        hidden = {new: old[1:] for new, old in zip(source, plain[index][0], strict=True) if new != old}
        assert tuple(hidden) == PLACEHOLDERS[: len(hidden)]
        assert source[0] == "the"
        restored = [f"t{hidden[subword]}@@ u{hidden[subword]}" if subword in hidden else subword for subword in target]
        assert " ".join(restored).split() == plain[index][1]
        assert len(target) == len(plain[index][1]) - len(hidden)
        counts.append(len(hidden))
    assert set(counts) == {1, 2, 3, 4}


def test_the_choice_follows_from_seed_epoch_and_sentence_alone():
    data, state = build_dataset(copy_prob=0.25), torch.get_rng_state()
    first = read_pairs(data)
    assert np.mean([PLACEHOLDERS[0] in source for source, _ in first.values()]) == pytest.approx(0.25, abs=0.05)
    assert {**read_pairs(data, range(1, PAIRS, 2)), **read_pairs(data, range(0, PAIRS, 2))} == first
    assert read_pairs(data, epoch=2) != first != read_pairs(build_dataset(copy_prob=0.25, seed=2))
    assert torch.get_rng_state().equal(state)


def test_a_bare_task_has_no_placeholders():
    assert not any(PLACEHOLDERS[0] in source for source, _ in read_pairs(build_dataset()).values())


def test_a_dictionary_without_placeholders_is_refused():
    with pytest.raises(OptionError, match=r"--copy-prob 0\.1: needs <copy1>"):
        build_dataset((), copy_prob=0.1)


def test_the_noise_neither_selects_nor_draws_a_placeholder():
    vocabulary = Vocabulary(["<s>", "<pad>", "</s>", "<unk>", "dog", *PLACEHOLDERS, "cat"])
    assert np.flatnonzero(vocabulary.selectable).tolist() == [4, 9]
    assert set(vocabulary.draw_replacements(np.full(50, 4), np.linspace(0, 0.99, 50))) == {4, 9}


def test_too_little_text_gives_an_empty_lexicon():
    assert build_lexicon([(np.array([4, 2]), np.array([5, 2]))], (6, 6)).tolist() == [-1] * 6
