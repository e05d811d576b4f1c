"""`tgtda translate` with documents, a glossary, a memory and a report, on the demo's model."""

import json
import shutil
import sys

import polib
import pytest
from support.commands import capture_error, read_json, run_command, run_tgtda

from fairseq_tgtda import Translator

SENTENCE = "the happy giants follow the frogs."
CATALOGUE = rf"""msgid ""
msgstr "Plural-Forms: nplurals=2; plural=n != 1;\n"

msgid "{SENTENCE}"
msgstr ""

#, c-format
msgid "a robot feeds %s.\n"
msgid_plural "the robots feed %s.\n"
msgstr[0] ""
msgstr[1] ""
"""


def test_a_catalogue_with_a_glossary_a_memory_and_a_report(exports, tmp_path):
    files = {"a.pot": CATALOGUE, "terms.csv": "robot,Automat\n", "approved.tsv": f"{SENTENCE}\tapproved text.\n"}
    for name, content in files.items():
        (tmp_path / name).write_text(content)
    flags = "-i a.pot -o xx.po --glossary terms.csv --memory approved.tsv --report report.jsonl"
    result = run_tgtda("translate", exports / "fp32", flags, cwd=tmp_path)
    assert result.stderr.startswith("3 segments: 2 by the model, 1 from the memory; ")
    approved, plural = polib.pofile(str(tmp_path / "xx.po"))
    assert approved.msgstr == "approved text." and "Automat" in plural.msgstr_plural[0] and plural.fuzzy
    records = list(map(json.loads, (tmp_path / "report.jsonl").read_text().splitlines()))
    assert [record["origin"] for record in records] == ["memory", "model", "model"]
    assert all(0 < record["confidence"] <= 1 for record in records)
    if shutil.which("msgfmt"):
        run_command("msgfmt --check --use-fuzzy xx.po", cwd=tmp_path)


def test_an_approved_message_keeps_its_own_line_breaks(exports, tmp_path):
    entry = 'msgid "the giants,\\nand %s.\\n"\nmsgstr "{}"\n'
    (path := tmp_path / "xx.po").write_text(entry.format(approved := "a\\nb\\n%s\\n"))
    content, _ = Translator(exports / "fp32", memory=path).translate_document(entry.format("").encode(), "po")
    assert polib.pofile(content.decode())[0].msgstr == polib.unescape(approved)


def test_both_engines_use_a_glossary_in_a_document(demo, exports):
    for directory in (demo, exports / "fp32"):
        translator = Translator(directory, glossary={"happy giants": "Titanen"})
        content, _ = translator.translate_document(f"<p>the <b>happy giants</b> {SENTENCE[17:]}</p>".encode(), "html")
        assert b"<b>Titanen</b>" in content and b"frogs" not in content


def test_a_run_without_a_stored_calibration_uses_its_dev_set(demo, tmp_path):
    assert "confidence" in read_json(demo / "decoding.json")["directions"]["en-xx"]
    run = shutil.copytree(demo, tmp_path / "run", ignore=shutil.ignore_patterns("checkpoints", "decoding.json"))
    good, bad = Translator(run).review([SENTENCE, "the zrvnk plimb frogs the of sees"])
    assert 0 <= bad.confidence < good.confidence <= 1


def test_an_exports_program_names_a_missing_library(exports, tmp_path):
    (path := tmp_path / "a.md").write_text(SENTENCE)
    (script := tmp_path / "without_extra.py").write_text(
        "import runpy, sys\nsys.modules['markdown_it'] = None\nrunpy.run_path(sys.argv.pop(1), run_name='__main__')"
    )
    message = capture_error(
        sys.executable, script, exports / "fp32/tgtda.pyz", "translate", exports / "fp32", "-i", path
    )
    assert "pip install markdown-it-py mdit-py-plugins" in message


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("-i a.pdf", "a.pdf is a document (.pdf), which cannot be translated"),
        ("-i a.md --nbest 2", "--nbest is for plain text"),
        ("-i a.md -o b --report b", "--report b is also --output"),
        ("--memory a.md -o a.md", "--output a.md is a memory"),
        ("-o no-model", "--output no-model is the model"),
        ("-i large.html", "larger than the limit of 50 MB"),
    ],
)
def test_an_invalid_command_is_refused_before_the_model_is_loaded(tmp_path, flags, message):
    (tmp_path / "a.md").write_text(SENTENCE)
    with (tmp_path / "large.html").open("wb") as file:
        file.truncate(50_000_001)
    assert message in capture_error("tgtda translate no-model", flags, cwd=tmp_path)
