"""Creates a run's manifest, and compares a later command with it."""

import dataclasses
import platform
from importlib.metadata import distributions

from ..config.flags import (
    Flags,
    encode_stored_flags,
    is_checksum,
    select_persistent_flags,
    select_transient_flags,
    serialize_flags,
)
from ..config.run import RunConfig, Step, TrainingOptions
from ..config.systems import is_system_name
from ..storage.run_directory import RunDirectory
from ..storage.run_manifest import RunManifest
from ..text.corpus import PreparedCorpus
from ..utils.files import compute_sha256
from . import settings
from .parent import inherit_architecture, validate_restored_dictionaries
lazy from .introspection import parse_with_fairseq

_RECORDED_PACKAGES = (
    *("fairseq-tgtda", "fairseq", "fairseq-fixed", "torch", "numpy", "sacrebleu", "sacremoses"),
    *("subword-nmt", "rjieba", "regex", "sentencex", "fastchrf"),
)
_OPTIONS_UNKNOWN_TO_FAIRSEQ = {"--system", "--model", "--epochs", "--float32"}


def _compute_data_checksums(run: RunDirectory) -> dict[str, str]:
    return {path.name: compute_sha256(path) for path in sorted(run.data.iterdir()) if path.is_file()}


def _get_package_versions() -> dict[str, str]:
    installed = {package.name.replace("_", "-"): package.version for package in distributions()}
    recorded = {name: installed[name] for name in _RECORDED_PACKAGES if name in installed}
    return {"python": platform.python_version()} | recorded


def build_manifest(config: RunConfig, corpus: PreparedCorpus) -> RunManifest:
    """Return the manifest of a new run of `config` on the binarized `corpus`."""
    if config.corpus.parent:
        config = inherit_architecture(config)
    else:
        validate_restored_dictionaries(config, corpus)
    return RunManifest(
        corpus_name=config.corpus_name,
        model_name=config.model.name,
        label=config.label or config.system.name,
        system_name=config.system.name,
        seed=config.seed,
        flags={
            Step.TRAIN: select_persistent_flags(settings.build_training_flags(config, corpus)),
            Step.GENERATE: select_persistent_flags(settings.build_generation_flags(config, corpus)),
        },
        user_flags={step: select_persistent_flags(config.user.get_flags(step)) for step in (Step.TRAIN, Step.GENERATE)},
        scoring=settings.configure_scoring(config, corpus),
        checkpoint_selection=config.preset.checkpoint_selection,
        line_by_line=config.preset.line_by_line,
        tunes_decoding=settings.should_tune_decoding(config),
        data_checksums=_compute_data_checksums(RunDirectory(config.output_directory)),
        package_versions=_get_package_versions(),
    )


def replace_decoding(manifest: RunManifest, config: RunConfig, corpus: PreparedCorpus) -> RunManifest:
    """Return `manifest` with the generation flags of `config`."""
    flags = select_persistent_flags(settings.build_generation_flags(config, corpus))
    user_flags = select_persistent_flags(config.user.get_flags(Step.GENERATE))
    return dataclasses.replace(
        manifest,
        flags=manifest.flags | {Step.GENERATE: flags},
        user_flags=manifest.user_flags | {Step.GENERATE: user_flags},
        tunes_decoding=settings.should_tune_decoding(config),
    )


def _is_equivalent(manifest: RunManifest, config: RunConfig, step: Step, name: str, requested: Flags) -> bool:
    """Return True if the flag `name` in `requested` does not change what fairseq parses, as with 0.10 for 0.1."""
    if name in _OPTIONS_UNKNOWN_TO_FAIRSEQ or is_checksum(requested[name]):
        return False
    flags = select_persistent_flags(manifest.flags[step]) | select_transient_flags(config.get_passthrough_flags(step))
    flags = {flag: value for flag, value in flags.items() if not is_checksum(value)}
    # The flag goes last, so that it also overrides an alias of itself.
    changed_flags = {flag: value for flag, value in flags.items() if flag != name} | {name: requested[name]}
    return parse_with_fairseq(step, flags) == parse_with_fairseq(step, changed_flags)


def _get_recorded_options(manifest: RunManifest, config: RunConfig) -> TrainingOptions:
    """Return the options that `manifest` implies, whether or not the user set them."""
    system_name = manifest.system_name
    if system_name is None:  # the label is the system's name, unless --label set it
        is_system_label = is_system_name(manifest.label) and manifest.label != config.label
        system_name = manifest.label if is_system_label else config.system.name
    float32 = "--cpu-bf16" not in manifest.flags[Step.TRAIN]
    return TrainingOptions(system=system_name, model=manifest.model_name, float32=float32)


def list_changed_flags(manifest: RunManifest, config: RunConfig, step: Step) -> list[str]:
    """Return a message for each flag of `step` that the user sets otherwise than when `manifest` was created."""
    previous, requested = manifest.user_flags[step], select_persistent_flags(config.user.get_flags(step))
    recorded = manifest.flags[step] | previous
    if step is Step.TRAIN:
        recorded |= serialize_flags(_get_recorded_options(manifest, config))
        # Omitting one of these is no change if the recipe's default has the same value.
        defaults = serialize_flags(
            TrainingOptions(system=config.system.name, model=config.model.name, seed=config.seed)
        )
        requested = {name: value for name, value in defaults.items() if name in previous} | requested
    old, new = encode_stored_flags(recorded), encode_stored_flags(requested)
    return [
        f"{name} was {old.get(name, 'not set')}, is now {new.get(name, 'not set')}"
        for name in previous | requested
        if name not in manifest.unrecorded_flags and old.get(name) != new.get(name)
        if name not in requested or not _is_equivalent(manifest, config, step, name, requested)
    ]


def list_edited_files(manifest: RunManifest, run: RunDirectory) -> list[str]:
    """Return a message for each prepared file of `run` that no longer has the checksum in `manifest`."""
    actual = _compute_data_checksums(run)
    return [f"data/{name} was edited" for name, digest in manifest.data_checksums.items() if actual.get(name) != digest]
