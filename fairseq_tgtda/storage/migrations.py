"""Converts what older releases stored into the current format, in memory. No other module knows older formats.

A migration may raise ValueError, LookupError, TypeError or AttributeError on a damaged file.
"""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from ..utils.fairseq_log import parse_log_record

Manifest = dict[str, Any]


def _read_languages(directory: Path) -> tuple[str, str]:
    """Return the source and target language of the corpus or export in `directory`. Format 2 had one direction."""
    settings = json.loads((directory / "settings.json").read_text(encoding="utf-8"))["settings"]
    return settings["source"], settings["target"]


def _add_run_selection(manifest: Manifest, path: Path) -> Manifest:
    """Format 1 did not store the preset, the system or the user's flags. Two flags identify the paper's preset."""
    settings = manifest["settings"]
    is_paper = "--length-penalty-alpha" in settings["generate"] or "--moses" in settings.get("score", ())
    pick = "dev_bleu" if is_paper else "last"
    return manifest | {"pick": pick, "line_by_line": is_paper, "chosen_system": None, "asked": None}


def _disable_decoding_search(manifest: Manifest, path: Path) -> Manifest:
    return manifest | {"tuned": False}


def _mark_unrecorded_flags(manifest: Manifest, path: Path) -> Manifest:
    """Formats 2 and 3 stored `asked: null` for a run begun in format 1, whose `--epochs` is in no file."""
    if manifest["asked"] is not None:
        return manifest
    return manifest | {"asked": {"train": {}, "generate": {}}, "unrecorded_flags": ["--epochs"]}


def _key_text_statistics_by_language(manifest: Manifest, path: Path) -> Manifest:
    languages = _read_languages(path.parent)
    return {
        "spellings": dict(zip(languages, manifest["spellings"], strict=True)),
        "habits": {"-".join(languages): {"openers": [], **manifest["habits"]}},
    }


def _key_decoding_by_direction(manifest: Manifest, path: Path) -> Manifest:
    decoding = {"generate": manifest["settings"]["generate"], "line_by_line": manifest["line_by_line"], "keep": "none"}
    return {"directions": {"-".join(_read_languages(path.parent)): decoding}}


def _name_holdout_origin(manifest: Manifest, path: Path) -> Manifest:
    """Formats 1 to 3 called a held-out set's origin "the training text", which suggests contamination."""
    for set_report in manifest["report"]["sets"].values():
        if set_report["from"] == "the training text":
            set_report["from"] = f"pairs held out from {manifest['inputs']['train'][0]['name']}"
    return manifest


# For each file name, in order: the last format that needs a migration, and that migration.
_MIGRATIONS: dict[str, list[tuple[int, Callable[[Manifest, Path], Manifest]]]] = {
    "run.json": [(1, _add_run_selection), (2, _disable_decoding_search), (3, _mark_unrecorded_flags)],
    "settings.json": [(3, _name_holdout_origin)],
    "text.json": [(2, _key_text_statistics_by_language)],
    "decoding.json": [(2, _key_decoding_by_direction)],
}


def migrate_manifest(manifest: Manifest, path: Path) -> Manifest:
    """Return `manifest`, which was read from `path`, with the keys of the current format."""
    version = manifest["format"]
    for last_version, migrate in _MIGRATIONS.get(path.name, ()):
        if version <= last_version:
            manifest = migrate(manifest, path)
    return manifest


def convert_log_to_events(log_path: Path) -> Iterator[dict[str, Any]]:
    """Yield the events that later commands need from a train.log of formats 1 to 3, which had no event file."""
    with log_path.open(encoding="utf-8", errors="replace") as log:
        for line in log:
            record = parse_log_record(line)
            if "valid_loss" in record:
                yield {
                    "event": "validation",
                    "epoch": int(record["epoch"]),
                    "update": int(record["valid_num_updates"]),
                    "loss": float(record.get("valid_nll_loss", record["valid_loss"])),
                }
            elif "| Saved checkpoint " in line:
                yield {"event": "checkpoint_saved"}
            elif line.startswith("FloatingPointError"):
                yield {"event": "diverged"}
