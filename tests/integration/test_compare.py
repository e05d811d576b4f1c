import csv
import dataclasses
import json
import random
from html.parser import HTMLParser

import pytest
from support.commands import read_file_lines, read_json, run_tgtda
from support.corpora import run_prepare
from support.tables import compare_paths, parse_table

from fairseq_tgtda.data.synthetic import write_corpus
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.evaluation.report import write_report
from fairseq_tgtda.evaluation.score import Scorer
from fairseq_tgtda.storage.run_directory import RunDirectory
from fairseq_tgtda.utils.files import write_json, write_lines

MARKUP = "<script>alert(1)</script> & <b>"


@pytest.fixture(scope="module")
def corpora(tmp_path_factory):
    """The sets of two corpora, `a` and `b`."""
    directory = tmp_path_factory.mktemp("corpora")
    for seed, name in enumerate("ab"):
        write_corpus(directory / name, pairs=30, held_out=60, seed=seed)
    return directory


def corrupt_lines(references, count):
    return [MARKUP] * count + references[count:]


def write_finished_run(directory, corpus, *flags, system="baseline", seed=1, error_count=20, **changes):
    """A finished run, without the training. Its translations are the references, except the first `error_count`."""
    sets = [word for name in ("train", "valid", "test") for word in (f"--{name}", corpus / name)]
    report = run_prepare(directory, "-t xx --tokenizer none", *sets, *flags, out="data")
    run, scorer, scores = RunDirectory(directory), Scorer("xx"), {}
    for name in ("valid", "test"):
        references = read_file_lines(run.data / f"raw/{name}.xx")
        write_lines(run.get_hypothesis_path(name), corrupt_lines(references, error_count))
        scores[name] = scorer(corrupt_lines(references, error_count), [references])
        scores[name] |= {key: report["sets"][name][key] for key in ("lines_in_training", "training_text_known")}
    labels = {"corpus": "corpus", "model": "tiny", "system": system, "seed": seed, "scorer": dataclasses.asdict(scorer)}
    metrics = {**scores["test"], "dev_bleu": scores["valid"]["bleu"], "train_seconds": 60, "updates": 9}
    write_json(run.scores, {**labels, **metrics, "sets": scores, **changes})
    write_json(run.manifest, {})
    return run


def test_gains_are_tested_and_ranked(corpora, tmp_path, capsys):
    systems = {"baseline": (20, 22), "same": (20, 22), "mixed": (1, 30), "better": (1, 2)}
    for index, (system, counts) in enumerate(systems.items()):
        for seed, error_count in enumerate(counts):
            write_finished_run(
                tmp_path / f"{index}-{seed}", corpora / "a", system=system, seed=seed, error_count=error_count
            )
    rows = compare_paths(capsys, tmp_path, csv=tmp_path / "a.csv")["corpus, tiny"]
    assert list(rows) == ["baseline", "better", "mixed", "same"]
    assert float(rows["better"]["gain"]) > 10 and float(rows["better"]["p"]) < 0.01
    assert float(rows["same"]["gain"]) == 0 and float(rows["same"]["p"]) == 1
    assert float(rows["mixed"]["gain"]) > 0 and float(rows["mixed"]["p"]) == 1
    assert "±" in rows["baseline"]["BLEU"]
    header, *saved = read_file_lines(tmp_path / "a.csv")
    assert header.startswith("corpus,system,seed,bleu,chrf,train_seconds,model,updates,dev_bleu,chrfpp,data,")
    assert len(saved) == 8


def test_a_runs_strings_stay_text(corpora, tmp_path, capsys):
    write_finished_run(tmp_path / "run", corpora / "a", system=" =sum()|\n<b>\x1b]0;x\x07\u202e", model="\x1b[2J<img>")
    write_report([tmp_path], csv=tmp_path / "a.csv", html=tmp_path / "a.html")
    printed = capsys.readouterr().out
    assert printed.replace("\n", "").isprintable() and "| =sum()\\| <b>]0;x " in printed
    assert next(csv.DictReader(read_file_lines(tmp_path / "a.csv")))["system"] == "'=sum()| <b>]0;x"
    tags, texts, parser = set(), [], HTMLParser()
    parser.handle_starttag, parser.handle_data = lambda tag, attributes: tags.add(tag), texts.append
    parser.feed((tmp_path / "a.html").read_text())
    assert MARKUP in texts and not tags & {"script", "b", "link", "img"}


@pytest.mark.parametrize("damage", [{"bleu": "=1+1"}, {"sets": None}, {"scorer": {"what": 1}}])
def test_damaged_scores_are_named(corpora, tmp_path, damage):
    write_finished_run(tmp_path, corpora / "a", **damage)
    with pytest.raises(UserError, match="scores.json is damaged"):
        write_report([tmp_path])


def test_corpora_are_told_apart_by_their_data_and_not_by_how_it_was_used(corpora, tmp_path, capsys):
    a, b = corpora / "a", corpora / "b"
    write_finished_run(tmp_path / "1", a)
    write_finished_run(tmp_path / "2", a, "--synthetic", b / "train", system="back-translation")
    write_finished_run(tmp_path / "3", a, "--tokenizer moses --bpe-merges 20", system="moses")
    write_finished_run(tmp_path / "4", b)
    write_finished_run(tmp_path / "5", a, "--train", b / "train")
    write_finished_run(tmp_path / "6", a, "--limit 10")
    actual = compare_paths(capsys, tmp_path)
    assert [list(rows) for rows in actual.values()] == [["baseline", "back-translation", "moses"], *[["baseline"]] * 3]
    assert "en-xx, train.en, first 10 pairs" in list(actual)[-1]


def test_runs_scored_differently_are_refused(corpora, tmp_path):
    write_finished_run(tmp_path / "1", corpora / "a")
    write_finished_run(tmp_path / "2", corpora / "a", system="other", scorer={"language": "xx", "lowercase": True})
    with pytest.raises(UserError, match="cannot be compared"):
        write_report([tmp_path])


def test_a_run_without_chrfpp_gets_it_from_its_translations(corpora, tmp_path, capsys):
    run = write_finished_run(tmp_path, corpora / "a")
    expected, scores = compare_paths(capsys, tmp_path, metric="chrfpp"), read_json(run.scores)
    for metrics in (scores, *scores["sets"].values()):
        del metrics["chrfpp"], metrics["chrfpp_signature"]
    run.scores.write_text(json.dumps(scores))
    assert compare_paths(capsys, tmp_path, metric="chrfpp") == expected


def test_a_report_never_replaces_an_input_or_a_runs_own_file(corpora, tmp_path):
    run = write_finished_run(tmp_path / "run", corpora / "a")
    other = tmp_path / "other.csv"
    write_lines(other, read_file_lines(run.get_hypothesis_path("test")))
    (tmp_path / "link.csv").symlink_to(run.scores)
    for flag in ("csv", "html", "svg"):
        for path in (run.scores, run.manifest, run.model, run.data / "train.en", other, tmp_path / "link.csv"):
            with pytest.raises(UserError, match=f"--{flag} .*(one of the inputs|a run's own file)"):
                write_report([run.path, other], **{flag: path})
    with pytest.raises(UserError, match="two reports"):
        write_report([run.path], csv=tmp_path / "a", html=tmp_path / "a")
    for _ in range(2):
        write_report([run.path], csv=run.path / "results.csv")
    assert len(read_file_lines(run.path / "results.csv")) == 2


def test_a_plain_file_stands_beside_the_runs_of_its_test_set(corpora, tmp_path, capsys):
    run, file = write_finished_run(tmp_path / "a", corpora / "a"), tmp_path / "marian.txt"
    write_lines(file, [*corrupt_lines(read_file_lines(corpora / "a/test.xx"), 1), ""])
    rows = compare_paths(capsys, run.path, file, run.get_hypothesis_path("test"))["corpus, tiny"]
    assert float(rows["marian.txt"]["p"]) < 0.01 and rows["test.hyp"]["BLEU"] == rows["baseline"]["BLEU"]
    write_finished_run(tmp_path / "b", corpora / "b")
    with pytest.raises(UserError, match="several test sets.*--ref"):
        write_report([tmp_path, file])
    actual = compare_paths(capsys, tmp_path, file, references=[corpora / "a/test.xx"], baseline=str(file))
    assert [list(rows) for rows in actual.values()] == [["marian.txt", "baseline"], ["baseline"]]
    write_lines(file, ["one line"])
    with pytest.raises(UserError, match="marian.txt has 1, and the test set has 60"):
        write_report([run.path, file])


def test_files_alone_are_ranked_and_tested_by_the_chosen_metric(corpora, tmp_path, capsys):
    reference = corpora / "a/test.xx"
    references = read_file_lines(reference)
    # Only the spaces are wrong, which chrF forgives and BLEU does not.
    texts = {"first": corrupt_lines(references, 30), "near": [line.replace(" ", "") for line in references]}
    for name, text in {**texts, "partial": corrupt_lines(references, 25)}.items():
        write_lines(tmp_path / name, text)
    files = sorted(tmp_path.iterdir())
    by_bleu = compare_paths(capsys, *files, references=[reference], scorer=Scorer("xx"))["test.xx"]
    by_chrf = compare_paths(capsys, *files, metric="chrf", references=[reference], scorer=Scorer("xx"))["test.xx"]
    assert list(by_bleu) == ["first", "partial", "near"] and list(by_chrf) == ["first", "near", "partial"]
    assert float(by_bleu["near"]["gain"]) < 0 < float(by_chrf["near"]["gain"]) and float(by_chrf["near"]["p"]) < 0.05
    with pytest.raises(UserError, match="need --ref FILE and -t LANG"):
        write_report(files)


def edit_scores(run, edit):
    scores = read_json(run.scores)
    edit(scores["sets"])
    write_json(run.scores, scores)


def test_contamination_is_shown_in_the_table_the_csv_and_the_page(corpora, tmp_path, capsys):
    runs = [write_finished_run(tmp_path / name, corpora / "a", system=name) for name in ("counted", "old", "unknown")]
    edit_scores(runs[0], lambda sets: sets["valid"].update(lines_in_training=51))
    edit_scores(runs[1], lambda sets: [scores.pop("lines_in_training") for scores in sets.values()])
    edit_scores(runs[2], lambda sets: sets["test"].update(lines_in_training=7, training_text_known=False))
    (rows,) = compare_paths(capsys, tmp_path, csv=tmp_path / "a.csv", html=tmp_path / "a.html").values()
    assert rows["counted"]["dev lines in training"] == "51 of 60"
    assert rows["old"]["test lines in training"] == "not counted"
    assert rows["unknown"]["test lines in training"] == "at least 7 of 60"
    counted, old, unknown = csv.DictReader(read_file_lines(tmp_path / "a.csv"))
    assert (counted["dev_lines_in_training"], old["dev_lines_in_training"]) == ("51", "")
    assert (unknown["test_lines_in_training"], unknown["training_text_known"]) == ("7", "False")
    page = (tmp_path / "a.html").read_text()
    assert "51 of 60" in page and "make the scores too high" in page and "Test set: test.en" in page


def test_descendants_with_the_parents_test_set_share_its_table(corpora, tmp_path, capsys):
    a, b = corpora / "a", corpora / "b"
    parent = write_finished_run(tmp_path / "parent", a, system="recommended")
    options = {"system": "recommended", "error_count": 2}
    child_flags = ["--train", b / "train", "--from", parent.path]
    children = [write_finished_run(tmp_path / f"child{seed}", a, *child_flags, seed=seed, **options) for seed in (1, 2)]
    write_finished_run(tmp_path / "grandchild", a, "--train", b / "valid", "--from", children[0].path, **options)
    write_finished_run(tmp_path / "same-data", a, "--from", parent.path, **options)
    write_finished_run(tmp_path / "other-test", b, "--from", parent.path, **options)
    paths = sorted(tmp_path.iterdir())
    for seed in range(2):
        random.Random(seed).shuffle(paths)
        other_test, family = sorted(compare_paths(capsys, *paths).values(), key=len)
        assert list(other_test) == ["recommended"]
        baseline, *descendants = family
        assert baseline == "recommended" and len(descendants) == 3
        assert all("fine-tuned" in name and float(family[name]["p"]) < 0.01 for name in descendants)


def test_a_child_joins_its_parent_among_other_runs_and_also_if_the_subwords_were_rewritten(corpora, tmp_path, capsys):
    a, b = corpora / "a", corpora / "b"
    write_finished_run(tmp_path / "other", a, "--limit 10", system="other")
    parent = write_finished_run(tmp_path / "parent", a, system="parent")
    child = write_finished_run(tmp_path / "tuned", a, "--train", b / "train", "--from", parent.path, system="child")
    other_table, parent_table = compare_paths(capsys, tmp_path).values()
    assert list(other_table) == ["other"] and [name.split(",")[0] for name in parent_table] == ["parent", "child"]
    write_lines(parent.data / "codes", read_file_lines(parent.data / "codes")[:-1])
    (table,) = compare_paths(capsys, child.path, parent.path).values()
    assert [name.split(",")[0] for name in table] == ["parent", "child"]


def test_a_real_run_gives_its_scores_and_its_learning_curve(demo, tmp_path, capsys):
    (rows,) = compare_paths(capsys, demo, svg=tmp_path / "a.svg").values()
    assert [float(row["BLEU"]) for row in rows.values()] == [read_json(RunDirectory(demo).scores)["bleu"]]
    assert "Dev loss by update" in (tmp_path / "a.svg").read_text()


def test_the_command_takes_files_alone(corpora, tmp_path):
    reference = corpora / "a/test.xx"
    write_lines(tmp_path / "worse", corrupt_lines(read_file_lines(reference), 30))
    rows = parse_table(
        run_tgtda("compare", tmp_path / "worse", reference, "--metric chrf -t xx --ref", reference).stdout
    )
    assert rows["test.xx"]["chrF"] == "100.00" and float(rows["test.xx"]["p"]) < 0.05
