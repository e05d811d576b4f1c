"""How many lines of a dev or test set also occur in the model's training text."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

NOT_COUNTED = "not counted"


@dataclass(frozen=True)
class Contamination:
    lines_in_training: int
    line_count: int
    training_text_known: bool  # False if an ancestor's text is unknown, so that the count is a lower bound

    def __str__(self) -> str:
        text = f"{self.lines_in_training:,} of {self.line_count:,}"
        return text if self.training_text_known else f"at least {text}"


def read_contamination(set_scores: Sequence[Mapping[str, Any]]) -> Contamination | None:
    """Return the total over `set_scores`, entries of scores.json's `sets`, or None if one of them has no count."""
    if not all("lines_in_training" in scores for scores in set_scores):
        return None
    return Contamination(
        sum(int(scores["lines_in_training"]) for scores in set_scores),
        sum(int(scores["lines"]) for scores in set_scores),
        all(scores["training_text_known"] for scores in set_scores),
    )


def explain_contamination(counts: Sequence[Contamination | None]) -> str:
    """Return the sentences that a reader of a table with these `counts` needs, or an empty string."""
    sentences = []
    if any(count and count.lines_in_training for count in counts):
        sentences.append("Lines that also occur in the training text make the scores too high.")
    if any(count and not count.training_text_known for count in counts):
        sentences.append("A count marked 'at least' omits an earlier model whose training text is unknown.")
    return " ".join(sentences)
