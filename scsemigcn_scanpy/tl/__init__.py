"""Annotation and decomposition."""

from ._grasp import grasp

__all__ = ["grasp"]
