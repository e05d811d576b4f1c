"""Reads the Hugging Face model that `--from` names: its architecture, tokenizer, language tags and weights."""

import json
import re
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from functools import cached_property
from pathlib import Path
from typing import Any

lazy import langcodes
lazy import torch

from ..config.corpus import Direction
from ..errors import UserError
from ..models.huggingface import LAYOUTS, convert_config_to_settings
from ..text.tags import SOURCE_TAG, TARGET_TAG
from ..utils.files import compute_sha256
from .pretrained_vocabulary import PretrainedVocabulary

_CONFIG_FILE = "config.json"
_HUB_NAME = re.compile(r"\w[\w.-]*/[\w.-]+", re.ASCII)
# M2M-100's __en__, NLLB's eng_Latn and mBART's en_XX.
_LANGUAGE_TOKEN = re.compile(r"__([a-z]{2,3})__|([a-z]{3}_[A-Z][a-z]{3})|([a-z]{2})_[A-Z]{2}")
_MAX_LANGUAGE_DISTANCE = 3  # in langcodes' units: Norwegian matches Bokmål, and Bosnian does not match Croatian
_SMALL_FILE_PATTERNS = ["*.json", "*.txt", "*.model", "README.md"]
_WEIGHT_PATTERNS = ("model*.safetensors", "pytorch_model*.bin")  # in order of preference


def is_pretrained_model(path: Path) -> bool:
    """Return True if `path` is a transformers model directory, or does not exist and has the form OWNER/NAME."""
    if path.exists():
        return (path / _CONFIG_FILE).is_file() and not (path / "model.bin").exists()  # CTranslate2 has both
    return bool(_HUB_NAME.fullmatch(path.as_posix())) and not path.parent.is_dir()


def import_transformers() -> Any:
    try:
        import transformers
    except ImportError:
        raise UserError("this needs the transformers extra: pip install transformers sentencepiece protobuf") from None
    transformers.logging.set_verbosity_error()
    transformers.logging.disable_progress_bar()
    return transformers


def _parse_language(code: str) -> langcodes.Language | None:
    tag = code.replace("_", "-")
    return langcodes.Language.get(tag).prefer_macrolanguage() if langcodes.tag_is_valid(tag) else None


def find_language_token(code: str, tokens: list[str]) -> str | None:
    """Return the one of a model's language `tokens` that stands for the user's language `code`, or None."""
    if code in tokens:
        return code
    language = _parse_language(code)
    if language is None:
        return None
    ranked = []
    for match in filter(None, map(_LANGUAGE_TOKEN.fullmatch, tokens)):
        if other := _parse_language(match[match.lastindex or 0]):
            is_same = language.language == other.language
            distance = 0 if is_same else langcodes.tag_distance(language.maximize(), other.maximize())
            ranked.append((distance, language.maximize().script != other.maximize().script, match[0]))
    distance, _, token = min(ranked, default=(_MAX_LANGUAGE_DISTANCE + 1, False, ""))
    return token if distance <= _MAX_LANGUAGE_DISTANCE else None


class PretrainedModel:
    """The model in the directory `path`, or of that name on the Hugging Face Hub, at `revision` or else the latest."""

    def __init__(self, path: Path, revision: str | None = None) -> None:
        self._transformers, self.path, self._is_local = import_transformers(), path, path.exists()
        self._revision = revision
        self._directory = path if self._is_local else self._download(_SMALL_FILE_PATTERNS)
        self._revision = None if self._is_local else self._directory.name  # a snapshot is named after its commit
        with self._report_errors():
            model_type = json.loads((self._directory / _CONFIG_FILE).read_text(encoding="utf-8")).get("model_type")
            if model_type not in LAYOUTS:
                raise UserError(f"--from {path}: its architecture is {model_type!r}, not M2M-100, NLLB, mBART or BART")
            self.settings = convert_config_to_settings(self._load(self._transformers.AutoConfig).to_dict())

    @contextmanager
    def _report_errors(self, problem: str = "cannot be loaded") -> Iterator[None]:
        try:
            yield
        except UserError:
            raise
        except Exception as error:  # transformers, the Hub's client and the weight formats share no exception class
            cause = str(error).strip().partition("\n")[0]
            raise UserError(f"--from {self.path} {problem}: {cause}") from None

    def _download(self, patterns: list[str]) -> Path:
        """Return the Hub's cached snapshot of the model, with its top-level files that match `patterns`."""
        from huggingface_hub import snapshot_download

        options: dict[str, Any] = {"allow_patterns": patterns, "ignore_patterns": "*/*", "max_workers": 1}
        with self._report_errors("is no directory, and cannot be downloaded"):
            return Path(snapshot_download(self.path.as_posix(), revision=self._revision, **options))

    def _find_file(self, name: str) -> Path | None:
        return self._directory / name if (self._directory / name).is_file() else None

    def _load(self, loader: Any, **options: Any) -> Any:
        with self._report_errors():
            return loader.from_pretrained(self._directory, trust_remote_code=False, **options)

    @cached_property
    def tokenizer(self) -> Any:
        return self._load(self._transformers.AutoTokenizer)

    @cached_property
    def _special_tokens(self) -> list[str]:
        added = [token.content for token in self.tokenizer.added_tokens_decoder.values() if token.special]
        language_tokens = getattr(self.tokenizer, "lang_token_to_id", ())
        return sorted({*added, *self.tokenizer.all_special_tokens, *language_tokens})

    @cached_property
    def token_indices(self) -> dict[str, int]:
        """The row of the embeddings for each token that the model has learned. Some may be beyond the last row."""
        indices = self.tokenizer.get_vocab() | getattr(self.tokenizer, "lang_token_to_id", {})
        # An ordinary token that is suppressed in an export of ours has a copy of another's row, and would tie with it.
        suppressed = set(self._generation_config.get("suppress_tokens") or ())
        suppressed -= {indices.get(token) for token in self._special_tokens}
        return {token: index for token, index in indices.items() if index not in suppressed}

    @cached_property
    def _generation_config(self) -> dict[str, Any]:
        with self._report_errors():
            path = self._find_file("generation_config.json")
            return dict(json.loads(path.read_text(encoding="utf-8"))) if path else {}

    def build_vocabulary(self) -> PretrainedVocabulary:
        """Return the model's whole vocabulary. M2M-100's SentencePiece model is converted by transformers."""
        backend = getattr(self.tokenizer, "backend_tokenizer", None)
        if backend is None:
            from transformers.convert_slow_tokenizer import SentencePieceExtractor, SpmConverter

            with self._report_errors():
                proto = SentencePieceExtractor(self.tokenizer.spm_file).proto
            is_unigram = proto.trainer_spec.model_type == proto.trainer_spec.UNIGRAM
            scores = [(piece.piece, piece.score) for piece in proto.pieces]
            indices = {piece: index for index, (piece, _) in enumerate(scores)}
            backend = SpmConverter.build_tokenizer_from_spm_proto(proto, scores if is_unigram else indices)
        return PretrainedVocabulary(backend.to_str(), self._special_tokens)

    def _select_language_tokens(self, language: str, related: Mapping[str, str], available: list[str]) -> list[str]:
        if token := find_language_token(related.get(language, language), available):
            return [token]
        if language in related:
            raise UserError(
                f"--related-language {language}={related[language]}: {self.path} has only {', '.join(available)}"
            )
        return available

    def _read_fixed_prefixes(self) -> list[list[str]]:
        """Return what precedes a source and a target in a model without language tags: BART's <s>, or nothing."""
        *prefix, last = self.tokenizer.convert_ids_to_tokens(self.tokenizer("").input_ids) or [None]
        if len(prefix) > 1 or last != self.tokenizer.eos_token:
            raise UserError(f"--from {self.path}: its tokenizer must add one </s> after a text and at most one before")
        forced_id = self._generation_config.get("forced_bos_token_id")
        return [prefix, prefix if forced_id is None else self.tokenizer.convert_ids_to_tokens([forced_id])]

    def _select_tags(self, direction: Direction, related: Mapping[str, str]) -> list[list[str]]:
        """Return, for each side, the tokens from whose mean embedding its tag starts. Without any, it has no tag."""
        available = list(filter(_LANGUAGE_TOKEN.fullmatch, self._special_tokens))
        if not available:
            if related:
                raise UserError(f"--related-language: {self.path} has no language tags")
            return self._read_fixed_prefixes()
        if type(self.tokenizer).__name__ == "MBartTokenizer":
            raise UserError(f"--from {self.path}: mBART-25 puts its language tag after the text; use an mBART-50 model")
        return [self._select_language_tokens(language, related, available) for language in direction]

    def _read_license(self) -> str | None:
        from huggingface_hub import metadata_load

        with self._report_errors():
            path = self._find_file("README.md")
            license_name = ((metadata_load(path) if path else None) or {}).get("license")
        return str(license_name) if license_name else None

    def describe(self, direction: Direction, related: Mapping[str, str]) -> dict[str, Any]:
        """Return the `pretrained` object of settings.json. `related` maps a language to the one that its tag copies.

        `tags` lists what begins the sentences of each side, and `tag_origins` the model's tokens behind each tag.
        """
        source_tokens, target_tokens = self._select_tags(direction, related)
        is_shared = source_tokens == target_tokens == [self.tokenizer.bos_token]
        origins = {TARGET_TAG if is_shared else SOURCE_TAG: source_tokens, TARGET_TAG: target_tokens}
        tags = [
            [TARGET_TAG if is_shared else SOURCE_TAG] if source_tokens else [],
            [TARGET_TAG] if target_tokens else [],
        ]
        return {
            "name": self.path.resolve().name if self._is_local else self.path.as_posix(),
            "revision": self._revision,
            "license": self._read_license(),
            "model": self.settings,
            "tags": tags,
            "tag_origins": {tag: tokens for tag, tokens in origins.items() if tokens},
        }

    def describe_subword_files(self) -> list[dict[str, str]]:
        """Return the name and sha256 of the files that define the model's architecture and vocabulary."""
        paths = filter(None, map(self._find_file, (_CONFIG_FILE, "tokenizer.json", "vocab.json")))
        return [{"name": path.name, "sha256": compute_sha256(path)} for path in paths]

    def load_weights(self) -> dict[str, torch.Tensor]:
        """Return the state dictionary in float32, read with safetensors or with torch's safe loader."""
        for pattern in () if self._is_local else _WEIGHT_PATTERNS:
            if any(self._download([pattern]).glob(pattern)):
                break
        options = {"dtype": torch.float32, "weights_only": True, "output_loading_info": True}
        model, report = self._load(self._transformers.AutoModelForSeq2SeqLM, **options)
        if missing := sorted(set(report["missing_keys"]) - {"final_logits_bias"}):
            raise UserError(f"--from {self.path}: its weights lack {len(missing)} parameters, such as {missing[0]}")
        return model.state_dict()
