"""A translation with what a reviewer needs to know about it."""

from dataclasses import dataclass, field
from enum import StrEnum, auto


class Origin(StrEnum):
    MODEL = auto()
    MEMORY = auto()
    MIXED = auto()  # some sentences from each
    COPY = auto()  # nothing was translated


class Flag(StrEnum):
    UNTRANSLATED = auto()
    SPAN_BY_POSITION = auto()
    TRUNCATED = auto()
    LOOP_REMOVED = auto()
    SPANS_REPLACED = auto()  # in a translation from the memory


FLAG_DESCRIPTIONS = {
    Flag.UNTRANSLATED: "words left untranslated",
    Flag.SPAN_BY_POSITION: "a span put back by position",
    Flag.TRUNCATED: "a truncated output",
    Flag.LOOP_REMOVED: "a removed loop",
    Flag.SPANS_REPLACED: "spans replaced in a stored translation",
}


@dataclass(frozen=True)
class Translation:
    text: str
    origin: Origin = Origin.MODEL
    flags: frozenset[Flag] = frozenset()
    untranslated_words: tuple[str, ...] = ()
    confidence: float | None = None  # from 0 to 1: the estimated chrF against a reference, divided by 100
    score: float = 0.0  # as in `Candidate`
    features: tuple[float, ...] = field(default=(), repr=False)  # the inputs of `Calibration.predict`

    def list_flags(self) -> list[Flag]:
        """Return the flags in their order of definition."""
        return [flag for flag in Flag if flag in self.flags]

    def format_note(self) -> str:
        """Return the origin and the flags as one line for a reviewer."""
        words = f" ({', '.join(self.untranslated_words)})"
        parts = [FLAG_DESCRIPTIONS[flag] + (words if flag is Flag.UNTRANSLATED else "") for flag in self.list_flags()]
        return "; ".join([f"origin: {self.origin}", *parts])
