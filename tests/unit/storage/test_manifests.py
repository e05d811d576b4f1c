"""Manifests of every format are read in the current one."""

import pytest

from fairseq_tgtda.config.presets import CheckpointSelection
from fairseq_tgtda.errors import UserError
from fairseq_tgtda.storage.manifests import FORMAT, read_manifest
from fairseq_tgtda.storage.run_directory import RunDirectory
from fairseq_tgtda.storage.run_manifest import read_run_manifest, write_run_manifest
from fairseq_tgtda.utils.files import write_json


@pytest.mark.parametrize(("generate_flags", "is_paper"), [({}, False), ({"--length-penalty-alpha": "0.6"}, True)])
def test_a_run_of_format_1_is_migrated_and_survives_being_written_again(tmp_path, generate_flags, is_paper):
    run = RunDirectory(tmp_path)
    settings = {"train": {"--max-update": "7", "--cpu-bf16": "on"}, "generate": generate_flags, "score": {}}
    labels = {"corpus": "c", "model": "tiny", "system": "label", "seed": 1}
    write_json(run.manifest, {"format": 1, **labels, "settings": settings, "data_sha256": {}, "versions": {}})
    manifest = read_run_manifest(run)
    assert (manifest.checkpoint_selection is CheckpointSelection.DEV_BLEU) == manifest.line_by_line == is_paper
    assert (manifest.labels, manifest.max_update, manifest.unrecorded_flags) == (labels, 7, ("--epochs",))
    write_run_manifest(run, manifest)
    assert read_run_manifest(run) == manifest


def test_an_older_held_out_set_names_its_corpus(tmp_path):
    sets = {"valid": {"from": "the training text"}, "test": {"from": "test.en"}}
    write_json(
        tmp_path / "settings.json", {"format": 3, "inputs": {"train": [{"name": "a.tmx"}]}, "report": {"sets": sets}}
    )
    actual = read_manifest(tmp_path / "settings.json")["report"]["sets"]
    assert actual == {"valid": {"from": "pairs held out from a.tmx"}, "test": {"from": "test.en"}}


@pytest.mark.parametrize(
    ("text", "message"),
    [(f'{{"format": {FORMAT + 1}}}', "upgrade"), ('{"format": 1}', "damaged"), ("[]", "damaged"), ("{", "damaged")],
)
def test_a_newer_or_damaged_manifest_is_refused(tmp_path, text, message):
    (tmp_path / "run.json").write_text(text)
    with pytest.raises(UserError, match=message):
        read_manifest(tmp_path / "run.json")
