"""Target-side dynamic augmentation (tgt-DA) for fairseq."""

import sys
from typing import Any

# `--user-dir` imports this package from inside fairseq. The tools import it without, and start seconds sooner.
if "fairseq" in sys.modules:
    from .plugin import registry  # noqa: F401


def __getattr__(name: str) -> Any:
    if name == "Translator":
        from .inference.translator import Translator

        return Translator
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
