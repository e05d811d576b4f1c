"""Small random models in transformers' own classes, saved with their own tokenizers."""

import json

import sentencepiece
import torch
import transformers
from tokenizers import Tokenizer, models, pre_tokenizers, trainers

from fairseq_tgtda.inference.engines import FairseqEngine
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.text.tags import TARGET_TAG

SYMBOLS = ["<s>", "<pad>", "</s>", "<unk>"]
OTHER_SCRIPTS = ["собака бежит по дороге", "ο σκύλος τρέχει στον δρόμο"] * 50
# The tags of English and German, by family.
LANGUAGE_TOKENS = {"nllb": ("eng_Latn", "deu_Latn"), "m2m100": ("en", "de"), "mbart50": ("en_XX", "de_DE")}
FAMILIES = [*LANGUAGE_TOKENS, "bart"]


def _train_bpe(lines, pre_tokenizer, **options):
    tokenizer = Tokenizer(models.BPE())
    tokenizer.pre_tokenizer = pre_tokenizer
    tokenizer.train_from_iterator(lines, trainers.BpeTrainer(special_tokens=SYMBOLS, show_progress=False, **options))
    model = json.loads(tokenizer.to_str())["model"]
    return {"vocab": model["vocab"], "merges": list(map(tuple, model["merges"]))}


def _train_sentencepiece(lines, directory, model_type):
    options = {"vocab_size": 150, "hard_vocab_limit": False, "character_coverage": 1, "minloglevel": 2}
    prefix = directory / "sentencepiece.bpe"
    sentencepiece.SentencePieceTrainer.train(
        sentence_iterator=iter(lines), model_prefix=prefix, model_type=model_type, num_threads=1, **options
    )
    processor = sentencepiece.SentencePieceProcessor(model_file=f"{prefix}.model")
    return [(processor.id_to_piece(index), processor.get_score(index)) for index in range(len(processor))]


def _build_tokenizer(family, lines, directory):
    if family == "nllb":
        return transformers.NllbTokenizer(**_train_bpe(lines, pre_tokenizers.Metaspace(), vocab_size=200))
    if family == "bart":
        byte_level = pre_tokenizers.ByteLevel(add_prefix_space=False)
        bpe = _train_bpe(lines, byte_level, vocab_size=400, initial_alphabet=byte_level.alphabet())
        return transformers.BartTokenizer(**bpe)
    if family == "m2m100":
        pieces = [piece for piece, _ in _train_sentencepiece(lines, directory, "bpe")[3:]]
        indices = {token: index for index, token in enumerate(SYMBOLS + sorted(pieces))}
        (directory / "vocab.json").write_text(json.dumps(indices))
        return transformers.M2M100Tokenizer(str(directory / "vocab.json"), str(directory / "sentencepiece.bpe.model"))
    scores = _train_sentencepiece(lines, directory, "unigram")
    if family == "mbart50":
        return transformers.MBart50Tokenizer(vocab=scores)
    return transformers.MBartTokenizer(vocab=[(symbol, 0.0) for symbol in SYMBOLS] + scores[3:])


def write_pretrained_model(family, lines, directory):
    """Write a model of `family` whose tokenizer is learned from `lines` and from Russian and Greek."""
    directory.mkdir(parents=True, exist_ok=True)
    tokenizer = _build_tokenizer(family, lines + OTHER_SCRIPTS, directory)
    tokenizer.save_pretrained(directory)
    indices = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
    sizes = {"layers": 2, "ffn_dim": 48, "attention_heads": 2, "layerdrop": 0.0}
    config = transformers.AutoConfig.for_model(
        {"bart": "bart", "mbart50": "mbart", "mbart25": "mbart"}.get(family, "m2m_100"),
        vocab_size=max(indices.values()) + 1,
        d_model=32,
        init_std=0.3,  # at the default, greedy search repeats one token
        decoder_start_token_id=2,
        forced_eos_token_id=None,
        **{f"{stack}_{name}": size for stack in ("encoder", "decoder") for name, size in sizes.items()},
    )
    torch.manual_seed(0)
    model = transformers.AutoModelForSeq2SeqLM.from_config(config)
    for parameter in model.parameters():  # layer norms and biases begin as constants, which would hide a mix-up
        parameter.data += 0.05 * torch.randn_like(parameter)
    model.save_pretrained(directory)
    (directory / "README.md").write_text("---\nlicense: cc-by-nc-4.0\n---\n")
    return directory


def load_pretrained_model(family, directory):
    """Return transformers' model and its tokenizer, set to translate from English to German."""
    languages = dict(zip(("src_lang", "tgt_lang"), LANGUAGE_TOKENS.get(family, ()), strict=False))
    tokenizer = transformers.AutoTokenizer.from_pretrained(directory, **languages)
    return transformers.AutoModelForSeq2SeqLM.from_pretrained(directory).eval(), tokenizer


@torch.no_grad()
def assert_same_outputs(model, tokenizer, run, corpus, columns, length=12):
    """Check the initial weights of `run` against `model` on `columns`: tokens, logits and greedy search."""
    engine, processor = FairseqEngine([run.initial_weights], corpus, "cpu"), TextProcessor(corpus)
    dictionary, origins = engine.task.tgt_dict, corpus.pretrained["tag_origins"]
    vocabulary = tokenizer.get_vocab() | getattr(tokenizer, "lang_token_to_id", {})
    ids = torch.tensor([vocabulary.get(origins.get(symbol, [symbol])[0], -1) for symbol in dictionary.symbols])
    ids[[dictionary.bos(), *(dictionary.index(symbol) for symbol in dictionary.symbols if "madeupword" in symbol)]] = -1
    is_inherited = ids >= 0
    for source, target in zip(*columns, strict=True):
        batch = tokenizer(source, text_target=target, return_tensors="pt")
        lines = [processor.encode(source, 0), processor.encode(target, 1)]
        source_tokens, labels = (dictionary.encode_line(line, add_if_not_exist=False).long()[None] for line in lines)
        assert ids[source_tokens].tolist() == batch.input_ids.tolist()
        assert ids[labels].tolist() == batch.labels.tolist()
        actual = engine.models[0](source_tokens, None, labels.roll(1, dims=1))[0]
        expected = model(**batch).logits
        torch.testing.assert_close(actual[..., is_inherited], expected[..., ids[is_inherited]], atol=2e-4, rtol=0)

        # Each side suppresses what the other lacks, and the tags, which only a random model would repeat.
        allowed = set(ids[is_inherited].tolist()) - {
            tokenizer.pad_token_id,
            int(batch.input_ids[0, 0]),
            int(batch.labels[0, 0]),
        }
        new_symbols = [symbol for symbol, index in zip(dictionary.symbols, ids, strict=True) if index < 0]
        engine.task.get_suppressed_tokens = lambda symbols=new_symbols: [*symbols, *set(origins) - {TARGET_TAG}]
        ((subwords, _),) = engine([lines[0].split()], {"beam": 1, "max_len_a": 0, "max_len_b": length})[0]
        settings = transformers.GenerationConfig(
            max_new_tokens=length - 1,
            min_new_tokens=1,
            decoder_start_token_id=2,
            eos_token_id=2,
            pad_token_id=1,
            suppress_tokens=sorted(set(range(expected.size(-1))) - allowed),
        )
        model.generation_config, prefix = settings, torch.tensor([[2, batch.labels[0, 0]]])
        output = model.generate(batch.input_ids, decoder_input_ids=prefix, generation_config=settings)[0, 1:].tolist()
        assert ids[list(map(dictionary.index, subwords))].tolist() == [token for token in output if token != 2]


def translate_with_transformers(directory, lines, **options):
    """Return the greedy translations of `lines` by the export in `directory`, as its README describes."""
    model, tokenizer = load_pretrained_model(None, directory)
    output = model.generate(**tokenizer(lines, padding=True, return_tensors="pt"), num_beams=1, **options)
    return tokenizer.batch_decode(output, skip_special_tokens=True)
