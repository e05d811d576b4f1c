"""What TMX and XLIFF share: XML as translation tools write it, read one unit at a time, and its inline codes."""

import codecs
import io
import json
import re
from collections.abc import Iterator, Sequence
from html.entities import html5
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, ParseError, XMLPullParser

lazy import regex

from ...errors import UserError
from ...text.lines import open_bytes

MAX_UNIT_CHARS = 5_000_000
_CHUNK_CHARS = 65_536
_DECLARED_ENCODING = re.compile(rb"""<\?xml[^>]*\bencoding\s*=\s*["']([\w.:-]+)""")
# Windows tools declare the standard's name and write their own superset of it.
_SUPERSETS = {"shift_jis": "cp932", "gb2312": "gb18030", "gbk": "gb18030", "euc_kr": "cp949", "big5": "cp950"}
_CONTROL_CHARACTER = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")  # XML 1.0 forbids these
_REFERENCE = re.compile(r"&(?:#x([0-9A-Fa-f]{1,8})|#([0-9]{1,8})|(?!(?:amp|lt|gt|quot|apos);)(\w{1,32}));")
_MAX_REFERENCE_CHARS = 34

_INLINE_CODES = {"bpt", "ept", "it", "ph", "ut"}  # these hold the original document's markup, not its text
_PAIRED_CODES = {"bpt", "ept", "it", "bx", "ex", "sc", "ec", "sm", "em"}
_BREAK_CODE = re.compile(
    r"^(x-)?(lb|pb|cb|br|tab)\b|</?(br|hr|p|div|li|t[dhr]|h\d)\b|\\(line|par|tab|n)\b|[\t\n]", re.I
)
_FORMATTING_CODE = re.compile(r"</?(a|b|i|u|cf|em|font|span|strong|su[bp]|wbr)\b|\{\\|^ ?\}|shy|hyphen|\xad|\\-", re.I)
_BOUNDARY = "\x00"  # marks a removed code that separated words; XML text cannot contain it
_UNSPACED = r"[\p{scx=Han}\p{scx=Hira}\p{scx=Kana}\p{Thai}\p{Lao}\p{Khmer}\p{Myanmar}\uff00-\uffef]"
_BOUNDARY_WITHOUT_SPACE = rf"(?<=[\p{{Ps}}]|{_UNSPACED})\x00+|\x00+(?=[.,;:!?\p{{Pe}}]|{_UNSPACED})"


def _read_encoding(path: Path) -> str:
    """Return the codec that the byte-order mark or the XML declaration of `path` specifies."""
    with open_bytes(path) as file:
        prefix = file.read(1024)
    encoding = json.detect_encoding(prefix)  # XML's rule for UTF-16 and UTF-32 is the same as JSON's
    if encoding == "utf-8" and (declaration := _DECLARED_ENCODING.search(prefix)):
        declared = codecs.lookup(declaration[1].decode()).name
        if not declared.startswith(("utf-16", "utf-32")):  # which these single bytes are not
            return _SUPERSETS.get(declared, declared)
    return encoding


def _replace_control(character: str) -> str:
    return " " if character.isspace() else ""


def _repair_reference(match: re.Match[str]) -> str:
    """Return well-formed XML for a character reference that XML forbids, or for an entity that only HTML defines."""
    hexadecimal, decimal, name = match.groups()
    if name:
        return "".join(f"&#{ord(character)};" for character in html5.get(f"{name};", "")) or match[0]
    code = int(hexadecimal, 16) if hexadecimal else int(decimal)
    if code > 0x10FFFF or 0xD800 <= code <= 0xDFFF:
        return ""
    return _replace_control(chr(code)) if _CONTROL_CHARACTER.match(chr(code)) else match[0]


def _read_chunks(path: Path) -> Iterator[str]:
    """Yield the text of `path` without the characters that XML forbids. No reference spans two chunks."""
    encoding = _read_encoding(path)
    with open_bytes(path) as stream, io.TextIOWrapper(stream, encoding=encoding) as file:
        remainder = ""
        while text := file.read(_CHUNK_CHARS):
            text = remainder + text
            end = text.rfind("&", -_MAX_REFERENCE_CHARS)
            text, remainder = (text[:end], text[end:]) if end >= 0 else (text, "")
            yield _repair_text(text)
        yield _repair_text(remainder)


def _repair_text(text: str) -> str:
    return _REFERENCE.sub(_repair_reference, _CONTROL_CHARACTER.sub(lambda match: _replace_control(match[0]), text))


def get_local_name(element: Element) -> str:
    return element.tag.rpartition("}")[2]


def _separates_words(code: Element) -> bool:
    """Return True if the inline `code` is a break, or a standalone code that is not character formatting."""
    description = f"{code.get('type', code.get('ctype', ''))} {code.text or ''}"
    if _BREAK_CODE.search(description):
        return True
    return get_local_name(code) not in _PAIRED_CODES and not _FORMATTING_CODE.search(description)


def _collect_text(element: Element) -> str:
    parts = [element.text or ""]
    for child in element:
        if get_local_name(child) not in _INLINE_CODES and (child.text or len(child)):
            parts.append(_collect_text(child))
        elif _separates_words(child):
            parts.append(_BOUNDARY)
        parts.append(child.tail or "")
    return "".join(parts)


def extract_text(segment: Element) -> str:
    """Return the text of the element `segment`, with a space for each inline code that separated words."""
    text = _collect_text(segment)
    return regex.sub(_BOUNDARY_WITHOUT_SPACE, "", text).replace(_BOUNDARY, " ") if _BOUNDARY in text else text


def iterate_elements(path: Path, format_name: str, names: Sequence[str]) -> Iterator[tuple[Element, list[Element]]]:
    """Yield each element with one of the local `names`, and its ancestors.

    Expat fetches no external entity, and limits the growth of internal ones.
    """
    parser: Any = XMLPullParser(("start", "end"))
    open_elements: list[Element] = []
    buffered_chars = unit_count = 0
    try:
        for chunk in _read_chunks(path):
            buffered_chars += len(chunk)
            if buffered_chars > MAX_UNIT_CHARS:
                raise ParseError(f"no translation unit ends within the limit of {MAX_UNIT_CHARS:,} characters")
            parser.feed(chunk)
            parser.flush()
            for event, element in parser.read_events():
                if event == "start":
                    open_elements.append(element)
                elif get_local_name(open_elements.pop()) in names and open_elements:
                    unit_count += 1
                    yield element, open_elements
                    for ancestor in open_elements:
                        del ancestor[:]
                    buffered_chars = 0
        parser.close()
    except UnicodeError as error:
        raise UserError(f"{path} is not in the encoding that it declares, UTF-8 by default ({error})") from None
    except (ParseError, ValueError, LookupError, RecursionError) as error:
        raise UserError(f"{path} cannot be read as {format_name} ({error})") from None
    if not unit_count:
        raise UserError(f"{path} holds no translation unit (<{names[0]}>)")
