"""Times each document format at 10 and 10,000 segments, in CPU seconds.

python benchmarks/documents.py [MODEL [FORMAT ...]]

Without MODEL, each segment is copied, so the times are those of reading and writing the format.
"""

import io
import sys
import time
from collections.abc import Callable, Sequence

import docx

from fairseq_tgtda import Translator
from fairseq_tgtda.inference.documents.base import Job, Segment
from fairseq_tgtda.inference.documents.formats import load_format
from fairseq_tgtda.inference.translation import Translation

_SEGMENT_COUNTS = (10, 10_000)
# The format, its header, a unit with the segment's number {0}, and its footer.
_TEMPLATES = {
    "HTML": ("html", "<html><body>", "<p>A <b>brown dog</b> runs past house {0}.</p>\n", "</body></html>"),
    "Markdown": ("markdown", "", "A **brown dog** runs past house {0}.\n\n", ""),
    "SRT": ("srt", "", "{0}\n00:00:01,000 --> 00:00:02,000\nA <i>brown dog</i> runs\npast house {0}.\n\n", ""),
    "WebVTT": ("vtt", "WEBVTT\n\n", "00:01.000 --> 00:02.000\nA <i>brown dog</i> runs\npast house {0}.\n\n", ""),
    "PO": ("po", "", 'msgid "A <b>brown dog</b> runs past house {0}."\nmsgstr ""\n\n', ""),
    "XLIFF 1.2": (
        "xliff",
        '<xliff version="1.2"><file><body>',
        '<trans-unit id="{0}"><source>A <g id="1">brown dog</g> runs past house {0}.</source></trans-unit>\n',
        "</body></file></xliff>",
    ),
    "XLIFF 2": (
        "xliff",
        '<xliff version="2.0"><file>',
        '<unit id="{0}"><segment><source>A <pc id="1">brown dog</pc> runs past house {0}.</source></segment></unit>\n',
        "</file></xliff>",
    ),
}


def build_docx(segment_count: int) -> bytes:
    document = docx.Document()
    last = document.add_paragraph()
    for number in range(1, segment_count + 1):
        paragraph = last.insert_paragraph_before("A ")
        paragraph.add_run("brown dog").bold = True
        paragraph.add_run(f" runs past house {number}.")
    document.save(file := io.BytesIO())
    return file.getvalue()


def build_document(name: str, segment_count: int) -> tuple[bytes, str]:
    """Return the content and the format of a document."""
    if name == "DOCX":
        return build_docx(segment_count), "docx"
    format_name, header, unit, footer = _TEMPLATES[name]
    return (header + "".join(map(unit.format, range(1, segment_count + 1))) + footer).encode(), format_name


def copy_document(content: bytes, format_name: str) -> bytes:
    def copy_segments(segments: Sequence[Segment]) -> list[Translation]:
        return [Translation(segment.text) for segment in segments]

    return load_format(format_name)(content, Job(format_name, ("en", "de"), copy_segments))


def main() -> None:
    translate: Callable[[bytes, str], object] = (
        Translator(sys.argv[1]).translate_document if sys.argv[1:] else copy_document
    )
    for name in sys.argv[2:] or (*_TEMPLATES, "DOCX"):
        translate(*build_document(name, 1))  # imports the libraries
        for segment_count in _SEGMENT_COUNTS:
            document, start = build_document(name, segment_count), time.process_time()
            translate(*document)
            print(f"{name}, {segment_count:,} segments: {time.process_time() - start:.3f} s", flush=True)


if __name__ == "__main__":
    main()
