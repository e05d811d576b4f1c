"""The two decoders behind `Translator`. Each returns a source's translations as subwords, with their scores."""

from .ctranslate2_engine import CTranslate2Engine, import_ctranslate2, warn_of_unsupported_options
from .fairseq_engine import FairseqEngine
from .search import (
    EXTRA_SUBWORDS,
    Engine,
    Hypotheses,
    Subwords,
    compute_output_limit,
    decode_sources,
    get_default_limits,
    search_hypotheses,
    select_distinct,
)

__all__ = [
    "EXTRA_SUBWORDS",
    "CTranslate2Engine",
    "Engine",
    "FairseqEngine",
    "Hypotheses",
    "Subwords",
    "decode_sources",
    "get_default_limits",
    "import_ctranslate2",
    "compute_output_limit",
    "search_hypotheses",
    "select_distinct",
    "warn_of_unsupported_options",
]
