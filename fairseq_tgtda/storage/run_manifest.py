"""run.json. Defaults are consulted once, to create it; from then on it determines the run's settings."""

from dataclasses import dataclass
from typing import Any

from ..config.flags import Flags, decode_stored_flags, encode_stored_flags, serialize_flags
from ..config.presets import CheckpointSelection, ScoringConfig
from ..config.run import Step
from ..errors import UserError
from ..utils.files import write_json
from .manifests import FORMAT, read_manifest
from .run_directory import RunDirectory

_STEPS = (Step.TRAIN, Step.GENERATE)


@dataclass(frozen=True, kw_only=True)
class RunManifest:
    corpus_name: str
    model_name: str
    label: str  # --label, or else the system's name
    system_name: str | None  # None if it was not recorded
    seed: int
    flags: dict[Step, Flags]  # every persistent flag of training and generation
    user_flags: dict[Step, Flags]  # what the user set, with tgtda's own options
    unrecorded_flags: tuple[str, ...] = ()  # options that the user may have set, but `user_flags` omits
    scoring: ScoringConfig
    checkpoint_selection: CheckpointSelection
    line_by_line: bool  # whether each line reaches the model unsplit and unmasked, as in the paper
    tunes_decoding: bool
    data_checksums: dict[str, str]
    package_versions: dict[str, str]

    @property
    def labels(self) -> dict[str, Any]:
        """The keys that identify the run in run.json and scores.json."""
        return {"corpus": self.corpus_name, "model": self.model_name, "system": self.label, "seed": self.seed}

    def _get_integer(self, flag: str) -> int:
        try:
            return int(self.flags[Step.TRAIN].get(flag, 0))
        except ValueError:
            raise UserError(f"run.json is damaged: {flag} is not a number") from None

    @property
    def max_update(self) -> int:
        """The length of training in updates, or 0 if the run has no such limit."""
        return self._get_integer("--max-update")

    @property
    def uses_best_checkpoint(self) -> bool:
        """Whether a flag asks for fairseq's checkpoint_best.pt, which overrides `checkpoint_selection`."""
        return self._get_integer("--patience") > 0 or "--best-checkpoint-metric" in self.flags[Step.TRAIN]


def read_run_manifest(run: RunDirectory) -> RunManifest:
    """Return the manifest of `run`."""
    stored = read_manifest(run.manifest)
    try:
        score_flags = decode_stored_flags(stored["settings"]["score"])
        return RunManifest(
            corpus_name=stored["corpus"],
            model_name=stored["model"],
            label=stored["system"],
            system_name=stored["chosen_system"],
            seed=stored["seed"],
            flags={step: decode_stored_flags(stored["settings"][step]) for step in _STEPS},
            user_flags={step: decode_stored_flags(stored["asked"][step]) for step in _STEPS},
            unrecorded_flags=tuple(stored.get("unrecorded_flags", ())),
            scoring=ScoringConfig(
                multi_bleu="--multi-bleu" in score_flags,
                lowercase="--lowercase" in score_flags,
                moses="--moses" in score_flags,
            ),
            checkpoint_selection=CheckpointSelection(stored["pick"]),
            line_by_line=stored["line_by_line"],
            tunes_decoding=stored["tuned"],
            data_checksums=dict(stored["data_sha256"]),
            package_versions=stored["versions"],
        )
    except KeyError, TypeError, ValueError, AttributeError:
        raise UserError(f"{run.manifest} is damaged, or was not written by tgtda") from None


def write_run_manifest(run: RunDirectory, manifest: RunManifest) -> None:
    """Write `manifest` into `run`, in the current format."""
    settings: dict[str, Flags] = {str(step): manifest.flags[step] for step in _STEPS}
    settings["score"] = serialize_flags(manifest.scoring)
    stored = {
        "format": FORMAT,
        **manifest.labels,
        "settings": {name: encode_stored_flags(flags) for name, flags in settings.items()},
        "data_sha256": manifest.data_checksums,
        "versions": manifest.package_versions,
        "pick": manifest.checkpoint_selection,
        "line_by_line": manifest.line_by_line,
        "chosen_system": manifest.system_name,
        "asked": {step: encode_stored_flags(manifest.user_flags[step]) for step in _STEPS},
        "tuned": manifest.tunes_decoding,
    }
    if manifest.unrecorded_flags:
        stored["unrecorded_flags"] = manifest.unrecorded_flags
    write_json(run.manifest, stored)
