"""Fits the confidence of `--report` on a dev set."""

import math
from collections.abc import Sequence

from sacrebleu.metrics import CHRF

from ..evaluation.score import read_columns
from ..text.processor import TextProcessor
from .confidence import Calibration, fit_calibration
from .decoding import Decoding
from .sentences import rank_translations
from .subword_model import Decode

_MAX_DEV_LINES = 500


def calibrate_confidence(
    processor: TextProcessor, columns: Sequence[Sequence[str]], decode: Decode, decoding: Decoding
) -> Calibration | None:
    """Return the calibration for `decoding`, from `columns`: the source lines, then each set of references."""
    metric, features, scores = CHRF(lowercase=processor.corpus.settings["lowercase"]), [], []
    ranked = rank_translations(processor, columns[0], decode, decoding, first_line_number=None)
    for (best, *_), *references in zip(ranked, *columns[1:], strict=True):
        if best.features and any(references):
            features.append(best.features)
            scores.append(metric.sentence_score(best.text, list(filter(None, references))).score / 100)
    return fit_calibration(features, scores)


def calibrate_on_dev_set(processor: TextProcessor, decode: Decode, decoding: Decoding) -> Calibration | None:
    """Return the calibration on a sample of the dev set of `processor`'s direction; None if it is not stored."""
    corpus = processor.corpus
    for name in corpus.list_sets("valid"):
        paths = corpus.get_raw_paths(name)
        if corpus.get_set_direction(name) == processor.languages and all(path.exists() for path in paths):
            columns = [column[:: math.ceil(len(column) / _MAX_DEV_LINES) or 1] for column in read_columns(paths)]
            return calibrate_confidence(processor, columns, decode, decoding)
    return None
