"""Writes a model that transformers' `AutoTokenizer` and `AutoModelForSeq2SeqLM` load without any remote code."""

import json
from pathlib import Path
from typing import Any

import regex
lazy import torch

from ..data.pretrained import import_transformers
from ..errors import UserError
from ..models import huggingface
from ..text.corpus import MAX_SUBWORDS, PreparedCorpus
from ..text.placeholders import FAIRSEQ_SYMBOLS, is_special_token
from ..text.pretrained import TOKENIZER_FILE, load_tokenizer
from ..text.processor import TextProcessor
from ..text.redaction import split_merges
from ..text.subwords import END_OF_WORD
from ..text.tags import TARGET_TAG
from ..text.words import UNSPACED
from ..utils.files import write_json, write_lines
from .decoding import DEFAULT_BEAM, Decoding
from .engines import EXTRA_SUBWORDS
from .engines.fairseq_engine import load_model
from .tokenizer_json import build_tokenizer_json, convert_subword_to_token, convert_token_to_subword
lazy from ..backends.coverage import find_unsupported_feature
lazy from ..storage import checkpoints

_BOS, _PAD, _EOS, _UNK = range(len(FAIRSEQ_SYMBOLS))
_MAX_UNSPACED_FRACTION = 0.01  # of a corpus's subwords; such a fraction comes from names and quotations
_MIN_OUTPUT_LIMIT = 256


def _find_inexpressible_feature(corpus: PreparedCorpus) -> str | None:
    """Return what a tokenizer.json cannot express about the text processing of `corpus`, or None."""
    if corpus.pretrained:
        return None
    if corpus.is_external:
        return "the text processing of a checkpoint from your own fairseq-train command"
    if corpus.settings["tokenizer"] == "moses":
        return "the rules of --tokenizer moses"
    if corpus.settings["separate_bpe"]:
        return "the two vocabularies of --separate-bpe"
    if corpus.has_direction_tags:
        return "the tags and spellings of several directions"
    counts = corpus.dictionaries[0]
    unspaced_count = sum(count for subword, count in counts.items() if regex.search(UNSPACED, subword))
    if corpus.settings["tokenizer"] == "unicode" and unspaced_count > _MAX_UNSPACED_FRACTION * sum(counts.values()):
        return "the word segmentation of Chinese and Japanese"
    return None


def _convert_bpe(processor: TextProcessor) -> tuple[dict[str, Any], list[list[int]]]:
    """Return a tokenizer.json, and for each token beyond the dictionary the indices whose mean embedding it gets.

    That library needs an id for every character and every merge's result, and the dictionary lacks some of them.
    """
    corpus = processor.corpus
    tokens = [entry if is_special_token(entry) else convert_subword_to_token(entry) for entry in corpus.dictionaries[0]]
    indices = {token: index for index, token in enumerate([*FAIRSEQ_SYMBOLS, *tokens])}
    origins = {token: [index] for token, index in indices.items()}
    merges = [merge.split() for merge in split_merges(corpus.codes[0])]
    words = (token.removesuffix(END_OF_WORD) for token in (*tokens, *map("".join, merges)))
    for character in sorted(set("".join(words))):
        for token in (character, character + END_OF_WORD):
            variants = map(
                convert_subword_to_token, processor.replace_unknown_subwords([convert_token_to_subword(token)])
            )
            origins.setdefault(token, [indices.get(next(variants, ""), _UNK)])
    # Removing a rare word's merge can leave merges that never apply.
    reachable_merges = []
    for left, right in merges:
        if left in origins and right in origins:
            origins.setdefault(left + right, origins[left] + origins[right])
            reachable_merges.append((left, right))
    spelling = corpus.profile.spellings[processor.languages[0]] if corpus.settings["tokenizer"] == "unicode" else None
    description = build_tokenizer_json(
        {token: index for index, token in enumerate(origins)},
        reachable_merges,
        letters=spelling["letters"] if spelling else None,
        lowercase=corpus.settings["lowercase"],
    )
    return description, list(origins.values())[len(indices) :]


def _write_tokenizer(description: dict[str, Any], processor: TextProcessor, directory: Path) -> None:
    from tokenizers.processors import TemplateProcessing

    tokenizer = load_tokenizer(json.dumps(description))
    tokenizer.add_special_tokens([*FAIRSEQ_SYMBOLS, *filter(is_special_token, processor.corpus.dictionaries[0])])
    prefix, suffix = processor.tags, [FAIRSEQ_SYMBOLS[_EOS]]
    tokenizer.post_processor = TemplateProcessing(
        single=[*prefix, "$A", *suffix],
        special_tokens=[(name, tokenizer.token_to_id(name)) for name in prefix + suffix],
    )
    write_lines(directory / TOKENIZER_FILE, [tokenizer.to_str()])
    settings = {
        "tokenizer_class": "PreTrainedTokenizerFast",
        **dict(zip(("bos_token", "pad_token", "eos_token", "unk_token"), FAIRSEQ_SYMBOLS, strict=True)),
        "model_input_names": ["input_ids", "attention_mask"],
        "model_max_length": huggingface.MAX_POSITIONS,
        "clean_up_tokenization_spaces": False,
        "split_special_tokens": True,  # text that spells </s> stays text
    }
    write_json(directory / "tokenizer_config.json", settings)


def _build_generation_settings(corpus: PreparedCorpus, decoding: Decoding, vocabulary_size: int) -> dict[str, Any]:
    """Return transformers' nearest settings to `decoding`. It has no MBR, and one length limit for all sentences."""
    symbols, options = [*FAIRSEQ_SYMBOLS, *corpus.dictionaries[1]], decoding.options
    special_indices = [
        index for index, symbol in enumerate(symbols) if is_special_token(symbol) and symbol != TARGET_TAG
    ]
    limit = int(corpus.length_ratio * corpus.manifest["report"]["longest_source"]) + EXTRA_SUBWORDS
    settings = {
        "num_beams": options.get("beam", DEFAULT_BEAM),
        "max_length": min(max(limit, _MIN_OUTPUT_LIMIT), MAX_SUBWORDS),
        "min_new_tokens": options.get("min_len", 1) + len(corpus.language_tags[1]),
        "no_repeat_ngram_size": options.get("no_repeat_ngram_size", 0),
        "suppress_tokens": [_BOS, _PAD, *special_indices, *range(len(symbols), vocabulary_size)],
    }
    if corpus.language_tags[1]:  # unlike `suppress_tokens`, `bad_words_ids` yields to the forced token
        settings |= {"forced_bos_token_id": symbols.index(TARGET_TAG), "bad_words_ids": [[symbols.index(TARGET_TAG)]]}
    if settings["num_beams"] > 1:  # `early_stopping` ends a search once its beam has finished, as fairseq does
        settings |= {"length_penalty": options.get("lenpen", 1.0), "early_stopping": True}
    return settings


def write_transformers_model(model_path: Path, corpus: PreparedCorpus, decoding: Decoding, directory: Path) -> None:
    """Write the checkpoint `model_path`, the tokenizer of `corpus` and the settings of `decoding` to `directory`."""
    if feature := _find_inexpressible_feature(corpus):
        raise UserError(f"a tokenizer.json cannot express {feature}: export with --format fairseq or ctranslate2")
    transformers, processor = import_transformers(), TextProcessor(corpus)
    if feature := find_unsupported_feature(load_model(model_path, corpus)[1]):
        raise UserError(f"M2M-100, mBART and BART cannot express a model with {feature}")
    checkpoint = checkpoints.load_checkpoint(model_path)
    settings = huggingface.convert_settings_to_config(checkpoints.get_model_settings(checkpoint))
    description, origins = (json.loads(corpus.codes[0]), []) if corpus.pretrained else _convert_bpe(processor)
    weights = checkpoints.get_model_weights(checkpoint)
    for name in huggingface.EMBEDDING_NAMES:
        rows = weights[name]
        weights[name] = torch.cat([rows, *(rows[indices].mean(dim=0, keepdim=True) for indices in origins)])
    vocabulary_size = len(weights[huggingface.EMBEDDING_NAMES[0]])

    token_ids = {"bos_token_id": _BOS, "pad_token_id": _PAD, "eos_token_id": _EOS, "decoder_start_token_id": _EOS}
    config = transformers.AutoConfig.for_model(**settings, **token_ids, vocab_size=vocabulary_size)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    zero_bias = {name: value for name, value in model.state_dict().items() if name == "final_logits_bias"}
    try:
        model.load_state_dict(zero_bias | huggingface.convert_weights_to_transformers(weights))
    except RuntimeError as error:
        raise UserError(
            f"transformers' {config.model_type} does not fit this model: {' '.join(str(error).split())}"
        ) from None
    generation_settings = _build_generation_settings(corpus, decoding, vocabulary_size)
    model.generation_config = transformers.GenerationConfig(**token_ids, **generation_settings)
    model.save_pretrained(directory)
    _write_tokenizer(description, processor, directory)
