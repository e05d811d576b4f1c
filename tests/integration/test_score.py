import json

import pytest
from support.commands import SHARED, capture_error, needs_shared_data, run_tgtda

from fairseq_tgtda.evaluation.score import Scorer, read_columns, score_files


def run_score(hypotheses, *flags):
    return json.loads(run_tgtda("score", hypotheses, *flags, "--json").stdout)


def write_files(directory, *texts):
    paths = [directory / f"text{index}" for index in range(len(texts))]
    for path, text in zip(paths, texts, strict=True):
        path.write_bytes(text.encode())
    return paths


@needs_shared_data
@pytest.mark.parametrize(
    ("system", "published"), [("NiuTrans", [30.50, 57.21, 25.97, 27.19]), ("Online-B", [33.32, 59.39, 28.59, 30.09])]
)
def test_scores_are_wmt22s_and_multi_bleus(system, published):
    directory = SHARED / "wmt22-zh-en"
    hypotheses, *references = read_columns([directory / name for name in (f"hyp.{system}.en", "test.en0", "test.en1")])
    plain, multi, lowercased = Scorer("en"), Scorer("en", multi_bleu=True), Scorer("en", True, lowercase=True)
    cases = (plain, "bleu"), (plain, "chrf"), (multi, "bleu"), (lowercased, "bleu")
    actual = [scorer.build_metric(key, references).corpus_score(hypotheses, None).score for scorer, key in cases]
    assert actual == pytest.approx(published, abs=0.011)


def test_bleu_worked_out_by_hand_from_a_windows_file(tmp_path):
    hypothesis, reference = write_files(tmp_path, "\ufeffa b c d e\r\n", "a b c d x")
    expected = 100 * (4 / 5 * 3 / 4 * 2 / 3 * 1 / 2) ** 0.25
    assert run_score(hypothesis, "-t en --multi-bleu --ref", reference)["bleu"] == round(expected, 2)


def test_subwords_are_restored_before_they_meet_a_raw_reference(tmp_path):
    hypothesis, reference = write_files(tmp_path, "it is the un@@ known &apos;s .\n", "it is the unknown's.\n")
    scores = run_score(hypothesis, "-t en --ref", reference)
    assert scores["bleu"] == scores["chrf"] == 100
    assert "restored" in scores["signature"]


@needs_shared_data
@pytest.mark.parametrize(("language", "published"), [("bzd", [2.39, 16.50, 17.59]), ("aym", [2.29, 28.32, 24.98])])
def test_scores_are_those_of_americasnlps_winner(language, published):
    directory = SHARED / "americasnlp" / language
    scores = score_files(Scorer(language), directory / f"winner.{language}", [directory / f"test.{language}"])
    assert [scores["bleu"], scores["chrf"], scores["chrfpp"]] == pytest.approx(published, abs=0.011)


def test_unequal_and_empty_files_are_refused(tmp_path):
    one, two, empty = write_files(tmp_path, "a\n", "a\nb\n", "")
    assert "text1 has 2" in capture_error("tgtda score", one, "-t en --ref", two)
    assert "is empty" in capture_error("tgtda score", empty, "-t en --ref", empty)
