"""Where GRASP's results are kept."""

from collections.abc import Mapping
from typing import Any

import numpy as np
from anndata import AnnData


def latent_keys(params: Mapping[str, Any]) -> dict[str, str]:
    """The key in `obsm` of each latent of the run that recorded `params`."""
    names = ("mix", "batch", "group", *(("condition",) if "condition_key" in params else ()), "unknown")
    return {name: f"{params['prefix']}_{name}" for name in names}


def write_latents(
    adata: AnnData, key: str, record: Mapping[str, Any], latents: Mapping[str, np.ndarray]
) -> None:
    """Store the latents and their record, and drop the latents of an earlier run under this key."""
    earlier = adata.uns.get(key)
    if isinstance(earlier, Mapping) and "prefix" in earlier.get("params", {}):
        for slot in latent_keys(earlier["params"]).values():
            adata.obsm.pop(slot, None)
    for name, slot in latent_keys(record["params"]).items():
        adata.obsm[slot] = latents[name]
    adata.uns[key] = record
