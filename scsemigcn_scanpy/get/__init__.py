"""Tables and objects derived from stored results."""

from ._expression import expression

__all__ = ["expression"]
