import pytest
from lxml import etree
from support.documents import list_segments, translate_content

from fairseq_tgtda.errors import UserError

CONTENT_1 = (
    'The <g id="1">quick brown</g> fox sees <x id="2"/> and <bpt id="3">&lt;b&gt;</bpt>the lazy dog'
    '<ept id="3">&lt;/b&gt;</ept> in <mrk mtype="protected">the park</mrk>.'
)
CONTENT_2 = 'The <pc id="1">quick brown</pc> fox sees <ph id="2"/> and <sc id="3"/>the lazy dog<ec startRef="3"/>.'


def build_version_1(units):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:1.2" version="1.2">'
        f'<file source-language="en-US" datatype="plaintext" original="a"><body>{units}</body></file></xliff>'
    )


def build_version_2(units):
    return (
        '<xliff xmlns="urn:oasis:names:tc:xliff:document:2.0" version="2.0" srcLang="en">'
        f'<file id="f">{units}</file></xliff>'
    )


def test_a_copying_model_gives_version_1_a_target_equal_to_its_source(copying_model):
    unit = f'<trans-unit id="a"><source>{CONTENT_1}</source>{{}}<note>b</note></trans-unit>'
    added = (
        f'<target state="needs-review-translation" state-qualifier="mt-suggestion">{CONTENT_1}</target>'
        '<note from="tgtda">origin: model</note>'
    )
    expected = build_version_1(unit.format(added)).replace("<file ", '<file target-language="de" ')
    actual = translate_content("xliff", build_version_1(unit.format("")), copying_model)
    assert etree.canonicalize(actual) == etree.canonicalize(expected)


def test_a_copying_model_gives_version_2_a_target_equal_to_its_source(copying_model):
    source = build_version_2(f'<unit id="a"><segment><source>{CONTENT_2}</source></segment></unit>')
    expected = build_version_2(
        '<unit id="a"><notes><note category="tgtda">origin: model</note></notes>'
        '<segment state="translated" subState="tgtda:needs-review">'
        f"<source>{CONTENT_2}</source><target>{CONTENT_2}</target></segment></unit>"
    ).replace("srcLang", 'trgLang="de" srcLang')
    assert etree.canonicalize(translate_content("xliff", source, copying_model)) == etree.canonicalize(expected)


def test_only_units_without_a_translation_are_translated():
    units = """
    <trans-unit id="1"><source>done</source><target>fertig</target></trans-unit>
    <trans-unit id="2"><source>empty</source><target/></trans-unit>
    <trans-unit id="3"><source>copy</source><target state="new">copy</target></trans-unit>
    <trans-unit id="4"><source>draft</source><target state="new">Entwurf</target></trans-unit>
    <group translate="no"><trans-unit id="5"><source>locked</source></trans-unit></group>
    <trans-unit id="6"><source>a b</source><seg-source><mrk mtype="seg" mid="1">a b</mrk></seg-source></trans-unit>
    """
    assert list_segments("xliff", build_version_1(units)) == ["empty", "copy", "<x1>a b</x1>"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (build_version_2("").replace('"en"', '"fr"'), "declares the source language fr"),
        ("<tmx/>", "root element is <tmx>"),
        ("<xliff>", "not well-formed"),
        ('<!DOCTYPE xliff [<!ENTITY a "b">]><xliff>&a;</xliff>', "entity &a; is not supported"),
    ],
)
def test_an_unsuitable_file_is_refused(content, message):
    with pytest.raises(UserError, match=message):
        translate_content("xliff", content)
