import io
import zipfile

import docx
import pytest
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from support.documents import list_segments, translate_content

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.documents import docx as docx_format

LINK_AND_FIELD = f"""<w:p {nsdecls("w")}>
<w:r><w:t xml:space="preserve">Anna sees </w:t></w:r><w:bookmarkStart w:id="1" w:name="a"/>
<w:hyperlink w:anchor="a"><w:r><w:rPr><w:u w:val="single"/></w:rPr><w:t>the red ball</w:t></w:r></w:hyperlink>
<w:bookmarkEnd w:id="1"/><w:r><w:t xml:space="preserve"> in </w:t><w:fldChar w:fldCharType="begin"/></w:r>
<w:r><w:instrText>page</w:instrText><w:fldChar w:fldCharType="separate"/><w:t>12</w:t></w:r>
<w:r><w:fldChar w:fldCharType="end"/></w:r>
<w:r><w:pict><w:txbxContent><w:p><w:r><w:t>Two foxes</w:t></w:r></w:p></w:txbxContent></w:pict></w:r></w:p>"""


@pytest.fixture(scope="module")
def content():
    document = docx.Document()
    document.add_heading("The red ball")
    paragraph = document.add_paragraph("The qui")
    paragraph.add_run("ck ")
    paragraph.add_run("brown fox").bold = True
    paragraph.add_run(" jumps over the dog.\tTwo dogs")
    paragraph._p.addnext(parse_xml(LINK_AND_FIELD))
    document.add_table(1, 1).cell(0, 0).text = "A dog runs."
    document.styles.add_style("Source Code", 1)
    document.add_paragraph("make all", "Source Code")
    document.sections[0].header.paragraphs[0].text = "The lazy dog"
    document.save(file := io.BytesIO())
    return file.getvalue()


def list_content(content):
    """Return each character with its formatting and ancestors, and each other element of a paragraph, in order."""
    document, items = docx.Document(io.BytesIO(content)), []
    for root in (document.element, document.sections[0].header._element):
        for element in root.iter():
            name, ancestors = element.tag.rpartition("}")[2], [each.tag for each in element.iterancestors()]
            if name == "t":
                formats = [each.tag for each in element.getparent().iterfind("{*}rPr/*")]
                items += [(character, formats, ancestors) for character in element.text]
            elif name not in ("r", "rPr") and not any(tag.endswith("}rPr") for tag in ancestors):
                items.append((name, dict(element.attrib), ancestors))
    return items


def test_a_copying_model_leaves_the_document_equivalent(content, copying_model):
    result = translate_content("docx", content, copying_model)
    assert list_content(result) == list_content(content)
    before, after = (zipfile.ZipFile(io.BytesIO(each)) for each in (content, result))
    assert after.namelist() == before.namelist()
    assert after.read("docProps/thumbnail.jpeg") == before.read("docProps/thumbnail.jpeg")


def test_runs_of_one_format_are_joined_and_code_is_left_alone(content):
    segments = list_segments("docx", content)
    assert segments[1] == "The quick <x1>brown fox</x1> jumps over the dog.\n<x2/>Two dogs"
    assert segments[3:] == ["Two foxes", "A dog runs.", "The lazy dog"]


def test_formatting_follows_the_translated_words(content):
    def translate(text):
        return "<x1>Fuchs</x1> & Hund\n<x2/>Zwei" if "brown" in text else text.replace("Two foxes", "Füchse")

    document = docx.Document(io.BytesIO(translate_content("docx", content, translate)))
    runs = [(run.text, run.bold) for run in document.paragraphs[1].runs]
    assert runs == [("Fuchs", True), (" & Hund", None), ("\t", None), ("Zwei", None)]
    assert document.element.xpath("//w:txbxContent//w:t/text()") == ["Füchse"]


def test_a_damaged_or_oversized_file_is_refused(content, monkeypatch):
    with pytest.raises(UserError, match="file.docx is damaged"):
        translate_content("docx", content[:1000])
    monkeypatch.setattr(docx_format, "MAX_UNPACKED_BYTES", 1000)
    with pytest.raises(UserError, match="unpacks to more than the limit"):
        translate_content("docx", content)
