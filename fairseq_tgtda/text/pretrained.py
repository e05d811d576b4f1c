"""The subwords of a corpus that was prepared for a pretrained model, from that model's own tokenizer."""

from collections.abc import Sequence
from typing import Any

from ..errors import UserError
from .tags import SOURCE_TAG, TARGET_TAG

TOKENIZER_FILE = "tokenizer.json"


def load_tokenizer(serialized: str) -> Any:
    """Return the `tokenizers.Tokenizer` that the JSON text `serialized` describes."""
    try:
        from tokenizers import Tokenizer
    except ImportError:
        raise UserError("a model that began from a pretrained one needs tokenizers: pip install tokenizers") from None
    try:
        return Tokenizer.from_str(serialized)
    except Exception as error:  # the library has no exception class of its own
        raise UserError(f"{TOKENIZER_FILE} is damaged: {error}") from None


class PretrainedTokenizer:
    """`serialized` is a tokenizer.json without added tokens, so text that spells a symbol or a tag stays text."""

    def __init__(self, serialized: str) -> None:
        self._tokenizer = load_tokenizer(serialized)

    def split(self, text: str) -> list[str]:
        """Return the subwords of the clean line `text`."""
        return list(map(self._tokenizer.id_to_token, self._tokenizer.encode(text, add_special_tokens=False).ids))

    def join(self, subwords: Sequence[str]) -> str:
        """Return the text of `subwords` as one line, without language tags."""
        text_subwords = [subword for subword in subwords if subword not in (SOURCE_TAG, TARGET_TAG)]
        return " ".join(self._tokenizer.decoder.decode(text_subwords).split())
