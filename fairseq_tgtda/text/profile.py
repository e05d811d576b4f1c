"""text.json: what was learned from a corpus's training text, apart from its BPE codes and dictionaries."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Self

from ..storage.manifests import FORMAT, read_manifest
from ..utils.files import write_json
from .conventions import Conventions
from .statistics import SourceStatistics
from .words import Spelling

PROFILE_FILE = "text.json"


@dataclass(frozen=True)
class TextProfile:
    """`habits` and `conventions` are keyed by direction, as in "en-de"."""

    spellings: dict[str, Spelling] = field(default_factory=dict)  # by language
    moses_languages: dict[str, str] = field(default_factory=dict)  # the code that selects each language's Moses rules
    habits: dict[str, SourceStatistics] = field(default_factory=dict)
    conventions: dict[str, Conventions] = field(default_factory=dict)
    min_support: int = 0  # of every listed word; 0 if rare words were not removed

    @classmethod
    def read(cls, path: Path) -> Self:
        manifest = read_manifest(path)
        return cls(**{name: manifest[name] for name in cls.__dataclass_fields__ if name in manifest})

    def write(self, path: Path) -> None:
        write_json(path, {"format": FORMAT, **asdict(self)})
