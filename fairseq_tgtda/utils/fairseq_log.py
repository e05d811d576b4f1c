"""Parses the output of a fairseq command that runs with `--log-format json`."""

import json
import re
from typing import Any

_RECORD = re.compile(r"\| INFO \| (?:train_inner|train|valid) \| (\{.*\})$|^(\{.*\})$")


def parse_log_record(line: str) -> dict[str, Any]:
    """Return the metrics in one log line, or an empty dictionary if it has none."""
    match = _RECORD.search(line.rstrip())
    try:
        metrics = json.loads(match[1] or match[2]) if match else {}
    except ValueError:  # a killed process leaves an incomplete line
        return {}
    # fairseq logs null for a metric that is no longer measured, such as the noise rate after --noise-epochs.
    return {name: value for name, value in metrics.items() if value is not None}
