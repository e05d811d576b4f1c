"""WebVTT subtitles."""

import html
from functools import partial

import webvtt

from ...errors import UserError
from .base import Job
from .subtitles import translate_cues


def translate_document(content: bytes, job: Job) -> bytes:
    text, encode = job.decode_text(content)
    try:
        cues = ["\n".join(caption.lines) for caption in webvtt.from_string(text, strict=True).captions]
    except webvtt.WebVTTError as error:
        raise UserError(f"{job.name} cannot be read as WebVTT ({error})") from None
    return encode(translate_cues(job, text, cues, html.unescape, partial(html.escape, quote=False)))
