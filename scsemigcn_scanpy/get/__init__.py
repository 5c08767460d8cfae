"""Tables and objects derived from stored results."""

from ._expression import expression
from ._label_sets import label_sets
from ._markers import markers
from ._model import model
from ._unassigned import unassigned

__all__ = ["expression", "label_sets", "markers", "model", "unassigned"]
