"""XLIFF 1.2 and 2. Units without a translation get one, in a state that asks for review."""

from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any

from lxml import etree

from ...errors import UserError
from ..translation import Origin, Translation
from .base import Job
from .inline import CodeKind, InlineText, Part, parse_translations
from .xml import get_local_name, parse_xml, serialize_xml

_XML = "{http://www.w3.org/XML/1998/namespace}"
_CONTAINERS = ("g", "pc", "mrk")
_OPENING_CODES, _CLOSING_CODES = ("bx", "bpt", "sc"), ("ex", "ept", "ec")
_UNTRANSLATED_STATES = ("new", "needs-translation", "initial")
_FORMATTING_TYPES = ("lb", "pb", "x-lb", "fmt")


def _get_inherited(element: Any, attribute: str) -> str | None:
    return next((each.get(attribute) for each in (element, *element.iterancestors()) if each.get(attribute)), None)


def _build_sibling(element: Any, name: str, **attributes: str) -> Any:
    """Return a new element `name` in the namespace of `element`."""
    return element.makeelement(etree.QName(etree.QName(element).namespace, name), attributes)


def _add_content(paragraph: InlineText, element: Any) -> None:
    paragraph.add_text(element.text)
    for child in element:
        name = get_local_name(child)
        is_protected = child.get("mtype") == "protected" or child.get("translate") == "no"
        pair_name = child.get("rid") or child.get("startRef") or child.get("id") if name else None
        if name in _CONTAINERS and not is_protected:
            paragraph.open_pair(child, child)
            _add_content(paragraph, child)
            paragraph.close_pair(child, None)
        elif name in _OPENING_CODES:
            paragraph.open_pair(pair_name, child)
        elif name in _CLOSING_CODES:
            paragraph.close_pair(pair_name, child)
        elif is_protected or name in ("x", "ph") and child.get("ctype", child.get("type")) not in _FORMATTING_TYPES:
            paragraph.add_literal(child)
        else:
            paragraph.add_marker(child)
        paragraph.add_text(child.tail)


def _write_content(target: Any, parts: Sequence[Part]) -> None:
    target[:], target.text = [], None
    parents = [target]
    for part in parts:
        parent = parents[-1]
        if isinstance(part, str):
            if (last := next(parent.iterchildren(reversed=True), None)) is None:
                parent.text = (parent.text or "") + part
            else:
                last.tail = (last.tail or "") + part
        elif part.payload is None:
            parents.pop()
        elif part.kind is CodeKind.OPENING and get_local_name(part.payload) in _CONTAINERS:
            parents.append(etree.SubElement(parent, part.payload.tag, part.payload.attrib))
        else:
            parent.append(code := deepcopy(part.payload))
            code.tail = None


def _needs_translation(segment: Any, source: Any, target: Any) -> bool:
    """Return True if `target` is absent, empty, or a copy of `source` that is marked as not translated."""
    if _get_inherited(segment, "translate") == "no" or segment.get("approved") == "yes":
        return False
    if target is None or not (text := "".join(target.itertext()).strip()):
        return True
    return text == "".join(source.itertext()).strip() and target.get("state", segment.get("state")) in (
        _UNTRANSLATED_STATES
    )


def _find_sources(root: Any, job: Job) -> Iterator[tuple[Any, Any]]:
    """Yield each segment (a <trans-unit> in version 1.2) that needs a translation, with the element of its source."""
    is_version_2 = root.get("version", "").startswith("2")
    names = ("srcLang", "trgLang") if is_version_2 else ("source-language", "target-language")
    for element in [root] if is_version_2 else root.iterfind("{*}file"):
        for side, name in enumerate(names):
            job.require_language(side, element.get(name))
        element.set(names[1], element.get(names[1]) or job.target_tag)
    for segment in root.iter("{*}segment" if is_version_2 else "{*}trans-unit"):
        source = next((each for name in ("seg-source", "source") for each in segment.iterfind(f"{{*}}{name}")), None)
        if source is not None and _needs_translation(segment, source, segment.find("{*}target")):
            yield segment, source


def _insert_after(previous: Any, element: Any) -> None:
    """Insert `element` with the indentation of `previous`."""
    before = previous.getprevious()
    element.tail, previous.tail = previous.tail, previous.getparent().text if before is None else before.tail
    previous.addnext(element)


def _mark_for_review(segment: Any, target: Any, translation: Translation) -> None:
    if get_local_name(segment) == "trans-unit":
        target.set("state", "needs-review-translation")
        target.set("state-qualifier", "leveraged-tm" if translation.origin is Origin.MEMORY else "mt-suggestion")
        _insert_after(target, note := _build_sibling(segment, "note", **{"from": "tgtda"}))
    else:
        segment.attrib.update({"state": "translated", "subState": "tgtda:needs-review"})
        unit = segment.getparent()
        if (notes := unit.find("{*}notes")) is None:  # it follows the elements of modules, and precedes the others
            first = next(child for child in unit if get_local_name(child) in ("originalData", "segment", "ignorable"))
            first.addprevious(notes := _build_sibling(unit, "notes"))
            notes.tail = unit.text
        notes.append(note := _build_sibling(unit, "note", category="tgtda"))
    note.text = translation.format_note()


def translate_document(content: bytes, job: Job) -> bytes:
    root = parse_xml(content, job.name)
    if get_local_name(root) != "xliff":
        raise UserError(f"{job.name} is not XLIFF: its root element is <{get_local_name(root)}>")
    sources, paragraphs = [], []
    for segment, source in _find_sources(root, job):
        preserves_space = _get_inherited(source, f"{_XML}space") == "preserve"
        paragraph = InlineText(f"line {source.sourceline}", collapses_space=not preserves_space)
        _add_content(paragraph, source)
        if paragraph.parts:
            sources.append((segment, source))
            paragraphs.append(paragraph)
    translations = job.translate([paragraph.to_segment() for paragraph in paragraphs])
    part_lists = parse_translations(job, paragraphs, [translation.text for translation in translations])
    for (segment, source), parts, translation in zip(sources, part_lists, translations, strict=True):
        if (target := segment.find("{*}target")) is None:
            _insert_after(source, target := _build_sibling(source, "target"))
        if space := source.get(f"{_XML}space"):
            target.set(f"{_XML}space", space)
        _write_content(target, parts)
        _mark_for_review(segment, target, translation)
    return serialize_xml(root) + b"\n"
