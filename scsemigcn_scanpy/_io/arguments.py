"""Checks on plain arguments."""

from collections.abc import Collection
from numbers import Integral

import numpy as np
import pandas as pd

from .report import examples


def count(name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {examples(choices)}, not {value!r}.")


def mask(name: str, value: object, size: int, of: str) -> np.ndarray:
    marks = np.asarray(value)
    if pd.api.types.infer_dtype(marks, skipna=False) != "boolean" or marks.shape != (size,):
        raise ValueError(f"{name} must be True or False for each of the {size} {of}.")
    return marks.astype(bool)
