import csv
import json
import random

import pytest
from support.text_processing import build_constant_decoder, rank_with

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.confidence import FEATURE_NAMES, Calibration, fit_calibration
from fairseq_tgtda.inference.decoding import Decoding, read_decoding, write_decoding
from fairseq_tgtda.inference.report import open_report
from fairseq_tgtda.inference.translation import Flag, Origin, Translation

FLAGGED = Translation("=1+1", flags=frozenset([Flag.TRUNCATED, Flag.UNTRANSLATED]), untranslated_words=("a", "b"))


@pytest.mark.parametrize("keep", ["none", "unknown"])
def test_an_unknown_word_in_the_output_is_flagged(processor, keep):
    actual = rank_with(processor, "The dog jump in a park.", keep=keep)
    assert (actual.flags, actual.untranslated_words) == ({Flag.UNTRANSLATED}, ("jump",))


@pytest.mark.parametrize(
    ("source", "output", "expected"),
    [
        ("A dog runs.", "The fox runs.", set()),
        ("A dog sees %s.", "The fox runs.", {Flag.SPAN_BY_POSITION}),
        ("A dog runs.", "The fox fox fox fox runs.", {Flag.LOOP_REMOVED}),
        ("Dogs", "The quick brown fox jumps over the lazy dog abcdefghijklmnopqrstuvwxyz", {Flag.TRUNCATED}),
    ],
)
def test_each_repair_is_flagged(processor, source, output, expected):
    assert rank_with(processor, source, build_constant_decoder(processor, output)).flags == expected


def test_a_report_in_json_lines_and_its_summary(tmp_path):
    with open_report(path := tmp_path / "report.jsonl") as report:
        report.add_translation("line 1", "a", Translation("b", Origin.MEMORY, confidence=1.0))
        report.add_translation("line 3", "a b", FLAGGED)
    first, second = map(json.loads, path.read_text().splitlines())
    assert (first["origin"], first["confidence"], first["flags"]) == ("memory", 1.0, [])
    assert (second["segment"], second["location"], second["flags"]) == (2, "line 3", ["untranslated", "truncated"])
    assert report.format_summary() == (
        "2 segments: 1 by the model, 1 from the memory; 1 with words left untranslated, 1 with a truncated output"
    )


def test_a_csv_report_holds_no_formula(tmp_path):
    with open_report(path := tmp_path / "report.csv") as report:
        report.add_translation("line 1", ' @a, "b"\nc', FLAGGED)
    with path.open(encoding="utf-8-sig", newline="") as file:
        (row,) = csv.DictReader(file)
    assert (row["source"], row["translation"], row["untranslated_words"]) == ('\' @a, "b"\nc', "'=1+1", "a b")


def test_the_calibration_recovers_a_linear_relation():
    generator = random.Random(1)
    features = [[generator.random() for _ in FEATURE_NAMES] for _ in range(500)]
    calibration = fit_calibration(features, [0.3 + 0.5 * row[0] - 0.2 * row[2] for row in features])
    assert calibration.predict([1, 0, 0.5, 0, 0, 0]) == pytest.approx(0.7, abs=0.01)
    assert calibration.predict([9] + [0] * 5) == 1 and fit_calibration(features[:5], [0.5] * 5) is None


def test_a_calibration_is_stored_and_applies_to_one_scale_of_scores(tmp_path):
    calibration = Calibration(0.25, (0.5,) * len(FEATURE_NAMES))
    write_decoding(tmp_path, {("en", "xx"): Decoding(calibration=calibration)})
    decoding = read_decoding(tmp_path)
    assert decoding.override(beam=2).calibration == calibration and decoding.override(mbr=8).calibration is None
    (path := tmp_path / "decoding.json").write_text(path.read_text().replace("0.25", "NaN"))
    with pytest.raises(UserError, match="is damaged"):
        read_decoding(tmp_path)
