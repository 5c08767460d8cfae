"""Fitted objects to the parts of a stored model, and back."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
import pandas as pd
import torch
from torch import nn

from ..._annotate.gcn import GCN
from ..._annotate.query import Classifier
from ..._embed.projection import Projection
from ..._embed.space import CoordinateSpace, GeneSpace, Space, Values
from ..._graph.convolution import GraphConvolution
from ..._graph.landmarks import Landmarks
from ..._grasp.model import Embedder, Generator
from ..._grasp.network import Decoder, Encoder, seeded
from ..._linalg.run import Run
from ..._openset.profiles import Profiles
from ..labels import Labels
from .layout import FORMAT, names, pack, unpack

Model: TypeAlias = Mapping[str, Any]


def pack_space(space: Space) -> dict[str, Any]:
    """The start of every model."""
    return {
        "format": FORMAT,
        **pack("gene_space" if isinstance(space, GeneSpace) else "coordinate_space", space),
    }


def unpack_space(model: Model) -> Space:
    if "coordinate_space" in model:
        return CoordinateSpace(**unpack(model, "coordinate_space"))
    return unpack_gene_space(model)


def unpack_gene_space(model: Model) -> GeneSpace:
    part = unpack(model, "gene_space")
    return GeneSpace(
        part["genes"], Values(**_under(part, "values")), Projection(**_under(part, "projection"))
    )


def pack_annotation(space: Space, labels: Labels, classifier: Classifier) -> dict[str, Any]:
    model = pack_space(space) | pack("labels", labels) | pack("features", classifier.gcn)
    for layer in classifier.gcn.children():
        model |= pack(f"layer.{layer.name}", layer)
    model |= pack("gene_profiles" if isinstance(space, GeneSpace) else "axis_profiles", classifier.types)
    return model | _pack_landmarks(classifier.landmarks) | pack("classifier", classifier)


def unpack_classifier(model: Model, run: Run) -> Classifier:
    def layer(name: str) -> GraphConvolution:
        part = unpack(model, f"layer.{name}")
        return GraphConvolution(name, run.tensor(part["weight"]), run.tensor(part["bias"]), part["smoothing"])

    features = {
        name: run.tensor(np.asarray(value, np.float32)) for name, value in unpack(model, "features").items()
    }
    refinement = layer("refinement") if "layer.refinement" in model else None
    gcn = GCN(refinement, layer("hidden"), layer("output"), **features).requires_grad_(False)
    types = Profiles(**unpack(model, "axis_profiles" if "axis_profiles" in model else "gene_profiles"))
    return Classifier(gcn, _unpack_landmarks(model), types=types, **unpack(model, "classifier"))


def unpack_labels(model: Model, n_cells: int) -> Labels:
    """The model's types, for cells that have no label."""
    part = unpack(model, "labels")
    classes, categories = (pd.Index(part[name].tolist()) for name in ("classes", "categories"))
    colors = part["colors"].astype(object) if "colors" in part else None
    return Labels(np.full(n_cells, -1), classes, categories, part["ordered"], colors)


def pack_grasp(
    space: Space, embedder: Embedder, generator: Generator, levels: Mapping[str, pd.Index], total: float
) -> dict[str, Any]:
    encoder, decoder = embedder.encoder, generator.decoder
    about = {
        "covariates": np.array(list(levels), dtype=object),
        "input_scale": embedder.scale,
        "total": total,
    }
    model = pack_space(space) | _pack_landmarks(embedder.landmarks) | pack("decoder", decoder)
    model |= pack("grasp", {**about, "decoded_genes": generator.genes, "gene_scale": generator.scale})
    for name, network in {"mix": encoder.mix, "unknown": encoder.unknown, "decoder": decoder.hidden}.items():
        model |= pack(f"residual.{name}", network)
    for name, branch in encoder.branches.items():
        model |= pack(f"branch.{name}", branch)
        model |= pack(f"covariate.{name}", {"levels": levels[name], "centres": generator.centres[name]})
    for name, maps in embedder.matching.items():
        model |= pack(f"matching.{name}", maps)
    return model


def unpack_embedder(model: Model, run: Run) -> Embedder:
    about = unpack(model, "grasp")
    mix, unknown = unpack(model, "residual.mix"), unpack(model, "residual.unknown")
    branches = {name: unpack(model, f"branch.{name}") for name in about["covariates"]}
    shapes = {name: branch["discriminator.weight"].shape for name, branch in branches.items()}
    widths = {name: shape[1] for name, shape in shapes.items()} | {"unknown": len(unknown["skip.weight"])}
    n_mix, n_reduced = mix["skip.weight"].shape
    with seeded(0):
        encoder = Encoder(n_reduced, n_mix, widths, {name: shape[0] for name, shape in shapes.items()})
    _load(
        encoder,
        {"mix.": mix, "unknown.": unknown, **{f"branches.{name}.": x for name, x in branches.items()}},
    )
    matching = {name: unpack(model, f"matching.{name}") for name in names(model, "matching")}
    return Embedder(encoder.to(run.device), about["input_scale"], _unpack_landmarks(model), matching)


def unpack_generator(model: Model, device: torch.device) -> Generator:
    about, weights, hidden = (unpack(model, part) for part in ("grasp", "decoder", "residual.decoder"))
    (n_hidden, n_dense), n_in = hidden["inner.weight"].shape, len(weights["centre"])
    with seeded(0):
        decoder = Decoder(n_in, n_in - n_dense, len(weights["genes.bias"]), n_hidden)
    _load(decoder, {"": weights, "hidden.": hidden})
    centres = {name: unpack(model, f"covariate.{name}")["centres"] for name in about["covariates"]}
    return Generator(decoder.to(device), centres, about["decoded_genes"], about["gene_scale"])


def _pack_landmarks(landmarks: Landmarks) -> dict[str, Any]:
    model = pack("landmarks", landmarks)
    for name, values in landmarks.messages.items():
        model |= pack(f"messages.{name}", {"values": values})
    return model


def _unpack_landmarks(model: Model) -> Landmarks:
    layers = names(model, "layer") + names(model, "branch")
    messages = {name: unpack(model, f"messages.{name}")["values"] for name in layers}
    return Landmarks(messages=messages, **unpack(model, "landmarks"))


def _under(part: Mapping[str, Any], attribute: str) -> dict[str, Any]:
    return {
        name.removeprefix(f"{attribute}."): x for name, x in part.items() if name.startswith(f"{attribute}.")
    }


def _load(module: nn.Module, parts: Mapping[str, Mapping[str, np.ndarray]]) -> None:
    """`parts` has the weights of each submodule, by its prefix."""
    module.load_state_dict(
        {prefix + name: torch.tensor(x) for prefix, part in parts.items() for name, x in part.items()}
    )
