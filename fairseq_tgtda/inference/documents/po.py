"""gettext PO files. polib reads the entries and writes those that get a translation, and the other lines are kept."""

import logging
from collections.abc import Sequence
from typing import Any

import polib
import regex
from babel.core import UnknownLocaleError
from babel.messages.plurals import get_plural

from ...data.readers.gettext import decode_po, list_plural_counts, parse_po
from ...errors import UserError
from ..translation import Origin, Translation
from .base import Edit, Job, apply_edits, find_line_offsets, normalize_line_endings
from .inline import Code, InlineText, has_codes, parse_translations

logger = logging.getLogger(__name__)
_NOTE_PREFIX = "tgtda: "
_WRAPPED_LINE_BREAK = regex.compile(r"(?<=[\p{L},])\n(?=\p{Ll})")  # within a sentence
_UNSUPPORTED_ESCAPE = regex.compile(r'(?m)^(?!#).*?(?<!\\)(?:\\\\)*+\\[^\\ntrvbf"]')  # polib doubles its backslash
_FORMAT_CHARACTER = regex.compile(r"[%{$]")


def _parse_message(message: str, location: str) -> InlineText:
    paragraph = InlineText(location)
    for index, text in enumerate(_WRAPPED_LINE_BREAK.split(message)):
        if index:
            paragraph.add_text(" ")
            paragraph.add_marker("\n")
        paragraph.add_text(text)
    return paragraph


def _format_message(source: str, parts: Sequence[str | Code]) -> str:
    """Return the text of `parts` with the outer white space of `source`, whose line feeds msgfmt requires."""
    text = ""
    for part in parts:
        text = text.rstrip(" ") + "\n" if isinstance(part, Code) else text + part
    leading, trailing = source[: len(source) - len(source.lstrip())], source[len(source.rstrip()) :]
    return leading + text.strip() + trailing if source.strip() else source


def _update_header(catalogue: Any, job: Job) -> list[list[int]]:
    """Set the charset, and the language and plural forms if absent. Return the sample counts of each plural form."""
    metadata = catalogue.metadata
    job.require_language(1, metadata.get("Language"))
    metadata["Language"] = metadata.get("Language") or job.languages[1]
    if not regex.search(r"(?i)charset=utf-8", metadata.get("Content-Type", "")):
        metadata["Content-Type"] = "text/plain; charset=UTF-8"
    if counts := list_plural_counts(metadata.get("Plural-Forms", "")):
        return counts
    try:
        metadata["Plural-Forms"] = str(get_plural(metadata["Language"]))
    except UnknownLocaleError, ValueError:
        if any(entry.msgid_plural for entry in catalogue):
            raise UserError(
                f"{job.name} has plural entries, and the plural forms of {metadata['Language']} are unknown: add a "
                'header line such as "Plural-Forms: nplurals=2; plural=(n != 1);\\n"'
            ) from None
    return list_plural_counts(metadata.get("Plural-Forms", "")) or []


def _find_empty_forms(entry: Any, plural_counts: list[list[int]]) -> dict[int | None, str]:
    """Return the source message of each empty msgstr of `entry`, by its index, which is None without plurals."""
    if not entry.msgid_plural:
        return {} if entry.msgstr else {None: entry.msgid}
    # "One file" cannot serve a form that is also used for 21.
    has_same_fields = _FORMAT_CHARACTER.findall(entry.msgid) == _FORMAT_CHARACTER.findall(entry.msgid_plural)
    forms: dict[int | None, str] = {}
    for form, counts in enumerate(plural_counts):
        if not entry.msgstr_plural.get(form):
            is_singular = 1 in counts and 2 not in counts and (has_same_fields or max(counts) == 1)
            forms[form] = entry.msgid if is_singular else entry.msgid_plural
    return forms


def _fill_entry(entry: Any, results: dict[int | None, tuple[str, Translation]], form_count: int) -> None:
    for form, (text, _) in results.items():
        if form is None:
            entry.msgstr = text
        else:
            entry.msgstr_plural[form] = text
    entry.msgstr_plural = {form: text for form, text in entry.msgstr_plural.items() if text or form < form_count}
    notes = dict.fromkeys(_NOTE_PREFIX + translation.format_note() for _, translation in results.values())
    comments = [line for line in entry.tcomment.splitlines() if not line.startswith(_NOTE_PREFIX)]
    entry.tcomment = "\n".join([*comments, *notes])
    entry.flags = ["fuzzy", *(flag for flag in entry.flags if flag != "fuzzy")]


def _format_header(catalogue: Any) -> str:
    header = polib.POFile()
    header.header, header.metadata = catalogue.header, catalogue.metadata
    header.metadata_is_fuzzy = catalogue.metadata_is_fuzzy
    return str(header)


def _replace_block(text: str, start: int, end: int, block: str) -> Edit:
    """Return the edit that puts `block` in the range, and keeps the empty lines at its end."""
    return Edit(start, start + len(text[start:end].rstrip("\n")), block.rstrip("\n") + ("" if end else "\n\n"))


def translate_document(content: bytes, job: Job) -> bytes:
    text, encode = normalize_line_endings(decode_po(content, job.name))
    catalogue, offsets = parse_po(text, job.name), find_line_offsets(text)
    original_metadata = dict(catalogue.metadata)
    plural_counts = _update_header(catalogue, job)
    starts = [*(offsets[max(entry.linenum - 1, 0)] for entry in catalogue), len(text)]
    pending = []
    paragraphs: dict[tuple[int, str], InlineText] = {}
    for index, entry in enumerate(catalogue):
        location = f"line {max(entry.linenum, 1)}"
        if entry.obsolete or not (forms := _find_empty_forms(entry, plural_counts)):
            continue
        if _UNSUPPORTED_ESCAPE.search(text[starts[index] : starts[index + 1]]):
            logger.warning("%s, %s: left untranslated, as it has an escape such as \\a or \\033", job.name, location)
            continue
        pending.append((index, forms))
        paragraphs |= {(index, message): _parse_message(message, location) for message in forms.values()}
    segments = [paragraph.to_segment()._replace(message=message) for (_, message), paragraph in paragraphs.items()]
    results = {}
    for (key, paragraph), translation in zip(paragraphs.items(), job.translate(segments), strict=True):
        is_verbatim = translation.origin is Origin.MEMORY and not has_codes(translation.text)
        parts = [translation.text] if is_verbatim else parse_translations(job, [paragraph], [translation.text])[0]
        results[key] = _format_message(key[1], parts), translation
    edits = []
    if catalogue.metadata != original_metadata:
        edits.append(_replace_block(text, 0, starts[0], _format_header(catalogue)))
    for index, forms in pending:
        entry = catalogue[index]
        _fill_entry(entry, {form: results[index, message] for form, message in forms.items()}, len(plural_counts))
        edits.append(_replace_block(text, starts[index], starts[index + 1], str(entry)))
    return encode(apply_edits(text, edits)).removeprefix(b"\xef\xbb\xbf")  # msgfmt refuses a byte-order mark
