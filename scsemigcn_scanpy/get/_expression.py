"""Expression decoded from GRASP's latents."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from anndata import AnnData

from .._io import report, runtime, slots
from .._io.latents import latent_keys
from .._io.model import convert, layout
from .._io.model.read import read_model
from .._io.selection import CellSelection, cell_positions, positions

# Values decoded at a time.
_CHUNK_VALUES = 2**23


@runtime.clear_memory_errors()
def expression(
    adata: AnnData,
    batch: Any = None,
    group: Any = None,
    condition: Any = None,
    *,
    cells: CellSelection = None,
    genes: str | Sequence[str] | None = None,
    target_sum: float | None = None,
    key: str = "grasp",
    device: runtime.Device = None,
) -> pd.DataFrame:
    """Decode expression as if the cells had another batch, group or condition.

    The named attribute's latent is replaced by that of a typical cell of the level, and the others stay the
    cell's own. One batch for all cells thus gives batch-corrected expression. With nothing named, the result
    is the denoised expression of the cells as they are.

    Parameters
    ----------
    adata
        The result of `tl.grasp`, a subset of it, or cells that `tl.map_query` has embedded.
    batch, group, condition
        A value of the column that `tl.grasp` was given, or a list of values to take the average of.
    cells
        Names, positions, a mask, or a boolean column of `obs`. By default all.
    genes
        Names among the genes that `tl.grasp` decoded. By default all of those.
    target_sum
        For a model of counts, the total over all genes that a cell is scaled to. By default it is the
        median total of the training data, as in `scanpy.pp.normalize_total`.
    key
        Where `tl.grasp` left its record in `uns`.
    device
        Where to decode; by default a GPU if there is one.

    Returns
    -------
    A float32 table of cells by genes. It holds expected counts for a model of counts, log(1 + counts per
    10,000) for one of normalised values, and otherwise values on the input's own scale.
    """
    record = read_model(adata, key, "grasp")
    model = record["model"]
    generator = convert.unpack_generator(model, runtime.read_device(device))
    asked = {"batch": batch, "group": group, "condition": condition}
    codes = {name: _level_codes(model, name, x) for name, x in asked.items() if x is not None}
    fixed = {name: generator.centres[name][levels].mean(0) for name, levels in codes.items()}
    names = pd.Index(model["gene_space"]["genes"], dtype=object)[generator.genes]
    missing = f"are not among the {len(names)} decoded genes. Name them in tl.grasp(genes=...)"
    columns = np.argsort(generator.genes) if genes is None else positions(names, genes, missing)
    factor = _factor(model, target_sum)
    rows = cell_positions(adata, cells)
    keys = latent_keys(record["params"])
    latents = {name: slots.representation(adata, keys[name]) for name in keys if name != "mix"}

    decoded = np.empty((len(rows), len(columns)), np.float32)
    step = max(1, _CHUNK_VALUES // len(names))
    for start in report.progress(range(0, len(rows), step), "Decoding"):
        chunk = {name: latent[rows[start : start + step]] for name, latent in latents.items()}
        chunk |= {name: np.broadcast_to(centre, chunk[name].shape) for name, centre in fixed.items()}
        decoded[start : start + step] = generator(chunk)[:, columns] * factor
    return pd.DataFrame(decoded, index=adata.obs_names[rows], columns=names[columns], copy=False)


def _level_codes(model: Mapping[str, Any], name: str, value: Any) -> np.ndarray:
    if name not in layout.names(model, "covariate"):
        raise ValueError("This model has no condition. Run tl.grasp with condition_key=.")
    known = pd.Index(model[f"covariate.{name}"]["levels"]).astype(object)
    wanted = list(value) if pd.api.types.is_list_like(value) else [value]
    codes = known.get_indexer(wanted)
    if not wanted or codes.min() < 0:
        raise KeyError(f"{name}={value!r} must be among the model's levels: {report.examples(known, 30)}.")
    return codes


def _factor(model: Mapping[str, Any], target_sum: float | None) -> float:
    kind = model["gene_space"]["values"]
    if target_sum is None:
        return float(model["grasp"]["total"]) if kind == "counts" else 1.0
    if kind != "counts":
        raise ValueError(f"target_sum needs a model of counts, and this one is of {kind!r} values.")
    if not 0 < target_sum < np.inf:
        raise ValueError(f"target_sum must be a positive number, not {target_sum}.")
    return target_sum
