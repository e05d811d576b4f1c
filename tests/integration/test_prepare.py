"""`tgtda prepare`, `classes` and `preview` as commands, and their agreement with fairseq."""

from support.commands import capture_error, read_file_lines, run_command, run_tgtda
from support.corpora import write_aligned_files


def test_unequal_files_are_named_and_nothing_is_written(tmp_path):
    message = capture_error(
        "tgtda prepare -s en -t de --train",
        write_aligned_files(tmp_path, "a", "a\nb\nc\n", "x\ny\n"),
        "--out",
        tmp_path / "o",
    )
    assert "a.en has 3" in message and "a.de has 2" in message
    assert sorted(path.name for path in tmp_path.iterdir()) == ["a.de", "a.en"]


def test_a_huge_line_is_refused_by_file_and_number(tmp_path):
    prefix = write_aligned_files(tmp_path, "a", b"a\n" + b"b " * 50_000_000, "x\ny\n")
    assert "a.en, line 2: longer than" in capture_error(
        "tgtda prepare -s en -t de --train", prefix, "--out", tmp_path / "o"
    )


def test_workers_give_one_cores_result_and_fairseq_counts_the_same_dictionary(tmp_path):
    prefix = write_aligned_files(
        tmp_path, "a", *("".join(f"{word} <s> {n}, {n * n}.\n" for n in range(9000)) for word in ("a", "b"))
    )
    for cores in ("1", "2"):
        run_command(f"env OMP_NUM_THREADS={cores} tgtda prepare -s en -t de --train", prefix, "--out", tmp_path / cores)
    assert read_file_lines(tmp_path / "1/train.de") == read_file_lines(tmp_path / "2/train.de")
    run_command(
        "fairseq-preprocess -s en -t de --joined-dictionary --dict-only --trainpref 2/train --destdir bin", cwd=tmp_path
    )
    # Placeholders and fillers stand in no text, and have a count of 0.
    expected, actual = (
        [line for line in read_file_lines(tmp_path / directory / "dict.de.txt") if line[-2:] != " 0"]
        for directory in ("bin", "2")
    )
    assert actual == expected and len(read_file_lines(tmp_path / "2/dict.de.txt")) % 8 == 4


def test_the_recipes_binarised_data_is_stock_fairseqs(demo, tmp_path):
    run_command(
        "fairseq-preprocess -s en -t xx --joined-dictionary --trainpref data/train --destdir", tmp_path, cwd=demo
    )
    for name in ("train.en-xx.en.bin", "train.en-xx.xx.bin", "train.en-xx.xx.idx"):
        assert (tmp_path / name).read_bytes() == (demo / "bin" / name).read_bytes()


def test_preview_shows_trainings_noise_from_text_or_binarised_data(demo):
    shown = run_tgtda("preview", demo, "--noise-prob 0.5").stdout
    assert shown == run_tgtda("preview", demo / "bin", "--noise-prob 0.5").stdout
    assert "[MASK]" in shown
    assert len({line.split(maxsplit=2)[2] for line in shown.splitlines() if "epoch" in line}) == 9


def test_induced_classes_group_the_grammars_words(demo, tmp_path):
    run_tgtda("classes", demo, "--count 16 --out", tmp_path / "classes")
    classes = dict(line.split() for line in read_file_lines(tmp_path / "classes"))
    assert classes["old"] == classes["red"] == classes["tall"] != classes["the"]
    assert "[MASK]" in run_tgtda("preview", demo, "--noise-whole-words --noise-classes", tmp_path / "classes").stdout
