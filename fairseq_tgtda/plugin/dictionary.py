"""fairseq's dictionary with a faster `encode_line`, which is where `fairseq-preprocess` spends its time."""

from collections.abc import Callable
from typing import Any

import numpy as np
import torch
from fairseq.data import Dictionary


class FastDictionary(Dictionary):
    def encode_line(
        self,
        line: str,
        line_tokenizer: Callable[[str], list[str]] = str.split,
        add_if_not_exist: bool = True,
        consumer: Any = None,
        append_eos: bool = True,
        reverse_order: bool = False,
    ) -> torch.Tensor:
        """Builds the tensor at once; fairseq assigns its elements one by one."""
        words = line_tokenizer(line)[:: -1 if reverse_order else 1]
        indices = list(map(self.add_symbol if add_if_not_exist else self.index, words))
        if consumer is not None:
            for word, index in zip(words, indices, strict=True):
                consumer(word, index)
        return torch.from_numpy(np.array(indices + [self.eos_index] * append_eos, np.int32))
