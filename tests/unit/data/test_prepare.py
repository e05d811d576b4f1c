"""`tgtda prepare`, called in process."""

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from support.commands import read_file_lines
from support.corpora import get_all_set_flags, run_prepare, write_aligned_files
from support.strategies import any_text

from fairseq_tgtda.data.cleaning import decode_references
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.text.corpus import PreparedCorpus
from fairseq_tgtda.text.lines import clean_line
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.text.tokenizer import TOKENIZER_KINDS


def test_two_files_by_name_and_a_reversed_table(tmp_path):
    write_aligned_files(tmp_path, "a", "a\n", "x\n")
    for name, text in (("english.txt", "a\n"), ("german.txt", "x\n"), ("both.txt", "a.\tx\n")):
        (tmp_path / name).write_text(text)
    named, swapped = ([tmp_path / name for name in pair] for pair in (("english.txt", "german.txt"), ("a.de", "a.en")))
    run_prepare(tmp_path, "--train", *named, "--valid", *swapped, "--test", *[tmp_path / "both.txt"] * 2, "--reverse")
    assert TextProcessor(PreparedCorpus(tmp_path / "out")).languages == ("de", "en")
    assert [read_file_lines(tmp_path / f"out/{name}.de") for name in ("train", "valid", "test", "test1")] == [["x"]] * 4


def test_a_carriage_return_is_no_line_break(tmp_path):
    run_prepare(tmp_path, *get_all_set_flags(write_aligned_files(tmp_path, "a", "a\rb\nc\n", "x\ny\rz\n")))
    assert (read_file_lines(tmp_path / "out/train.en"), read_file_lines(tmp_path / "out/train.de")) == (
        ["a b", "c"],
        ["x", "y z"],
    )


def test_dropped_pairs_are_counted_and_test_lines_keep_their_positions(tmp_path, capsys):
    train = write_aligned_files(
        tmp_path, "a", f"a b\n\n{'a ' * 300}\nb\n{'q' * 600}\n", f"x y\nx\n{'x ' * 300}\n{'xy ' * 40}\n{'q' * 600}\n"
    )
    test = write_aligned_files(tmp_path, "b", f"a b\n\n{'a ' * 1500}\n", "x\ny\n\n")
    report = run_prepare(tmp_path, "--train", train, "--valid", test, "--test", test)
    assert report["pairs"] == 1
    assert list(report["dropped"].values()) == [1, 1, 1, 1]
    assert [len(line.split()) for line in read_file_lines(tmp_path / "out/test.en")] == [2, 0, 1022]
    assert len(read_file_lines(tmp_path / "out/raw/test.en")[2].split()) == 1500
    messages = capsys.readouterr().err
    assert (
        "test.en line 3 is cut" in messages
        and "1 of the 3 lines of test are also in training" in messages
        and "1: empty side" in messages
    )


def test_held_out_sets_are_seeded_and_share_no_sentence(tmp_path):
    prefix = write_aligned_files(
        tmp_path, "a", *("".join(f"{word} {n % size}\n" for n in range(600)) for word, size in (("a", 450), ("b", 500)))
    )
    report = run_prepare(tmp_path, "--train", prefix)
    assert report["pairs"] + sum(report["dropped"].values()) == 600
    for language in ("en", "de"):
        train, valid, test = (
            set(read_file_lines(tmp_path / f"out/{name}.{language}")) for name in ("train", "valid", "test")
        )
        assert len(valid) == len(test) == 30
        assert not (train & valid or train & test or valid & test)
    run_prepare(tmp_path, "--train", prefix, "-s de -t en", out="reverse")
    run_prepare(tmp_path, "--train", prefix, "--split-seed 2", out="other")
    assert (
        read_file_lines(tmp_path / "out/raw/test.en")
        == read_file_lines(tmp_path / "reverse/raw/test.en")
        != read_file_lines(tmp_path / "other/raw/test.en")
    )


def test_a_prepared_directory_is_reused_only_if_nothing_changed(tmp_path):
    flags = get_all_set_flags(write_aligned_files(tmp_path, "a", "a\n", "x\n"))
    assert run_prepare(tmp_path, *flags) == run_prepare(tmp_path, *flags)
    with pytest.raises(UserError, match="--max-length was 250, is now 9"):
        run_prepare(tmp_path, *flags, "--max-length 9")
    write_aligned_files(tmp_path, "a", "a\n", "y\n")
    with pytest.raises(UserError, match=r"--train changed \(a.de\)"):
        run_prepare(tmp_path, *flags)
    with pytest.raises(UserError, match="not an empty directory"):
        run_prepare(tmp_path, *flags, out=".")


def test_options_that_are_not_given_come_from_the_prepared_directory(tmp_path, capsys):
    flags = get_all_set_flags(write_aligned_files(tmp_path, "a", "a\nb\n", "x\ny\n"))
    first = run_prepare(tmp_path, *flags, "--tokenizer none --lowercase --limit 1")
    assert run_prepare(tmp_path, *flags) == first
    assert "already prepared, with --limit 1 --tokenizer none --lowercase" in capsys.readouterr().err
    with pytest.raises(UserError, match="--tokenizer was none, is now moses"):
        run_prepare(tmp_path, *flags, "--tokenizer moses")
    with pytest.raises(UserError, match="--source was en, is now de"):
        run_prepare(tmp_path, *flags, "--reverse")


@settings(max_examples=40)
@given(st.lists(st.tuples(any_text, any_text), max_size=6), st.sampled_from(TOKENIZER_KINDS))
def test_alignment_holds_for_any_text(tmp_path_factory, pairs, tokenizer):
    directory = tmp_path_factory.mktemp("any")
    pairs = [("a", "x"), *((source.replace("\n", " "), target.replace("\n", " ")) for source, target in pairs)]
    prefix = write_aligned_files(
        directory, "a", *("".join(line + "\n" for line in column) for column in zip(*pairs, strict=True))
    )
    run_prepare(directory, *get_all_set_flags(prefix), "--max-ratio 9999 --tokenizer", tokenizer)
    processor, pairs = (
        TextProcessor(PreparedCorpus(directory / "out")),
        [tuple(map(clean_line, pair)) for pair in pairs],
    )
    if tokenizer != "none":
        pairs = [tuple(map(decode_references, pair)) for pair in pairs]
    for name, expected in (("train", list(filter(all, pairs))), ("test", pairs)):
        sources, targets = (
            (directory / f"out/{name}.{language}").read_text("utf-8").splitlines() for language in ("en", "de")
        )
        assert [processor.decode(line) for line in targets] == [target for _, target in expected]
        assert [processor.decode(line).replace(" ", "") for line in sources] == [
            source.replace(" ", "") for source, _ in expected
        ]


@pytest.mark.parametrize("code", ["fr-CA", "fr_CA"])
@pytest.mark.parametrize("suffix", ["fr-CA", "fr_CA"])
def test_a_regional_code_may_have_a_hyphen_or_an_underscore(tmp_path, code, suffix):
    prefix = write_aligned_files(tmp_path, "a", "a\n", "x\n")
    (tmp_path / "a.de").rename(tmp_path / f"a.{suffix}")
    run_prepare(tmp_path, *get_all_set_flags(prefix), "-t", code)
    assert read_file_lines(tmp_path / "out/train.fr_CA") == ["x"]


def test_skipped_records_are_counted_once_for_each_use(tmp_path):
    path = tmp_path / "a.jsonl"
    path.write_text('{"en": "a", "de": "x"}\n{"en": "b"}\n{"en": "c", "fr": "y"}\n')
    dropped = run_prepare(tmp_path, *get_all_set_flags(path))["dropped"]
    assert dropped == {"not in both en and de": 2, "not in both en and de (a.jsonl)": 4}
