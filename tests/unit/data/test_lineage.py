"""A child keeps its parent's dev and test sets, and every set's overlap with any training text is counted."""

import random
import shutil

import pytest
from support.commands import read_file_lines
from support.corpora import run_prepare, write_aligned_files

from fairseq_tgtda.data.contamination import find_contaminated_lines
from fairseq_tgtda.data.fingerprints import compute_fingerprint, write_fingerprints
from fairseq_tgtda.data.lineage import read_training_history
from fairseq_tgtda.text.corpus import PreparedCorpus

FAST = "--tokenizer none --bpe-merges 1"


def write_range(directory, name, numbers):
    numbers = list(numbers)
    return write_aligned_files(
        directory, name, *("".join(f"{word} {number}\n" for number in numbers) for word in ("one", "eins"))
    )


def read_raw_sets(directory):
    return {path.name: read_file_lines(path) for path in (directory / "raw").iterdir()}


def copy_as_export(corpus, directory):
    """Copy the files of `corpus` that an export has."""
    directory.mkdir()
    data = PreparedCorpus(corpus).directory
    for path in (data / "settings.json", data / "text.json", *data.glob("codes*"), *data.glob("dict.*")):
        shutil.copy(path, directory)
    return directory


def get_contamination(report):
    return {name: (entry["lines_in_training"], entry["training_text_known"]) for name, entry in report["sets"].items()}


@pytest.fixture
def memory(tmp_path):
    """200 pairs, prepared in `tmp_path / "parent"`."""
    prefix = write_range(tmp_path, "memory", range(200))
    run_prepare(tmp_path, "--train", prefix, FAST, out="parent")
    return prefix


@pytest.mark.parametrize("is_export", [False, True])
@pytest.mark.parametrize("correction_count", [1, 10, 300])
def test_a_child_keeps_its_parents_sets_and_trains_on_everything_new(tmp_path, memory, is_export, correction_count):
    parent = copy_as_export(tmp_path / "parent", tmp_path / "export") if is_export else tmp_path / "parent"
    corrections = write_range(tmp_path, "corrections", range(1000, 1000 + correction_count))
    report = run_prepare(tmp_path, "--train", corrections, memory, "--from", parent)
    assert read_raw_sets(tmp_path / "out") == read_raw_sets(tmp_path / "parent")
    assert report["pairs"] == 180 + correction_count
    assert report["sets"]["test"]["from"] == "pairs held out from memory.en"
    assert get_contamination(report) == {"valid": (0, not is_export), "test": (0, not is_export)}


def test_an_exports_split_is_repeated_on_its_own_file_after_that_has_grown(tmp_path, memory, capsys):
    parent = copy_as_export(tmp_path / "parent", tmp_path / "export")
    write_range(tmp_path, "memory", range(210))
    corrections = write_range(tmp_path, "corrections", range(1000, 1100))
    run_prepare(tmp_path, "--train", memory, corrections, "--from", parent)
    assert "by repeating the split" in capsys.readouterr().err
    child_lines, parent_lines = (
        {line for column in read_raw_sets(tmp_path / name).values() for line in column} for name in ("out", "parent")
    )
    assert len(child_lines & parent_lines) >= 32 and child_lines.isdisjoint(
        read_file_lines(tmp_path / "corrections.en")
    )


def test_corrections_alone_are_all_trained_on_through_generations(tmp_path, memory):
    parent = tmp_path / "parent"
    for generation in (1, 2):
        corrections = write_range(tmp_path, "corrections", range(1000 * generation, 1000 * generation + 3))
        assert run_prepare(tmp_path, "--train", corrections, "--from", parent, out=f"child{generation}")["pairs"] == 3
        parent = tmp_path / f"child{generation}"
    assert read_raw_sets(parent) == read_raw_sets(tmp_path / "parent")
    assert len(read_training_history(PreparedCorpus(parent)).fingerprints) == 2 * (180 + 6)


def test_only_the_sets_that_are_not_given_are_inherited_and_in_either_direction(tmp_path, memory):
    test = write_range(tmp_path, "test", range(500, 505))
    run_prepare(tmp_path, "--train", memory, "--test", test, "--reverse --from", tmp_path / "parent")
    expected = read_raw_sets(tmp_path / "parent") | {
        f"test.{code}": read_file_lines(tmp_path / f"test.{code}") for code in ("en", "de")
    }
    assert read_raw_sets(tmp_path / "out") == expected


def test_a_child_says_why_it_holds_out_more(tmp_path, memory, capsys):
    more = write_range(tmp_path, "more", range(1000, 1100))
    (tmp_path / "more.fr").write_text("".join(f"un {number}\n" for number in range(1000, 1100)))
    run_prepare(tmp_path, "-t fr --train", more, "--from", tmp_path / "parent", out="french")
    assert "en-fr dev and test data are held out from --train, because this direction is new" in capsys.readouterr().err
    shutil.rmtree(tmp_path / "parent/raw")
    report = run_prepare(tmp_path, "--train", more, "--from", tmp_path / "parent")
    assert "does not contain its own" in capsys.readouterr().err
    assert (report["pairs"], report["sets"]["valid"]["from"]) == (90, "pairs held out from more.en")


@pytest.mark.parametrize("has_fingerprints", [False, True])
def test_an_exports_training_text_is_unknown_to_all_its_descendants(tmp_path, memory, capsys, has_fingerprints):
    parent = copy_as_export(tmp_path / "parent", tmp_path / "export")
    if has_fingerprints:  # as the exports of format 3
        write_fingerprints(parent, [compute_fingerprint("eins 5000")])
    more = write_range(tmp_path, "more", range(1000, 1100))
    test = write_range(tmp_path, "test", [5000, 5001])
    for generation in range(3):
        report = run_prepare(tmp_path, "--train", more, "--test", test, "--from", parent, out=f"child{generation}")
        assert get_contamination(report) == {"test": (int(has_fingerprints), False), "valid": (0, False)}
        assert "training text is unknown" in capsys.readouterr().err
        parent = tmp_path / f"child{generation}"


@pytest.mark.parametrize("seed", range(3))
@pytest.mark.parametrize("holder", ["own", "word list", "reverse direction", "another pair", "parent", "grandparent"])
def test_lines_in_any_training_text_are_counted(tmp_path, capsys, holder, seed):
    rng = random.Random(seed)
    leaked = {"valid": rng.sample(range(100, 120), rng.randint(1, 17)), "test": rng.sample(range(200, 220), seed)}
    sets = ["--valid", write_range(tmp_path, "valid", range(100, 120))]
    sets += ["--test", write_range(tmp_path, "test", range(200, 220))]
    clean = write_range(tmp_path, "clean", range(30))
    numbers = [*range(300, 330), *leaked["valid"], *leaked["test"]]
    leak = write_aligned_files(
        tmp_path, "leak", *("".join(f"{word}, {n} !\n" for n in numbers) for word in ("ONE", "Eins"))
    )
    (tmp_path / "leak.fr").write_text("".join(f"un {number}\n" for number in numbers))
    other = write_range(tmp_path, "other", [900])
    (tmp_path / "other.fr").write_text("un 900\n")
    other_sets = ["--valid", other, "--test", other]
    if holder in ("parent", "grandparent"):
        run_prepare(tmp_path, "--train", leak, *other_sets, FAST, out="parent")
        run_prepare(tmp_path, "--train", clean, *other_sets, "--from", tmp_path / "parent", out="grandparent")
    flags = {
        "own": ["--synthetic", leak],
        "word list": ["--word-list", leak],
        "reverse direction": ["--pair de en --train", leak, *other_sets],
        "another pair": ["--pair de fr --train", leak, *other_sets],
    }.get(holder, ["--from", tmp_path / holder])
    report = run_prepare(tmp_path, "--train", clean, *sets, FAST, *flags)
    for role, start in (("valid", 100), ("test", 200)):
        name = role if role in report["sets"] else f"{role}-en-de"
        assert get_contamination(report)[name] == (len(leaked[role]), True)
        actual = find_contaminated_lines(PreparedCorpus(tmp_path / "out"), name)
        assert actual.line_indices == {number - start for number in leaked[role]}
    assert f"warning: {len(leaked['valid'])} of the 20 lines of valid" in capsys.readouterr().err


@pytest.mark.parametrize("has_stored_indices", [True, False])
def test_another_models_lines_are_added_without_counting_one_twice(tmp_path, has_stored_indices):
    test = write_range(tmp_path, "test", range(100, 110))
    for name, numbers, flags in (("out", [1, 100, 101], ""), ("reverse", [2, 101, 105], "--reverse")):
        train = write_range(tmp_path, "train", numbers)
        run_prepare(tmp_path, "--train", train, "--valid", test, "--test", test, FAST, flags, out=name)
    if not has_stored_indices:
        (tmp_path / "out/contamination.json").unlink()
    corpus = PreparedCorpus(tmp_path / "out")
    actual = find_contaminated_lines(corpus, "test", [tmp_path / "reverse"])
    assert (actual.line_indices, actual.training_text_known) == ({0, 1, 5}, True)
    actual = find_contaminated_lines(corpus, "test", [copy_as_export(tmp_path / "reverse", tmp_path / "export")])
    assert actual.to_json() == {"lines_in_training": 2, "training_text_known": False}
