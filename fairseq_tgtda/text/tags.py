"""The marks that begin a sentence: `<from:es> <to:bzd>` in a model with several directions, or a pretrained tag."""

import re

TAG = re.compile(r"<(from|to):(\w+)>")
# These replace a pretrained model's language tokens. If a dictionary has TARGET_TAG, each translation begins with it.
SOURCE_TAG, TARGET_TAG = "<src_lang>", "<tgt_lang>"


def format_direction_tags(source: str, target: str) -> list[str]:
    return [f"<from:{source}>", f"<to:{target}>"]
