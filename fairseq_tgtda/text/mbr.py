"""Minimum Bayes risk (MBR) decoding: of several sampled translations, the one most like the others by chrF."""

from collections.abc import Sequence
from itertools import chain

lazy from fastchrf import aggregate_chrf

from .spacing import JOINER
from .tags import TARGET_TAG

# Both engines sample from the likeliest subwords alone, with a sharpened distribution.
SAMPLING_TOP_K, TEMPERATURE = 10, 0.8
MAX_SAMPLES = 1024


def compute_expected_chrf(samples: Sequence[Sequence[str]], lenpen: float = 1) -> list[float]:
    """Return the chrF of each of `samples` against the mean of their n-gram counts (Vamvas and Sennrich 2024).

    A sample is a list of subwords. `lenpen` scales the weight of recall, so that above 1 it favors longer samples,
    as it does in beam search.
    """
    # chrF ignores spaces, so subwords need only lose their marks.
    unmarked = {subword: subword.removesuffix("@@").strip(JOINER + "▁") for subword in set(chain(*samples))}
    unmarked[TARGET_TAG] = ""
    texts = ["".join(map(unmarked.__getitem__, subwords)) for subwords in samples]
    distinct_texts = list(dict.fromkeys(texts))
    (scores,) = aggregate_chrf([distinct_texts], [texts], beta=2 * max(lenpen, 0))
    score_by_text = dict(zip(distinct_texts, scores, strict=True))
    return [round(score_by_text[text], 4) for text in texts]  # fastchrf sums in no fixed order
