"""Reading and overriding a run's decoding settings."""

import json

import pytest

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.inference.decoding import Decoding, read_decoding, write_decoding


def test_a_penalty_that_was_chosen_for_one_search_is_not_used_for_the_other():
    sampled = Decoding({"beam": 5, "mbr": 64, "lenpen": 2.5})
    assert sampled.override(beam=3).options == {"beam": 3, "mbr": 0}
    assert sampled.override(mbr=8).options == {"beam": 5, "mbr": 8, "lenpen": 2.5}


@pytest.mark.parametrize(
    ("plan", "expected"),
    [
        ({"format": 1, "settings": {"generate": {"--beam": "5"}, "score": {}}}, Decoding({"beam": 5})),
        ({"format": 1, "settings": {"generate": {}, "score": {"--moses": "on"}}}, Decoding({}, line_by_line=True)),
        (
            {"format": 1, "settings": {"generate": {"--length-penalty-alpha": "0.6"}}},
            Decoding({"length_penalty_alpha": 0.6}, line_by_line=True),
        ),
        (
            {
                "format": 2,
                "asked": None,
                "settings": {"generate": {"--length-penalty-alpha": "1", "--unnormalized": "on", "-s": "en"}},
            },
            Decoding({"length_penalty_alpha": 1.0, "unnormalized": True}),
        ),
        (
            {"format": 2, "asked": None, "line_by_line": True, "settings": {"generate": {}}},
            Decoding({}, line_by_line=True),
        ),
    ],
)
def test_decoding_settings_are_read_from_a_plan_and_carried_by_an_export(plan, expected, tmp_path):
    (tmp_path / "export").mkdir()
    assert read_decoding(tmp_path / "export") == Decoding()
    (tmp_path / "run.json").write_text(json.dumps(plan))
    write_decoding(tmp_path / "export", {("en", "xx"): read_decoding(tmp_path)})
    assert read_decoding(tmp_path) == read_decoding(tmp_path / "export") == expected


@pytest.mark.parametrize("value", ["2+3", "nan", None])
def test_a_decoding_setting_is_data(value, tmp_path):
    (tmp_path / "run.json").write_text(
        json.dumps({"format": 2, "asked": None, "settings": {"generate": {"--lenpen": value}}})
    )
    with pytest.raises(UserError, match=r"--lenpen .* is not a number"):
        read_decoding(tmp_path)
