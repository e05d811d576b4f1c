"""Measures the glossary and the confidence of `tgtda translate` on aligned text that the model has not seen.

python benchmarks/review.py MODEL SOURCE_FILE REFERENCE_FILE
"""

from argparse import ArgumentParser
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

import numpy as np
import regex
import sacrebleu

from fairseq_tgtda import Translator
from fairseq_tgtda.text.lines import read_lines

_WORD = regex.compile(r"\w{4,}")
_MIN_DICE_COEFFICIENT = 0.6
_MIN_PAIR_COUNT = 2


def build_glossary(sources: Sequence[str], references: Sequence[str]) -> dict[str, str]:
    """Return the source words that nearly always occur together with one word of their references."""
    source_counts: Counter[str] = Counter()
    target_counts: Counter[str] = Counter()
    pair_counts: Counter[tuple[str, str]] = Counter()
    for source, reference in zip(sources, references, strict=True):
        source_words, target_words = sorted(set(_WORD.findall(source.lower()))), sorted(set(_WORD.findall(reference)))
        source_counts.update(source_words)
        target_counts.update(target_words)
        pair_counts.update((word, target) for word in source_words for target in target_words)
    dice = {pair: 2 * count / (source_counts[pair[0]] + target_counts[pair[1]]) for pair, count in pair_counts.items()}
    return {
        word: target
        for word, target in sorted(dice, key=dice.__getitem__)
        if dice[word, target] >= _MIN_DICE_COEFFICIENT
        and pair_counts[word, target] >= max(_MIN_PAIR_COUNT, 0.9 * source_counts[word])
    }


def compute_spearman(first: Sequence[float], second: Sequence[float]) -> float:
    """Return the correlation of the ranks. Equal values share their mean rank."""
    ranks = np.array(
        [np.searchsorted(sorted(each), each) + np.searchsorted(sorted(each), each, "right") for each in (first, second)]
    )
    return float(np.corrcoef(ranks[0], ranks[1])[0, 1])


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    for name in ("model", "source", "reference"):
        parser.add_argument(name, type=Path)
    args = parser.parse_args()
    sources, references = list(read_lines(args.source)), list(read_lines(args.reference))
    translations = list(Translator(args.model).review(sources))
    metric = sacrebleu.CHRF()
    rows = [
        (metric.sentence_score(each.text, [reference]).score / 100, each.score, each.confidence)
        for each, reference in zip(translations, references, strict=True)
        if each.confidence is not None
    ]
    if rows:
        chrf, scores, confidences = map(list, zip(*rows, strict=True))
        print(f"Spearman with chrF: score {compute_spearman(scores, chrf):.3f}", end=", ")
        print(f"confidence {compute_spearman(confidences, chrf):.3f}")
        print(f"mean chrF {np.mean(chrf):.3f}, mean confidence {np.mean(confidences):.3f}")

    glossary = build_glossary(sources, references)
    expected = [
        Counter(glossary[word].lower() for word in _WORD.findall(source.lower()) if word in glossary)
        for source in sources
    ]
    print(f"{len(glossary)} terms, with {sum(terms.total() for terms in expected)} occurrences")
    for name, texts in (
        ("without", [each.text for each in translations]),
        ("with", Translator(args.model, glossary=glossary).translate(sources)),
    ):
        used = sum(
            (terms & Counter(_WORD.findall(text.lower()))).total() for terms, text in zip(expected, texts, strict=True)
        )
        print(f"{name} the glossary: {used} used, BLEU {sacrebleu.corpus_bleu(texts, [references]).score:.2f}")


if __name__ == "__main__":
    main()
