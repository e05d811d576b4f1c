"""Translates a document's segments in batches, each distinct text once."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched

from tqdm import tqdm

from ...errors import UserError
from ...text.lines import MAX_LINE_CHARS
from ..sentences import strip_line_terminator
from ..translation import Origin, Translation
from .base import Segment
lazy from ..memory import TranslationMemory

_BATCH_SEGMENTS = 2000


def translate_segments(
    segments: Sequence[Segment],
    name: str,
    memory: TranslationMemory | None,
    translate_batch: Callable[[Sequence[str]], list[Translation]],
) -> list[Translation]:
    """Return the translation of each of `segments`, from the document `name`."""
    for segment in segments:
        if len(segment.text) > MAX_LINE_CHARS:
            raise UserError(f"{name}, {segment.location}: longer than the limit of {MAX_LINE_CHARS:,} characters")
    stored = {each: memory.get_exact(each.message) for each in segments if memory and each.message}
    texts, translation_by_text = list(dict.fromkeys(each.text for each in segments if not stored.get(each))), {}
    with tqdm(total=len(texts), unit=" segments", delay=5, mininterval=2, smoothing=0) as progress:
        for batch in batched(texts, _BATCH_SEGMENTS, strict=False):
            for source, translation in zip(batch, translate_batch(batch), strict=True):
                terminator = source[len(strip_line_terminator(source)) :]  # which `translate_batch` has removed
                translation_by_text[source] = replace(translation, text=translation.text + terminator)
            progress.update(len(batch))
    return [
        Translation(text, Origin.MEMORY) if (text := stored.get(each)) else translation_by_text[each.text]
        for each in segments
    ]
