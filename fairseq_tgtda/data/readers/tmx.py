"""Translation memories in TMX."""

from collections.abc import Iterator
from pathlib import Path
from xml.etree.ElementTree import Element

from .base import ReadOptions, Table
from .records import LabelledRecord, read_records
from .xml import extract_text, get_local_name, iterate_elements

_LANGUAGE_ATTRIBUTE = "{http://www.w3.org/XML/1998/namespace}lang"


def _extract_segments(unit: Element) -> dict[str, str]:
    """Return the text of the <tu> element `unit` by language. Of two variants in one language, the first counts."""
    segments: dict[str, str] = {}
    for variant in unit:
        for segment in variant:
            if get_local_name(segment) == "seg":
                segments.setdefault(variant.get(_LANGUAGE_ATTRIBUTE) or variant.get("lang", ""), extract_text(segment))
    return segments


def _parse_units(path: Path) -> Iterator[LabelledRecord]:
    for number, (unit, _) in enumerate(iterate_elements(path, "TMX", ("tu",)), 1):
        yield f"{path}, unit {number}", _extract_segments(unit)


def read_tmx(path: Path, options: ReadOptions) -> Table:
    """Return the table in the TMX file `path`, which specifies its own encoding."""
    return read_records(_parse_units(path), str(path), "language", options)
