"""The layout of a stored model, which docs/model-format.md explains.

A model maps the name of each part to its entries. A part that occurs once for each layer or covariate is named
`kind.name`. Each entry is given here by its stored name, the attribute that holds it in memory, and its axes. The
stored names are fixed: renaming an attribute changes only the second column.
"""

from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np
import torch

FORMAT = 2


class Field(NamedTuple):
    attribute: str
    # Axes of one name have one length within a part. A single value has none.
    axes: str = ""
    optional: bool = False


PARTS: dict[str, dict[str, Field]] = {
    "gene_space": {
        "genes": Field("genes", "gene"),
        "values": Field("values.kind"),
        "log_base": Field("values.log_base"),
        "comparable": Field("values.comparable"),
        "loadings": Field("projection.loadings", "view gene dimension"),
        "means": Field("projection.means", "view gene"),
        "depth": Field("projection.depth"),
    },
    "coordinate_space": {
        "use_rep": Field("use_rep"),
        "centre": Field("centre", "dimension"),
        "size": Field("size"),
    },
    "landmarks": {"points": Field("points", "landmark dimension"), "n_neighbors": Field("n_neighbors")},
    "messages": {"values": Field("values", "landmark width")},
    # scSemiGCN
    "labels": {
        "classes": Field("classes", "class"),
        "categories": Field("categories", "category"),
        "ordered": Field("ordered"),
        "colors": Field("colors", "category", optional=True),
    },
    "layer": {
        "weight": Field("weight", "input output"),
        "bias": Field("bias", "output"),
        "smoothing": Field("smoothing"),
    },
    "features": {"centre": Field("centre", "feature"), "gain": Field("gain")},
    "classifier": {
        "uncorrected": Field("uncorrected", "landmark dimension"),
        "novelty": Field("novelty", "landmark"),
    },
    "gene_profiles": {"mean": Field("mean", "class gene"), "error": Field("error", "class gene")},
    "axis_profiles": {"mean": Field("mean", "class direction"), "error": Field("error", "class direction")},
    # GRASP
    "grasp": {
        "covariates": Field("covariates", "covariate"),
        "input_scale": Field("input_scale"),
        "decoded_genes": Field("decoded_genes", "decoded"),
        "gene_scale": Field("gene_scale", "scaled"),
        "total": Field("total"),
    },
    "covariate": {"levels": Field("levels", "level"), "centres": Field("centres", "centre width")},
    "residual": {
        "skip": Field("skip.weight", "output input"),
        "inner": Field("inner.weight", "hidden input"),
        "inner_bias": Field("inner.bias", "hidden"),
        "outer": Field("outer.weight", "output hidden"),
    },
    "branch": {
        "own": Field("gnn.lin_r.weight", "width mix"),
        "neighbours": Field("gnn.lin_l.weight", "width mix"),
        "bias": Field("gnn.lin_l.bias", "width"),
        "discriminator": Field("discriminator.weight", "level width"),
        "discriminator_bias": Field("discriminator.bias", "level"),
    },
    "matching": {
        "strata": Field("strata", "stratum covariate"),
        "effects": Field("effects", "level width"),
        "basis": Field("basis", "width kept"),
        "shifts": Field("shifts", "stratum kept"),
        "transports": Field("transports", "stratum kept kept"),
        "whitening": Field("whitening", "kept kept", optional=True),
        "filters": Field("filters", "filter kept kept"),
        "centres": Field("centres", "centre kept", optional=True),
    },
    "decoder": {
        "centre": Field("centre", "input"),
        "whitening": Field("whitening", "input input"),
        "context": Field("context", "input context"),
        "genes": Field("genes.weight", "output hidden"),
        "gene_bias": Field("genes.bias", "output"),
        "batch_effects": Field("batch_effects", "output effect"),
    },
}


def pack(part: str, source: Any) -> dict[str, dict[str, Any]]:
    """The part, from the attributes of an object or the items of a mapping."""
    entries = {}
    for name, field in _fields(part).items():
        value = (
            source.get(field.attribute)
            if isinstance(source, Mapping)
            else attrgetter(field.attribute)(source)
        )
        if value is not None:
            value = value.detach().cpu().numpy() if isinstance(value, torch.Tensor) else value
            entries[name] = np.asarray(value) if field.axes else np.asarray(value).item()
    return {part: entries}


def unpack(model: Mapping[str, Any], part: str) -> dict[str, Any]:
    """The part's entries by attribute, once their axes have been checked."""
    entries, found = model.get(part, {}), {}
    lengths: dict[str, int] = {}
    for name, field in _fields(part).items():
        if name not in entries:
            if field.optional:
                continue
            raise ValueError(
                f"The model is damaged: it lacks {part}/{name}. Fit it again, or restore its file."
            )
        value, axes = np.asarray(entries[name]), field.axes.split()
        if value.ndim != len(axes) or any(
            lengths.setdefault(*pair) != pair[1] for pair in zip(axes, value.shape, strict=True)
        ):
            raise ValueError(
                f"The model is damaged: {part}/{name} has the shape {value.shape}. Fit it again, or restore its file."
            )
        found[field.attribute] = value if axes else value.item()
    return found


def names(model: Mapping[str, Any], kind: str) -> list[str]:
    """The names of the model's parts of this kind."""
    return [part.removeprefix(f"{kind}.") for part in model if part.startswith(f"{kind}.")]


def _fields(part: str) -> dict[str, Field]:
    return PARTS[part.partition(".")[0]]
