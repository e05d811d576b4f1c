"""Reads the versioned JSON files: settings.json, text.json, run.json and decoding.json."""

import json
from pathlib import Path
from typing import Any

from ..errors import UserError
from .migrations import migrate_manifest

FORMAT = 4


def read_manifest(path: Path) -> dict[str, Any]:
    """Return the manifest at `path` in the current format, whichever supported format the file has.

    The file itself is not changed. Its name selects the migrations that apply.
    """
    try:
        manifest = json.loads(path.read_text(encoding="utf-8"))
        version = manifest["format"]
        if version not in range(1, FORMAT + 1):
            raise UserError(
                f"{path} has format {version}, and this release reads up to {FORMAT}: upgrade fairseq-tgtda"
            )
        return migrate_manifest(manifest, path) | {"format": FORMAT}
    except ValueError, LookupError, TypeError, AttributeError:
        raise UserError(f"{path} is damaged, or was not written by tgtda") from None
