"""Users' files, as they really save them, become the right pairs or a message that names the cause."""

import bz2
import csv
import datetime
import gzip
import html
import io
import json
import lzma
import random
import unicodedata
import zipfile
from collections import Counter

import openpyxl
import pytest
from hypothesis import given
from hypothesis import strategies as st

from fairseq_tgtda.data.discovery import find_files
from fairseq_tgtda.data.readers import json as json_reader
from fairseq_tgtda.data.readers import xlsx, xml
from fairseq_tgtda.data.readers.base import ReadOptions
from fairseq_tgtda.data.readers.columns import ColumnLayout, find_layout
from fairseq_tgtda.data.sources import Corpus
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.text.lines import clean_line

PAIRS = [('He said "hi", twice.', "Er grüßte; zweimal."), ("A dog runs.", "Ein Hund rennt."), ("NA", "0012")]


def find_corpora(names, encoding="utf-8", columns=None, languages=("en", "de")):
    options = ReadOptions(languages, [encoding] * 2, columns)
    return [Corpus(paths, options) for paths in find_files(list(map(str, names)), languages, options.encodings)]


def read_pairs(name, encoding="utf-8", columns=None, languages=("en", "de")):
    return list(find_corpora([name], encoding, columns, languages)[0])


def read_and_count(name, languages=("en", "de")):
    dropped = Counter()
    return list(find_corpora([name], languages=languages)[0].read_rows(dropped)), dropped.total()


def write_file(path, text):
    path.write_bytes(text.encode() if isinstance(text, str) else text)
    return path


def format_tmx(units, prologue=""):
    versions = ("".join(f'<tuv xml:lang="{code}"><seg>{text}</seg></tuv>' for code, text in u.items()) for u in units)
    return (
        f"{prologue}<tmx version='1.4'><header/><body>{''.join(f'<tu>{unit}</tu>' for unit in versions)}</body></tmx>"
    )


def write_workbook(path, **sheets):
    book = openpyxl.Workbook()
    for title, rows in sheets.items():
        sheet = book.create_sheet(title)
        sheet.sheet_state = "hidden" if title == "hidden" else "visible"
        for row in rows:
            sheet.append(row)
    book.save(path)
    return path


def format_csv(rows, **dialect):
    text = io.StringIO()
    csv.writer(text, **dialect).writerows(rows)
    return text.getvalue()


@pytest.mark.parametrize(
    ("suffix", "encoding", "save"),
    [
        ("", "utf-8", lambda text: text.encode("utf-8-sig")),
        ("", "utf-8", lambda text: text.replace("\n", "\r\n").encode()),
        ("", "utf-8", lambda text: text[:-1].replace(" ", "\t").encode()),
        ("", "utf-8", lambda text: unicodedata.normalize("NFD", text).replace(" ", "\u2028").encode()),
        (".gz", "utf-8", lambda text: gzip.compress(text.encode())),
        (".bz2", "utf-8", lambda text: bz2.compress(text.encode())),
        (".txt.xz", "utf-8", lambda text: lzma.compress(text.encode())),
        ("", "utf-16", lambda text: text.encode("utf-16")),
        ("", "gb18030", lambda text: text.encode("gb18030")),
    ],
)
def test_aligned_files_as_people_save_them(tmp_path, suffix, encoding, save):
    for language, column in zip(("en", "de"), zip(*PAIRS, strict=True), strict=True):
        (tmp_path / f"a.{language}{suffix}").write_bytes(save("\n".join(column) + "\n"))
    assert read_pairs(tmp_path / "a", encoding) == PAIRS
    if encoding != "utf-8":
        with pytest.raises(UserError, match=r"a\.(en|de) is not utf-8.*--encoding"):
            read_pairs(tmp_path / "a")


@pytest.mark.parametrize(
    ("name", "text", "columns"),
    [
        ("a.tsv", "".join(f"{s}\t{t}\n" for s, t in PAIRS), None),
        ("a.tsv", format_csv([("en", "de"), *PAIRS], delimiter="\t"), None),
        ("a.tsv", format_csv([("en", "de"), *PAIRS], delimiter="\t", quoting=csv.QUOTE_ALL), None),
        ("a.txt", "".join(f"7\t{t}\t{s}\n" for s, t in PAIRS), ["3", "2"]),
        ("a.csv", format_csv(PAIRS), None),
        (
            "a.CSV",
            "\ufeffsep=;\n" + format_csv([("id", "German", "English"), *((1, t, s) for s, t in PAIRS)], delimiter=";"),
            None,
        ),
        (
            "a.csv",
            "My corpus\n\n" + format_csv([("en-US", "de_DE", ""), *((s.replace(" ", "\n"), t, "") for s, t in PAIRS)]),
            None,
        ),
        ("a.csv", format_csv([("x", "y"), *((t, s) for s, t in PAIRS)]), ["y", "x"]),
        ("a.tsv", "Batch two\n" + "".join(f"{s}\t{t}\n" for s, t in PAIRS), None),
        ("a.csv", format_csv([("de", "en"), PAIRS[0][::-1], ("de", "en"), *(pair[::-1] for pair in PAIRS[1:])]), None),
        ("a.csv", format_csv([("en", "de"), *PAIRS]), ["1", "2"]),
        ("a.json", json.dumps([{"de": t, "en": s} for s, t in PAIRS]), None),
        ("a.json", "\ufeff\n" + json.dumps([{"translation": {"eng": s, "deu": t}} for s, t in PAIRS], indent=1), None),
        ("a.csv", "```csv\n# Source: us\n" + format_csv([PAIRS[0], ("", ""), *PAIRS[1:]]) + "```\n", None),
        ("a.json", json.dumps(PAIRS), None),
        ("a.json", f"```json\r\n{json.dumps(PAIRS, indent=1)}\n```", None),
        ("a.jsonl", "\n".join(["```", *map(json.dumps, PAIRS), "```\n"]), None),
        (
            "a.tmx",
            format_tmx([{"fr": "Non.", "en": "No."}, *({"DE-at": t, "fr": "", "en-GB": s} for s, t in PAIRS)]),
            None,
        ),
        ("a.tmx", format_tmx([{"en-GB": s, "en-US": "x", "de": t} for s, t in PAIRS]), ["en-gb", "de"]),
        ("a.jsonl", "".join(json.dumps({"id": 1, "translation": {"de": t, "en": s}}) + "\n" for s, t in PAIRS), None),
        ("a.jsonl", "".join(json.dumps({"source": s, "target": t}) + "\r\n\n" for s, t in PAIRS), None),
    ],
)
def test_tables_as_people_save_them(tmp_path, name, text, columns):
    (tmp_path / name).write_bytes(text.encode())
    assert read_pairs(tmp_path / name, columns=columns) == PAIRS


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("a.tsv", "a.\tb\nc\td\te\nf\tg\n", "line 2: 3 columns"),
        ("a.tsv", 'a\tb\nc\t"d\ne"\nf\tg\n', "line 3: a quoted cell spans lines"),
        ("a.csv", "a,b,c\nd,e,f\n", "--columns"),
        ("a.csv", "en,fr\nd,e\n", "--columns"),
        ("a.csv", 'en,de\n"a,b\nc,d\n', "line 2: not valid CSV"),
        ("a.jsonl", '{"en": "a", "de": "b"}\n{"en": "a"\n', "line 2: not a JSON object"),
        ("a.jsonl", '{"en": "a", "fr": "b"}\n', r"its keys are \['en', 'fr'\]"),
        ("a.tsv", "a\tb\rc\td\r", "carriage returns"),
        ("a.jsonl", '["a", "b"]\r["c", "d"]\r', "carriage returns"),
        ("a.tsv.gz", "a\tb\n", "cannot read"),
        ("a.ods", "PK", "save this file as .xlsx"),
        ("a.xlsx", "PK", "not an .xlsx workbook"),
        ("a.txt", "One.\nTwo.\n", "has one column"),
        ("a.tsv", "Quelle\tZiel\nA dog.\tEin Hund.\n", "begins with .'Quelle', 'Ziel'.*--columns"),
        ("a.tsv", "What was said in German\tWhat we made of it\nEin Hund.\tA dog.\n", "--columns"),
        ("a.tsv", "German to English\nEin Hund.\tA dog.\n", "--columns"),
        ("a.tsv", "de\ttarget\nEin Hund.\tA dog.\n", "--columns"),
        ("a.csv", "en-GB,en-US,de\nA.,B.,C.\n", "--columns"),
        ("a.json", '[{"en": "a", "de": "b"}, 3]', "item 2: not a JSON object"),
        ("a.json", '[{"en": "a", "de": ["b"]}]', "item 1: a sentence must be"),
        ("a.json", '[{"en": "a", "de": "b"}\n{}]', "not valid JSON.*line 2"),
        pytest.param("a.json", "[" * 100_000, "not valid JSON", id="deep"),
        pytest.param("a.json", json.dumps([{"en": "a" * 100_001, "de": "b"}]), "pair 1: longer than", id="long"),
        ("a.tmx", "<tmx><body><tu>", "cannot be read as TMX"),
        ("a.tmx", format_tmx([{"en": "a", "fr": "b"}]), r"its languages are \['en', 'fr'\]"),
        ("a.tmx", format_tmx([{"en-GB": "a", "en-US": "a", "de": "b"}]), "--columns"),
    ],
)
def test_an_ambiguous_table_is_refused_with_its_cause(tmp_path, name, text, message):
    (tmp_path / name).write_bytes(text.encode())
    with pytest.raises(UserError, match=message):
        read_pairs(tmp_path / name)


def test_sgml_references_are_matched_by_id(tmp_path):
    def doc(name, translator, text):
        return f'<DOC docid="{name}" sysid={translator}>\n<p><seg id=1> {text} </seg></p>\n</DOC>\n'

    (tmp_path / "a.en.sgm").write_text(f"<srcset>{doc('x', 's', 'A & B &lt; C')}{doc('y', 's', 'two')}</srcset>")
    (tmp_path / "a.de.sgm").write_text("".join(doc(name, ref, name + ref) for name in "yx" for ref in "12"))
    assert read_pairs(tmp_path / "a") == [("A & B < C", "x1", "x2"), ("two", "y1", "y2")]


def test_blank_lines_after_one_file_are_no_mismatch(tmp_path):
    write_file(tmp_path / "a.en", "a\n\n \n")
    write_file(tmp_path / "a.de", "x\n")
    assert read_pairs(tmp_path / "a") == [("a", "x")]


@given(st.text("ae \t\r\n\u0301\xa0\u2000\u200d\ufeff\x00\x85"))
def test_cleaning_is_the_same_on_the_fast_path_and_the_slow_path(line):
    assert clean_line(line) == clean_line("\x00" + line)


@pytest.mark.parametrize(
    ("languages", "header"),
    [
        ("en de", ["deu", "eng"]),
        ("en de", ["ger", "EN_us"]),
        ("en de", ["Deutsch", "Englisch"]),
        ("en de", ["Source (German)", "Target (English)"]),
        ("en de", ["German text", "text_en", "English notes", "source"]),
        ("en de", ["Target text", "src"]),
        ("en yor", ["sentence_yor_Latn", "sentence_eng_Latn"]),
        ("eng_Latn yo", ["Yorùbá", "en"]),
        ("es bzd", ["Bribri", "Español"]),
        ("es aym", ["ayr_Latn", "spa_Latn"]),
        ("es cni", ["Asháninka", "Spanish (Peru)"]),
        ("en zh", ["Mandarin Chinese", "English"]),
        ("zh_Hant zh_Hans", ["zho_Hans", "zho_Hant"]),
        ("pt_PT pt_BR", ["pt-BR", "pt-PT"]),
        ("en tgl", ["Tagalog", "English"]),
        ("en hak", ["Hakka Chinese", "English"]),
        ("en xx", ["XX", "en"]),
    ],
)
def test_any_code_or_name_finds_its_column(languages, header):
    assert find_layout(header, ReadOptions(languages.split())) == ColumnLayout(1, 0)


@pytest.mark.parametrize(
    ("languages", "cells"),
    [("en de", ["German is hard", "Englisch ist leicht"]), ("en id", ["id", "English", "Indonesian"])],
)
def test_a_sentence_or_two_claims_to_one_language_are_no_header(languages, cells):
    assert find_layout(cells, ReadOptions(languages.split())) is None


def test_a_word_list_is_read_once_its_columns_are_numbered(tmp_path):
    path = write_file(tmp_path / "a.tsv", "dog\tHund\ncat\tKatze\n")
    with pytest.raises(UserError, match="--columns 1 2"):
        read_pairs(path)
    assert read_pairs(path, columns=["1", "2"]) == [("dog", "Hund"), ("cat", "Katze")]


def test_columns_whose_scripts_are_the_other_way_round_are_refused(tmp_path):
    path = write_file(tmp_path / "a.tsv", "我喜欢猫。\tI like cats.\n")
    assert read_pairs(path, languages=("zh", "en")) == [("我喜欢猫。", "I like cats.")]
    with pytest.raises(UserError, match="column 1 is zho, not en: give --columns 2 1"):
        read_pairs(path, languages=("en", "zho"))


def test_the_layout_names_each_sides_column_with_the_first_pair(tmp_path):
    path = write_file(tmp_path / "a.csv", "id,Deutsch,eng\n1,,Lost.\n2,Ein \x1b[31mHund.,A dog.\n")
    assert find_corpora([path])[0].describe_layout()[1:] == [
        "  en is column 3 'eng': A dog.",
        "  de is column 2 'Deutsch': Ein Hund.",
    ]


@pytest.mark.parametrize(
    ("text", "pairs"),
    [
        ('"Yes, sir."\tJa.\r\nNo.\t"Nein, ""nie""."\r\n', [("Yes, sir.", "Ja."), ("No.", 'Nein, "nie".')]),
        ('Yes, sir.\t"Ja; gut."\r\n', [("Yes, sir.", "Ja; gut.")]),
        ('"Yes, sir."\tJa, Herr.\n', [('"Yes, sir."', "Ja, Herr.")]),
        ('"Yes, sir."\t"Jawohl."\nNo.\tNein.\n', [('"Yes, sir."', '"Jawohl."'), ("No.", "Nein.")]),
        ('"Yes, sir."\tEr sagt "ja".\n', [('"Yes, sir."', 'Er sagt "ja".')]),
    ],
)
def test_a_spreadsheets_quotes_go_and_a_sentences_own_stay(tmp_path, text, pairs):
    assert read_pairs(write_file(tmp_path / "a.txt", text.encode("utf-16")), "utf-16") == pairs


@pytest.mark.parametrize(
    ("names", "expected"),
    [
        ("a.en a.de b.en b.de", "a.en a.de, b.en b.de"),
        ("a.de a.en b.de b.en", "a.en a.de, b.en b.de"),
        ("a.en b.en a.de b.de", "a.en a.de, b.en b.de"),
        ("german.txt english.txt", "english.txt german.txt"),
        ("one.txt two.txt table1.txt b a.de a.en", "one.txt two.txt, table1.txt, b.en b.de, a.en a.de"),
        ("table1.txt table2.txt", "table1.txt, table2.txt"),
    ],
)
def test_files_are_paired_as_their_names_and_tabs_say(tmp_path, names, expected):
    for name in ("a.en", "a.de", "b.en", "b.de", "english.txt", "german.txt", "one.txt", "two.txt"):
        write_file(tmp_path / name, "A stray\ttab.\nTwo.\nThree.\n")
    write_file(tmp_path / "table1.txt", "A dog.\tEin Hund.\n")
    write_file(tmp_path / "table2.txt", "A title\nA dog.\tEin Hund.\nA cat.\tEine Katze.\n")
    actual = find_corpora(tmp_path / name for name in names.split())
    assert ", ".join(" ".join(path.name for path in corpus.paths) for corpus in actual) == expected


def test_two_files_of_one_language_are_not_paired(tmp_path):
    with pytest.raises(UserError, match="both named en"):
        find_corpora([write_file(tmp_path / name, "A dog.\n") for name in ("a.en", "b.en")])


def test_a_workbook_gives_each_sheet_that_names_both_languages(tmp_path):
    path = write_workbook(
        tmp_path / "a.xlsx",
        about=[["Made by us.", "In spring."]],
        one=[["Our corpus"], [], [None, "German", "English"], [1, *PAIRS[0][::-1], "a note"]],
        hidden=[["en", "de"], ["Old.", "Alt."]],
        two=[["en", "de"], *PAIRS[1:], [], ["a_x000D_\nb", "#NAME?"], [12, datetime.date(2020, 1, 2)]],
    )
    assert read_pairs(path) == [*PAIRS, ("a b", ""), ("12", "2020-01-02")]
    assert "sheet 'two' column 1 'en', not sheet 'about'" in find_corpora([path])[0].describe_layout()[1]
    assert read_pairs(write_workbook(tmp_path / "b.xlsx", only=PAIRS)) == PAIRS
    with pytest.raises(UserError, match="sheet 'one'.*--columns"):
        read_pairs(write_workbook(tmp_path / "c.xlsx", one=PAIRS, two=PAIRS))


def test_a_tmx_file_loses_its_inline_codes_and_names_its_own_encoding(tmp_path):
    unit = {"en": "<bpt i='1'>&lt;b></bpt>Salt<ept i='1'>&lt;/b></ept> &amp; <hi>oil</hi>.", "de": "Öl<ph>{1}</ph>."}
    text = format_tmx([unit], '<?xml version="1.0" encoding="UTF-16"?><!DOCTYPE tmx SYSTEM "tmx14.dtd">')
    assert read_pairs(write_file(tmp_path / "a.tmx.gz", gzip.compress(text.encode("utf-16")))) == [
        ("Salt & oil.", "Öl.")
    ]


def test_a_tmx_file_neither_reads_other_files_nor_expands_entities_without_limit(tmp_path):
    outside = f'<!ENTITY e9 SYSTEM "{write_file(tmp_path / "other", "text").as_uri()}">'
    expanding = '<!ENTITY e0 "ha">' + "".join(f'<!ENTITY e{n + 1} "{f"&e{n};" * 10}">' for n in range(9))
    for entities in (outside, expanding):
        with pytest.raises(UserError, match="cannot be read as TMX"):
            read_pairs(
                write_file(tmp_path / "a.tmx", format_tmx([{"en": "&e9;", "de": "b"}], f"<!DOCTYPE tmx [{entities}]>"))
            )


def test_files_past_their_limits_are_refused_unread(tmp_path, monkeypatch):
    monkeypatch.setattr(xlsx, "MAX_UNPACKED_BYTES", 10**6)
    monkeypatch.setattr(json_reader, "MAX_DOCUMENT_CHARS", 10**6)
    with zipfile.ZipFile(write_workbook(tmp_path / "a.xlsx", only=PAIRS), "a", zipfile.ZIP_DEFLATED) as book:
        book.writestr("xl/filler.xml", " " * 10**6)
    write_file(tmp_path / "a.json.gz", gzip.compress(b"[" + b" " * 10**6))
    write_file(tmp_path / "a.tmx", format_tmx([{"en": " " * xml.MAX_UNIT_CHARS}]))
    for name in ("a.xlsx", "a.json.gz", "a.tmx"):
        with pytest.raises(UserError, match="limit"):
            read_pairs(tmp_path / name)


def generate_pairs(rng, count=30):
    return [(f"The dog {number} runs.", f"Der Hund {number} rennt.") for number in rng.sample(range(1000), count)]


def write_table(directory, suffix, rows):
    """Write `rows`, whose first is a header, in the format of `suffix`."""
    path, records = directory / f"a{suffix}", [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]
    if suffix == ".xlsx":
        return write_workbook(path, only=rows)
    if suffix == ".jsonl":
        return write_file(path, "".join(json.dumps(record) + "\n" for record in records))
    if suffix == ".json":
        return write_file(path, json.dumps({"version": 1, "data": records}, indent=1))
    return write_file(path, format_csv(rows, delimiter="\t" if suffix == ".tsv" else ","))


TABLE_SUFFIXES = [".csv", ".tsv", ".xlsx", ".json", ".jsonl"]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@pytest.mark.parametrize(
    ("language", "header", "identifier"),
    [
        ("id", "id source target", "{}"),
        ("id", "ID English Indonesian", "doc-{}"),
        ("no", "No en target", "{}."),
        ("nr", "nr src tgt", "menu.item_{}"),
    ],
)
def test_a_column_of_identifiers_is_not_a_language(tmp_path, suffix, language, header, identifier):
    pairs = generate_pairs(random.Random(0))
    rows = [header.split(), *([identifier.format(index), *pair] for index, pair in enumerate(pairs))]
    assert read_pairs(write_table(tmp_path, suffix, rows), languages=("en", language)) == pairs


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@pytest.mark.parametrize(
    "header", ["sentence German source", "Satz target source text", "English Ziel target", "source target de"]
)
def test_a_role_label_that_competes_with_another_column_is_refused(tmp_path, suffix, header):
    rows = [header.split(), *[["Some text of ours."] * len(header.split())] * 3]
    with pytest.raises(UserError, match="--columns"):
        read_pairs(write_table(tmp_path, suffix, rows))


@pytest.mark.parametrize("seed", range(20))
def test_each_section_of_concatenated_tables_is_read_in_its_own_column_order(tmp_path, seed):
    rng = random.Random(seed)
    pairs, rows = generate_pairs(rng), []
    for start in range(0, 30, 3):
        labels = rng.choice([("en", "de"), ("English", "German"), ("source", "target"), ("eng_Latn", "Deutsch")])
        order = rng.sample(range(3), 3) if seed % 2 else rng.sample(range(2), 2)
        section = [(*labels, "id"), *((*pair, "7") for pair in pairs[start : start + 3])]
        rows += [[row[index] for index in order] for row in section]
    assert read_pairs(write_file(tmp_path / "a.csv", format_csv(rows))) == pairs


def test_rows_above_the_only_header_are_kept(tmp_path):
    rows = [PAIRS[0], PAIRS[1], ("de", "en"), PAIRS[2][::-1]]
    assert read_pairs(write_file(tmp_path / "a.csv", format_csv(rows))) == PAIRS


@pytest.mark.parametrize(("header", "columns"), [("en,fr", None), ("de,en", ["1", "2"])])
def test_a_second_header_that_cannot_be_followed_is_refused(tmp_path, header, columns):
    with pytest.raises(UserError, match="line 3: a second header"):
        read_pairs(
            write_file(tmp_path / "a.csv", f"en,de\nA dog.,Ein Hund.\n{header}\nUn chat.,A cat.\n"), columns=columns
        )


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
@pytest.mark.parametrize("labels", ["source_lang target_lang", "srcLang tgtLang", "Source-language", "lang_pair"])
def test_each_record_is_read_in_the_direction_that_it_states(tmp_path, suffix, labels):
    rng = random.Random(1)
    rows, expected = [["source", "target", *labels.split()]], []
    for pair in generate_pairs(rng):
        codes = rng.choice([("en", "de"), ("ｅｎ", "de-DE"), ("de-AT", "eng"), ("fr", "de")])
        stated = ["-".join(codes)] if labels == "lang_pair" else codes[: len(labels.split())]
        rows.append([*(pair[::-1] if codes[0] == "de-AT" else pair), *stated])
        if codes[0] != "fr":
            expected.append(pair)
    assert read_and_count(write_table(tmp_path, suffix, rows)) == (expected, 30 - len(expected))


@pytest.mark.parametrize(
    "document",
    [
        {"info": {"name": "ours"}, "tags": ["a"], "data": [{"en": source, "de": target} for source, target in PAIRS]},
        {"corpus": {"pairs": PAIRS}},
        {str(index): {"en": source, "de": target} for index, (source, target) in enumerate(PAIRS)},
        {"de": [target for _, target in PAIRS], "en": [source for source, _ in PAIRS]},
    ],
)
@pytest.mark.parametrize("indent", [None, 2])
def test_records_are_found_inside_a_json_object(tmp_path, document, indent):
    assert read_pairs(write_file(tmp_path / "a.json", json.dumps(document, indent=indent))) == PAIRS


@pytest.mark.parametrize("count", [1, 3])
def test_json_lines_may_be_arrays(tmp_path, count):
    text = "".join(json.dumps(pair) + "\n" for pair in PAIRS[:count])
    assert read_pairs(write_file(tmp_path / "a.jsonl", text)) == PAIRS[:count]


@pytest.mark.parametrize(
    ("document", "message"),
    [({"train": [{"en": "a"}], "test": [{"en": "b"}]}, "several arrays"), ({"en": ["a"], "de": []}, "counts differ")],
)
def test_an_ambiguous_json_object_is_refused(tmp_path, document, message):
    with pytest.raises(UserError, match=message):
        read_pairs(write_file(tmp_path / "a.json", json.dumps(document)))


@pytest.mark.parametrize(
    ("code", "accepted"),
    [("fr_CA", ["fr-CA"]), ("fr", ["fr-CA", "fr-FR"]), ("zh_Hans", ["zh-CN"]), ("zh_TW", ["zh-Hant"])],
)
def test_units_in_another_variant_or_without_the_target_are_counted(tmp_path, code, accepted):
    labels = ["de", "fr-FR", "zh-CN", "fr-CA", "zh-Hant", "en-GB"] * 2
    path = write_file(tmp_path / "a.tmx", format_tmx([{"en": "Hello.", label: label} for label in labels]))
    expected = [("Hello.", label) for label in labels if label in accepted]
    assert read_and_count(path, ("en", code)) == (expected, len(labels) - len(expected))


@pytest.mark.parametrize(
    ("segment", "expected"),
    [
        ('one<ph type="lb">&lt;br/&gt;</ph>two', "one two"),
        ('One.<ph x="1"/>Two<ph x="2"/>.', "One. Two."),
        ("one<ut>\\line </ut>two <ph>{1}</ph> three<br/>four", "one two three four"),
        ('one<ept i="1">&lt;/li&gt;</ept><bpt i="2">&lt;li&gt;</bpt>two', "one two"),
        ('<bpt i="1">&lt;b&gt;</bpt>o<ept i="1">&lt;/b&gt;</ept>ne', "one"),
        ('<ph>&lt;b&gt;</ph>o<ph>&lt;/b&gt;</ph>n<ph type="x-softhyphen"/>e', "one"),
        ('猫<ph type="lb"/>狗', "猫狗"),
        ("one&#xB;two\x0bthree&#1;&#xFFFF;\x02&#xD83D; caf&eacute;&nbsp;&#233;", "one two three café é"),
    ],
)
def test_inline_codes_and_forbidden_characters_leave_the_words_intact(tmp_path, segment, expected):
    assert read_pairs(write_file(tmp_path / "a.tmx", format_tmx([{"en": segment, "de": "x"}]))) == [(expected, "x")]


@pytest.mark.parametrize("chunk_chars", range(35, 50))
def test_a_forbidden_reference_is_repaired_across_chunk_boundaries(tmp_path, monkeypatch, chunk_chars):
    monkeypatch.setattr(xml, "_CHUNK_CHARS", chunk_chars)
    path = write_file(tmp_path / "a.tmx", format_tmx([{"en": "a&#x000B;b&amp;c", "de": "x"}] * 20))
    assert read_pairs(path) == [("a b&c", "x")] * 20


@pytest.mark.parametrize(
    ("declared", "actual", "text"),
    [
        ("Shift_JIS", "cp932", "①猫の表。"),
        ("GB2312", "gbk", "我喜欢貓。"),
        ("EUC-KR", "euc_kr", "고양이"),
        ("Big5", "big5", "我喜歡貓。"),
        ("windows-1252", "cp1252", "“Öl”"),
        ("UTF-16", "utf-16-be", "Öl"),
        ("UTF-16", "utf-8", "Öl"),
        ("UTF-8", "utf-8-sig", "Öl"),
    ],
)
def test_a_tmx_file_is_read_in_its_declared_encoding(tmp_path, declared, actual, text):
    document = format_tmx([{"en": "a", "de": text}], f'<?xml version="1.0" encoding="{declared}"?>')
    assert read_pairs(write_file(tmp_path / "a.tmx", document.encode(actual))) == [("a", text)]


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_error_values_are_empty_cells(tmp_path, suffix):
    errors = [
        "#SPILL!",
        "#CALC!",
        "#N/A",
        "#DIV/0!",
        "#NAME?",
        "#WERT!",
        "#¡VALOR!",
        "#ЗНАЧ!",
        "#NV",
        "Err:502",
        "######",
    ]
    texts = ["#1!", "#Hurra!", "#TAG", "Use #REF! here"]
    rows = [["en", "de"], *(["A dog.", cell] for cell in errors + texts)]
    assert [target for _, target in read_pairs(write_table(tmp_path, suffix, rows))] == [""] * len(errors) + texts


@given(st.text("ab é'\"&>", min_size=1), st.integers(1, 2))
def test_escaped_text_is_read_as_the_text_itself(tmp_path_factory, text, escape_count):
    escaped = html.escape(text).replace("é", "&eacute;")
    escaped = html.escape(escaped) if escape_count == 2 else escaped
    path = write_file(tmp_path_factory.mktemp("escaped") / "a.json", json.dumps([{"en": "a", "de": f"So {escaped}"}]))
    assert read_pairs(path) == [("a", clean_line(f"So {text}"))]


def test_references_stay_in_markup_in_addresses_and_in_tokenized_text(tmp_path):
    pairs = [("<b>R&amp;D</b>", "a.org/?x=1&copy=2&y;"), ("it &apos;s", "x")]
    path = write_file(tmp_path / "a.csv", format_csv([("en", "de"), *pairs]))
    assert read_pairs(path) == [pairs[0], ("it 's", "x")]
    assert list(Corpus([path], ReadOptions(("en", "de")), is_tokenized=True)) == pairs


@pytest.mark.parametrize("seed", range(10))
def test_verse_ranges_are_merged_on_either_side(tmp_path, seed):
    rng = random.Random(seed)
    columns, expected = ([], []), []
    for group in range(12):
        verses = [[f"{word} {group}.{verse}" for verse in range(1 + group % 3)] for word in ("Verse", "Vers")]
        expected.append(tuple(map(" ".join, verses)))
        for side in rng.choice([[0], [1], [0, 1]]):
            verses[side] = [expected[-1][side]] + ["<range>"] * (group % 3)
        for column, lines in zip(columns, verses, strict=True):
            column += lines
    for code, column in zip(("en", "de"), columns, strict=True):
        write_file(tmp_path / f"a.{code}", "\n".join(column))
    assert read_and_count(tmp_path / "a") == (expected, 12)


def test_a_verse_range_with_a_missing_verse_has_an_empty_side(tmp_path):
    write_file(tmp_path / "a.en", "One.\n\nThree.\n")
    write_file(tmp_path / "a.de", "<range>\nZwei, drei.\n<range>\n")
    assert read_pairs(tmp_path / "a") == [("One.", ""), ("", "Zwei, drei.")]


@pytest.mark.parametrize(
    ("names", "kind"),
    [
        ("a.docx", "document"),
        ("a.tar.gz", "archive"),
        ("en.srt de.srt", "subtitle"),
    ],
)
def test_a_format_without_a_reader_is_refused_by_name(tmp_path, names, kind):
    with pytest.raises(UserError, match=f"{names.split()[0]} is an? {kind}"):
        find_corpora([write_file(tmp_path / name, "text\n") for name in names.split()])


@pytest.mark.parametrize("suffix", TABLE_SUFFIXES)
def test_a_sorted_table_may_begin_with_numbers(tmp_path, suffix):
    pairs = [*((f"{number}%", f"{number} %") for number in range(60)), PAIRS[1]]
    assert read_pairs(write_table(tmp_path, suffix, [("en", "de"), *pairs])) == pairs
