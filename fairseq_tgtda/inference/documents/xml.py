"""Reads and writes the XML of XLIFF and DOCX files."""

from typing import Any

from lxml import etree

from ...errors import UserError


def parse_xml(content: bytes, name: str) -> Any:
    """Return the root element of `content`. Nothing is fetched, and a document that defines entities is refused."""
    try:
        root = etree.fromstring(content, etree.XMLParser(resolve_entities=False, no_network=True, strip_cdata=False))
    except etree.XMLSyntaxError as error:
        raise UserError(f"{name} is not well-formed XML: {error.msg}") from None
    if (entity := next(root.iter(etree.Entity), None)) is not None:
        raise UserError(f"{name}, line {entity.sourceline}: the entity {entity.text} is not supported")
    return root


def serialize_xml(root: Any) -> bytes:
    tree = root.getroottree()
    return etree.tostring(tree, encoding="UTF-8", xml_declaration=True, standalone=tree.docinfo.standalone or None)


def get_local_name(element: Any) -> str:
    """Return the tag of `element` without its namespace, or "" for a comment."""
    return element.tag.rpartition("}")[2] if isinstance(element.tag, str) else ""
