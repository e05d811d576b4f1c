"""Word documents: the body, tables, text boxes, headers, footers and notes. All other parts are copied."""

import io
import zipfile
from collections import Counter
from collections.abc import Iterator, Sequence
from copy import deepcopy
from typing import Any, NamedTuple

import regex
from lxml import etree

from ...data.readers.archives import open_archive
from ...errors import UserError
from ...text.languages import strip_subtags
from .base import Job
from .inline import InlineText, Part, translate_paragraphs
from .xml import get_local_name, parse_xml, serialize_xml

MAX_UNPACKED_BYTES = 500_000_000
MAX_PART_BYTES = 100_000_000  # of one XML part
_TEXT_PART = regex.compile(r"wordprocessingml\.(document\.main|template\.main|header|footer|footnotes|endnotes)\+xml")
_STYLES_PART = "wordprocessingml.styles+xml"
_CONTAINERS = ("hyperlink", "ins", "moveTo", "smartTag", "customXml", "sdt", "sdtContent", "fldSimple", "dir", "bdo")
_CONTAINER_PROPERTIES = ("sdtPr", "sdtEndPr", "smartTagPr", "customXmlPr", "fldData")
_LAYOUT_CACHE = ("proofErr", "lastRenderedPageBreak", "softHyphen")  # these belong to the source's words
_PROOFING_PROPERTIES = ("lang", "noProof")
_CODE_STYLE = regex.compile(r"(?i)code|verbatim|preformatted|sourcetext|htmltypewriter")


class _Item(NamedTuple):
    """A child of a run with the run's properties, or any other element of a paragraph."""

    element: Any
    properties: Any = None
    is_in_run: bool = False


class _Format(NamedTuple):
    properties: Any


class _Container(NamedTuple):
    element: Any
    properties: Any  # of its text


def _get_attribute(element: Any, name: str) -> str:
    return element.get(etree.QName(etree.QName(element).namespace, name), "")


def _has_code_style(properties: Any, name: str) -> bool:
    style = None if properties is None else properties.find(f"{{*}}{name}")
    return style is not None and bool(_CODE_STYLE.search(_get_attribute(style, "val")))


def _get_format_key(properties: Any) -> tuple[Any, ...]:
    """Return a value that is equal for run `properties` that look the same."""
    visible = (
        child
        for child in ([] if properties is None else properties)
        if get_local_name(child) not in _PROOFING_PROPERTIES
    )
    return tuple((each.tag, tuple(sorted(each.items()))) for child in visible for each in child.iter("*"))


def _list_items(parent: Any) -> Iterator[_Item]:
    for child in parent:
        name = get_local_name(child)
        if name == "r":
            properties = child.find("{*}rPr")
            kept = (each for each in child if each is not properties and get_local_name(each) not in _LAYOUT_CACHE)
            yield from (_Item(each, properties, True) for each in kept)
        elif name not in ("pPr", *_LAYOUT_CACHE, *_CONTAINER_PROPERTIES):
            yield _Item(child)


def _get_text(item: _Item) -> str | None:
    """Return the text of `item`, or None if it is not text."""
    name = get_local_name(item.element)
    return (item.element.text or "") if name == "t" else "\u2011" if name == "noBreakHyphen" else None


def _find_base_format(items: Sequence[_Item]) -> Any:
    """Return the properties of most of the text of `items`, or of its unformatted text if it has any."""
    counts: Counter[tuple[Any, ...]] = Counter()
    examples: dict[tuple[Any, ...], Any] = {}
    for item in items:
        if (text := _get_text(item)) and not _has_code_style(item.properties, "rStyle"):
            counts[key := _get_format_key(item.properties)] += len(text.strip())
            examples.setdefault(key, item.properties)
    return examples[max(counts, key=lambda key: (not key and counts[key] > 0, counts[key]))] if counts else None


def _take_field_start(first: _Item, items: Iterator[_Item]) -> tuple[list[_Item], bool]:
    """Return the items of a field from `first` up to its result, and whether it has a result."""
    taken, depth = [first], 1
    for item in items:
        taken.append(item)
        kind = _get_attribute(item.element, "fldCharType") if get_local_name(item.element) == "fldChar" else ""
        depth += (kind == "begin") - (kind == "end")
        if depth == 0 or depth == 1 and kind == "separate":
            return taken, depth == 1
    return taken, False


def _add_items(paragraph: InlineText, items: Sequence[_Item], base_format: Any) -> None:
    """Add `items`, with a pair around each range of text whose format is not `base_format`."""
    current_key = base_key = _get_format_key(base_format)

    def switch_format(key: tuple[Any, ...], properties: Any = None) -> None:
        nonlocal current_key
        if key != current_key and current_key != base_key:
            paragraph.close_pair(current_key, None)
        if key not in (current_key, base_key):
            paragraph.open_pair(key, _Format(properties))
        current_key = key

    remaining = iter(items)
    for item in remaining:
        name, text = get_local_name(item.element), _get_text(item)
        if text is not None and not _has_code_style(item.properties, "rStyle"):
            switch_format(_get_format_key(item.properties), item.properties)
            paragraph.add_text(text)
            continue
        if name in (*_CONTAINERS, "fldChar") or text is not None:
            switch_format(base_key)
        field_position = _get_attribute(item.element, "fldCharType") if name == "fldChar" else ""
        if name in _CONTAINERS:
            inner_items = list(_list_items(item.element))
            inner_format = _find_base_format(inner_items)
            paragraph.open_pair(item.element, _Container(item.element, inner_format))
            _add_items(paragraph, inner_items, inner_format)
            paragraph.close_pair(item.element, None)
        elif field_position == "begin":
            taken, has_result = _take_field_start(item, remaining)
            if has_result:
                paragraph.open_pair("field", taken)
            else:
                paragraph.add_literal(taken)
        elif field_position == "end":
            paragraph.close_pair("field", [item])
        elif text is not None or name in ("oMath", "sym"):
            paragraph.add_literal([item])
        elif name in ("tab", "ptab"):  # it separates columns, so each side is translated alone
            paragraph.add_text("\n")
            paragraph.add_marker([item])
        else:
            paragraph.add_marker([item])
    switch_format(base_key)


def _add_run(parent: Any, properties: Any) -> Any:
    run = etree.SubElement(parent, etree.QName(etree.QName(parent).namespace, "r"))
    if properties is not None:
        run.append(deepcopy(properties))
    return run


def _write_parts(element: Any, parts: Sequence[Part], base_format: Any) -> None:
    """Replace the content of the paragraph `element`. Elements are moved, so nested paragraphs keep their identity."""
    element[:] = element.findall("{*}pPr")
    scopes = [(element, base_format)]
    for part in parts:
        parent, properties = scopes[-1]
        if isinstance(part, str):
            if text := part.replace("\n", ""):
                run = _add_run(parent, properties)
                node = etree.SubElement(run, etree.QName(etree.QName(run).namespace, "t"))
                node.text = text
                node.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
        elif isinstance(part.payload, list):
            for item in part.payload:
                (_add_run(parent, item.properties) if item.is_in_run else parent).append(item.element)
        elif part.payload is None:
            del scopes[max(len(scopes) - 1, 1) :]
        elif isinstance(part.payload, _Format):
            scopes.append((parent, part.payload.properties))
        else:
            container, inner_format = part.payload
            container[:] = [child for child in container if get_local_name(child) in _CONTAINER_PROPERTIES]
            parent.append(container)
            scopes.append((container, inner_format))


def _read_parts(archive: zipfile.ZipFile, job: Job) -> dict[str, Any]:
    """Return the root element of the styles and of each part with text, by member name."""

    def read_part(name: str) -> Any:
        if name not in archive.NameToInfo:
            raise UserError(f"{job.name} is not a Word document: it lacks {name}")
        if archive.getinfo(name).file_size > MAX_PART_BYTES:
            raise UserError(f"{job.name}: {name} unpacks to more than the limit of {MAX_PART_BYTES // 10**6} MB")
        return parse_xml(archive.read(name), f"{job.name}, {name}")

    overrides = read_part("[Content_Types].xml").iterfind("{*}Override")
    types = {each.get("PartName", "").lstrip("/"): each.get("ContentType", "") for each in overrides}
    names = sorted(name for name, content_type in types.items() if _TEXT_PART.search(content_type))
    if not names:
        raise UserError(f"{job.name} is not a Word document: it has no part with text")
    names += [name for name, content_type in types.items() if content_type.endswith(_STYLES_PART)]
    return {name: read_part(name) for name in names}


def _update_language(root: Any, job: Job) -> None:
    """Replace the source language, which the spelling checker uses, with the target language."""
    for element in root.iter("{*}lang"):
        if strip_subtags(_get_attribute(element, "val")) == strip_subtags(job.languages[0]):
            element.set(etree.QName(etree.QName(element).namespace, "val"), job.target_tag)


def translate_document(content: bytes, job: Job) -> bytes:
    output = io.BytesIO()
    with open_archive(io.BytesIO(content), job.name, MAX_UNPACKED_BYTES) as archive:
        roots, targets, paragraphs = _read_parts(archive, job), [], []
        for name, root in roots.items():
            for number, element in enumerate(root.iter(etree.QName(etree.QName(root).namespace, "p").text), 1):
                items = list(_list_items(element))
                paragraph, base_format = InlineText(f"{name}, paragraph {number}"), _find_base_format(items)
                _add_items(paragraph, items, base_format)
                if paragraph.has_words and not _has_code_style(element.find("{*}pPr"), "pStyle"):
                    targets.append((element, base_format))
                    paragraphs.append(paragraph)
        for (element, base_format), parts in zip(targets, translate_paragraphs(job, paragraphs), strict=True):
            _write_parts(element, parts, base_format)
        with zipfile.ZipFile(output, "w") as result:
            for member in archive.filelist:
                if (root := roots.get(member.filename)) is not None:
                    _update_language(root, job)
                data = archive.read(member) if root is None else serialize_xml(root)
                result.writestr(zipfile.ZipInfo(member.filename, member.date_time), data, member.compress_type)
    return output.getvalue()
