"""The file of `--report`, and the counts with which `tgtda translate` ends."""

import csv
import json
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..utils.files import open_output
from .translation import FLAG_DESCRIPTIONS, Flag, Origin, Translation

_FIELDS = ("segment", "location", "source", "translation", "origin", "confidence", "flags", "untranslated_words")
_FORMULA_PREFIXES = ("=", "+", "-", "@")
_ORIGIN_DESCRIPTIONS = {
    Origin.MODEL: "by the model",
    Origin.MEMORY: "from the memory",
    Origin.MIXED: "partly from the memory",
    Origin.COPY: "copied",
}


class Report:
    """Counts translations, and passes a record of each to `write_record`."""

    def __init__(self, write_record: Callable[[dict[str, Any]], object] | None = None) -> None:
        self._write_record = write_record
        self._origins: Counter[Origin] = Counter()
        self._flags: Counter[Flag] = Counter()

    def add_translation(self, location: str, source: str, translation: Translation) -> None:
        self._origins[translation.origin] += 1
        self._flags.update(translation.flags)
        if self._write_record:
            confidence = None if translation.confidence is None else round(translation.confidence, 3)
            values = (self._origins.total(), location, source, translation.text, translation.origin, confidence)
            lists = (translation.list_flags(), list(translation.untranslated_words))
            self._write_record(dict(zip(_FIELDS, (*values, *lists), strict=True)))

    def format_summary(self) -> str:
        """Return the counts of segments by origin and by flag, as one line."""
        total = self._origins.total()
        origins = [f"{count:,} {text}" for key, text in _ORIGIN_DESCRIPTIONS.items() if (count := self._origins[key])]
        flags = [f"{count:,} with {text}" for key, text in FLAG_DESCRIPTIONS.items() if (count := self._flags[key])]
        summary = f"{total:,} segment{'' if total == 1 else 's'}"
        return f"{summary}: {', '.join(origins)}; {', '.join(flags) or 'none flagged'}" if total else summary


def _format_cell(value: Any) -> Any:
    """Return `value` for a CSV file. Text that a spreadsheet would evaluate gets an apostrophe before it."""
    text = " ".join(value) if isinstance(value, list) else value
    return "'" + text if isinstance(text, str) and text.lstrip().startswith(_FORMULA_PREFIXES) else text


@contextmanager
def open_report(path: Path | None) -> Iterator[Report]:
    """Yield a report that writes `path`: as CSV if its suffix is .csv, and otherwise as JSON Lines."""
    if path is None:
        yield Report()
        return
    with open_output(path) as file:
        if path.suffix.lower() == ".csv":
            file.write("\ufeff")  # without it, Excel does not read UTF-8
            writer = csv.writer(file, quoting=csv.QUOTE_STRINGS)
            writer.writerow(_FIELDS)
            yield Report(lambda record: writer.writerow(map(_format_cell, record.values())))
        else:
            yield Report(lambda record: print(json.dumps(record, ensure_ascii=False), file=file))
