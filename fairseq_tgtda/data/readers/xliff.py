"""Bilingual files in XLIFF 1.2 and 2."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.etree.ElementTree import Element

from ...errors import UserError
from ..languages import LanguageMatch, find_side
from .base import ReadOptions, Record, SkippedRecord, Table
from .xml import extract_text, get_local_name, iterate_elements

XLIFF_SUFFIXES = (".xlf", ".xliff", ".sdlxliff", ".mqxliff", ".mxliff")
_LANGUAGE_ATTRIBUTES = (("source-language", "srcLang"), ("target-language", "trgLang"))
_UNTRANSLATED, _UNREVIEWED = SkippedRecord("untranslated"), SkippedRecord("marked as needing review")
_UNAPPROVED_SDL_STATUSES = ("Draft", "RejectedTranslation", "RejectedSignOff")


def _get_inherited(elements: Sequence[Element], *names: str) -> str | None:
    """Return the value of one of the attributes `names` on the innermost of `elements` that has one."""
    return next((value for element in reversed(elements) for name in names if (value := element.get(name))), None)


def _convert_segment(segment: Element, ancestors: Sequence[Element]) -> Record:
    children = {get_local_name(child): child for child in segment}
    source, target = children.get("source"), children.get("target")
    if source is None or target is None or _get_inherited([*ancestors, segment], "translate") == "no":
        return _UNTRANSLATED
    row = extract_text(source), extract_text(target)
    state = target.get("state") or segment.get("state") or ""
    if not row[1].strip() or state in ("new", "needs-translation") or state == "initial" and row[0] == row[1]:
        return _UNTRANSLATED
    is_draft = any(element.get("conf") in _UNAPPROVED_SDL_STATUSES for element in segment.iter())
    needs_review = state.startswith("needs-") or state == "initial" or "needs-review" in segment.get("subState", "")
    return _UNREVIEWED if (is_draft or needs_review) and segment.get("approved") != "yes" else row


def _read_segments(path: Path, languages: Sequence[str]) -> Iterator[Record]:
    other_languages = SkippedRecord(f"not in both {' and '.join(languages)}")
    declared, has_match = [], False
    for segment, ancestors in iterate_elements(path, "XLIFF", ("trans-unit", "segment")):
        declared = [_get_inherited(ancestors, *names) for names in _LANGUAGE_ATTRIBUTES]
        sides = [code and find_side(code, languages, LanguageMatch.SAME_MACROLANGUAGE) for code in declared]
        if any(code and side is None for code, side in zip(declared, sides, strict=True)) or sides in ([0, 0], [1, 1]):
            yield other_languages
            continue
        has_match, record = True, _convert_segment(segment, ancestors)
        yield record[::-1] if isinstance(record, tuple) and (sides[0] == 1 or sides[1] == 0) else record
    if not has_match:
        raise UserError(f"{path} is {' to '.join(code or '?' for code in declared)}, not {' and '.join(languages)}")


def read_xliff(path: Path, options: ReadOptions) -> Table:
    """Return the translated segments of `path`, in the direction of `options.languages`."""
    return Table([f"the {code} side" for code in options.languages], _read_segments(path, options.languages))
