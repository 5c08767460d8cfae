"""The one rule for arguments that a call leaves out: they are those that its stored graph was built with."""

from collections.abc import Mapping
from enum import Enum
from typing import Any

import numpy as np
from anndata import AnnData

from . import report
from .expression import Expression, Source


class Inherit(Enum):
    """The default of an argument that follows the rule. None could not be told from a None that was passed."""

    INHERIT = 0

    def __repr__(self) -> str:
        return "<inherited>"


INHERIT = Inherit.INHERIT
SOURCE = vars(Source())
MATRIX = ("layer", "use_raw", "use_rep")


def resolve(
    adata: AnnData, given: Mapping[str, Any], stored: Mapping[str, Any], defaults: Mapping[str, Any]
) -> dict[str, Any]:
    """A value for each name in `defaults`: the one that was passed, else the stored one, else the default."""
    passed = {name: value for name, value in given.items() if value is not INHERIT}
    earlier = {name: stored[name] for name in defaults if name in stored and name not in passed}
    if any(passed[name] != stored.get(name, defaults[name]) for name in MATRIX if name in passed):
        # Another matrix is named, so what was said about the earlier one does not apply.
        earlier = {name: value for name, value in earlier.items() if name not in (*MATRIX, *SOURCE)}
    for name in _missing(adata, earlier):
        report.warning(f"The stored graph's {name} is no longer in adata, and is not used.")
        del earlier[name]
    if unusual := [name for name, value in earlier.items() if not np.array_equal(value, defaults[name])]:
        report.info(f"Taking {', '.join(unusual)} from the stored result. Pass an argument to replace one.")
    return {**defaults, **earlier, **passed}


def refuse_stale_values(expression: Expression, given: Mapping[str, Any], record: Mapping[str, Any]) -> None:
    """`values=` describes one matrix. After that has been logged, say, inheriting it would misread every cell."""
    changed = expression.fingerprint != record.get("expression", expression.fingerprint)
    if given.get("values", INHERIT) is INHERIT and expression.kind != expression.recognised and changed:
        raise ValueError(
            f"The expression has changed since values={expression.kind!r} was given, and looks "
            f"{expression.recognised!r}. Pass values= again, or values=None to have it recognised."
        )


def _missing(adata: AnnData, arguments: Mapping[str, Any]) -> list[str]:
    """The arguments that name something that `adata` lacks."""
    var = adata.raw.var if arguments.get("use_raw") and adata.raw is not None else adata.var
    present = {
        "layer": lambda key: key in adata.layers,
        "use_raw": lambda used: not used or adata.raw is not None,
        "use_rep": lambda key: key in adata.obsm,
        "batch_key": lambda key: key in adata.obs.columns,
        "mask_var": lambda mask: (
            mask in var.columns if isinstance(mask, str) else len(mask) == len(var.index)
        ),
    }
    return [name for name, test in present.items() if name in arguments and not test(arguments[name])]
