"""Chooses a finished model's decoding settings for each direction, on that direction's dev set."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, NamedTuple

lazy import torch

from ..evaluation.score import read_columns
from ..inference.calibration import calibrate_confidence
from ..inference.decoding import Decoding, read_decoding, write_decoding
from ..inference.engines import Engine, FairseqEngine, Hypotheses, Subwords, search_hypotheses, select_distinct
from ..inference.sentences import translate_lines
from ..text.mbr import compute_expected_chrf
from ..utils.hardware import count_cores
from .context import RunContext
from .dev_scores import sample_lines, suppress_warnings
from .progress import log_detail, log_stage

MAX_TUNING_LINES = 500
MIN_UNCONTAMINATED_LINES = 50  # fewer remaining lines would select settings by chance
_MBR_SAMPLE_COUNT = 64
_MIN_IMPROVEMENT = 0.5  # of chrF plus BLEU; a smaller difference is noise on so few lines
_MIN_LENGTH_RATIO, _MAX_LENGTH_RATIO = 0.97, 1.02
_MAX_BLEU_FOR_MBR = 20
_MBR_LENGTH_PENALTIES = 0.5, 0.6, 0.7, 0.85, 1.0, 1.5, 2.5  # output length changes fastest below 1


class Trial(NamedTuple):
    decoding: Decoding
    chrf: float
    bleu: float
    length_ratio: float  # characters of the hypotheses over characters of the references

    @property
    def objective(self) -> float:
        """chrF favors long output, which BLEU and the limit on `length_ratio` counteract."""
        return self.chrf + self.bleu


def search_decoding(start: Decoding, run_trial: Callable[[Decoding], Trial], *, has_words: bool) -> Trial:
    """Return the best trial of a coordinate search from `start`. Unknown words are copied only if `has_words`.

    MBR is slow and lowers a good model's BLEU, so only a weak model tries it.
    """
    best = run_trial(start)

    def try_candidates(*decodings: Decoding, max_length_ratio: float = _MAX_LENGTH_RATIO) -> None:
        nonlocal best
        limit = max(max_length_ratio, best.length_ratio)
        trials = [trial for trial in map(run_trial, decodings) if trial.length_ratio <= limit]
        candidate = max(trials, key=lambda trial: trial.objective, default=best)
        if candidate.objective >= best.objective + _MIN_IMPROVEMENT:
            best = candidate

    if has_words:
        for keep in ("names", "unknown"):
            try_candidates(best.decoding.override(keep=keep))
    if not _MIN_LENGTH_RATIO <= best.length_ratio <= _MAX_LENGTH_RATIO:
        try_candidates(best.decoding.override(lenpen=2.0 if best.length_ratio < _MIN_LENGTH_RATIO else 0.5))
    if best.bleu < _MAX_BLEU_FOR_MBR:  # chrF then rises with length up to any limit, so the limit is tighter
        decodings = [best.decoding.override(mbr=_MBR_SAMPLE_COUNT, lenpen=lenpen) for lenpen in _MBR_LENGTH_PENALTIES]
        try_candidates(*decodings, max_length_ratio=1)
    return best


def select_tuning_lines(columns: Sequence[Sequence[str]], contaminated: Collection[int]) -> list[Sequence[str]] | None:
    """Return a sample of `columns` without the line indices `contaminated`, or None if too few lines remain."""
    clean_columns = [[line for index, line in enumerate(column) if index not in contaminated] for column in columns]
    if contaminated and len(clean_columns[0]) < MIN_UNCONTAMINATED_LINES:
        return None
    return sample_lines(clean_columns, MAX_TUNING_LINES)


def _rerank_samples(hypotheses: Hypotheses, lenpen: float) -> Hypotheses:
    samples = [subwords for subwords, _ in hypotheses]
    return list(zip(samples, compute_expected_chrf(samples, lenpen), strict=True))


def _tune_on_set(context: RunContext, engine: Engine, set_name: str, start: Decoding) -> Decoding:
    processor, contaminated = context.processors[set_name], context.contamination[set_name].line_indices
    columns = select_tuning_lines(read_columns(processor.corpus.get_raw_paths(set_name)), contaminated)
    if columns is None:
        log_detail(f"{set_name}: fewer than {MIN_UNCONTAMINATED_LINES} lines are outside the training text; not tuned")
        return start
    if contaminated:
        log_detail(f"{set_name}: excluding {len(contaminated):,} lines that are in the training text")
    (sources, *references), scorer = columns, context.build_scorer(processor.languages)
    cache: dict[tuple[str, tuple[str, ...]], Hypotheses] = {}  # most sources are the same for every `keep`

    def decode_cached(options: dict[str, Any], batch: list[Subwords]) -> list[Hypotheses]:
        uses_mbr = bool(options.get("mbr"))  # the length penalty then only reranks the same samples
        keys = [("mbr" if uses_mbr else str(options), tuple(subwords)) for subwords in batch]
        if missing_keys := [key for key in dict.fromkeys(keys) if key not in cache]:
            missing_sources = [list(subwords) for _, subwords in missing_keys]
            outputs = search_hypotheses(engine, context.corpus, options, missing_sources)
            cache.update(zip(missing_keys, outputs, strict=True))
        ranked = (_rerank_samples(cache[key], options["lenpen"]) if uses_mbr else cache[key] for key in keys)
        return [select_distinct(hypotheses, 1) for hypotheses in ranked]

    def run_trial(decoding: Decoding) -> Trial:
        decode = partial(decode_cached, decoding.options)
        with suppress_warnings():
            scores = scorer(translate_lines(processor, sources, decode, decoding), references)
        chrf, bleu, length_ratio = scores["chrf"], scores["bleu"], scores["character_ratio"]
        log_detail(f"{set_name}, {decoding}: chrF {chrf:.2f}, BLEU {bleu:.2f}, length {length_ratio:.2f}")
        return Trial(decoding, chrf, bleu, length_ratio)

    best = search_decoding(start, run_trial, has_words=processor.corpus.settings["tokenizer"] != "none").decoding
    return replace(
        best, calibration=calibrate_confidence(processor, columns, partial(decode_cached, best.options), best)
    )


def tune_decoding(context: RunContext) -> None:
    """Write the decoding.json of the run's model.pt."""
    log_stage("Choosing how to decode")
    torch.set_num_threads(count_cores())  # the dev scores during training set it to 1
    run, start, decodings = context.directory, read_decoding(context.directory.path), {}
    engine = FairseqEngine([run.model], context.corpus, "cpu" if context.config.force_cpu else None)
    for name in context.corpus.list_sets("valid"):
        direction = context.processors[name].languages
        decodings[direction] = _tune_on_set(context, engine, name, start)
        log_detail(f"{'-'.join(direction)} decodes with {decodings[direction]}")
    write_decoding(run.path, decodings)
