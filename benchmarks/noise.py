"""Times the noise on one core, and its fraction of a training step of the tiny Transformer."""

import time
from argparse import Namespace
from collections.abc import Callable
from functools import partial
from statistics import median

import numpy as np
import torch
from common import describe_machine, print_table
from fairseq.data import Dictionary, LanguagePairDataset

from fairseq_tgtda.augment.hashing import compute_sentence_keys
from fairseq_tgtda.backends.base import TrainingContext
from fairseq_tgtda.backends.cpu.backend import CpuBackend
from fairseq_tgtda.models.presets import set_tiny_defaults
from fairseq_tgtda.plugin.criterion import TgtDACriterion, TgtDACriterionConfig
from fairseq_tgtda.plugin.options import TgtDAConfig
from fairseq_tgtda.plugin.task import TgtDATask


def measure_seconds(work: Callable[[], object], repeats: int) -> float:
    times = []
    for _ in range(repeats):
        start = time.perf_counter()
        work()
        times.append(time.perf_counter() - start)
    return median(times)


def measure_noise(task: TgtDATask, step: Callable[[dict], object], shortest: int, longest: int) -> list[str]:
    rng, dictionary, augmentation = np.random.default_rng(1), task.tgt_dict, task.build_augmentation()
    lengths = rng.integers(shortest, longest + 1, 4096 // longest)
    rows = [torch.tensor([*rng.integers(4, len(dictionary), length - 1), dictionary.eos()]) for length in lengths]
    dataset = LanguagePairDataset(rows, lengths, dictionary, rows, lengths, dictionary)
    batch = dataset.collater([dataset[index] for index in range(len(rows))])
    tokens, ids, noise = batch["net_input"]["prev_output_tokens"].numpy(), batch["id"].numpy(), augmentation.target
    assert noise
    alone = measure_seconds(lambda: noise(tokens, compute_sentence_keys(ids, seed=1, epoch=1)), 500)
    whole = measure_seconds(partial(augmentation, batch, 1), 500)
    training = measure_seconds(partial(step, augmentation(batch, 1)), 7)
    return [f"{shortest}–{longest}", f"{batch['ntokens'] / alone / 1e6:.0f} M", f"{whole / training:.2%}"]


def main() -> None:
    dictionary = Dictionary()
    for number in range(10_000):
        dictionary.add_symbol(str(number))
    task = TgtDATask(TgtDAConfig(seed=1), dictionary, dictionary)
    args = Namespace(arch="tgtda_transformer_tiny", share_all_embeddings=True)
    set_tiny_defaults(args)
    model, criterion = task.build_model(args), TgtDACriterion(TgtDACriterionConfig(sentence_avg=False), task)

    backend = CpuBackend(TrainingContext(model, criterion, None, task.train_step, criterion.loss_options))

    def step(batch: dict) -> None:
        backend.compute_loss(model, batch)[0].backward()

    print(describe_machine())
    rows = [measure_noise(task, step, *lengths) for lengths in ((4, 6), (12, 16), (25, 35), (150, 250))]
    print_table([["sentence length", "tokens/s, noise alone", "of a forward and backward pass"], *rows])


if __name__ == "__main__":
    main()
