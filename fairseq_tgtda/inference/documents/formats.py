"""Selects a document format by name or suffix. A format's module is imported only when a file needs it."""

import importlib
from collections.abc import Callable
from pathlib import Path

from ...errors import UserError
from ...text.lines import OPENERS, open_bytes
from ...utils.extras import explain_missing_library
from .base import Job

PLAIN_TEXT = "text"
MAX_DOCUMENT_BYTES = 50_000_000
# By the name of the module.
_SUFFIXES = {
    "html": ".html .htm .xhtml",
    "markdown": ".md .markdown",
    "srt": ".srt",
    "vtt": ".vtt",
    "po": ".po .pot",
    "xliff": ".xlf .xliff",
    "docx": ".docx .dotx",
}
FORMATS = (PLAIN_TEXT, *_SUFFIXES)
# Formats that would be corrupted as plain text: their suffixes, their name, and the remedy.
_UNSUPPORTED_FORMATS = (
    (".doc .docm .odt .rtf .pages .pdf", "a document", "save it as DOCX first"),
    (".ppt .pptx .odp .key .epub .idml", "a presentation or book", "export its text as XLIFF or HTML first"),
    (".xls .xlsx .xlsm .ods .csv .tsv", "a table", "save the column to translate as plain text first"),
    (".ass .ssa .sub .sbv .ttml .dfxp", "a subtitle file", "convert it to SRT or WebVTT first"),
    (".mo .gmo", "a compiled catalogue", "translate its PO file"),
    (".sdlxliff .mqxliff .mxliff .tmx", "a translation tool's file", "export it as standard XLIFF first"),
    (
        ".xml .sgm .svg .resx .json .jsonl .yaml .yml .strings .properties",
        "structured data",
        "convert it to PO or XLIFF",
    ),
    (".tex .rst .adoc .mdx .ipynb", "marked-up text", "convert it to Markdown or HTML first"),
    (".zip .tar .tgz .7z .rar", "an archive", "unpack it first"),
)


def select_format(path: Path, name: str | None) -> str:
    """Return the format `name`, or else the one that the suffix of `path` specifies."""
    if name is not None:
        return name
    suffix = (Path(path.stem) if path.suffix.lower() in OPENERS else path).suffix.lower()
    for suffixes, description, remedy in _UNSUPPORTED_FORMATS:
        if suffix in suffixes.split():
            raise UserError(
                f"{path} is {description} ({suffix}), which cannot be translated: {remedy}, "
                "or give --format text if it has only a sentence on each line"
            )
    return next((name for name, suffixes in _SUFFIXES.items() if suffix in suffixes.split()), PLAIN_TEXT)


def load_format(name: str) -> Callable[[bytes, Job], bytes]:
    """Return the function that translates a document in the format `name`."""
    if name not in _SUFFIXES:
        raise UserError(f"format {name!r}: must be one of {', '.join(_SUFFIXES)}")
    with explain_missing_library(f"the format {name}"):
        return importlib.import_module(f".{name}", __package__).translate_document


def read_document(path: Path) -> bytes:
    with open_bytes(path) as file:
        content = file.read(MAX_DOCUMENT_BYTES + 1)
    if len(content) > MAX_DOCUMENT_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_DOCUMENT_BYTES // 10**6} MB for a document")
    return content
