"""Which weights of a directory are its final model, and which ones translate meanwhile."""

import pytest
import torch

from fairseq_tgtda.errors import UserError
from fairseq_tgtda.storage.checkpoints import ModelStatus, find_usable_model, get_model_status
from fairseq_tgtda.storage.run_directory import RunDirectory
from fairseq_tgtda.utils.files import write_json

LAST = "checkpoints/checkpoint_last.pt"
MANIFEST = {
    "format": 1,
    **{"corpus": "c", "model": "tiny", "system": "baseline", "seed": 1, "data_sha256": {}, "versions": {}},
    "settings": {"train": {"--max-update": "100"}, "generate": {}, "score": {}},
}


def write_files(directory, files):
    """Write each of `files`: a checkpoint if its value is an update count, and otherwise the value as JSON."""
    (directory / "checkpoints").mkdir()
    for name, value in files.items():
        if isinstance(value, int):
            progress = {"optimizer_history": [{"num_updates": value}], "extra_state": {"previous_training_time": 1}}
            torch.save({"model": {}, "cfg": {"model": {}}, **progress}, directory / name)
        else:
            write_json(directory / name, value)


@pytest.mark.parametrize(
    ("files", "expected_status", "expected_name"),
    [
        ({"model.pt": 5}, ModelStatus.FINAL, "model.pt"),  # an export
        ({"run.json": MANIFEST, "model.pt": 50, LAST: 100, "scores.json": {}}, ModelStatus.FINAL, "model.pt"),
        ({"run.json": MANIFEST, "model.pt": 100}, ModelStatus.FINAL, "model.pt"),
        ({"run.json": MANIFEST, "model.pt": 50}, ModelStatus.PROVISIONAL, "model.pt"),
        ({"run.json": MANIFEST, "model.pt": 50, LAST: 50}, ModelStatus.PROVISIONAL, "model.pt"),
        ({"run.json": MANIFEST, "model.pt": 50, LAST: 70}, ModelStatus.PROVISIONAL, LAST),
        ({"model.pt": 50, LAST: 100, "checkpoints/finished": ""}, ModelStatus.PROVISIONAL, "model.pt"),
        ({"run.json": MANIFEST, "model.pt": "", LAST: 100, "scores.json": {}}, ModelStatus.DAMAGED, LAST),
        ({"run.json": MANIFEST, LAST: 70}, ModelStatus.MISSING, LAST),
    ],
)
def test_only_a_final_model_translates_without_a_warning(tmp_path, caplog, files, expected_status, expected_name):
    write_files(tmp_path, files)
    assert get_model_status(RunDirectory(tmp_path)) is expected_status
    assert find_usable_model(tmp_path) == tmp_path / expected_name
    assert bool(caplog.records) == (expected_status is not ModelStatus.FINAL)


def test_a_directory_without_weights_is_refused(tmp_path):
    with pytest.raises(UserError, match="has no model"):
        find_usable_model(tmp_path)
