"""Executes a recipe. Each stage writes its output atomically, and a finished stage is skipped."""

import dataclasses
import logging
import os
import shutil
from pathlib import Path

from ..config.presets import CheckpointSelection
from ..config.run import RunConfig, Step
from ..data.prepare import prepare_corpus
from ..errors import UserError
from ..storage.checkpoints import ModelStatus, get_model_status
from ..storage.run_directory import RunDirectory
from ..storage.run_manifest import RunManifest, read_run_manifest, write_run_manifest
from ..text.corpus import PreparedCorpus
from ..utils.files import write_atomically
from .context import RunContext
from .downloads import fetch_text
from .manifest import build_manifest, list_changed_flags, list_edited_files, replace_decoding
from .parent import write_initial_weights
from .pretrained import evaluate_untuned_model, select_pretrained_preset, write_pretrained_weights
from .progress import log_stage
from .results import delete_results, evaluate_model
from .selection import write_final_model
from .steps import binarize_corpus
from .summary import print_summary
from .training import archive_diverged_run, has_diverged, train_model

logger = logging.getLogger(__name__)


def _link_or_copy(source: str, destination: str) -> None:
    try:
        os.link(source, destination)
    except OSError:  # some file systems have no hard links
        shutil.copy2(source, destination)


def _link_directory(source: Path, destination: Path) -> None:
    """Fill a missing `destination` with hard links to the files in `source`."""
    if not destination.exists():
        with write_atomically(destination) as temporary_path:
            shutil.copytree(source, temporary_path, copy_function=_link_or_copy)


def _prepare_data(config: RunConfig, run: RunDirectory) -> PreparedCorpus:
    """Return the prepared corpus of `run`, after downloading, preparing and binarizing it as necessary."""
    fetch_text(config.downloads)
    log_stage("Preparing the text")
    if config.shared_corpus:
        _link_directory(RunDirectory(config.shared_corpus).data, run.data)
        _link_directory(RunDirectory(config.shared_corpus).binarized, run.binarized)
    prepare_corpus(config.corpus)
    corpus = PreparedCorpus(run.data)
    if not run.binarized.exists():
        log_stage("Binarizing")
        binarize_corpus(run, corpus)
    return corpus


def _resolve_manifest(config: RunConfig, run: RunDirectory, corpus: PreparedCorpus, stored: RunManifest) -> RunManifest:
    """Return the manifest to continue with: `stored` once it has produced a checkpoint, and otherwise a new one."""
    edited_files = list_edited_files(stored, run)
    if not (edited_files or run.list_checkpoints() or run.model.exists()):
        return build_manifest(config, corpus)
    training_changes = list_changed_flags(stored, config, Step.TRAIN)
    decoding_changes = list_changed_flags(stored, config, Step.GENERATE)
    if training_changes and not edited_files and has_diverged(run):
        manifest = build_manifest(config, corpus)
        archive_diverged_run(run)
        return manifest
    if conflicts := edited_files + training_changes + (decoding_changes if run.scores.exists() else []):
        raise UserError(f"{run.path} holds a different run: {'; '.join(conflicts)}. Choose another --out")
    manifest = stored
    if decoding_changes:
        manifest = replace_decoding(stored, config, corpus)
        run.clear_scratch()
        if manifest.checkpoint_selection is CheckpointSelection.LAST:
            delete_results(run, corpus)
    label = config.label or manifest.system_name or manifest.label
    return dataclasses.replace(manifest, corpus_name=config.corpus_name, label=label)


def _open_run(config: RunConfig, run: RunDirectory, corpus: PreparedCorpus) -> RunContext:
    """Return the context of `run`, after writing its manifest if that is new or has changed."""
    stored = read_run_manifest(run) if run.manifest.exists() else None
    manifest = _resolve_manifest(config, run, corpus, stored) if stored else build_manifest(config, corpus)
    if manifest != stored:
        write_run_manifest(run, manifest)
    return RunContext(config, run, corpus, manifest)


def execute_run(config: RunConfig) -> None:
    """Take the run of `config` as far as it goes: to its scores, to a pause, or to its prepared data."""
    run = RunDirectory(config.output_directory)
    with run.acquire_lock():
        corpus = _prepare_data(config, run)
        if config.prepare_only:
            return
        config = select_pretrained_preset(config, corpus)
        is_imported = corpus.pretrained and "parent" not in corpus.manifest["report"]
        if config.corpus.parent and is_imported:
            write_pretrained_weights(config.corpus.parent, run, corpus)
        elif config.corpus.parent:
            write_initial_weights(config.corpus.parent, run, corpus)
        context = _open_run(config, run, corpus)
        status = get_model_status(run)
        if status is ModelStatus.DAMAGED:
            logger.warning("%s is damaged or cut short, so it is written again", run.model)
        if status is not ModelStatus.FINAL:
            if corpus.pretrained:
                evaluate_untuned_model(context)
            if not train_model(context):
                log_stage(f"Paused by --stop-time-hours. Run the same command again to continue {run.path}")
                return
            delete_results(run, corpus)
            write_final_model(context)
        evaluate_model(context)
        run.clear_scratch()
        print_summary(context)
