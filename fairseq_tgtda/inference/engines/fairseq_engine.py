"""Decodes with fairseq, through the generators that fairseq-generate uses."""

from argparse import Namespace
from collections.abc import Sequence
from pathlib import Path
from typing import Any

lazy import numpy as np
lazy from fairseq.data import Dictionary
lazy from fairseq.data.data_utils import batch_by_size
lazy from fairseq.utils import apply_to_sample
lazy from omegaconf import OmegaConf

from ...errors import UserError
from ...text.corpus import PreparedCorpus
from ...utils.hardware import count_gpus
from .search import Hypotheses, Subwords, parse_device, scale_batch_tokens
lazy from ...plugin.options import TgtDAConfig
lazy from ...plugin.task import TgtDATask
lazy from ...storage import checkpoints

_BATCH_TOKENS = 2048
_MBR_BATCH_TOKENS = 16384  # the generator splits a batch further, to fit the device's memory


def _build_dictionary(counts: dict[str, int]) -> Dictionary:
    dictionary = Dictionary()
    for subword, count in counts.items():
        dictionary.add_symbol(subword, n=count)
    return dictionary


def load_model(path: Path, corpus: PreparedCorpus) -> tuple[Any, Any]:
    """Return the task and the model of the checkpoint `path`, with `corpus`'s dictionaries, not those it names."""
    from ...plugin import registry  # noqa: F401

    checkpoint = checkpoints.load_checkpoint(path)
    task_cfg, model_cfg = checkpoint["cfg"]["task"], checkpoint["cfg"]["model"]
    padding = {name: task_cfg[name] for name in ("left_pad_source", "left_pad_target")}
    task = TgtDATask(TgtDAConfig(**padding), *(_build_dictionary(corpus.dictionaries[side]) for side in (0, 1)))
    model = task.build_model(model_cfg if isinstance(model_cfg, Namespace) else OmegaConf.create(model_cfg))
    try:
        model.load_state_dict(checkpoints.get_model_weights(checkpoint))
    except RuntimeError:
        raise UserError(f"{path} does not fit the dictionaries in {corpus.directory}") from None
    return task, model.eval()


class FairseqEngine:
    """Decodes with the ensemble of the checkpoints `paths`. The default `device` is a GPU, if torch can use one."""

    def __init__(self, paths: Sequence[Path], corpus: PreparedCorpus, device: str | None = None) -> None:
        self.device = device or ("cuda" if count_gpus() else "cpu")
        device_type, device_index = parse_device(self.device)
        if device_type == "cuda" and device_index >= count_gpus():
            raise UserError(f"device {device}: torch can use {count_gpus()} GPUs")
        tasks, models = zip(*(load_model(path, corpus) for path in paths), strict=True)
        self.task, self.models = tasks[0], [model.to(self.device) for model in models]
        for model in self.models:
            model.make_generation_fast_(need_attn=False)

    def _convert_hypothesis(self, hypothesis: dict[str, Any]) -> tuple[Subwords, float]:
        symbols = self.task.tgt_dict.symbols
        return [symbols[token] for token in hypothesis["tokens"].tolist()[:-1]], float(hypothesis["score"])

    def __call__(self, sources: list[Subwords], options: dict[str, Any]) -> list[Hypotheses]:
        task = self.task
        task.cfg.length_penalty_alpha = options.get("length_penalty_alpha")
        task.cfg.mbr, task.cfg.seed = options.get("mbr", 0), options.get("seed", 1)
        generator = task.build_generator(self.models, Namespace(**options))
        tokens = [task.src_dict.encode_line(" ".join(source), add_if_not_exist=False).long() for source in sources]
        lengths = list(map(len, tokens))
        dataset = task.build_dataset_for_inference(tokens, lengths)
        max_tokens = _MBR_BATCH_TOKENS if task.cfg.mbr else scale_batch_tokens(_BATCH_TOKENS, options)
        # fairseq refuses a source longer than `max_tokens`, so such a source counts as that long, and is decoded alone.
        sizes = np.minimum(lengths, max_tokens)
        order = dataset.ordered_indices()
        results: dict[int, Hypotheses] = {}
        for indices in batch_by_size(order, sizes.__getitem__, sizes[order], max_tokens=max_tokens):
            batch = dataset.collater([dataset[index] for index in indices])
            device_batch = apply_to_sample(lambda tensor: tensor.to(self.device), batch)
            all_hypotheses = task.inference_step(generator, self.models, device_batch)
            for index, hypotheses in zip(batch["id"].tolist(), all_hypotheses, strict=True):
                results[index] = list(map(self._convert_hypothesis, hypotheses))
        return [results[index] for index in range(len(sources))]
