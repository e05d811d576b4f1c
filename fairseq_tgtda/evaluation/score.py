"""sacrebleu's BLEU, chrF and chrF++."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import regex
from sacrebleu.metrics import BLEU, CHRF

from ..errors import UserError
from ..text.lines import read_lines, zip_aligned
from ..text.spacing import JOINER
from ..text.subwords import merge_subwords
from ..text.tokenizer import Tokenizer
from ..text.words import UnicodeTokenizer

METRICS = {"bleu": "BLEU", "chrf": "chrF", "chrfpp": "chrF++"}
# Line-break class SA is Thai, Lao, Khmer, Burmese and their kin: the scripts whose words only a dictionary can find.
_UNSPACED = regex.compile(r"[\p{Line_Break=SA}\p{Hiragana}\p{Katakana}\p{Tibetan}\p{Yi}\p{Javanese}\p{Balinese}]")
_HAN, _LETTER = regex.compile(r"\p{Han}"), regex.compile(r"[\p{L}\p{M}]")
_WORD_START = "▁"  # SentencePiece's mark
_BYTE_TOKENS = regex.compile(r"(?:<0x([0-9A-F]{2})>)+")  # SentencePiece's fallback for unknown characters
_SUBWORD_MARKS = {"BPE": regex.compile(r"\S@@(?!\S)"), "SentencePiece": regex.compile(rf"(?<!\S){_WORD_START}")}
_MIN_MARKED_FRACTION = 0.05  # of the lines; ordinary text may hold a mark now and then


def select_bleu_tokenizer(references: Sequence[Sequence[str]]) -> str:
    """Return sacrebleu's tokenizer for the script of `references`. Those for Japanese and Korean would need MeCab."""
    text = "".join(line for lines in references for line in lines)
    han_count, unspaced_count, letter_count = (pattern.subn("", text)[1] for pattern in (_HAN, _UNSPACED, _LETTER))
    spaced_count = letter_count - han_count - unspaced_count
    # A Han character counts as three letters, so that Chinese with many Latin names is still Chinese.
    if 3 * han_count + unspaced_count <= spaced_count:
        return "13a"
    return "zh" if han_count > 10 * unspaced_count else "char"


@dataclass(frozen=True)
class Scorer:
    """`multi_bleu` is Moses's multi-bleu.perl: no tokenization or smoothing. `moses` tokenizes both sides first."""

    language: str
    multi_bleu: bool = False
    lowercase: bool = False
    moses: bool = False

    def build_metric(self, key: str, references: Sequence[Sequence[str]]) -> BLEU | CHRF:
        """Return sacrebleu's metric for a `key` of `METRICS`, with the statistics of `references` cached."""
        if key != "bleu":
            return CHRF(word_order=2 if key == "chrfpp" else 0, lowercase=self.lowercase, references=references)
        return BLEU(
            tokenize="none" if self.multi_bleu else select_bleu_tokenizer(references),
            smooth_method="none" if self.multi_bleu else "exp",
            lowercase=self.lowercase,
            force=True,
            references=[self.preprocess_lines(key, lines) for lines in references],
        )

    def preprocess_lines(self, key: str, lines: Sequence[str]) -> Sequence[str]:
        """Return `lines` as the metric `key` takes them."""
        if key == "bleu" and self.moses:
            return list(map(Tokenizer(self.language, "moses", reversible=False).tokenize, lines))
        return lines

    def __call__(self, hypotheses: Sequence[str], references: Sequence[Sequence[str]]) -> dict[str, Any]:
        """Return all metrics, their signatures and the length ratios. `references` holds one text per reference."""
        metrics = {key: self.build_metric(key, references) for key in METRICS}
        results = {key: metrics[key].corpus_score(self.preprocess_lines(key, hypotheses), None) for key in METRICS}
        scores: dict[str, Any] = {key: round(result.score, 2) for key, result in results.items()}
        scores.update({get_signature_key(key): str(metric.get_signature()) for key, metric in metrics.items()})
        if self.moses:
            scores["signature"] += "|pretok:moses"
        reference_length = sum(len(line) for lines in references for line in lines) / len(references)
        scores["character_ratio"] = round(sum(map(len, hypotheses)) / max(reference_length, 1), 3)
        return {**scores, "length_ratio": round(results["bleu"].ratio, 3), "lines": len(hypotheses)}


def get_signature_key(metric: str) -> str:
    return "signature" if metric == "bleu" else f"{metric}_signature"


def read_columns(paths: Sequence[Path], encoding: str = "utf-8") -> list[Sequence[str]]:
    """Return the lines of each of `paths`, which must have equal, nonzero line counts."""
    rows = zip_aligned(paths, [read_lines(path, encoding) for path in paths])
    columns: list[Sequence[str]] = list(zip(*rows, strict=True))
    if not columns:
        raise UserError(f"{paths[0]} is empty")
    return columns


def _detect_subword_scheme(lines: Sequence[str]) -> str | None:
    """Return the key of `_SUBWORD_MARKS` whose mark most of `lines` hold, or None if they are not segmented."""
    counts = {scheme: sum(bool(mark.search(line)) for line in lines) for scheme, mark in _SUBWORD_MARKS.items()}
    scheme = max(counts, key=counts.__getitem__)
    return scheme if counts[scheme] > _MIN_MARKED_FRACTION * len(lines) else None


def _decode_sentencepiece(line: str) -> str:
    def decode_bytes(match: regex.Match[str]) -> str:
        return bytes.fromhex("".join(match.captures(1))).decode(errors="replace")

    return _BYTE_TOKENS.sub(decode_bytes, line.replace(" ", "")).replace(_WORD_START, " ").strip()


def _decode_bpe(scorer: Scorer, lines: Sequence[str]) -> list[str]:
    tokenized = list(map(merge_subwords, lines))
    if scorer.multi_bleu and not scorer.moses:  # the references are tokenized too
        return tokenized
    has_joiners = any(JOINER in token and token != JOINER for line in tokenized for token in line.split())
    tokenizer = UnicodeTokenizer() if has_joiners else Tokenizer(scorer.language, "moses")
    return list(map(tokenizer.detokenize, tokenized))


def restore_subwords(
    scorer: Scorer, hypotheses: Sequence[str], references: Sequence[Sequence[str]]
) -> tuple[Sequence[str], str | None]:
    """Return `hypotheses` as plain text, and the subword scheme that was undone, if any.

    Hypotheses stay segmented if `references` are segmented in the same way.
    """
    scheme = _detect_subword_scheme(hypotheses)
    if scheme is None or scheme in map(_detect_subword_scheme, references):
        return hypotheses, None
    return _decode_bpe(scorer, hypotheses) if scheme == "BPE" else list(map(_decode_sentencepiece, hypotheses)), scheme


def score_files(
    scorer: Scorer, hypothesis_path: Path, reference_paths: Sequence[Path], encoding: str = "utf-8"
) -> dict[str, Any]:
    """Return the scores of a hypothesis file, whose subwords are merged first."""
    hypotheses, *references = read_columns([hypothesis_path, *reference_paths], encoding)
    hypotheses, scheme = restore_subwords(scorer, hypotheses, references)
    scores = scorer(hypotheses, references)
    if scheme:
        scores["signature"] += f"|hyp:restored-from-{scheme.lower()}"
    return scores


def format_scores(scores: dict[str, Any]) -> str:
    return "\n".join(f"{name} {scores[key]:.2f}  {scores[get_signature_key(key)]}" for key, name in METRICS.items())
