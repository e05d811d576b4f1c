"""Turns the task's options into the noise of a collated training batch."""

import math
from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from fairseq.data import Dictionary

from ..augment.gaussian_noise import draw_gaussian_noise
from ..augment.hashing import compute_sentence_keys
from ..augment.token_noise import TokenNoise
from ..augment.vocabulary import Vocabulary
from ..backends.loss import Batch
from .options import NoiseConfig, OptionError, parse_systems

_TARGET_STREAM, _SOURCE_STREAM, _EMBEDDING_STREAM, _STREAMS_PER_VIEW = range(4)


def is_phase_active(phase_epochs: float, epoch: int, epoch_progress: float) -> bool:
    """Return True if a batch of `epoch`, which ends at `epoch_progress`, is within the first `phase_epochs`."""
    return epoch - 1 < phase_epochs and epoch_progress <= phase_epochs


def _read_rows(cfg: NoiseConfig, option_name: str) -> list[list[str]]:
    path = getattr(cfg, option_name)
    try:
        text = Path(path).read_text(encoding="utf-8-sig") if path else ""
    except (OSError, UnicodeError) as error:
        raise OptionError(option_name, path, str(error)) from None
    return [line.split() for line in text.splitlines() if line.strip()]


def _build_token_noise(cfg: NoiseConfig, dictionary: Dictionary, tags: Collection[str]) -> TokenNoise:
    classes = _read_rows(cfg, "noise_classes")
    for row in classes:
        if len(row) != 2:
            raise OptionError("noise_classes", cfg.noise_classes, f"expected 'token class', found {' '.join(row)!r}")
    vocabulary = Vocabulary(
        dictionary.symbols,
        special_count=dictionary.nspecial,
        mask=dictionary.bos(),
        pad=dictionary.pad(),
        tags=tags,
        protected={token for row in _read_rows(cfg, "noise_protect") for token in row},
        protect_numbers=cfg.noise_protect_numbers,
        classes={row[0]: row[1] for row in classes},
    )
    return TokenNoise(
        vocabulary,
        prob=cfg.noise_prob,
        max_tokens=cfg.noise_max_tokens,
        mask_prob=cfg.noise_mask_prob,
        random_prob=cfg.noise_random_prob,
        whole_words=cfg.noise_whole_words,
    )


@dataclass
class Layout:
    """What the criterion and the model need of a batch. The task fills it in, before the dataset is built or after."""

    view_count: int = 1
    noise_embed_dim: int = 0  # of the decoder's embeddings, under tgt-gn


class Augmentation:
    """Makes a noisy batch from a clean one, which it does not modify.

    With two views, each sentence fills two adjacent rows, which keeps the rows sorted by source length.
    `ntokens` and `nsentences` still count one view. The result also holds:

    - `clean`: the batch that was passed;
    - `noise`: the selected and ordinary token counts of each noised side, and which decoder inputs `changed`;
    - `embedding_noise`, under tgt-gn.
    """

    def __init__(
        self, cfg: NoiseConfig, source: Dictionary, target: Dictionary, layout: Layout, tags: Collection[str] = ()
    ) -> None:
        systems = parse_systems(cfg)
        self.target = _build_token_noise(cfg, target, tags) if systems & {"tgt-da", "tgt-sa"} else None
        self.source = _build_token_noise(cfg, source, tags) if "src-da" in systems else None
        self.is_static = "tgt-sa" in systems
        self.variance = cfg.noise_embed_var if "tgt-gn" in systems else 0.0
        self.noise_epochs = cfg.noise_epochs or math.inf
        self.seed, self.pad, self.layout = cfg.seed, target.pad(), layout

    def __call__(self, clean: Batch, epoch: int, epoch_progress: float = 0) -> Batch:
        """Return the noisy batch. `epoch_progress` is how many epochs are done after it, if that is known."""
        view_count, embed_dim = self.layout.view_count, self.layout.noise_embed_dim

        def repeat_rows(rows: torch.Tensor) -> torch.Tensor:
            return rows if view_count == 1 else torch.from_numpy(rows.numpy().repeat(view_count, axis=0))

        ids = repeat_rows(clean["id"])
        inputs = {name: repeat_rows(rows) for name, rows in clean["net_input"].items()}
        statistics: Batch = {}
        batch = {**clean, "id": ids, "net_input": inputs, "target": repeat_rows(clean["target"])}
        batch.update(clean=clean, noise=statistics, views=view_count)
        if not is_phase_active(self.noise_epochs, epoch, epoch_progress):
            return batch

        def compute_keys(stream: int, key_epoch: int) -> np.ndarray:
            streams = stream + _STREAMS_PER_VIEW * (np.arange(len(ids)) % view_count)
            return compute_sentence_keys(ids.numpy(), seed=self.seed, epoch=key_epoch, stream=streams)

        def add_noise(noise: TokenNoise, input_name: str, prefix: str, keys: np.ndarray) -> np.ndarray:
            tokens = inputs[input_name].numpy()
            noisy, selected = noise(tokens, keys)
            inputs[input_name] = torch.from_numpy(noisy)
            statistics[f"{prefix}_selected"] = int(selected.sum())
            statistics[f"{prefix}_ordinary"] = int(noise.vocabulary.ordinary[tokens].sum())
            return noisy != tokens

        if self.target:
            keys = compute_keys(_TARGET_STREAM, 0 if self.is_static else epoch)
            statistics["changed"] = torch.from_numpy(add_noise(self.target, "prev_output_tokens", "tgt", keys))
        if self.source:
            add_noise(self.source, "src_tokens", "src", compute_keys(_SOURCE_STREAM, epoch))
        if self.variance and embed_dim:
            non_padding_mask = inputs["prev_output_tokens"].numpy() != self.pad
            keys = compute_keys(_EMBEDDING_STREAM, epoch)
            noise = draw_gaussian_noise(non_padding_mask, keys, embed_dim=embed_dim, variance=self.variance)
            batch["embedding_noise"] = torch.from_numpy(noise)
        return batch
