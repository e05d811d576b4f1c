"""`tgtda export --format transformers` of a run from scratch, and its way back through `--from`."""

import json
import shutil

import pytest
import transformers
from hypothesis import example, given
from hypothesis import strategies as st
from support.cache import build_cached
from support.commands import read_file_lines, read_json, run_tgtda
from support.corpora import run_prepare
from support.pretrained_models import translate_with_transformers
from tokenizers import Tokenizer

from fairseq_tgtda import Translator
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.export import export_model
from fairseq_tgtda.inference.tokenizer_json import build_tokenizer_json, convert_subword_to_token
from fairseq_tgtda.pipeline.pretrained import write_pretrained_weights
from fairseq_tgtda.storage.run_directory import RunDirectory
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.lines import clean_line
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.text.words import UnicodeTokenizer

FRAGMENTS = [*"aBé1٣ж  -'’.,:!?()\"&<@#+/⁀\t\xa0", "e\u0301", "@@", "&amp;", "madeupword", "</s>"]


@pytest.fixture(scope="module")
def exported(tmp_path_factory, demo):
    return build_cached(
        tmp_path_factory, "transformers", lambda path: run_tgtda("export", demo, "--format transformers --out", path)
    )


@pytest.mark.parametrize("letters", ["", "+'’‘"])
def test_tokenizer_json_tokenizes_and_detokenizes_as_the_unicode_tokenizer(letters):
    converted = Tokenizer.from_str(json.dumps(build_tokenizer_json({"<unk>": 0}, [], letters=letters, lowercase=False)))
    tokenizer = UnicodeTokenizer(letters)

    @given(st.lists(st.sampled_from(FRAGMENTS), max_size=14).map("".join))
    @example('"Wait..." (1,000.5 well-known) <b>')
    def check_line(line):
        expected = tokenizer.tokenize(clean_line(line)).split()
        assert converted.normalizer.normalize_str(line).split() == expected
        assert converted.decoder.decode(list(map(convert_subword_to_token, expected))) == clean_line(line)

    check_line()


def test_transformers_gives_the_greedy_output_of_tgtda_translate(exported, demo):
    sources = read_file_lines(demo / "data/raw/valid.en")
    assert translate_with_transformers(exported, sources) == Translator(demo, beam=1).translate(sources)
    assert not any("auto_map" in path.read_text() for path in exported.glob("*config.json"))
    assert "does not split sentences, protect links" in (exported / "README.md").read_text()


def test_text_that_spells_a_symbol_stays_text(exported):
    tokenizer = transformers.AutoTokenizer.from_pretrained(exported)
    *text_ids, last_id = tokenizer("a </s> dog <pad> <s> <copy1>").input_ids
    assert last_id == 2 and not {0, 1, 2, tokenizer.convert_tokens_to_ids("<copy1>")} & set(text_ids)


def test_an_export_is_imported_with_the_same_subwords_and_translations(exported, demo, text, tmp_path):
    run_prepare(tmp_path, "-t xx --train", text / "train", "--from", exported, out="data")
    run, corpus = RunDirectory(tmp_path), PreparedCorpus(tmp_path)
    write_pretrained_weights(exported, run, corpus)
    run.initial_weights.rename(run.model)
    sources, original = read_file_lines(demo / "data/raw/valid.en")[:20], TextProcessor(PreparedCorpus(demo))
    for line in sources:
        assert TextProcessor(corpus).to_subwords(line) == [*map(convert_subword_to_token, original.to_subwords(line))]
    assert Translator(tmp_path, beam=1).translate(sources) == Translator(demo, beam=1).translate(sources)


@pytest.mark.parametrize(
    ("settings", "message"),
    [({"tokenizer": "moses"}, "--tokenizer moses"), ({"directions": [["en", "xx"]]}, "several directions")],
)
def test_a_tokenizer_that_cannot_be_expressed_is_refused(settings, message, exports, tmp_path):
    copy = shutil.copytree(exports / "plain", tmp_path / "copy")
    manifest = read_json(copy / "settings.json")
    (copy / "settings.json").write_text(json.dumps(manifest | {"settings": manifest["settings"] | settings}))
    with pytest.raises(UserError, match=message):
        export_model(copy, tmp_path / "out", transformers=True)
    assert not (tmp_path / "out").exists()
