"""How a run decodes. Its recipe's scores, `Translator` and its exports all follow the same settings."""

import math
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

from ..errors import UserError, format_flag
from ..storage.manifests import FORMAT, read_manifest
from ..storage.run_directory import RunDirectory
from ..text.corpus import Direction
from ..text.mbr import MAX_SAMPLES
from ..text.spans import KEEP_MODES, compile_user_patterns
from ..utils.files import write_json
from .confidence import Calibration, parse_calibration

DEFAULT_BEAM = 5
MAX_BEAM = 256  # time and memory grow with the beam, and quality does not
# The options of fairseq-generate that change a translation.
_OPTION_TYPES: dict[str, type] = {
    **dict.fromkeys(("beam", "max_len_b", "min_len", "no_repeat_ngram_size"), int),
    **dict.fromkeys(("sampling_topk", "diverse_beam_groups", "mbr", "seed"), int),
    **dict.fromkeys(("lenpen", "length_penalty_alpha", "max_len_a", "unkpen", "temperature"), float),
    **dict.fromkeys(("sampling_topp", "diverse_beam_strength", "diversity_rate"), float),
    **dict.fromkeys(("unnormalized", "sampling", "match_source_len"), bool),
}


def _describe_search(options: dict[str, Any]) -> tuple[bool, float]:
    """Return what determines the scale of a hypothesis's score."""
    return bool(options.get("mbr")), options.get("lenpen", 1)


@dataclass(frozen=True)
class Decoding:
    options: dict[str, Any] = field(default_factory=dict)  # by fairseq's names; only those that were set
    line_by_line: bool = False
    keep: str = "none"  # which unknown words are copied untranslated
    protect: tuple[str, ...] = ()  # the user's regular expressions; never stored
    has_fragments: bool = False  # if True, a heading or label gets no final period; never stored
    calibration: Calibration | None = None  # of the confidence, under these `options`

    def __post_init__(self) -> None:
        if self.keep not in KEEP_MODES:
            raise UserError(f"keep {self.keep!r}: must be one of {', '.join(KEEP_MODES)}")
        for name, low, high in (("beam", 1, MAX_BEAM), ("mbr", 0, MAX_SAMPLES), ("seed", 0, 2**32 - 1)):
            if not low <= (value := self.options.get(name, low)) <= high:
                raise UserError(f"{name} {value}: must be {low} or more, up to {high}")
        compile_user_patterns(self.protect)

    def override(self, *, keep: str | None = None, **options: Any) -> Decoding:
        """Return a copy with the arguments that are not None. A `beam` selects beam search."""
        overrides = {name: value for name, value in options.items() if value is not None}
        if "beam" in overrides and overrides.setdefault("mbr", 0):
            raise UserError("give a beam or a number of samples for MBR, not both")
        inherited = dict(self.options)
        if bool(overrides.get("mbr", inherited.get("mbr"))) != bool(
            inherited.get("mbr")
        ):  # a penalty suits one kind of search
            inherited.pop("lenpen", None)
        options = inherited | overrides
        is_same_search = _describe_search(options) == _describe_search(self.options)
        calibration = self.calibration if is_same_search else None
        return replace(self, options=options, keep=self.keep if keep is None else keep, calibration=calibration)

    def __str__(self) -> str:
        mbr, beam, lenpen = (self.options.get(name) for name in ("mbr", "beam", "lenpen"))
        search = f"MBR over {mbr} samples" if mbr else f"beam {beam or DEFAULT_BEAM}"
        if lenpen:
            search += f", length penalty {lenpen}"
        return search + {"names": ", keeping unknown names", "unknown": ", keeping unknown words"}.get(self.keep, "")

    def to_flags(self) -> dict[str, str]:
        return {format_flag(name): "on" if value is True else str(value) for name, value in self.options.items()}


def write_decoding(directory: Path, by_direction: dict[Direction, Decoding]) -> None:
    directions = {
        "-".join(direction): {
            "generate": decoding.to_flags(),
            "line_by_line": decoding.line_by_line,
            "keep": decoding.keep,
            **({"confidence": decoding.calibration.to_json()} if decoding.calibration else {}),
        }
        for direction, decoding in by_direction.items()
    }
    write_json(RunDirectory(directory).decoding, {"format": FORMAT, "directions": directions})


def _parse_value(name: str, text: str, path: Path) -> Any:
    try:
        value = _OPTION_TYPES[name](text)
        if math.isfinite(value) or value == math.inf and name == "unkpen":
            return value
    except TypeError, ValueError, OverflowError:
        pass
    raise UserError(f"{path} is damaged: {format_flag(name)} {text!r} is not a number")


def _parse_flags(flags: dict[str, str], path: Path) -> dict[str, Any]:
    return {
        name: _parse_value(name, flags[format_flag(name)], path) for name in _OPTION_TYPES if format_flag(name) in flags
    }


def read_decoding(directory: Path, direction: Direction | None = None) -> Decoding:
    """Return the settings that were tuned for `direction`, or else those of run.json, or else the defaults."""
    run = RunDirectory(directory)
    path = next(filter(Path.exists, (run.decoding, run.manifest)), None)
    if path is None:
        return Decoding()
    saved = read_manifest(path)
    try:
        if "directions" in saved:
            chosen = saved["directions"]["-".join(direction)] if direction else [*saved["directions"].values()][0]
            options, calibration = _parse_flags(chosen["generate"], path), parse_calibration(chosen.get("confidence"))
            return Decoding(options, bool(chosen["line_by_line"]), chosen["keep"], calibration=calibration)
        flags = dict(saved["settings"]["generate"])
    except LookupError, TypeError, ValueError, AttributeError:
        raise UserError(f"{path} is damaged: it has no decoding settings") from None
    return Decoding(_parse_flags(flags, path), bool(saved.get("line_by_line")))
