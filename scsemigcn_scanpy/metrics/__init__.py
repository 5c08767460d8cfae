"""How good a result is."""

from ._annotation import AnnotationScores, annotation
from ._leakage import leakage

__all__ = ["AnnotationScores", "annotation", "leakage"]
