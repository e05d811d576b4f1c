"""What SRT and WebVTT share. A cue's lines are translated as one text, and the rest of the file is kept."""

from bisect import bisect_right
from collections.abc import Callable, Iterable, Sequence

import regex

from ...errors import UserError
from .base import Edit, Job, apply_edits, find_line_offsets
from .inline import Code, InlineText, translate_paragraphs

_TAG = regex.compile(r"(</?[a-zA-Z\d][^<>]{0,200}+>|\{\\[^{}]{0,200}+\})")
_TAG_NAME = regex.compile(r"<(/?)([a-zA-Z]++)")
# A dialogue dash, a voice tag or a name in capitals.
_SPEAKER = regex.compile(r"\s*+(?:<v[ .]|(?:<[^<>]*+>|\{[^{}]*+\})*+(?:[\-–—]|>>|&gt;&gt;|\p{Lu}[\p{Lu} ]++:))")
_TIMING_LINE = regex.compile(r"(?m)^[ \t]*+\d++[:.,][\d:.,]++ *+-[ \-] *+>.*+\n?")
_LINE_BREAK = regex.compile(r"(?<!\s)\s*\n\s*")


def _parse_turn(lines: Sequence[str], location: str, unescape: Callable[[str], str]) -> InlineText:
    """Return the `lines` of one speaker, with a marker for each line break."""
    turn = InlineText(location)
    for line_index, line in enumerate(lines):
        if line_index:
            turn.add_text(" ")
            turn.add_marker("\n")
        for index, text in enumerate(_TAG.split(line)):
            if index % 2 == 0:
                turn.add_text(unescape(text))
            elif match := _TAG_NAME.match(text):
                (turn.close_pair if match[1] else turn.open_pair)(match[2].lower(), text)
            else:
                turn.add_marker(text)
    return turn


def translate_cues(
    job: Job, text: str, cues: Iterable[str], unescape: Callable[[str], str], escape: Callable[[str], str]
) -> str:
    """Return `text` with each of `cues`, the texts that its parser has found, translated."""
    offsets, ranges, turns, cursor = find_line_offsets(text), [], [], 0
    for cue in map(str.strip, cues):
        timing = _TIMING_LINE.search(text, cursor)
        if not timing or (cursor := text.find(cue, timing.end())) < 0 or text[timing.end() : cursor].strip():
            raise UserError(f"{job.name}: cannot locate the cue {cue[:100]!r} after a line of time codes")
        groups: list[list[str]] = []
        for line in cue.split("\n"):
            if not groups or _SPEAKER.match(line) or not line.strip() or not groups[-1][-1].strip():
                groups.append([])
            groups[-1].append(line)
        start = cursor
        for lines in groups:
            turn = _parse_turn(lines, f"line {bisect_right(offsets, start)}", unescape)
            end = start + len("\n".join(lines))
            if turn.has_words:
                ranges.append((start, end))
                turns.append(turn)
            start = end + 1
        cursor += len(cue)
    edits = []
    for (start, end), parts in zip(ranges, translate_paragraphs(job, turns), strict=True):
        result = "".join(part.payload if isinstance(part, Code) else escape(part) for part in parts)
        # An empty line would end the cue.
        edits.append(Edit(start, end, _LINE_BREAK.sub("\n", result).strip("\n") or text[start:end]))
    return apply_edits(text, edits)
