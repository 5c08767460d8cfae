"""What earlier releases stored, in today's layout. No other code knows an earlier format."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from .layout import FORMAT

RESIDUAL = {
    "skip": "skip.weight",
    "inner": "inner.weight",
    "inner_bias": "inner.bias",
    "outer": "outer.weight",
}
BRANCH = {
    "own": "gnn.lin_r.weight",
    "neighbours": "gnn.lin_l.weight",
    "bias": "gnn.lin_l.bias",
    "discriminator": "discriminator.weight",
    "discriminator_bias": "discriminator.bias",
}
DECODER = {name: name for name in ("centre", "whitening", "context", "batch_effects")}
DECODER |= {"genes": "genes.weight", "gene_bias": "genes.bias"}


def model(stored: Mapping[str, Any]) -> Mapping[str, Any]:
    """The model in the current format. The stored one is left as it is."""
    if stored["format"] > FORMAT:
        raise ValueError(
            f"The model has format {stored['format']}, and this release reads formats up to {FORMAT}. "
            "Upgrade scsemigcn-scanpy."
        )
    if stored["format"] == FORMAT:
        return stored
    try:
        return {
            "format": FORMAT,
            **_space(stored),
            **(_annotation if "network" in stored else _grasp)(stored),
        }
    except KeyError as error:
        raise ValueError(
            f"The model is damaged: it lacks {error}. Fit it again, or restore its file."
        ) from error


def graph_record(record: Mapping[str, Any]) -> Mapping[str, Any]:
    """Of a graph that was stored beside a model of format 1, keep the arguments. It is rebuilt when next used."""
    if "chosen" not in record or "fingerprint" not in record:
        return record
    params, tool = dict(record["params"]), record.get("tool", "attribute_graphs")
    inputs = {
        **{name: x for name, x in params.items() if name != "use_rep" or "tool" not in record},
        **record.get("inputs", {}),
    }
    if params.get("estimated") or params.get("preset") == "paper":
        del inputs["n_clusters"], inputs["n_neighbors"]
    if tool == "enhanced" and not record["chosen"]:
        inputs = {}
    stale = {"obsp": ["within_condition_connectivities"]} if "condition_key" in params else {}
    return {"tool": tool, "params": params, "inputs": inputs, **stale}


def _space(old: Mapping[str, Any]) -> dict[str, Any]:
    if "use_rep" in old:
        return {"coordinate_space": {name: old[name] for name in ("use_rep", "centre", "size")}}
    values, projection = old["reducer"]["values"], old["reducer"]["projection"]
    part = {
        "genes": old["genes"],
        "values": values["kind"],
        "log_base": values["log_base"],
        "comparable": values["comparable"],
    }
    return {"gene_space": part | {name: projection[name] for name in ("loadings", "means", "depth")}}


def _annotation(old: Mapping[str, Any]) -> dict[str, Any]:
    weights, anchors = old["network"]["weights"], old["anchors"]
    phi, w1, w2 = (np.asarray(weights[name]) for name in ("phi", "w1", "w2"))
    layers = {"hidden": (w1, weights["b1"]), "output": (w2, weights["b2"])}
    # The messages stood side by side: of the input if it was refined, of the hidden layer, and of the output.
    first, hidden, last = np.split(anchors["messages"], [len(phi), len(phi) + w1.shape[1]], axis=1)
    messages = {"hidden": hidden, "output": last @ w2 if w2.shape[1] > w2.shape[0] else last}
    if len(phi):
        layers["refinement"], messages["refinement"] = (phi, np.zeros(phi.shape[1], np.float32)), first @ phi
    smoothing = old["network"]["smoothing"]
    return {
        "labels": old["labels"],
        "features": {"centre": weights["centre"], "gain": weights["gain"][0]},
        **{
            f"layer.{name}": {"weight": w, "bias": b, "smoothing": smoothing}
            for name, (w, b) in layers.items()
        },
        **_landmarks(anchors["points"], messages, 8),
        "classifier": {"uncorrected": old["uncorrected"], "novelty": anchors["traits"][:, 2]},
        "axis_profiles": _axis_profiles(anchors, messages["output"]),
    }


def _axis_profiles(anchors: Mapping[str, np.ndarray], scores: np.ndarray) -> dict[str, np.ndarray]:
    """These models kept no expression by type, so a type is known by the anchors that got most of its messages."""
    points, assigned = np.hstack([anchors["points"], -anchors["points"]]), anchors["traits"][:, 2] < 0.5
    members = ((scores == scores.max(1, keepdims=True)) & assigned[:, None]) | (scores == scores.max(0))
    mean = (members / members.sum(0)).T @ points
    return {"mean": mean.astype(np.float32), "error": np.zeros_like(mean, np.float32)}


def _grasp(old: Mapping[str, Any]) -> dict[str, Any]:
    embedder, generator = old["embedder"], old["generator"]
    encoder, decoder = embedder["splitter"], generator["decoder"]
    covariates = [name for name in ("batch", "group", "condition") if name in old["levels"]]
    new = {
        "grasp": {
            "covariates": np.array(covariates, dtype=object),
            "input_scale": embedder["scale"],
            "decoded_genes": generator["genes"],
            "gene_scale": generator["scale"],
            "total": old["total"],
        },
        "residual.mix": _renamed(encoder, "encoder.", RESIDUAL),
        "residual.unknown": _renamed(encoder, "unknown.", RESIDUAL),
        "residual.decoder": _renamed(decoder, "hidden.", RESIDUAL),
        "decoder": _renamed(decoder, "", DECODER),
        **_landmarks(embedder["anchors"], embedder["messages"], 1),
        **{f"matching.{name}": maps for name, maps in embedder["matching"].items()},
    }
    for name in covariates:
        new[f"branch.{name}"] = _renamed(encoder, f"attributes.{name}.", BRANCH)
        new[f"covariate.{name}"] = {"levels": old["levels"][name], "centres": generator["centres"][name]}
    return new


def _landmarks(points: np.ndarray, messages: Mapping[str, np.ndarray], n_neighbors: int) -> dict[str, Any]:
    parts = {f"messages.{name}": {"values": values} for name, values in messages.items()}
    return {"landmarks": {"points": points, "n_neighbors": n_neighbors}, **parts}


def _renamed(weights: Mapping[str, Any], prefix: str, names: Mapping[str, str]) -> dict[str, Any]:
    return {new: weights[prefix + old] for new, old in names.items()}
