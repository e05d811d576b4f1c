"""The Python API: translates raw text line for line, and documents."""

import dataclasses
import importlib
import logging
from collections.abc import Iterable, Iterator, Mapping, Sequence
from functools import cached_property, partial
from itertools import batched
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

from ..config.corpus import normalize_language_code
from ..errors import UserError
from ..text.corpus import PreparedCorpus
from ..text.processor import TextProcessor
from ..text.spans import compile_user_patterns
from .confidence import Calibration
from .decoding import DEFAULT_BEAM, MAX_BEAM, Decoding, read_decoding
from .documents.base import Job, Segment
from .documents.formats import load_format
from .documents.segments import translate_segments
from .engines import CTranslate2Engine, Engine, FairseqEngine, decode_sources, warn_of_unsupported_options
from .sentences import rank_translations
from .subword_model import Decode
from .translation import Origin, Translation
lazy from ..storage.checkpoints import find_usable_model
lazy from ..text.glossary import Glossary

logger = logging.getLogger(__name__)
StrPath = str | PathLike[str]
DEFAULT_BUFFER_LINES = 2000


class Candidate(NamedTuple):
    text: str
    score: float  # higher is better: the mean log-probability of its subwords, or under MBR its expected chrF


def _require_same_subwords(corpus: PreparedCorpus, other: PreparedCorpus) -> None:
    def get_signature(corpus: PreparedCorpus) -> tuple[object, ...]:
        return (
            corpus.directions,
            corpus.codes,
            [list(corpus.dictionaries[side].items()) for side in (0, 1)],
        )

    if get_signature(corpus) != get_signature(other):
        raise UserError(f"an ensemble needs the same prepared data, but {other.directory} is not {corpus.directory}")


def _load_engine(
    directories: list[Path], corpus: PreparedCorpus, device: str | None, checkpoint: StrPath | None
) -> Engine:
    if checkpoint is not None:
        if not Path(checkpoint).is_file():
            raise UserError(f"checkpoint {checkpoint}: no such file")
        return FairseqEngine([Path(checkpoint)], corpus, device)
    if converted := [directory for directory in directories if (directory / "model.bin").exists()]:
        if len(directories) > 1:
            raise UserError(f"{converted[0]}: CTranslate2 has no ensembles; give run directories or fairseq exports")
        return CTranslate2Engine(directories[0], corpus, device)
    return FairseqEngine(list(map(find_usable_model, directories)), corpus, device)


def _import_optional(module: str) -> Any:
    """Import a module of this package by name, so that its libraries are not among an export's requirements."""
    return importlib.import_module(module, __package__)


def _split_batches(lines: Iterable[str], buffer: int) -> Iterator[Sequence[str]]:
    if isinstance(lines, str):
        raise TypeError("give a list of lines, not one string")
    if buffer < 1:
        raise UserError(f"buffer {buffer}: must be 1 or more")
    return batched(lines, buffer, strict=False)


def require_valid_nbest(count: int) -> None:
    if not 1 <= count <= MAX_BEAM:
        raise UserError(f"nbest {count}: must be 1 or more, up to {MAX_BEAM}")


class Translator:
    """Translates with a run directory or an exported model, under the decoding settings that it was scored with.

    `folder` may list several directories with the same prepared data: an ensemble, under the first one's settings.
    `source` and `target` select one of a model's directions. `device` is cpu, cuda or cuda:N.
    `beam` selects beam search, and `mbr` that many samples, drawn with `seed`. `keep` is none, names or unknown.
    `protect` is one or more regular expressions whose matches are copied unchanged.
    `checkpoint` is the path of other weights than the run's.
    `glossary` is a word list's path, or a mapping from source terms to target terms.
    `memory` is one or more corpora, as `tgtda prepare` takes them, whose translations replace the model's.

    >>> Translator("runs/mine").translate(["A dog runs.", ""])
    ['Ein Hund rennt.', '']
    """

    def __init__(
        self,
        folder: StrPath | Sequence[StrPath],
        *,
        source: str | None = None,
        target: str | None = None,
        beam: int | None = None,
        mbr: int | None = None,
        seed: int | None = None,
        keep: str | None = None,
        protect: str | Iterable[str] | None = None,
        device: str | None = None,
        checkpoint: StrPath | None = None,
        glossary: StrPath | Mapping[str, str] | None = None,
        memory: StrPath | Sequence[StrPath] | None = None,
    ) -> None:
        directories = [Path(folder)] if isinstance(folder, str | PathLike) else list(map(Path, folder))
        if not directories:
            raise UserError("give at least one run directory or exported model")
        source, target = (code and normalize_language_code(code) for code in (source, target))
        corpus = PreparedCorpus(directories[0])
        self._processor = TextProcessor(corpus, corpus.find_direction(source, target))
        for other in directories[1:]:
            _require_same_subwords(corpus, PreparedCorpus(other))
        saved = read_decoding(directories[0], self._processor.languages)
        patterns = (protect,) if isinstance(protect, str) else tuple(protect or ())
        decoding = saved.override(beam=beam, mbr=mbr, seed=seed, keep=keep)
        self._decoding = dataclasses.replace(decoding, protect=patterns)
        self._glossary, self._memory, languages = None, None, self._processor.languages
        if isinstance(glossary, Mapping):
            self._glossary = Glossary(glossary.items())
        elif glossary is not None:
            self._glossary = _import_optional(".resources").read_glossary(str(glossary), languages)
        if names := list(map(str, [memory] if isinstance(memory, str | PathLike) else memory or ())):
            self._memory = _import_optional(".resources").read_memory(names, languages, compile_user_patterns(patterns))
        self._engine = _load_engine(directories, corpus, device, checkpoint)
        if isinstance(self._engine, CTranslate2Engine):
            warn_of_unsupported_options(saved.options)

    def translate(self, lines: Iterable[str]) -> list[str]:
        """Return one translation for each of `lines`. An item with several lines keeps its line breaks."""
        return list(self.stream(lines))

    def stream(self, lines: Iterable[str], *, buffer: int = DEFAULT_BUFFER_LINES) -> Iterator[str]:
        """Yield one translation for each of `lines`, in order, reading `buffer` lines ahead."""
        return (candidates[0].text for candidates in self.nbest(lines, 1, buffer=buffer))

    def nbest(
        self, lines: Iterable[str], count: int, *, buffer: int = DEFAULT_BUFFER_LINES
    ) -> Iterator[list[Candidate]]:
        """Yield up to `count` different translations for each of `lines`, the best first."""
        return self.translate_batches(_split_batches(lines, buffer), count)

    def translate_batches(self, batches: Iterable[Sequence[str]], count: int) -> Iterator[list[Candidate]]:
        """Yield what `nbest` does, for lines that the caller has grouped into `batches`."""
        for _, translations in self.rank_batches(batches, count):
            yield [Candidate(translation.text, translation.score) for translation in translations]

    def review(self, lines: Iterable[str], *, buffer: int = DEFAULT_BUFFER_LINES) -> Iterator[Translation]:
        """Yield the translation of each of `lines` with its origin, flags and confidence."""
        return (self.add_confidence(best) for _, (best,) in self.rank_batches(_split_batches(lines, buffer), 1))

    def rank_batches(self, batches: Iterable[Sequence[str]], count: int) -> Iterator[tuple[str, list[Translation]]]:
        """Yield each line of `batches` with up to `count` translations, which have no confidence."""
        require_valid_nbest(count)
        decoding = self._decoding
        if not decoding.options.get("mbr") and count > decoding.options.get("beam", DEFAULT_BEAM):
            decoding = dataclasses.replace(decoding, options=decoding.options | {"beam": count})
        line_number = 1
        for batch in batches:
            yield from zip(batch, self._rank_lines(batch, decoding, count, line_number), strict=True)
            line_number += len(batch)

    def _build_decode(self, decoding: Decoding, count: int) -> Decode:
        return partial(decode_sources, self._engine, self._processor.corpus, decoding.options, count)

    def _rank_lines(
        self, lines: Sequence[str], decoding: Decoding, count: int, first_line_number: int | None
    ) -> list[list[Translation]]:
        return rank_translations(
            self._processor,
            lines,
            self._build_decode(decoding, count),
            decoding,
            first_line_number=first_line_number,
            glossary=self._glossary,
            memory=self._memory,
        )

    @cached_property
    def _calibration(self) -> Calibration | None:
        calibration = self._decoding.calibration
        if calibration is None and (self._processor.corpus.directory / "raw").is_dir():
            calibrate = _import_optional(".calibration").calibrate_on_dev_set
            calibration = calibrate(self._processor, self._build_decode(self._decoding, 1), self._decoding)
        if calibration is None:
            logger.warning("no confidence: the model has neither a calibration for this search nor enough dev lines")
        return calibration

    def add_confidence(self, translation: Translation) -> Translation:
        """Return `translation` with its confidence. The first call may translate a sample of the dev set."""
        if translation.origin is Origin.MEMORY:
            return dataclasses.replace(translation, confidence=1.0)
        if translation.features and self._calibration:
            return dataclasses.replace(translation, confidence=self._calibration.predict(translation.features))
        return translation

    def translate_document(
        self, content: bytes, format: str, *, name: str = "the document", encoding: str = "utf-8"
    ) -> tuple[bytes, list[tuple[Segment, Translation]]]:
        """Return the translation of the document `content`, and of each of its segments, without confidence."""
        decoding = dataclasses.replace(self._decoding, line_by_line=False, has_fragments=True)
        results: list[tuple[Segment, Translation]] = []

        def translate_batch(texts: Sequence[str]) -> list[Translation]:
            return [best for (best,) in self._rank_lines(texts, decoding, 1, None)]

        def translate_and_record(segments: list[Segment]) -> list[Translation]:
            translations = translate_segments(segments, name, self._memory, translate_batch)
            results.extend(zip(segments, translations, strict=True))
            return translations

        job = Job(name, self._processor.languages, translate_and_record, encoding)
        return load_format(format)(content, job), results
