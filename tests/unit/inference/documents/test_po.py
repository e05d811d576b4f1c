import polib
import pytest
from support.documents import translate_content

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.translation import Flag, Translation

HEADER = 'msgid ""\nmsgstr ""\n"Content-Type: text/plain; charset=CHARSET\\n"\n\n'
KEPT = '#: a.c:1 b.c:2\nmsgid "The dog"\nmsgstr "Der "\n"Hund\u2028"\n\n#, fuzzy\nmsgid "The fox"\nmsgstr "Fuchs"\n\n'
OBSOLETE = '#~ msgid "The ball"\n#~ msgstr ""\n'
NEW = r"""#. A comment
#: a.c:3
#, c-format
msgctxt "park"
msgid "The dog sees %s in the park.\n"
msgstr ""

msgid "\nThe quick brown fox\njumps over the lazy dog.\nA dog runs."
msgstr ""

#, c-format
msgid "A dog runs."
msgid_plural "%d dogs run."
msgstr[0] ""
msgstr[1] ""

"""
CATALOGUE = HEADER + KEPT + NEW + OBSOLETE


def test_a_copying_model_fills_each_new_entry_with_its_source_and_keeps_the_rest(copying_model):
    result = translate_content("po", CATALOGUE, copying_model)
    assert KEPT in result and result.endswith(OBSOLETE)
    first, second, plural = polib.pofile(result.replace("\u2028", ""))[2:5]
    assert (first.msgstr, second.msgstr) == (first.msgid, second.msgid)
    assert plural.msgstr_plural == {0: "A dog runs.", 1: "%d dogs run."}
    assert (first.flags, first.comment, first.msgctxt) == (["fuzzy", "c-format"], "A comment", "park")
    assert translate_content("po", result, pytest.fail) == result


@pytest.mark.parametrize(
    ("language", "expected"),
    [("de", ["A DOG RUNS.", "%d DOGS RUN."]), ("ru", ["%d DOGS RUN."] * 3), ("ja", ["%d DOGS RUN."])],
)
def test_each_plural_form_of_the_target_language_is_filled(language, expected):
    catalogue = polib.pofile(translate_content("po", HEADER + NEW, target=language))
    assert list(catalogue[-1].msgstr_plural.values()) == expected
    assert catalogue.metadata["Language"] == language


def test_an_existing_plural_form_stays():
    result = translate_content("po", HEADER + NEW.replace('msgstr[0] ""', 'msgstr[0] "Einer"'))
    assert polib.pofile(result)[-1].msgstr_plural == {0: "Einer", 1: "%d DOGS RUN."}


def test_flags_are_written_as_a_comment():
    translation = Translation("b", flags=frozenset([Flag.UNTRANSLATED]), untranslated_words=("b",))
    result = translate_content("po", 'msgid "a"\nmsgstr ""\n', lambda _: translation)
    assert result.endswith('\n\n# tgtda: origin: model; words left untranslated (b)\n#, fuzzy\nmsgid "a"\nmsgstr "b"\n')


def test_a_legacy_charset_becomes_utf8():
    content = (HEADER.replace("CHARSET", "ISO-8859-1") + 'msgid "é"\nmsgstr ""\n').encode("latin-1")
    catalogue = polib.pofile(translate_content("po", content).decode())
    assert (catalogue.encoding, catalogue[0].msgstr) == ("UTF-8", "É")


def test_an_entry_whose_escape_polib_would_change_is_kept(caplog):
    entry = 'msgid "\\aThe dog"\nmsgstr ""\n'
    assert translate_content("po", HEADER + entry).endswith("\n\n" + entry)
    assert "line 5: left untranslated" in caplog.text


@pytest.mark.parametrize(
    ("content", "target", "message"),
    [
        ('msgid ""\nmsgstr "Language: fr\\n"\n', "de", "declares the target language fr"),
        (HEADER + NEW, "xx", "plural forms of xx are unknown"),
        ("The dog\n", "de", "cannot be read as a PO file"),
    ],
)
def test_an_unsuitable_catalogue_is_refused(content, target, message):
    with pytest.raises(UserError, match=message):
        translate_content("po", content, target=target)
