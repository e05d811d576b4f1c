"""Translates documents with a plain function in place of a model."""

import re

from fairseq_tgtda.inference.documents.base import Job
from fairseq_tgtda.inference.documents.formats import load_format
from fairseq_tgtda.inference.translation import Translation

_PROTECTED = re.compile(r"(</?x\d+/?>|\{\w+\}|%\w)")


def convert_to_upper_case(text):
    """Return `text` in upper case, except for its codes and placeholders."""
    return "".join(part if index % 2 else part.upper() for index, part in enumerate(_PROTECTED.split(text)))


def translate_content(format_name, content, translate=convert_to_upper_case, *, target="de", encoding="utf-8"):
    """Return the translation of `content`, which is text or bytes. `translate` returns a text or a Translation."""

    def translate_segments(segments):
        results = (translate(segment.text) for segment in segments)
        return [Translation(result) if isinstance(result, str) else result for result in results]

    job = Job(f"file.{format_name}", ("en", target), translate_segments, encoding)
    if isinstance(content, bytes):
        return load_format(format_name)(content, job)
    return load_format(format_name)(content.encode(encoding), job).decode()


def list_segments(format_name, content):
    """Return the texts that are sent for translation."""
    texts = []
    translate_content(format_name, content, lambda text: texts.append(text) or text)
    return texts
