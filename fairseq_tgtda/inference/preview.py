"""Prints the first training sentences with the noise that training gives them."""

import dataclasses
import logging
from itertools import islice
from pathlib import Path
from typing import Any

from fairseq.data import Dictionary, LanguagePairDataset, data_utils
from torch import Tensor

from ..errors import UserError, format_flag
from ..plugin import options
from ..plugin.augmentation import Augmentation, Layout
from ..storage.manifests import read_manifest
from ..storage.run_directory import RunDirectory
from ..text.corpus import PreparedCorpus
from ..text.lines import read_lines

logger = logging.getLogger(__name__)
DEFAULT_SEED = 1
NOISE_FIELDS = [
    field for field in dataclasses.fields(options.TgtDAConfig) if field.name.startswith(("augment", "noise_"))
]


def _read_run_settings(directory: Path) -> dict[str, Any]:
    """Return the seed and noise settings that the run in `directory` trains with, or {} if it is not a run."""
    run = RunDirectory(directory)
    if not run.manifest.exists():
        return {}
    flags = read_manifest(run.manifest)["settings"]["train"]
    settings = {}
    for name, default in {"seed": DEFAULT_SEED, **{field.name: field.default for field in NOISE_FIELDS}}.items():
        if (value := flags.get(format_flag(name))) is None:
            continue
        try:
            # An option without a default is a path, and training runs inside the run directory.
            settings[name] = str(directory / value) if default is None else type(default)(value)  # type: ignore[misc]
        except TypeError, ValueError:
            raise UserError(f"{run.manifest} is damaged: {format_flag(name)} is {value!r}") from None
    return settings


def _read_first_sentences(directory: Path, count: int) -> list[tuple[Dictionary, list[Tensor]]]:
    """Return the dictionary and the first `count` training sentences of the source, then of the target."""
    languages = data_utils.infer_language_pair(str(directory))
    is_binarized = languages[0] is not None
    if not is_binarized:
        corpus = PreparedCorpus(directory)
        directory, languages = corpus.directory, corpus.names
    sides = []
    for language in languages:
        dictionary = Dictionary.load(str(directory / f"dict.{language}.txt"))
        if is_binarized:
            prefix = directory / f"train.{'-'.join(languages)}.{language}"
            dataset = data_utils.load_indexed_dataset(str(prefix), dictionary)
            if dataset is None:
                raise UserError(f"{directory} holds no training set")
            sentences = [dataset[index] for index in range(min(count, len(dataset)))]
        else:
            lines = islice(read_lines(directory / f"train.{language}"), count)
            sentences = [dictionary.encode_line(line, add_if_not_exist=False).long() for line in lines]
        sides.append((dictionary, sentences))
    return sides


def _print_sentence(label: str, dictionary: Dictionary, noisy: Tensor, clean: Tensor) -> None:
    """Print the tokens `noisy` (1, length), with those that differ from `clean` in brackets."""
    words = []
    for token, clean_token in zip(noisy[0].tolist(), clean[0].tolist(), strict=True):
        if token != clean_token:
            words.append("[MASK]" if token == dictionary.bos() else f"[{dictionary[token]}]")
        elif token != dictionary.eos():
            words.append(dictionary[token])
    print(f"{label:<9}", *words)


def print_preview(directory: Path, overrides: dict[str, Any], sentence_count: int, epoch_count: int) -> None:
    """Print sentences of a run, a prepared corpus or binarized data. `overrides` replace a run's own settings."""
    settings: dict[str, Any] = {"seed": DEFAULT_SEED, **_read_run_settings(directory), **overrides}
    cfg = options.TgtDAConfig(**settings)
    options.check_options(cfg)
    (source, sources), (target, targets) = _read_first_sentences(directory, sentence_count)
    dataset = LanguagePairDataset(sources, list(map(len, sources)), source, targets, list(map(len, targets)), target)
    augmentation = Augmentation(cfg, source, target, Layout())
    if not (augmentation.source or augmentation.target):
        logger.warning("--augment %s changes no token; give another --augment to see its noise", cfg.augment)
    for index in range(len(dataset)):
        batch = dataset.collater([dataset[index]])
        for label, key, dictionary, noise in (
            ("source", "src_tokens", source, augmentation.source),
            ("target", "prev_output_tokens", target, augmentation.target),
        ):
            clean = batch["net_input"][key]
            _print_sentence(label, dictionary, clean, clean)
            for epoch in range(1, epoch_count + 1) if noise else ():
                _print_sentence(f" epoch {epoch}", dictionary, augmentation(batch, epoch)["net_input"][key], clean)
        print()
