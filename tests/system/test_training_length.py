"""The length and the phases of training, through a recipe."""

import json
import os

import pytest
from support.commands import LAYERS, ROOT, read_file_lines, read_json, read_logged_values, run_tgtda
from support.recording import get_clean_input, read_recorded_batches

from fairseq_tgtda.storage.events import read_events
from fairseq_tgtda.storage.run_directory import RunDirectory


@pytest.mark.parametrize(
    ("flags", "epochs"),
    [("--epochs 8 --max-tokens 300 --update-freq 4", 8), ("--epochs 1 --batch-size 8", 1), ("--max-epoch 4", 4)],
)
def test_a_recipe_trains_the_requested_epochs_and_ends_without_augmentation(text, tmp_path, flags, epochs):
    spy = ["--user-dir", ROOT / "tests/support/spy", "--criterion spy --log-interval 1 --generate-flags '--beam 1'"]
    command = ["recipe corpus -s en -t xx --train", text / "train", LAYERS, flags, *spy, "--out", tmp_path / "run"]
    run_tgtda(*command, env={**os.environ, "SPY_FILE": str(tmp_path / "spy")})
    batches_by_id = read_recorded_batches(tmp_path)
    assert len(batches_by_id) == read_json(tmp_path / "run/data/settings.json")["report"]["pairs"]
    assert {len(rows) for rows in batches_by_id.values()} == {2 * epochs}  # two views

    rows = [row for row in map(json.loads, read_file_lines(tmp_path / "spy.0")) if row["training"]]
    early, late = rows[: int(0.65 * len(rows))], rows[int(0.85 * len(rows)) :]
    target_words = {token for row in late for token in row["label"]} - {
        token for row in late for token in row["source"]
    }
    assert all(row["input"] == get_clean_input(row) and 0 not in row["source"] for row in late)
    assert len(target_words) > 20 and all(set(row["label"]) & target_words for row in late)
    assert sum(row["input"] != get_clean_input(row) for row in early) > 0.4 * len(early)
    assert 0.4 < sum(len(set(row["source"]) & target_words) > 2 for row in early) / len(early) < 0.6

    learning_rates = read_logged_values((tmp_path / "run/train.log").read_text(), "lr")
    assert max(learning_rates) == pytest.approx(0.01, rel=0.15) and learning_rates[-1] == 0


def test_two_ranks_train_the_same_epochs(text, tmp_path):
    flags = f"{LAYERS} --epochs 8 --max-tokens 300 --cpu --distributed-world-size 2 --generate-flags '--beam 1'"
    run_tgtda("recipe corpus -s en -t xx --train", text / "train", flags, "--out", tmp_path)
    log = (tmp_path / "train.log").read_text()
    updates = read_logged_values(log, "train_num_updates")
    assert "training on 2 devices" in log and updates == [updates[0] * epoch for epoch in range(1, 9)]
    assert len(read_logged_values(log, "train_noise_rate")) == 6 and read_logged_values(log, "train_lr")[-1] == 0
    events = [event for event in read_events(RunDirectory(tmp_path)) if event["event"] != "notice"]
    assert events[0] == {"event": "started", "update": 0, "rank_count": 2}
    assert events[-1] == {"event": "checkpoint_saved", "update": updates[-1]}
    assert len({(event["event"], event["update"]) for event in events}) == len(events)  # from one rank only
