"""PO, MO, XLIFF and OPUS's zip files as corpora."""

import zipfile
from collections import Counter

import polib
import pytest

from fairseq_tgtda.data.discovery import find_files
from fairseq_tgtda.data.readers.base import ReadOptions
from fairseq_tgtda.data.sources import Corpus
from fairseq_tgtda.errors import UserError

CATALOGUE = r"""msgid ""
msgstr "Content-Type: text/plain; charset=ISO-8859-1\nLanguage: de_DE\nPlural-Forms: nplurals=2; plural=n != 1;\n"

#: a.c:1
msgid "A door\n"
msgstr "Eine Tür\n"

msgid "One dog"
msgid_plural "%d dogs"
msgstr[0] "Ein Hund"
msgstr[1] "%d Hunde"

#, fuzzy
msgid "A fox"
msgstr "Ein Fisch"

msgid "A ship"
msgstr ""

#~ msgid "A ball"
#~ msgstr "Ein Ball"
"""
PAIRS = [("A door", "Eine Tür"), ("One dog", "Ein Hund"), ("%d dogs", "%d Hunde")]
XLIFF_1 = """<xliff version="1.2" xmlns="urn:oasis:names:tc:xliff:document:1.2">
<file source-language="en-US" target-language="de"><body><group>
<trans-unit id="1"><source>A <g id="1">do</g><bx id="2"/>or</source><target>Eine<x ctype="lb" id="3"/>Tür</target>
<alt-trans><source>A gate</source><target>Ein Tor</target></alt-trans></trans-unit></group>
<trans-unit id="2"><source>A fox</source><target state="needs-review-translation">Ein Fisch</target></trans-unit>
<trans-unit id="3"><source>A ship</source></trans-unit></body></file></xliff>"""
XLIFF_2 = """<xliff version="2.0" srcLang="en" trgLang="de"><file id="f"><unit id="1">
<segment><source>A <pc id="1">door</pc></source><target>Eine <pc id="1">Tür</pc></target></segment>
<segment state="translated" subState="tgtda:needs-review"><source>A fox</source><target>Ein Fisch</target></segment>
<segment><source>A ship</source><target/></segment></unit></file></xliff>"""


def read_corpora(*paths, languages=("en", "de"), columns=None):
    """Return the rows of all corpora in `paths`, and the number of skipped records."""
    options, dropped = ReadOptions(languages, columns=columns), Counter()
    groups = find_files(list(map(str, paths)), languages, options.encodings)
    return [row for group in groups for row in Corpus(group, options).read_rows(dropped)], dropped.total()


@pytest.fixture
def catalogue(tmp_path):
    (path := tmp_path / "app.po").write_text(CATALOGUE, encoding="latin-1")
    return path


def test_a_catalogue_gives_its_approved_messages_in_either_direction(catalogue):
    assert read_corpora(catalogue) == (PAIRS, 2)
    assert read_corpora(catalogue, catalogue) == (PAIRS * 2, 4)
    assert read_corpora(catalogue, languages=("de", "en"))[0] == [pair[::-1] for pair in PAIRS]


def test_a_compiled_catalogue_gives_the_same_messages(catalogue):
    polib.pofile(str(catalogue)).save_as_mofile(str(path := catalogue.with_suffix(".mo")))
    assert read_corpora(path) == (PAIRS, 0)
    path.write_bytes(path.read_bytes()[:40])
    with pytest.raises(UserError, match="cannot be read as an MO file"):
        read_corpora(path)


def test_the_catalogues_of_two_languages_are_joined_by_msgid(catalogue, tmp_path):
    (path := tmp_path / "fr.po").write_text(
        'msgid "A fox"\nmsgstr "Un renard"\n\nmsgid "A door\\n"\nmsgstr "Une porte"'
    )
    assert read_corpora(catalogue, path, languages=("fr", "de"))[0] == [("Une porte", "Eine Tür")]


def test_a_catalogue_of_other_languages_is_refused(catalogue):
    with pytest.raises(UserError, match="Language: de_DE, which is not en or fr"):
        read_corpora(catalogue, languages=("en", "fr"))
    with pytest.raises(UserError, match="msgids are presumably not fr"):
        read_corpora(catalogue, languages=("fr", "de"))
    assert read_corpora(catalogue, languages=("fr", "de"), columns=["msgid", "msgstr"])[0] == PAIRS


@pytest.mark.parametrize("content", [XLIFF_1, XLIFF_2], ids=["1.2", "2.0"])
def test_xliff_gives_its_approved_segments_without_codes(tmp_path, content):
    (path := tmp_path / "a.xlf").write_text(content)
    assert read_corpora(path) == (PAIRS[:1], 2)
    assert read_corpora(path, languages=("de", "en")) == ([PAIRS[0][::-1]], 2)
    with pytest.raises(UserError, match="to de, not en and fr"):
        read_corpora(path, languages=("en", "fr"))


def test_an_opus_archive_gives_the_lines_of_its_two_languages(tmp_path):
    with zipfile.ZipFile(path := tmp_path / "de-en.txt.zip", "w") as archive:
        for name, text in {"README": "", "A.de-en.de": "Eine Tür\n", "A.de-en.en": "A door", "A.de-en.ids": ""}.items():
            archive.writestr(name, text)
    assert read_corpora(path) == (PAIRS[:1], 0)
    with pytest.raises(UserError, match="must hold one file NAME.en and one NAME.fr"):
        read_corpora(path, languages=("en", "fr"))
