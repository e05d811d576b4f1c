"""`--word-list`."""

import pytest
from support.commands import read_file_lines
from support.corpora import run_prepare

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.text.subwords import merge_subwords


@pytest.mark.parametrize(
    "table", ["dog\tkano\ncat\tfela\n", "xx\ten\nkano\tdog\nfela\tcat\n", "\ufeffEnglish\txx\r\ndog\tkano\r\ncat\tfela"]
)
def test_a_word_list_is_trained_on_and_never_held_out(text, tmp_path, table):
    entries = [f"word{number}" for number in range(2000)]
    (tmp_path / "words.tsv").write_text("\n".join([table.rstrip("\n"), *(f"{word}\t{word}" for word in entries)]))
    for name, flags in (("with", ["--word-list", tmp_path / "words.tsv"]), ("without", [])):
        run_prepare(tmp_path, "-t xx --train", text / "train", *flags, out=name)
    assert read_file_lines(tmp_path / "with/raw/test.en") == read_file_lines(tmp_path / "without/raw/test.en")
    pairs = list(
        zip(
            *(map(merge_subwords, read_file_lines(tmp_path / f"with/train.{name}")) for name in ("en", "xx")),
            strict=True,
        )
    )
    assert pairs[270:272] == [("dog", "kano"), ("cat", "fela")] and len(pairs) == 270 + 2002


def test_an_empty_word_list_is_refused(text, tmp_path):
    (tmp_path / "words.csv").write_text("en,xx\ndog,\n")
    with pytest.raises(UserError, match="no entry with both languages"):
        run_prepare(tmp_path, "-t xx --train", text / "train", "--word-list", tmp_path / "words.csv")
