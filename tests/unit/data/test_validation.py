"""`prepare` stops at misaligned or swapped sides, at the same text on both sides and at a dev set from training."""

import random

import pytest
from support.commands import SHARED, needs_shared_data
from support.corpora import get_all_set_flags, run_prepare, write_aligned_files

from fairseq_tgtda.data.alignment import find_misalignment
from fairseq_tgtda.data.readers.base import ReadOptions
from fairseq_tgtda.data.sources import Corpus
from fairseq_tgtda.data.validation import CorpusValidator
from fairseq_tgtda.errors import UserError


def generate_lengths(count, seed=0):
    rng = random.Random(seed)
    source = [round(rng.gammavariate(4, 20)) + 5 for _ in range(count)]
    return source, [max(round(1.2 * length + rng.gauss(0, length**0.5)), 1) for length in source]


def generate_lines(count, seed=0):
    return [
        [f"{number} " + (word * length)[:length] + "\n" for number, length in enumerate(side)]
        for word, side in zip(("one ", "eins "), generate_lengths(count, seed), strict=True)
    ]


def write_lines(directory, name, source, target):
    return write_aligned_files(directory, name, "".join(source), "".join(target))


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize(("line", "span", "shift"), [(1, 3000, 1), (1500, 200, 1), (2800, 200, 2), (700, 900, 3)])
def test_a_misalignment_is_located_wherever_it_starts_and_whichever_side_leads(seed, line, span, shift):
    source, target = generate_lengths(3000, seed)
    shifted = (target[: line - 1] + [70] * shift + target[line - 1 : line + span - shift] + target[line + span :])[
        :3000
    ]
    for actual, sign in ((find_misalignment(source, shifted), 1), (find_misalignment(shifted, source), -1)):
        assert actual.shift == sign * shift and abs(actual.line - line) <= 12


@pytest.mark.parametrize("count", [0, 1, 26, 300, 100_000])
def test_aligned_sorted_unrelated_and_even_lengths_pass(count):
    source, target = generate_lengths(count)
    by_length = [list(side) for side in zip(*sorted(zip(source, target, strict=True)), strict=True)] or [[], []]
    for sides in ((source, target), by_length, (source, generate_lengths(count, 1)[1]), ([9] * count, [0] * count)):
        assert find_misalignment(*sides) is None


@pytest.mark.parametrize("flags", ["", "--reverse"])
def test_misaligned_files_stop_until_the_flag_is_given_once(tmp_path, flags):
    source, target = generate_lines(201)
    prefix = write_lines(tmp_path, "a", source[1:], target[:-1])
    with pytest.raises(UserError, match="a.de.*from about line 1:.*en line 1 goes with de line 2.*--skip-checks"):
        run_prepare(tmp_path, "--train", prefix, flags)
    assert not (tmp_path / "out").exists()
    assert run_prepare(tmp_path, "--train", prefix, flags, "--skip-checks") == run_prepare(
        tmp_path, "--train", prefix, flags
    )


def test_a_misalignment_is_found_in_a_test_set_but_not_past_the_limit(tmp_path):
    source, target = generate_lines(401)
    prefix = write_lines(tmp_path, "a", source[:200] + source[201:], target[:-1])
    with pytest.raises(UserError, match=r"from about line (19|20)\d"):
        run_prepare(tmp_path, "--train", write_lines(tmp_path, "b", *generate_lines(50, 1)), "--test", prefix)
    assert run_prepare(tmp_path, "--train", prefix, "--limit 200")["pairs"] > 150


def test_unequal_files_are_told_where_the_line_went_missing(tmp_path):
    source, target = generate_lines(400)
    with pytest.raises(UserError, match=r"a.de has 399; they are misaligned from about line (19|20)\d"):
        run_prepare(
            tmp_path, "--train", write_lines(tmp_path, "a", source, target[:200] + target[201:]), "--skip-checks"
        )


def test_the_same_text_on_both_sides_stops_but_much_in_common_does_not(tmp_path):
    source, target = generate_lines(40)
    with pytest.raises(UserError, match="both sides are the same text, in 40 of 40 pairs.*--skip-checks"):
        run_prepare(tmp_path, "--train", write_lines(tmp_path, "a", source, source))
    copied = write_lines(tmp_path, "b", *[generate_lines(40, 1)[1]] * 2)
    assert run_prepare(
        tmp_path, "--train", write_lines(tmp_path, "a", source, source[:30] + target[30:]), "--synthetic", copied
    )


def test_stray_untranslated_pairs_are_dropped_but_not_names_or_a_task_of_copying(tmp_path):
    source, target = generate_lines(60)
    copies = [f"Photo number {number} by a friend, with thanks.\n" for number in range(30)]
    sets = get_all_set_flags(write_lines(tmp_path, "held", source[:5], target[:5]))[2:]

    def count_dropped(count, *flags):
        tokenized = [line.replace(",", " ,") for line in copies[:2]] + copies[2:count]
        train = write_lines(tmp_path, "a", [*source, "Lima\n", *copies[:count]], [*target, "Lima\n", *tokenized])
        report = run_prepare(tmp_path, "--train", train, *sets, *flags, out=f"out{count}{len(flags)}")
        return report["dropped"].get("left untranslated", 0)

    assert (count_dropped(6), count_dropped(6, "--skip-checks"), count_dropped(30)) == (6, 0, 0)


@pytest.mark.parametrize(("dev_lines", "flags"), [(100, ""), (25, ""), (100, "--limit 30")])
def test_a_dev_set_from_the_training_set_stops(tmp_path, dev_lines, flags):
    source, target = generate_lines(100)
    train, dev = (
        write_lines(tmp_path, "a", source, target),
        write_lines(tmp_path, "b", source[:dev_lines], target[:dev_lines]),
    )
    with pytest.raises(UserError, match="the dev set is the training set.*--skip-checks"):
        run_prepare(tmp_path, "--train", train, "--valid", dev, flags)


def test_a_few_pairs_are_no_evidence(tmp_path):
    source, _ = generate_lines(19)
    assert run_prepare(tmp_path, *get_all_set_flags(write_lines(tmp_path, "a", source, source)))["pairs"] == 19


def test_a_back_translated_test_reference_is_counted(tmp_path):
    train, test = (
        write_aligned_files(tmp_path, "a", "a\n", "x\n"),
        write_aligned_files(tmp_path, "b", "b\nc\nd\n", "y\nz\nw\n"),
    )
    synthetic = write_aligned_files(tmp_path, "c", "made up\nc\n", "Y\nmade up\n")
    report = run_prepare(tmp_path, "--train", train, "--valid", train, "--test", test, "--synthetic", synthetic)
    assert report["test_sentences_in_training"] == 2


@needs_shared_data
@pytest.mark.parametrize(
    ("directory", "languages"),
    [("mafand-en-yor", "en yor"), *((f"americasnlp/{code}", f"es {code}") for code in ("aym", "bzd", "cni", "hch"))],
)
def test_noisy_real_corpora_pass(directory, languages):
    validator, languages = CorpusValidator(), languages.split()
    train, dev, test = (
        validator.record_rows(
            Corpus([SHARED / directory / f"{name}.{code}" for code in languages], ReadOptions(languages))
        )
        for name in ("train", "dev", "test")
    )
    assert list(test) and list(validator.record_dev_overlap(train, list(dev)))
    validator.validate_corpora()


def generate_sentences(rng, syllables, count):
    def generate_word():
        return "".join(rng.choices(syllables.split(), k=rng.randint(1, 3)))

    return [" ".join(generate_word() for _ in range(7)) + ".\n" for _ in range(count)]


def generate_sides(seed, count):
    """Return source and target lines in two invented languages that share an alphabet and some syllables."""
    rng = random.Random(seed)
    return [
        generate_sentences(rng, syllables, count) for syllables in ("the ing er ow an st y", "ein sch er un an ge z")
    ]


@pytest.mark.parametrize("seed", range(12))
def test_the_one_swapped_corpus_is_named(tmp_path, seed):
    rng = random.Random(seed)
    swapped, prefixes = seed % 4, []
    for index in range(4):
        sides = generate_sides(10 * seed + index, rng.choice([8, 30, 200]))
        prefixes.append(write_lines(tmp_path, f"part{index}", *(sides[::-1] if index == swapped else sides)))
    flags = ["--train", *prefixes[:2], "--valid", prefixes[2], "--test", prefixes[3], "--reverse" if seed > 7 else ""]
    with pytest.raises(UserError, match=rf"^\S*part{swapped}.en and \S*: the sides are swapped, compared with"):
        run_prepare(tmp_path, *flags)


@pytest.mark.parametrize("start", [100, 700])
def test_a_swap_inside_one_corpus_is_located(tmp_path, start):
    source, target = generate_sides(0, 1000)
    end = start + 200
    source[start:end], target[start:end] = target[start:end], source[start:end]
    with pytest.raises(UserError, match=f"swapped at about pair {start // 100}[0-4]"):
        run_prepare(tmp_path, "--train", write_lines(tmp_path, "a", source, target))


def test_corrections_are_compared_with_the_parents_sets(tmp_path):
    run_prepare(tmp_path, "--train", write_lines(tmp_path, "a", *generate_sides(0, 100)), out="parent")
    flags = ["--train", write_lines(tmp_path, "b", *generate_sides(1, 10)[::-1]), "--from", tmp_path / "parent"]
    with pytest.raises(UserError, match="b.de: the sides are swapped, compared with the dev and test sets of"):
        run_prepare(tmp_path, *flags)
    assert run_prepare(tmp_path, *flags, "--skip-checks")["pairs"] == 10


@pytest.mark.parametrize("seed", range(5))
def test_two_sides_in_one_language_are_never_swapped(tmp_path, seed):
    rng = random.Random(seed)
    syllables = " ".join(consonant + vowel for consonant in "bdfghklmnprstvw" for vowel in "aeiou")
    prefixes = [
        write_lines(tmp_path, name, *(generate_sentences(rng, syllables, count) for _ in range(2)))
        for name, count in (("a", 100), ("b", 5), ("c", 20))
    ]
    assert run_prepare(tmp_path, "--train", *prefixes, "--bpe-merges 1")["pairs"] == 113


@pytest.mark.parametrize(
    ("languages", "texts"),
    [("en ru", ("A cat.", "Кошка.")), ("ru el", ("Кошка.", "Γάτα.")), ("ja en", ("猫です。", "A cat."))],
)
@pytest.mark.parametrize("flags", ["", "--reverse"])
def test_aligned_files_in_each_others_scripts_stop(tmp_path, languages, texts, flags):
    source, target = languages.split()
    for name, ordered in (("right", texts), ("wrong", texts[::-1])):
        for code, text in zip((source, target), ordered, strict=True):
            (tmp_path / f"{name}.{code}").write_text(text, encoding="utf-8")
    flags += f" -s {source} -t {target}"
    with pytest.raises(UserError, match=f"by its script, the {source} side is {target}"):
        run_prepare(tmp_path, flags, *get_all_set_flags(tmp_path / "wrong"))
    assert run_prepare(tmp_path, flags, *get_all_set_flags(tmp_path / "right"))["pairs"] == 1


@pytest.mark.parametrize(
    ("text", "reason"),
    [
        ("", "it is empty"),
        ("en,de\n", "it is empty"),
        ("source,target,lp\nA dog.,Un chien.,en-fr\n", "1 in other languages"),
    ],
)
def test_a_corpus_without_a_pair_stops_even_beside_others(tmp_path, text, reason):
    (tmp_path / "b.csv").write_text(text)
    with pytest.raises(UserError, match=rf"b.csv holds no pair \({reason}"):
        run_prepare(tmp_path, "--train", write_lines(tmp_path, "a", *generate_lines(40)), tmp_path / "b.csv")
