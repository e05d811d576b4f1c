"""Times one update of a random model of NLLB-600M's size on the CPU, in this project and in `Seq2SeqTrainer`.

Each trainer runs in a process of its own, on the same batch, with Adam, gradient clipping and float32.
`Seq2SeqTrainer` needs `pip install accelerate`.
"""

import resource
import tempfile
import time
from argparse import ArgumentParser
from concurrent.futures import ProcessPoolExecutor
from itertools import pairwise
from typing import Any

import torch
from common import describe_machine, print_table

from fairseq_tgtda.config.run import Step
from fairseq_tgtda.models.huggingface import convert_config_to_settings

FULL_VOCABULARY = 256_206
CONFIG = {
    "model_type": "m2m_100",
    **{"d_model": 1024, "activation_function": "relu", "scale_embedding": True},
    **{"dropout": 0.1, "attention_dropout": 0.1, "activation_dropout": 0.0},
    **{
        f"{stack}_{name}": value
        for stack in ("encoder", "decoder")
        for name, value in {"layers": 12, "ffn_dim": 4096, "attention_heads": 16, "layerdrop": 0.0}.items()
    },
}
SENTENCE_LENGTH, UPDATE_COUNT = 32, 2  # the first update allocates the optimizer's state, and is not timed


def draw_sentences(token_count: int) -> torch.Tensor:
    """Return (sentences, length) token indices, which are both the sources and the targets."""
    shape = token_count // SENTENCE_LENGTH, SENTENCE_LENGTH
    return torch.randint(4, 1000, shape, generator=torch.Generator().manual_seed(1)).index_fill(1, torch.tensor(-1), 2)


def train_with_transformers(vocabulary_size: int, sentences: torch.Tensor) -> list[float]:
    """Return the process's CPU time at the end of each update."""
    import transformers

    times = []

    class Timer(transformers.TrainerCallback):
        def on_step_end(self, *args: Any, **kwargs: Any) -> None:
            times.append(time.process_time())

    config = transformers.AutoConfig.for_model(**CONFIG, vocab_size=vocabulary_size)  # type: ignore[arg-type]
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    with tempfile.TemporaryDirectory() as directory:
        arguments = transformers.Seq2SeqTrainingArguments(
            directory,
            use_cpu=True,
            max_steps=UPDATE_COUNT,
            per_device_train_batch_size=len(sentences),
            save_strategy="no",
            disable_tqdm=True,
        )
        dataset: Any = [{"input_ids": row, "labels": row} for row in sentences]
        transformers.Seq2SeqTrainer(model, arguments, train_dataset=dataset, callbacks=[Timer()]).train()
    return times


def train_with_plugin(vocabulary_size: int, sentences: torch.Tensor, view_count: int = 1) -> list[float]:
    """Return the process's CPU time at the end of each update of fairseq's trainer."""
    from fairseq.data import Dictionary, LanguagePairDataset
    from fairseq.dataclass.utils import convert_namespace_to_omegaconf
    from fairseq.trainer import Trainer

    from fairseq_tgtda.pipeline.introspection import parse_with_fairseq
    from fairseq_tgtda.pipeline.parent import derive_architecture_flags
    from fairseq_tgtda.plugin.task import TgtDATask

    flags = derive_architecture_flags(convert_config_to_settings(CONFIG), "transformer")
    flags |= {"--cpu": True, "--criterion": "tgtda_cross_entropy", "--consistency-weight": str(view_count - 1)}
    flags |= {"--optimizer": "adam", "--lr": "1e-4", "--clip-norm": "1", "--label-smoothing": "0.1"}
    cfg, dictionary = convert_namespace_to_omegaconf(parse_with_fairseq(Step.TRAIN, flags)), Dictionary()
    for index in range(vocabulary_size - len(dictionary)):
        dictionary.add_symbol(str(index))
    task = TgtDATask(cfg.task, dictionary, dictionary)
    trainer = Trainer(cfg, task, task.build_model(cfg.model), task.build_criterion(cfg.criterion))
    lengths = [SENTENCE_LENGTH] * len(sentences)
    dataset = LanguagePairDataset(sentences, lengths, dictionary, sentences, lengths, dictionary)
    batch = task.build_augmentation()(dataset.collater([dataset[index] for index in range(len(sentences))]), 1)
    times = []
    for _ in range(UPDATE_COUNT):
        trainer.train_step([batch])
        times.append(time.process_time())
    return times


def measure_update(train: Any, *arguments: Any) -> list[str]:
    """Return the CPU time of the fastest update of `train(*arguments)`, and this process's peak memory."""
    seconds = min(end - start for start, end in pairwise(train(*arguments)))
    return [f"{seconds:.1f} s", f"{resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20:.1f} GiB"]


def main() -> None:
    parser = ArgumentParser(description=__doc__)
    parser.add_argument("--tokens", type=int, default=256, help="on each side of the batch")
    parser.add_argument("--kept-vocabulary", type=int, default=128_000, help="the assumed size after trimming")
    args = parser.parse_args()
    sentences, rows = draw_sentences(args.tokens), [["trainer", "vocabulary", "CPU time", "peak memory"]]
    for name, train, vocabulary_size, *options in (
        ("Seq2SeqTrainer", train_with_transformers, FULL_VOCABULARY),
        ("tgtda, one view", train_with_plugin, args.kept_vocabulary, 1),
        ("tgtda, two views", train_with_plugin, args.kept_vocabulary, 2),
    ):
        with ProcessPoolExecutor(max_workers=1) as executor:
            metrics = executor.submit(measure_update, train, vocabulary_size, sentences, *options).result()
        rows.append([name, f"{vocabulary_size:,}", *metrics])
    print(describe_machine())
    print_table(rows)


if __name__ == "__main__":
    main()
