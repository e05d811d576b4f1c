"""A sentence pair as arrays of token indices."""

from enum import IntEnum
from typing import NamedTuple

import numpy as np


class Side(IntEnum):
    SOURCE = 0
    TARGET = 1


class Pair(NamedTuple):
    """Both sides end in the end-of-sentence token."""

    id: int  # the index in the training set
    source: np.ndarray
    target: np.ndarray
