"""Test sets in the SGML of the NIST and WMT evaluations."""

import re
from collections import defaultdict
from collections.abc import Iterator, Sequence
from pathlib import Path
from xml.sax.saxutils import unescape

from ...errors import UserError
from ...text.lines import read_raw_lines
from .base import ReadOptions, Row, Table

_ELEMENT = re.compile(r"<(refset|doc|seg)\b([^<>]*)>", re.IGNORECASE)
_SEGMENT_END = re.compile(r"</seg\s*>", re.IGNORECASE)
_ATTRIBUTE = re.compile(r"""\b(\w+)\s*=\s*("[^"]*"|'[^']*'|[^\s"']+)""")


def _parse_versions(path: Path, encoding: str) -> list[dict[tuple[str, str], str]]:
    """Return each translator's segments by (document id, segment id). It is not XML: a bare & or < is common."""
    text = "".join(read_raw_lines(path, encoding))
    versions: dict[str, dict[tuple[str, str], str]] = defaultdict(dict)
    refset = document = translator = ""
    for element in _ELEMENT.finditer(text):
        attributes = {name.lower(): value.strip("\"'") for name, value in _ATTRIBUTE.findall(element[2])}
        if element[1].lower() == "refset":
            refset = attributes.get("refid", "")
        elif element[1].lower() == "doc":
            document, translator = attributes.get("docid", ""), refset + attributes.get("sysid", "")
        else:
            key, end = (document, attributes.get("id", "")), _SEGMENT_END.search(text, element.end())
            segment = text[element.end() : end.start()] if end else ""
            if end is None or key in versions[translator] or _ELEMENT.search(segment):
                raise UserError(f"{path}: segment {key[1]} of document {key[0]} is repeated or never closed")
            versions[translator][key] = unescape(segment, {"&quot;": '"', "&apos;": "'"})
    if not versions:
        raise UserError(f"{path} holds no <seg> element")
    return list(versions.values())


def _match_segments(paths: Sequence[Path], encodings: Sequence[str]) -> Iterator[Row]:
    """Yield each source segment with its references, matched by id: reference files may order documents differently."""
    source = _parse_versions(paths[0], encodings[0])[0]
    references = [(path, version) for path in paths[1:] for version in _parse_versions(path, encodings[1])]
    for key, segment in source.items():
        for path, version in references:
            if key not in version:
                raise UserError(f"{path}: a reference lacks segment {key[1]} of document {key[0]}")
        yield segment, *(version[key] for _, version in references)


def read_sgml(paths: Sequence[Path], options: ReadOptions) -> Table:
    """Return the segments of the source file `paths[0]`, each with its references from the other files."""
    return Table([path.name for path in paths], _match_segments(paths, options.encodings))
