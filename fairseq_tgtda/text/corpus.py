"""A prepared corpus: its settings, dictionaries, subword codes and evaluation sets."""

from dataclasses import replace
from functools import cached_property
from pathlib import Path

from ..errors import UserError
from ..storage.manifests import read_manifest
from .audit import CorpusAudit, audit_corpus, load_audit
from .languages import strip_subtags
from .placeholders import PLACEHOLDERS
from .pretrained import TOKENIZER_FILE, PretrainedTokenizer
from .profile import PROFILE_FILE, TextProfile
from .redaction import remove_merges, replace_with_fillers
from .statistics import SourceStatistics, estimate_source_statistics
from .subwords import SubwordSegmenter, TokenSegmenter
from .support import MIN_SUPPORT
from .tokenizer import Tokenizer
from .words import UnicodeTokenizer

MAX_SUBWORDS = 1022  # fairseq's 1,024 positions, less the symbols at both ends
COPY_PROB = 0.1
SETTINGS_FILE = "settings.json"
Direction = tuple[str, str]  # a source language and a target language


def build_tokenizer(kind: str, language: str, profile: TextProfile, *, is_target: bool) -> Tokenizer | UnicodeTokenizer:
    """Return the tokenizer of `kind` for `language`. Only a target is detokenized, so only it has spacing marks."""
    if kind == "unicode":
        return UnicodeTokenizer(**profile.spellings[language])
    moses_language = profile.moses_languages.get(language, strip_subtags(language))
    return Tokenizer(language, kind, reversible=is_target, moses_language=moses_language)


def build_tokenizers(kind: str, direction: Direction, profile: TextProfile) -> list[Tokenizer | UnicodeTokenizer]:
    """Return the source's and the target's tokenizer."""
    return [build_tokenizer(kind, language, profile, is_target=side == 1) for side, language in enumerate(direction)]


def format_raw_paths(directory: Path, name: str, direction: Direction, reference_count: int) -> list[Path]:
    """Return where the corpus in `directory` keeps the raw source of the set `name`, then its references."""
    source, target = direction
    suffixes = [target] if reference_count == 1 else [f"{target}{index}" for index in range(reference_count)]
    return [directory / "raw" / f"{name}.{suffix}" for suffix in (source, *suffixes)]


class PreparedCorpus:
    """Opens a prepared corpus, a run directory or an export, and reads each file once. A side is 0 or 1.

    `names` is what fairseq's files call the two sides of all `directions`. `pretrained` describes the Hugging Face
    model whose tokenizer replaces the BPE codes, and is otherwise empty. `is_external` is True for the text processing
    of a checkpoint from the user's own fairseq-train command.
    """

    def __init__(self, path: Path) -> None:
        self.directory = path / "data" if (path / "data" / SETTINGS_FILE).exists() else path
        if not (self.directory / SETTINGS_FILE).exists():
            raise UserError(f"{path} is not a run directory, a prepared corpus or an exported model")
        self.manifest = read_manifest(self.directory / SETTINGS_FILE)
        self.settings = self.manifest["settings"]
        self.pretrained, self.is_external = self.manifest.get("pretrained", {}), "external" in self.manifest
        self.names: Direction = self.settings["source"], self.settings["target"]
        self.directions = [(source, target) for source, target in self.settings.get("directions") or [self.names]]
        profile_path = self.directory / PROFILE_FILE
        has_profile = profile_path.exists() or self.settings["tokenizer"] == "unicode"
        self.stored_profile = TextProfile.read(profile_path) if has_profile else TextProfile()

    def get_codes_path(self, side: int) -> Path:
        if self.pretrained:
            return self.directory / TOKENIZER_FILE
        return self.directory / (f"codes.{self.names[side]}" if self.settings["separate_bpe"] else "codes")

    def get_dictionary_path(self, side: int) -> Path:
        return self.directory / f"dict.{self.names[side]}.txt"

    @cached_property
    def _stored_codes(self) -> list[str]:
        return [self.get_codes_path(side).read_text(encoding="utf-8") for side in (0, 1)]

    @cached_property
    def _stored_dictionaries(self) -> list[dict[str, int]]:
        contents = [self.get_dictionary_path(side).read_text(encoding="utf-8").split() for side in (0, 1)]
        return [dict(zip(fields[::2], map(int, fields[1::2]), strict=True)) for fields in contents]

    @cached_property
    def _stored_statistics(self) -> dict[str, SourceStatistics]:
        if self.stored_profile.habits:
            return self.stored_profile.habits
        estimate = estimate_source_statistics(self._stored_dictionaries[0])
        return dict.fromkeys(map("-".join, self.directions), estimate)

    @cached_property
    def _audit(self) -> CorpusAudit | None:
        """None if the stored files have no rare words, or if there is no training text to identify them."""
        paths = [self.directory / f"train.{name}" for name in self.names]
        if self.stored_profile.min_support or not all(path.exists() for path in paths):
            return None
        return load_audit(paths, lambda: self._compute_audit(paths))

    def _compute_audit(self, training_paths: list[Path]) -> CorpusAudit:
        languages = {language for pair in self.directions for language in pair}
        tokenizers = {
            language: build_tokenizer(self.settings["tokenizer"], language, self.stored_profile, is_target=True)
            for language in languages
        }
        has_parent = self.manifest.get("inputs", {}).get("from")
        inherited = [subword for entries in self._stored_dictionaries for subword in entries] if has_parent else []

        def detokenize(language: str, line: str) -> str:
            return tokenizers[language].detokenize(line)

        return audit_corpus(training_paths, self._stored_statistics, self._stored_codes, inherited, detokenize)

    @cached_property
    def profile(self) -> TextProfile:
        if self._audit is None:
            return replace(self.stored_profile, habits=self._stored_statistics)
        return replace(
            self.stored_profile, habits=self._audit.habits, conventions=self._audit.conventions, min_support=MIN_SUPPORT
        )

    @cached_property
    def _rare_subwords(self) -> set[str]:
        return set(self._audit.rare_subwords if self._audit else ())

    @cached_property
    def codes(self) -> list[str]:
        return [remove_merges(codes, self._rare_subwords) for codes in self._stored_codes]

    @cached_property
    def dictionaries(self) -> list[dict[str, int]]:
        return [replace_with_fillers(dictionary, self._rare_subwords) for dictionary in self._stored_dictionaries]

    @cached_property
    def segmenters(self) -> list[SubwordSegmenter | TokenSegmenter]:
        if self.is_external and not self.codes[0].strip():
            return [TokenSegmenter()] * 2
        return [SubwordSegmenter(self.codes[side], self.dictionaries[side]) for side in (0, 1)]

    @cached_property
    def pretrained_tokenizer(self) -> PretrainedTokenizer:
        return PretrainedTokenizer(self.codes[0])

    @property
    def language_tags(self) -> list[list[str]]:
        """What a pretrained model expects before each source, and before each target."""
        return self.pretrained.get("tags", [[], []])

    @property
    def has_direction_tags(self) -> bool:
        return bool(self.settings.get("directions"))

    @property
    def has_placeholders(self) -> bool:
        return PLACEHOLDERS[0] in self.dictionaries[1]

    @property
    def length_ratio(self) -> float:
        """The maximum number of target subwords for each source subword."""
        report = self.manifest["report"]
        subword_counts = (part["pieces"] for part in report.get("directions", [report]))
        return round(2 * max(1, *(target / source for source, target in subword_counts)), 2)

    def find_direction(self, source: str | None, target: str | None) -> Direction:
        """Return the one trained direction that matches. None matches any language."""
        matches = [pair for pair in self.directions if source in (None, pair[0]) and target in (None, pair[1])]
        if len(matches) != 1:
            trained, requested = ", ".join(map("-".join, self.directions)), f"{source or 'any'} to {target or 'any'}"
            problem = "choose one with -s and -t" if matches else f"it was not trained for {requested}"
            raise UserError(f"the model translates {trained}: {problem}")
        return matches[0]

    def list_sets(self, role: str = "") -> list[str]:
        """Return the names of the dev sets ("valid"), the test sets ("test"), or both in that order."""
        names = sorted(self.manifest["report"]["sets"], key=lambda name: name.startswith("test"))
        return [name for name in names if name.startswith(role)]

    def get_set_direction(self, name: str) -> Direction:
        return tuple(self.manifest["report"]["sets"][name].get("direction", self.directions[0]))

    def get_raw_paths(self, name: str) -> list[Path]:
        """Return the source of the dev or test set `name`, then its references."""
        reference_count = self.manifest["report"]["sets"][name]["references"]
        return format_raw_paths(self.directory, name, self.get_set_direction(name), reference_count)
