"""`tgtda export` and `tgtda translate` on a checkpoint of the user's own fairseq-train command."""

import shutil
from collections import Counter

import pytest
from support.cache import build_cached
from support.commands import LAYERS, capture_error, read_file_lines, run_command, run_tgtda

from fairseq_tgtda import Translator
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.export import export_model
from fairseq_tgtda.inference.external import ExternalCheckpoint, open_external_checkpoint
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.text.subwords import learn_codes


@pytest.fixture(scope="module")
def checkpoint(tmp_path_factory, data):
    """Stock fairseq's post-norm Transformer, trained without the plugin."""
    flags = "--arch transformer --optimizer adam --lr 0.003 --max-tokens 600 --max-update 40 --cpu --num-workers 0"

    def build(directory):
        run_command("fairseq-train", data, flags, LAYERS, "--no-epoch-checkpoints --save-dir", directory)
        options = "--beam 5 --max-len-a 2 --max-len-b 20 --cpu --num-workers 0 --results-path"
        run_command("fairseq-generate", data, "--path", directory / "checkpoint_last.pt", options, directory)

    return build_cached(tmp_path_factory, "external", build) / "checkpoint_last.pt"


@pytest.fixture(autouse=True)
def name_languages(tmp_path):
    """The checkpoint names no languages, so a data directory needs a file from which fairseq infers them."""
    (tmp_path / "train.en-xx.en.bin").touch()


@pytest.fixture(scope="module")
def expected(checkpoint):
    """The test set's translation by fairseq-generate."""
    rows = [line.split("\t") for line in read_file_lines(checkpoint.parent / "generate-test.txt") if line[:2] == "H-"]
    return [row[2] for row in sorted(rows, key=lambda row: int(row[0][2:]))]


def test_translate_gives_the_output_of_fairseq_generate(checkpoint, expected, data, text):
    assert run_tgtda("translate", checkpoint, "--data", data, "-i", text / "test.en").stdout.splitlines() == expected
    command = ["tgtda translate", checkpoint, "-i", text / "test.en"]
    assert "--data" in capture_error(*command)
    assert f"--output {checkpoint} is the model" in capture_error(*command, "--data", data, "-o", checkpoint)


def test_both_exports_give_the_output_of_fairseq_generate(checkpoint, expected, data, text, tmp_path):
    run_tgtda("export", checkpoint, "--data", data, "--keep-rare-words --out", tmp_path / "fairseq")
    export_model(tmp_path / "fairseq", tmp_path / "ctranslate2", ctranslate2=True)
    sources = read_file_lines(text / "test.en")
    assert Translator(tmp_path / "fairseq").translate(sources) == expected
    greedy = [Translator(tmp_path / name, beam=1).translate(sources) for name in ("fairseq", "ctranslate2")]
    assert greedy[0] == greedy[1]
    assert "tokenized and segmented as the training text was" in (tmp_path / "ctranslate2/README.md").read_text()


def test_an_export_omits_rare_words(checkpoint, data, tmp_path):
    for name in ("dict.en.txt", "dict.xx.txt"):
        (tmp_path / name).write_text("\n".join(["Hieronymus 1", *read_file_lines(data / name)[1:]]))
    (tmp_path / "codes").write_text(learn_codes(Counter(Hieronymus=2, dog=9), 20))
    external = ExternalCheckpoint(checkpoint, tmp_path, tmp_path / "codes")
    with open_external_checkpoint(external, removes_rare_words=True) as directory:
        files = list(export_model(directory, tmp_path / "out").iterdir())
    assert not any(b"nymus" in path.read_bytes().replace(b" ", b"") for path in files)
    assert len(Translator(tmp_path / "out").translate(["the dog"])) == 1


@pytest.mark.parametrize("codes", ["#version: 0.2\nd o\ndo g</w>\n", "d o 9\r\ndo g</w> 8\r\n"])
def test_codes_of_subword_nmt_and_fastbpe_split_the_input(codes, checkpoint, tmp_path):
    for name in ("dict.en.txt", "dict.xx.txt"):
        (tmp_path / name).write_text("dog 9\ndo@@ 9\nt 9\n. 9\n")
    (tmp_path / "codes").write_text(codes)
    for uses_moses, line in ((False, "dog dot ."), (True, "dog dot.")):
        with open_external_checkpoint(ExternalCheckpoint(checkpoint, tmp_path, tmp_path / "codes", uses_moses)) as path:
            processor = TextProcessor(PreparedCorpus(path))
            assert processor.encode(line) == "dog do@@ t ." and processor.decode("dog do@@ t .") == line


def test_segmented_input_is_verbatim_except_for_fairseqs_symbols(checkpoint, data):
    with open_external_checkpoint(ExternalCheckpoint(checkpoint, data)) as directory:
        assert TextProcessor(PreparedCorpus(directory)).encode("a@@ b &amp; </s>") == "a@@ b &amp; <unk>"


def test_wrong_files_are_named(checkpoint, data, tmp_path):
    def translate(data_directory, codes=None):
        with open_external_checkpoint(ExternalCheckpoint(checkpoint, data_directory, codes)) as directory:
            Translator(directory)

    with pytest.raises(UserError, match="names no languages"):
        translate(checkpoint.parent)
    with pytest.raises(UserError, match="has no dict.en.txt"):
        translate(tmp_path)
    with pytest.raises(UserError, match="must be the codes of subword-nmt"):
        translate(data, data / "dict.en.txt")
    shutil.copy(data / "dict.en.txt", tmp_path)
    (tmp_path / "dict.xx.txt").write_text("word 1\n")
    with pytest.raises(UserError, match="does not fit the dictionaries"):
        translate(tmp_path)
