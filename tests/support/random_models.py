"""Small models with random weights, and batches for them, built in process."""

from argparse import Namespace

import torch
from fairseq.data import Dictionary
from fairseq.models import ARCH_CONFIG_REGISTRY
from fairseq.tasks.translation import TranslationTask

from fairseq_tgtda.plugin import registry  # noqa: F401
from fairseq_tgtda.plugin.generators import DecodingMixin
from fairseq_tgtda.plugin.options import TgtDAConfig

SMALL_TRANSFORMER = {
    "arch": "tgtda_transformer_tiny",
    "encoder_layers": 1,
    "decoder_layers": 2,
    "encoder_embed_dim": 16,
    "encoder_ffn_embed_dim": 24,
}


class DecodingTask(DecodingMixin, TranslationTask):
    pass


def build_task(word_count=30, **options):
    dictionary = Dictionary()
    for index in range(word_count):
        dictionary.add_symbol(f"w{index}")
    dictionary.pad_to_multiple_(8)
    return DecodingTask(TgtDAConfig(**{"seed": 1, **options}), dictionary, dictionary)


def build_model(task, seed=0, **settings):
    args = Namespace(criterion=None, **SMALL_TRANSFORMER | settings)
    ARCH_CONFIG_REGISTRY[args.arch](args)
    torch.manual_seed(seed)
    model = task.build_model(args)
    model.make_generation_fast_(need_attn=True)  # as fairseq-generate does
    return model


def draw_sources(task, lengths, seed=0):
    """Return one tensor of random word indices and the end-of-sentence token for each of `lengths`."""
    generator, dictionary = torch.Generator().manual_seed(seed), task.source_dictionary
    words = [torch.randint(dictionary.nspecial, 20, (length,), generator=generator) for length in lengths]
    return [torch.cat([row, torch.tensor([dictionary.eos()])]) for row in words]


def decode_batch(task, models, sources, prefix_tokens=None, **options):
    """Return the hypotheses of each of `sources`, decoded as one batch with fairseq-generate's `options`."""
    dataset = task.build_dataset_for_inference(sources, list(map(len, sources)))
    batch = dataset.collater([dataset[index] for index in range(len(sources))])
    generator = task.build_generator(models, Namespace(**options))
    results = task.inference_step(generator, models, batch, prefix_tokens=prefix_tokens)
    return [results[row] for row in batch["id"].argsort()]
