"""gettext catalogues: PO and MO files."""

import gettext
import re
import struct
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from ...errors import UserError
from ...text.lines import open_bytes
from ...utils.extras import explain_missing_library
from ..languages import LanguageMatch, find_side, match_language
from .base import ReadOptions, Record, SkippedRecord, Table, get_format_suffix

CATALOGUE_SUFFIXES = (".po", ".pot", ".mo", ".gmo")
MAX_CATALOGUE_BYTES = 200_000_000
_MAX_PLURAL_FORMS = 10
_SAMPLE_COUNTS = (*range(1, 200), 0, 1_000_000)
_PLURAL_FORMS = re.compile(r"nplurals\s*=\s*(\d{1,3})\s*;\s*plural\s*=([^;]+)")
_UNTRANSLATED, _FUZZY = SkippedRecord("untranslated"), SkippedRecord("marked as fuzzy")
_CREDITS = ("translator-credits", "translator_credits", "Your names", "Your emails")  # their msgstr lists people
_MO_MAGIC_NUMBERS = (b"\xde\x12\x04\x95", b"\x95\x04\x12\xde")


class _CatalogueText(str):
    """Text whose lines end only at a line feed. polib calls `splitlines`, which also splits at U+2028 and others."""

    def splitlines(self, keepends: bool = False) -> list[str]:  # type: ignore[override]
        return self.split("\n")


def _import_polib(name: str) -> Any:
    with explain_missing_library(f"reading {name}"):
        import polib
    return polib


def decode_po(content: bytes, name: str) -> str:
    """Return the text of the PO file `name`, in the charset that its header declares."""
    encoding = _import_polib(name).detect_encoding(content)
    try:
        return content.decode(encoding).removeprefix("\ufeff")
    except UnicodeError, LookupError:
        raise UserError(f"{name} is not in the charset that its header declares, {encoding}") from None


def parse_po(text: str, name: str) -> Any:
    """Return the polib catalogue of `text`."""
    try:
        return _import_polib(name).pofile(_CatalogueText(text), encoding="utf-8")
    except (OSError, ValueError, IndexError) as error:
        raise UserError(f"{name} cannot be read as a PO file ({error})") from None


def list_plural_counts(plural_forms: str) -> list[list[int]] | None:
    """Return sample values of n for each form of the header field `plural_forms`, or None if it is not valid."""
    match = _PLURAL_FORMS.search(plural_forms)
    if not match or not 1 <= int(match[1]) <= _MAX_PLURAL_FORMS:
        return None
    counts: list[list[int]] = [[] for _ in range(int(match[1]))]
    try:
        get_form = gettext.c2py(match[2])
        for count in _SAMPLE_COUNTS:
            counts[get_form(count)].append(count)
    except ValueError, IndexError, ZeroDivisionError:
        return None
    return counts


def _read_catalogue(path: Path) -> Any:
    with open_bytes(path) as file:
        content = file.read(MAX_CATALOGUE_BYTES + 1)
    if len(content) > MAX_CATALOGUE_BYTES:
        raise UserError(f"{path} is larger than the limit of {MAX_CATALOGUE_BYTES // 10**6} MB")
    if not content.startswith(_MO_MAGIC_NUMBERS):
        return parse_po(decode_po(content, str(path)), str(path))
    try:
        return _import_polib(str(path)).mofile(content)
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise UserError(f"{path} cannot be read as an MO file ({error})") from None


def _list_messages(catalogue: Any) -> Iterator[tuple[Any, Record]]:
    """Yield a key and a record for each message. A plural entry has two: the forms for n = 1 and for n = 2."""
    counts = list_plural_counts(catalogue.metadata.get("Plural-Forms", "")) or [[1], [2]]
    singular, plural = (next(form for form, values in enumerate(counts) if count in values) for count in (1, 2))
    for entry in catalogue:
        if entry.obsolete or entry.msgid in _CREDITS:
            continue
        pairs = [(entry.msgid, entry.msgstr)]
        if entry.msgid_plural:
            pairs = [(entry.msgid_plural, entry.msgstr_plural.get(plural))]
            if singular != plural:
                pairs.insert(0, (entry.msgid, entry.msgstr_plural.get(singular)))
        for source, target in pairs:
            record = _UNTRANSLATED if not target else _FUZZY if "fuzzy" in entry.flags else (source, target)
            yield (entry.msgctxt, source), record


def _find_catalogue_side(catalogue: Any, path: Path, languages: Sequence[str]) -> int | None:
    """Return the side of the translations in `catalogue`, by its header or else its file name; None if unknown."""
    if not (language := catalogue.metadata.get("Language", "").partition("@")[0]):
        return find_side(path.name.partition(".")[0], languages)
    side = find_side(language, languages, LanguageMatch.SAME_MACROLANGUAGE)
    if side is None and all(match_language(language, code) != LanguageMatch.EXACT for code in languages):
        raise UserError(f"{path} has the header Language: {language}, which is not {' or '.join(languages)}")
    return side


def read_catalogue(path: Path, options: ReadOptions) -> Table:
    """Return the messages of the PO or MO file `path`. One in the source language is read from msgstr to msgid."""
    catalogue = _read_catalogue(path)
    records = (record for _, record in _list_messages(catalogue))
    if options.columns and sorted(options.columns) == ["msgid", "msgstr"]:
        msgid_side = options.columns.index("msgid")
    else:
        msgid_side = 1 if _find_catalogue_side(catalogue, path, options.languages) == 0 else 0
        language = catalogue.metadata.get("X-Source-Language", "C")
        if match_language("en" if language == "C" else language, options.languages[msgid_side]) is None:
            raise UserError(
                f"{path}: its msgids are presumably not {options.languages[msgid_side]}: add that language's "
                "catalogue, or give --columns msgid msgstr if they are"
            )
    if msgid_side == 0:
        return Table(("msgid", "msgstr"), records)
    return Table(("msgstr", "msgid"), (record[::-1] if isinstance(record, tuple) else record for record in records))


def pair_catalogues(groups: list[list[Path]], languages: Sequence[str]) -> list[list[Path]]:
    """Return the corpora `groups`, with the single catalogues paired if each language has equally many."""
    paths = [group[0] for group in groups if len(group) == 1 and get_format_suffix(group[0]) in CATALOGUE_SUFFIXES]
    if len(paths) < 2 or len(paths) % 2:
        return groups
    sources = [path for path in paths if _find_catalogue_side(_read_catalogue(path), path, languages) == 0]
    targets = [path for path in paths if path not in sources]
    if len(sources) != len(targets):
        return groups
    target_by_source = dict(zip(sources, targets, strict=True))
    return [
        [group[0], target_by_source[group[0]]] if group[0] in target_by_source else group
        for group in groups
        if group[0] not in targets
    ]


def read_catalogue_pair(paths: Sequence[Path], options: ReadOptions) -> Table:
    """Return the translations of the catalogues `paths`, the source's and the target's, joined by msgid.

    As in gettext, an untranslated message of the source's catalogue is its msgid if the source language is English.
    """
    if len(paths) != 2:
        raise UserError(f"{paths[0]}: a catalogue can be paired with one other, not {len(paths) - 1}")
    sources = dict(_list_messages(_read_catalogue(paths[0])))
    is_english = match_language("en", options.languages[0]) is not None

    def join_messages(key: Any, target: Record) -> Record:
        source = sources.get(key, _UNTRANSLATED)
        if source is _UNTRANSLATED and is_english:
            source = key
        if isinstance(target, SkippedRecord):
            return target
        return source if isinstance(source, SkippedRecord) else (source[1], target[1])

    records = (join_messages(*message) for message in _list_messages(_read_catalogue(paths[1])))
    return Table([f"msgstr of {path.name}" for path in paths], records)
