"""Each command checks its outputs, reads, calls one public function, and writes."""

import warnings
from argparse import Namespace
from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
import scanpy as sc
from anndata import AnnData

from .. import get, tl
from .._io import report, slots
from .._io.latents import latent_keys
from . import given
from .demo import demo
from .files import ANNDATA, CSV, Output, read_cells
from .options import PASSED_ON


def run(options: Namespace) -> None:
    commands = {"annotate": annotate, "suggest": suggest, "grasp": grasp, "map": map_query, "demo": demo}
    verbosity = sc.settings.verbosity
    sc.settings.verbosity = "warning" if options.quiet else "info"
    try:
        with warnings.catch_warnings():
            # The libraries' warnings read like ours, without their source lines.
            warnings.showwarning = lambda message, *_, **__: report.warning(str(message))
            commands[options.command](options)
    finally:
        sc.settings.verbosity = verbosity


def suggest(options: Namespace) -> None:
    output = Output.checked(options.output, CSV, options.labels, overwrite=options.overwrite)
    adata = read_cells(options.input, backed=True)
    key = given.gather(adata, options)
    tl.suggest_cells(adata, options.n, key, unlabeled=options.unlabeled, **_passed_on(options))

    rank = {cell: i for i, cell in enumerate(adata.uns["suggested"]["cells"])}
    rows = sorted(np.flatnonzero(adata.obs["suggested"]), key=lambda row: rank[adata.obs_names[row]])
    sheet = pd.DataFrame({"barcode": given.barcodes(adata), "label": None})
    if key is not None:
        sheet["label"] = given.column_as_text(adata, key, options.unlabeled)
    output.write(pd.concat([sheet.iloc[rows], sheet.dropna()]))
    print(f"Wrote {output.path}. Fill in its {len(rows)} empty labels, and give it to annotate as --labels.")


def annotate(options: Namespace) -> None:
    def fit(adata: AnnData, key: str) -> str:
        tl.scsemigcn(adata, key, force=options.force, unlabeled=options.unlabeled, **_passed_on(options))
        doubtful = adata.uns["scsemigcn"]["doubtful"]
        review = (
            f"\nLabels to look at again:\n{doubtful.to_string(index=False, max_rows=20, float_format='%.2f')}"
        )
        return _counts(adata) + (review if len(doubtful) else "")

    _fit_and_write(options, fit, _calls)


def grasp(options: Namespace) -> None:
    def fit(adata: AnnData, key: str) -> str:
        own = slots.params(condition_key=options.condition_key, max_epochs=options.max_epochs)
        tl.grasp(adata, group_key=key, unlabeled=options.unlabeled, **own, **_passed_on(options))
        return f"Split {adata.n_obs} cells into {', '.join(_latent_names(adata))}."

    _fit_and_write(options, fit, _latents)


def map_query(options: Namespace) -> None:
    output = Output.checked(options.output, ANNDATA + CSV, [options.reference], overwrite=options.overwrite)
    reference = read_cells(options.reference, backed=True)
    adata = read_cells(options.input, backed=output.is_csv)
    tl.map_query(
        adata, reference, force=options.force, gene_symbols=options.gene_symbols, **_passed_on(options)
    )
    labelled = "scsemigcn" in reference.uns
    table = _calls if labelled else _latents
    output.write(table(adata) if output.is_csv else adata)
    print(_counts(adata) if labelled else f"Embedded {adata.n_obs} cells.", f"Wrote {output.path}.", sep="\n")


def _fit_and_write(
    options: Namespace, fit: Callable[[AnnData, str], str], table: Callable[[AnnData], pd.DataFrame]
) -> None:
    """`fit` takes the cells and their column of labels, and returns a summary."""
    output = Output.checked(options.output, ANNDATA + CSV, options.labels, overwrite=options.overwrite)
    model = options.save_model and Output.checked(
        options.save_model, ANNDATA, [options.input, options.output], overwrite=options.overwrite
    )
    adata = read_cells(options.input, backed=output.is_csv)
    if (key := given.gather(adata, options)) is None:
        raise ValueError("No labels were given. Pass --labels FILE or --label-key COLUMN.")
    summary = fit(adata, key)
    output.write(table(adata) if output.is_csv else adata)
    print(summary, f"Wrote {output.path}.", sep="\n")
    if model:
        model.write(get.model(adata))
        print(f"Wrote {model.path}.")


def _passed_on(options: Namespace) -> dict[str, Any]:
    """Those that were given. An empty one stands for None, which undoes what a stored graph was built with."""
    given = slots.params(**{name: getattr(options, name) for name in PASSED_ON})
    return {name: None if value == "" else value for name, value in given.items()}


def _counts(adata: AnnData) -> str:
    calls = adata.obs["scsemigcn"]
    lines = [f"{count:>9}  {name}" for name, count in calls.value_counts().items() if count]
    if len(populations := get.unassigned(adata)):
        lines += [
            "Of no labelled type:",
            populations[["size", "nearest", "genes"]].to_string(index=False, max_rows=20),
        ]
    return "\n".join([f"Labelled {calls.notna().sum()} of {adata.n_obs} cells:", *lines])


def _calls(adata: AnnData) -> pd.DataFrame:
    table = pd.DataFrame(
        {"barcode": given.barcodes(adata), "scsemigcn": given.as_text(adata.obs["scsemigcn"])}
    )
    for name in ("scsemigcn_confidence", "scsemigcn_novelty", "scsemigcn_doubt"):
        table[name] = adata.obs[name].to_numpy()
    return table


def _latent_names(adata: AnnData) -> list[str]:
    return list(latent_keys(adata.uns["grasp"]["params"]).values())


def _latents(adata: AnnData) -> pd.DataFrame:
    parts = [pd.DataFrame(adata.obsm[name]).add_prefix(f"{name}_") for name in _latent_names(adata)]
    return pd.concat([pd.DataFrame({"barcode": given.barcodes(adata)}), *parts], axis=1)
