"""Checks on plain arguments."""

from collections.abc import Collection
from numbers import Integral

from .report import examples


def count(name: str, value: object) -> int:
    if not isinstance(value, Integral) or int(value) < 1:
        raise ValueError(f"{name} must be a whole number of at least 1, not {value!r}.")
    return int(value)


def one_of(name: str, value: object, choices: Collection[str]) -> None:
    if value not in choices:
        raise ValueError(f"{name} must be one of {examples(choices)}, not {value!r}.")
