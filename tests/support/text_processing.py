"""Small prepared corpora, and translation with a plain function as the decoder."""

import json
from collections import Counter

from fairseq_tgtda.config.corpus import CorpusSettings
from fairseq_tgtda.data.training_text import TrainingText
from fairseq_tgtda.inference.decoding import Decoding
from fairseq_tgtda.inference.sentences import rank_translations, translate_lines
from fairseq_tgtda.text.corpus import MAX_SUBWORDS, PreparedCorpus
from fairseq_tgtda.text.placeholders import SENTINEL_CHARS
from fairseq_tgtda.text.processor import TextProcessor
from fairseq_tgtda.text.support import MIN_SUPPORT

TRAINING = [
    "The quick brown fox jumps over the lazy dog.",
    "A dog runs in the park, and Anna sees the fox.",
    'The fox doesn\'t see the "red" ball in New York.',
    "Two dogs see a new NASA ship, and 1234567890 or 0,5 foxes - why?",
    "Dogs run with two red-brown foxes.",
]


def build_processor_from_pairs(directory, pairs, *, parent=None, **overrides):
    settings = CorpusSettings(**{"source": "en", "target": "xx", "bpe_merges": (300,), **overrides}).to_json()
    directory.mkdir(exist_ok=True)
    training_text = TrainingText(directory, settings, parent, Counter())
    training_text.add((settings["source"], settings["target"]), iter(pairs))
    report = {"pieces": [1, 1], "longest_source": training_text.finish()["longest_source"]}
    manifest = {"format": 4, "settings": settings, "inputs": {}, "report": report}
    (directory / "settings.json").write_text(json.dumps(manifest))
    return TextProcessor(PreparedCorpus(directory))


def build_processor(directory, lines=TRAINING, **overrides):
    """Return a processor for which every word of `lines` is frequent. Trailing tildes make the copies independent."""
    copies = [line + " ~" * count for count in range(MIN_SUPPORT) for line in lines]
    return build_processor_from_pairs(directory, zip(copies, copies, strict=True), **overrides)


def build_processor_without_profile(directory):
    """Return a processor like that of a format 1 export: no placeholders, text.json or training text."""
    build_processor(directory, tokenizer="moses")
    for name in ("text.json", "train.en", "train.xx"):
        (directory / name).unlink()
    return TextProcessor(PreparedCorpus(directory))


def echo(sources):
    return sources


def build_constant_decoder(processor, text):
    return lambda sources: [processor.to_subwords(text, 1) for _ in sources]


def translate_with(processor, lines, decode=echo, **options):
    """Return the translations under `decode`, which maps a batch of sources to one output each."""

    def decode_with_scores(sources):
        assert sources and all(0 < len(source) <= MAX_SUBWORDS for source in sources)
        return [[(output, 0.0)] for output in decode(sources)]

    return translate_lines(processor, lines, decode_with_scores, Decoding(**options))


def record_calls(processor, lines, decode=echo, **options):
    """Return the translations, and the source texts of each call of `decode`, with "_" for a placeholder."""
    calls, underscores = [], dict.fromkeys(map(ord, SENTINEL_CHARS), "_")

    def decode_and_record(sources):
        calls.append([processor.to_text(source).translate(underscores) for source in sources])
        return decode(sources)

    return translate_with(processor, lines, decode_and_record, **options), calls


def rank_with(processor, line, decode=echo, *, glossary=None, memory=None, **options):
    """Return the Translation of `line` under `decode`, which is as in `translate_with`."""

    def decode_with_scores(sources):
        return [[(output, -1.0)] for output in decode(sources)]

    decoding = Decoding(**options)
    return rank_translations(processor, [line], decode_with_scores, decoding, glossary=glossary, memory=memory)[0][0]
