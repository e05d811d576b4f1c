"""SubRip subtitles."""

import srt

from ...errors import UserError
from .base import Job
from .subtitles import translate_cues


def translate_document(content: bytes, job: Job) -> bytes:
    text, encode = job.decode_text(content)
    try:
        cues = [subtitle.content for subtitle in srt.parse(text)]
    except srt.SRTParseError as error:
        line_number = text.count("\n", 0, error.expected_start) + 1
        raise UserError(f"{job.name}, line {line_number}: not an SRT cue: {error.unmatched_content[:100]!r}") from None
    except (ValueError, OverflowError) as error:
        raise UserError(f"{job.name} cannot be read as SRT ({error})") from None
    for cue in cues:
        if "-->" in cue:  # the parser takes a cue with an invalid header for text of the previous one
            raise UserError(f"{job.name}: invalid number or time codes in {cue[:200]!r}")
    return encode(translate_cues(job, text, cues, str, str))
